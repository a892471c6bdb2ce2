#include "config/table_file.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/decode.h"

enum { MOST_SELECTED = 3 };

struct parser {
    const char *path;
    struct error *error;
    char separator; // A space stands for any run of white space.
    struct arena *arena;
    struct table_columns *table;
    enum table_kind kind;
    bool selects;
    int wanted[MAX_TABLE_COLUMNS]; // From 0; -1 until the header names it.
    int line;
    int width;       // Cells in the header, or else in the first row.
    int named_width; // Cells in the line that named the columns, or 0.
    bool has_plain_header;
    int grouping_line; // A number such as 1,234, whose comma might group thousands.
    bool surely_decimal_comma, has_decimal_point;
    char *cells[MAX_TABLE_COLUMNS];
    int count; // Of cells, less empty ones at the end.
};

// A spreadsheet's error, such as #DIV/0! or #N/A, is a cell, and must not hide its row.
static bool starts_comment(const char *text) {
    if (*text != '#')
        return false;
    size_t length = 1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    bool is_error = length > 2 && (text[length] == '!' || text[length] == '?');
    return !is_error && strncmp(text, "#N/A", 4) != 0 &&
           !(length == 3 && strncmp(text, "#NV", 3) == 0);
}

static bool is_blank(const char *line) {
    line += strspn(line, " \t,;\"");
    return !*line || starts_comment(line);
}

static bool starts_number(const char *text) {
    text += strspn(text, " \t\"+-");
    return isdigit((unsigned char)text[*text == '.' || *text == ',']);
}

static char separator_of(const char *line) {
    bool quoted = false;
    bool has_comma = false;
    bool parted_by_space = false;
    for (const char *at = line; *at && *at != '\n' && (quoted || *at != '#'); at++) {
        quoted ^= *at == '"';
        if (!quoted && (*at == ';' || (*at == '\t' && at > line && at[-1] != ',' && at[1] > ' ')))
            return *at;
        has_comma |= !quoted && *at == ',';
        parted_by_space |= !quoted && *at == ' ' && at > line && isdigit((unsigned char)at[-1]) &&
                           starts_number(at) && at[strspn(at, " ")] != ',';
    }
    // In "0,5 1,5" the commas are decimal marks; in "2024-01-01 10:00,5" they are not.
    bool only_numbers = strspn(line, "0123456789+-eE,. ") >= strcspn(line, "\n");
    if (!has_comma || (parted_by_space && only_numbers))
        return ' ';
    return ',';
}

// The data decide, since a title may hold anything: the last line that starts with a number.
static char find_separator(const char *text) {
    const char *sample = NULL;
    const char *last = text;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        sample = starts_number(line) ? line : sample;
        last = *line != '\n' && *line && *line != '#' ? line : last;
    }
    return separator_of(sample ? sample : last);
}

static void split(struct parser *parser, char *line) {
    const char *separators = parser->separator == ' ' ? " \t" : (char[]){parser->separator, '\0'};
    parser->count = 0;
    for (int cell = 0; line && cell < MAX_TABLE_COLUMNS; cell++) {
        line += strspn(line, parser->separator == '\t' ? " " : " \t");
        if (starts_comment(line))
            break;
        char *closing = *line == '"' ? strchr(line + 1, '"') : NULL;
        char *text = line + (closing != NULL);
        line = closing ? closing + 1 : line;
        strsep(&line, separators);
        if (closing)
            *closing = '\0';
        char *comment = closing ? NULL : strstr(text, " #");
        if (comment && starts_number(text)) {
            *comment = '\0';
            line = NULL;
        }
        parser->cells[cell] = trim(text);
        parser->count = *parser->cells[cell] ? cell + 1 : parser->count;
    }
}

static const char *cell_text(const struct parser *parser, int column) {
    return parser->wanted[column] < parser->count ? parser->cells[parser->wanted[column]] : "";
}

static bool read_number(struct parser *parser, const char *cell, double *number) {
    char text[64];
    size_t length = strlen(cell);
    if (length >= sizeof text || !starts_number(cell) || strpbrk(cell, "xX"))
        return false;
    memcpy(text, cell, length + 1);
    char *comma = strchr(text, ',');
    if (comma)
        *comma = '.';
    char *end = NULL;
    *number = strtod(text, &end);
    if (*end || !isfinite(*number))
        return false;
    const char *digits = text + strspn(text, "+-");
    bool may_group = comma && strlen(comma) == 4 && !strpbrk(comma, "eE") && comma - digits <= 3 &&
                     *digits != '0';
    parser->grouping_line =
        may_group && !parser->grouping_line ? parser->line : parser->grouping_line;
    parser->surely_decimal_comma |= comma && !may_group;
    parser->has_decimal_point |= strchr(cell, '.') != NULL;
    return true;
}

static bool are_found(const int *places, int count) {
    for (int column = 0; column < count; column++)
        if (places[column] < 0)
            return false;
    return true;
}

static void look_for_names(struct parser *parser) {
    int found[MOST_SELECTED];
    memcpy(found, parser->wanted, sizeof found);
    for (int column = 0; column < parser->table->count; column++) {
        // A header in the same letter case wins over one in another.
        for (int pass = 0; pass < 2 && found[column] < 0; pass++)
            for (int i = parser->count - 1; i >= 0; i--)
                if ((pass ? strcasecmp : strcmp)(parser->cells[i], parser->table->names[column]) ==
                    0)
                    found[column] = i;
    }
    if (are_found(found, parser->table->count)) {
        memcpy(parser->wanted, found, sizeof found);
        parser->width = parser->named_width = parser->count;
    }
}

static bool refuse_cell(const struct parser *parser, int column) {
    if (!*cell_text(parser, column))
        return refuse(parser->error, "%s:%d: column %s is empty. Fill the gap, or remove the row",
                      parser->path, parser->line, parser->table->names[column]);
    return refuse(parser->error, "%s:%d: '%.40s' in column %s is not a number. %s", parser->path,
                  parser->line, cell_text(parser, column), parser->table->names[column],
                  parser->table->rows > 0
                      ? "Correct it, or remove the row"
                      : "Correct it. A title needs a # before it, and dates must be elapsed time");
}

// The last line of text before the numbers is the header.
static void take_header(struct parser *parser) {
    struct table_columns *table = parser->table;
    parser->width = parser->count;
    table->count = 0;
    for (int i = 0; i < parser->count; i++) {
        parser->wanted[table->count] = i;
        table->names[table->count] = parser->cells[i];
        table->count += *parser->cells[i] != '\0';
    }
}

static bool check_width(struct parser *parser) {
    if (parser->separator == ' ' && parser->named_width && parser->named_width != parser->count)
        return refuse(parser->error,
                      "%s:%d: this row has %d cells and the header %d words, so its names cannot "
                      "be matched to columns. Give the columns by number",
                      parser->path, parser->line, parser->count, parser->named_width);
    // Spaces leave no trace of an empty cell, and may part the words of a header.
    if (parser->table->rows == 0 && parser->selects &&
        (parser->width < 2 || parser->separator == ' '))
        parser->width = parser->count;
    if (parser->separator == ' ' && parser->count != parser->width)
        return refuse(
            parser->error,
            "%s:%d: this row has %d cells and the first has %d. Fill the gap, or remove the row",
            parser->path, parser->line, parser->count, parser->width);
    return parser->separator != ',' || parser->count <= parser->width ||
           refuse(parser->error,
                  "%s:%d: this row has %d cells where %d were expected. If its numbers have "
                  "decimal commas, part the cells with semicolons",
                  parser->path, parser->line, parser->count, parser->width);
}

static bool add_row(struct parser *parser, const double *numbers) {
    struct table_columns *table = parser->table;
    double before = table->rows > 0 ? table->columns[0][table->rows - 1] : -INFINITY;
    if (parser->kind == TABLE_FUNCTION && numbers[0] <= before)
        return refuse(parser->error,
                      "%s:%d: %g follows %g in column %s, which must increase. Sort the rows, and "
                      "remove repeats",
                      parser->path, parser->line, numbers[0], before, table->names[0]);
    for (int i = 0; i < table->count; i++) {
        table->columns[i] =
            arena_grow(parser->arena, table->columns[i], (size_t)table->rows, sizeof(double));
        if (!table->columns[i])
            return false;
        table->columns[i][table->rows] = numbers[i];
    }
    if (parser->kind == TABLE_MEASUREMENTS) {
        table->lines = arena_grow(parser->arena, table->lines, (size_t)table->rows, sizeof(int));
        if (!table->lines)
            return false;
        table->lines[table->rows] = parser->line;
    }
    table->rows++;
    return true;
}

static bool has_columns(const struct parser *parser) {
    return !parser->selects || are_found(parser->wanted, parser->table->count);
}

// numpy and gnuplot write the header as a comment.
static void read_comment(struct parser *parser, char *text) {
    split(parser, text);
    if (!has_columns(parser))
        look_for_names(parser);
    if (!parser->selects && !parser->has_plain_header && parser->count > 0)
        take_header(parser);
}

static bool read_row(struct parser *parser) {
    const struct table_columns *table = parser->table;
    double numbers[MAX_TABLE_COLUMNS];
    numbers[0] = 0;
    bool named = has_columns(parser);
    int found = 0;
    int first_missing = 0;
    for (int i = table->count - 1; named && i >= 0; i--) {
        bool is_number = read_number(parser, cell_text(parser, i), &numbers[i]);
        found += is_number;
        first_missing = is_number ? first_missing : i;
    }
    if (table->rows > 0 || found > 0)
        return (found == table->count || refuse_cell(parser, first_missing)) &&
               check_width(parser) && add_row(parser, numbers);
    parser->width = parser->count;
    parser->has_plain_header = true;
    if (!named)
        look_for_names(parser);
    if (!parser->selects)
        take_header(parser);
    return true;
}

static bool read_selection(struct parser *parser, const char *columns, struct arena *arena) {
    char *copy = arena_copy(arena, columns, strlen(columns));
    if (!copy)
        return false;
    parser->separator = ',';
    split(parser, copy);
    if (parser->kind == TABLE_MEASUREMENTS && parser->count != 2 && parser->count != 3)
        return refuse(parser->error,
                      "%s: columns = %.60s must name the argument, the value and, if it is known, "
                      "its standard deviation, as in '1, 2' or 'depth, carbon, error'",
                      parser->path, columns);
    if (parser->kind == TABLE_FUNCTION && parser->count != 2)
        return refuse(parser->error,
                      "%s: columns = %.60s must name two columns, as in '1, 2' or 'hour, rain'",
                      parser->path, columns);
    parser->table->count = parser->count;
    for (int column = 0; column < parser->count; column++) {
        char *end = NULL;
        long number = strtol(parser->cells[column], &end, 10);
        parser->table->names[column] = parser->cells[column];
        parser->wanted[column] =
            *end || number < 1 || number > MAX_TABLE_COLUMNS ? -1 : (int)number - 1;
    }
    return true;
}

static bool check_whole(const struct parser *parser, const struct table_columns *table) {
    if (!has_columns(parser) && table->count == MOST_SELECTED)
        return refuse(parser->error,
                      "%s: no line has all the headers '%s', '%s' and '%s'. Check them, or number "
                      "the columns from 1",
                      parser->path, table->names[0], table->names[1], table->names[2]);
    if (!has_columns(parser))
        return refuse(parser->error,
                      "%s: no line has both the headers '%s' and '%s'. Check them, or number the "
                      "columns from 1",
                      parser->path, parser->table->names[0], parser->table->names[1]);
    if (parser->grouping_line && (parser->has_decimal_point || !parser->surely_decimal_comma))
        return refuse(parser->error,
                      "%s:%d: a comma before three digits may mark decimals or thousands. Save the "
                      "numbers with a decimal point and no grouping",
                      parser->path, parser->grouping_line);
    if (parser->surely_decimal_comma && parser->has_decimal_point)
        return refuse(parser->error,
                      "%s: the numbers mix decimal commas and points. Use one of them",
                      parser->path);
    if (!parser->selects)
        return table->rows > 0 || refuse(parser->error,
                                         "%s: no row of numbers follows a row of headers. Give a "
                                         "column per parameter, under its name",
                                         parser->path);
    bool is_function = parser->kind == TABLE_FUNCTION;
    return table->rows > is_function ||
           refuse(parser->error, "%s: columns %s and %s have %s rows of numbers. Check the file",
                  parser->path, table->names[0], table->names[1],
                  is_function ? "fewer than two" : "no");
}

bool table_text_read(char *text, struct table_request request, struct arena *arena,
                     struct table_columns *table) {
    *table = (struct table_columns){0};
    struct parser parser = {.path = request.path,
                            .error = arena->error,
                            .arena = arena,
                            .table = table,
                            .kind = request.kind,
                            .selects = request.kind != TABLE_WHOLE};
    if (parser.selects && !read_selection(&parser, request.columns, arena))
        return false;
    parser.separator = find_separator(text);
    for (char *line = next_line(&text); line; line = next_line(&text)) {
        parser.line++;
        if (starts_comment(line) && table->rows == 0) {
            read_comment(&parser, line + 1);
            continue;
        }
        if (is_blank(line))
            continue;
        split(&parser, line);
        if (!read_row(&parser))
            return false;
    }
    return check_whole(&parser, table);
}

bool table_file_read(struct table_request request, struct arena *arena,
                     struct table_columns *table) {
    char *text = decode_file(request.path, "the table", LARGEST_TABLE, arena);
    bool read = text && table_text_read(text, request, arena, table);
    for (int i = 0; read && i < table->count; i++)
        table->names[i] = arena_print(arena, "%s", table->names[i]);
    arena_release(arena, text);
    return read && !failed(arena->error);
}

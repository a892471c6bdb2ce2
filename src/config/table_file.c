// A table is lines of text, which end with its header; then rows of data; and perhaps more text.
#include "config/table_file.h"

#include <math.h>
#include <string.h>

#include "base/cache.h"
#include "config/decode.h"
#include "config/table_parser.h"
#include "config/table_rows.h"

// The last line of text before the numbers is the header.
static void take_header(struct parser *parser) {
    struct table_columns *table = parser->table;
    parser->width = parser->cells.count;
    table->count = 0;
    for (int i = 0; i < parser->cells.count; i++) {
        parser->places[table->count] = i;
        table->names[table->count] = parser->cells.texts[i];
        table->count += *parser->cells.texts[i] != '\0';
    }
}

static bool look_for_names(struct parser *parser) {
    if (!selects(parser))
        return false;
    if (!selection_is_complete(&parser->selection))
        selection_offer(&parser->selection, &parser->cells, parser->last_width);
    if (!selection_find(&parser->selection, &parser->cells))
        return false;
    parser->named_width = parser->cells.count;
    parser->width = parser->separator == ' ' ? parser->cells.count : parser->cells.width;
    return true;
}

static bool check_width(struct parser *parser) {
    struct error *error = parser->arena->error;
    const char *path = parser->request.path;
    int count = parser->cells.count;
    bool is_spaced = parser->separator == ' ';
    bool is_first = parser->row_number == 0;
    if (parser->named_width &&
        (is_spaced ? count != parser->named_width
                   : is_first && parser->separator != ',' && count > parser->width &&
                         parser->last_width > parser->width))
        return refuse(error,
                      "%s:%d: this row has %d cells and the header %d %s, so its names cannot "
                      "be matched to columns. Give the columns by number",
                      path, parser->line, count, parser->named_width,
                      is_spaced ? "words" : "names");
    // Spaces leave no trace of an empty cell, and may part the words of a header. A line of one
    // cell is a title, unless only the first column is read and it may have decimal commas.
    bool reads_one_column = numbers_rows(parser) && parser->selection.columns[1].places[0] == 0 &&
                            !strchr(cell_at(&parser->cells, 0), '.');
    if (is_first && selects(parser) && (parser->width < 2 - reads_one_column || is_spaced))
        parser->width = is_spaced ? count : parser->cells.width;
    if (is_spaced && count != parser->width)
        return refuse(error,
                      "%s:%d: this row has %d cells and the first has %d. Fill the gap, or remove "
                      "the row. If the first is a title, give `skip`",
                      path, parser->line, count, parser->width);
    return parser->separator != ',' || count <= parser->width ||
           refuse(error,
                  "%s:%d: this row has %d cells where %d were expected. If its numbers have "
                  "decimal commas, part the cells with semicolons",
                  path, parser->line, count, parser->width);
}

static bool add_row(struct parser *parser, const double *numbers, const char *date) {
    struct table_columns *table = parser->table;
    size_t row = (size_t)table->rows;
    table->lines = arena_grow(parser->arena, table->lines, row, sizeof *table->lines);
    if (date)
        parser->dates.texts =
            arena_grow(parser->arena, parser->dates.texts, row, sizeof *parser->dates.texts);
    for (int i = 0; i < table->count; i++)
        table->columns[i] = arena_grow(parser->arena, table->columns[i], row, sizeof(double));
    if (failed(parser->arena->error))
        return false;
    for (int i = 0; i < table->count; i++)
        table->columns[i][row] = numbers[i];
    if (date)
        parser->dates.texts[row] = date;
    table->lines[table->rows++] = parser->line;
    return true;
}

static uint64_t hash_of_line(const struct cells *cells) {
    uint64_t hash = 0;
    for (int i = 0; i < cells->count; i++)
        hash = cache_hash(hash, cells->texts[i], strlen(cells->texts[i]) + 1);
    return hash;
}

// The argument's header may name the zone of its dates.
static void note_zone(struct parser *parser) {
    const int *places = parser->selection.columns[0].places;
    for (int i = 0; selects(parser) && i < 2; i++)
        if (places[i] >= 0 && isnan(parser->dates.header_zone))
            parser->dates.header_zone = date_zone_in(cell_at(&parser->cells, places[i]));
}

static void take_text(struct parser *parser, int column) {
    if (parser->row_number == 0) {
        parser->heading[parser->heading_count++ % MOST_REMEMBERED] = hash_of_line(&parser->cells);
        parser->width = parser->separator == ' ' ? parser->cells.count : parser->cells.width;
        parser->has_plain_header = parser->is_between_blocks = true;
        if (!selects(parser))
            take_header(parser);
        else if (!parser->named_width)
            look_for_names(parser);
        note_zone(parser);
        return;
    }
    bool repeats = look_for_names(parser);
    uint64_t hash = hash_of_line(&parser->cells);
    for (int i = 0; i < parser->heading_count && i < MOST_REMEMBERED; i++)
        repeats |= parser->heading[i] == hash;
    parser->is_between_blocks |= repeats;
    refuse_selected(parser, column, &parser->stray_text);
}

static bool take_row(struct parser *parser, struct reading reading, double *numbers) {
    char joined[128];
    const char *date = NULL;
    if (failed(&parser->stray_text) && !parser->is_between_blocks) {
        *parser->arena->error = parser->stray_text;
        return false;
    }
    if (!check_width(parser))
        return false;
    parser->stray_text.status = DIFF1D_OK;
    parser->is_between_blocks = false;
    parser->row_number++;
    if (selects(parser) && !parser->has_plain_header && !parser->named_width)
        title_note(&parser->title, &parser->cells, parser->line);
    if (reading.has_date) {
        date = selected_text(parser, 0, joined);
        date = date == joined ? arena_copy(parser->arena, date, strlen(date)) : date;
        if (!date)
            return false;
        date_narrow(&parser->dates.forms, date);
        numbers[0] = 0;
        if (selected_clock(parser) && !parser->request.date_format) {
            parser->dates.has_clocks = true;
            cell_number(selected_clock(parser), numbers);
        }
        parser->dates.first_clock = parser->dates.first ? parser->dates.first_clock : numbers[0];
        parser->dates.first = parser->dates.first ? parser->dates.first : date;
    }
    if (reading.counts[IS_GAP] == 0)
        return add_row(parser, numbers, date);
    table_note_gap(parser->table, parser->line);
    return true;
}

// Such as a header or a setting. A row that is only spoilt would have digits.
static bool is_word(const char *cell) {
    return *cell && !strpbrk(cell, "0123456789");
}

// A cycler's rows for its steps lie between those for its readings, and are indented less.
static bool is_of_outer_list(const struct parser *parser) {
    bool is_less = false;
    for (int i = 0; i < parser->indent; i++)
        is_less |= *cell_at(&parser->cells, i) != '\0';
    const char *cell = cell_at(&parser->cells, parser->indent);
    return is_less && *cell && !starts_number(cell) && !cell_is_gap(parser, cell);
}

// Where rows are counted, passing over a spoilt one would move all others. So a line is taken for a
// row if it has their width and begins as they do. A lone cell may also be <0.1 or #N/A.
static bool begins_like_row(const struct parser *parser) {
    const char *first = cell_at(&parser->cells, 0);
    return parser->cells.count == parser->last_width && parser->leading != IS_TEXT &&
           (kind_of_first_cell(&parser->cells) == parser->leading ||
            (parser->last_width == 1 &&
             (*first == '#' || starts_number(first + strspn(first, "<>")))));
}

// Where rows are counted, an empty one may be a missing reading or only a space. pandas writes a
// missing reading as "" in a file of one column.
static void take_empty_line(struct parser *parser, const char *line) {
    if (!numbers_rows(parser) || parser->row_number == 0)
        return;
    if (strcmp(line, "\"\"") == 0 && parser->last_width == 1) {
        parser->row_number++;
        table_note_gap(parser->table, parser->line);
    } else if (parser->last_width == 1 || strpbrk(line, ",;")) {
        (void)refuse(&parser->stray_text,
                     "%s:%d: this row is empty, and rows are counted. If a reading is missing, "
                     "write NaN in its cells. Otherwise remove the row",
                     parser->request.path, parser->line);
    }
}

// Where the rows are only counted, a title's numbers would pass for data. So a line that does not
// begin as the last row does is not the first row there.
static bool cannot_be_first_counted_row(const struct parser *parser) {
    return parser->row_number == 0 && numbers_rows(parser) && parser->leading != IS_TEXT &&
           kind_of_first_cell(&parser->cells) != parser->leading &&
           !cell_is_gap(parser, cell_at(&parser->cells, 0)) && !begins_like_row(parser);
}

// Passes over a line that comes before the rows. If rows are counted, a line that follows the
// header and has a value may be row 1 with a spoilt first cell, so it is refused.
static void take_heading(struct parser *parser) {
    char joined[128];
    bool has_value = numbers_rows(parser) && parser->named_width &&
                     parser->cells.count == parser->last_width &&
                     cell_number(selected_text(parser, 1, joined), &(double){0});
    take_text(parser, 0);
    if (numbers_rows(parser) && !parser->named_width && parser->width > 1)
        parser->width = 0;
    if (!has_value)
        return;
    parser->is_between_blocks = false;
    (void)refuse(&parser->stray_text,
                 "%s:%d: this line has a value, but '%.40s' is unlike the first cell of the rows. "
                 "If it is row 1, correct that. Otherwise give skip = %d, and number the columns",
                 parser->request.path, parser->line, cell_at(&parser->cells, 0), parser->line);
}

static bool read_line(struct parser *parser) {
    double numbers[MAX_TABLE_COLUMNS];
    bool is_first = parser->row_number == 0;
    bool is_outer = selects(parser) && is_of_outer_list(parser);
    if (is_outer && !is_first)
        return true;
    if ((selects(parser) && !selection_is_complete(&parser->selection)) || is_outer ||
        cannot_be_first_counted_row(parser)) {
        take_heading(parser);
        return true;
    }
    struct reading reading = read_selected(parser, numbers);
    int values = reading.counts[IS_NUMBER] + reading.counts[IS_DATE];
    bool is_counted =
        numbers_rows(parser) && !is_first && kind_of_first_cell(&parser->cells) == parser->leading;
    char joined[128];
    const char *argument = parser->table->count > 0 ? selected_text(parser, 0, joined) : "";
    if (is_first && selects(parser) && values > 0 && (is_word(argument) || !*argument) &&
        (strlen(argument) != 1 || parser->cells.count > 2)) { // O,1 is more likely a slip for 0,1.
        refuse_selected(parser, 0, &parser->stray_text);      // In case no row comes.
        take_text(parser, 0); // The other headers are numbers, such as depths.
        return true;
    }
    if (is_first && selects(parser) && reading.counts[IS_TEXT] > 0 &&
        (numbers_rows(parser) ? begins_like_row(parser) : values > 0 && reading.first_text == 0)) {
        if (!failed(&parser->stray_text) || parser->is_between_blocks)
            refuse_selected(parser, reading.first_text, &parser->stray_text);
        parser->is_between_blocks = false;
        return true;
    }
    bool is_setting = !is_first && selects(parser) && parser->leading != IS_TEXT &&
                      is_word(cell_at(&parser->cells, 0));
    if (reading.counts[IS_TEXT] > 0 && !is_setting &&
        (values > 0 || is_counted || (!is_first && !selects(parser))))
        return refuse_selected(parser, reading.first_text, parser->arena->error);
    if (reading.counts[IS_TEXT] > 0 || parser->table->count == 0 ||
        (is_first && reading.has_empty_cells_only))
        take_text(parser, reading.first_text);
    else if (!reading.has_empty_cells_only)
        return take_row(parser, reading, numbers);
    return true;
}

// numpy and gnuplot write the header as a comment.
static void read_comment(struct parser *parser, char *text) {
    cells_split(&parser->cells, text, parser->separator);
    if (selects(parser) && !parser->named_width)
        look_for_names(parser);
    note_zone(parser);
    if (!selects(parser) && !parser->has_plain_header && parser->cells.count > 0)
        take_header(parser);
}

// A spreadsheet saves a comment in quotes, but a header may also have a quoted #.
static bool read_lines(struct parser *parser, char *text) {
    for (char *line = next_line(&text); line; line = next_line(&text)) {
        const char *first = line + strspn(line, " \t,;\"");
        parser->line++;
        if (starts_comment(line) && parser->row_number == 0) {
            read_comment(parser, line + 1);
        } else if (!*first) {
            take_empty_line(parser, line);
        } else if (!starts_comment(first) ||
                   (first > line && first[-1] == '"' && first[1] == '"')) {
            cells_split(&parser->cells, line, parser->separator);
            if (!read_line(parser))
                return false;
        }
    }
    return true;
}

static enum cell_kind find_leading(struct parser *parser, const char *text) {
    const char *sample = last_line_of_numbers(text);
    char *copy = sample ? arena_copy(parser->arena, sample, strcspn(sample, "\n")) : NULL;
    if (copy)
        cells_split(&parser->cells, copy, parser->separator);
    parser->last_width = parser->cells.count;
    return copy ? kind_of_first_cell(&parser->cells) : IS_TEXT;
}

static bool finish(struct parser *parser) {
    struct table_columns *table = parser->table;
    struct table_request request = parser->request;
    struct error *error = parser->arena->error;
    bool is_function = request.kind == TABLE_FUNCTION;
    if (selects(parser) && !selection_is_complete(&parser->selection))
        return selection_refuse(&parser->selection, request.path, error);
    if (!marks_check(parser->marks, table->count, request.path, parser->separator, error))
        return false;
    if (!selects(parser))
        return table->rows > 0 || refuse(error,
                                         "%s: no row of numbers follows a row of headers. Give a "
                                         "column per parameter, under its name",
                                         request.path);
    if (parser->row_number == 0 && failed(&parser->stray_text)) {
        *error = parser->stray_text;
        return false;
    }
    if (table->rows <= is_function)
        return refuse(error, "%s: columns %s and %s have %s rows of numbers. Check the file",
                      request.path, table->names[0], table->names[1],
                      is_function ? "fewer than two" : "no");
    if (request.date_origin && !parser->dates.first)
        return refuse(
            error, "%s: column %s holds no dates, so date_origin would have no effect. Remove it",
            request.path, table->names[0]);
    table->row_period = numbers_rows(parser) ? (double)parser->row_number : 0;
    return (request.has_skip ||
            title_check(&parser->title, numbers_rows(parser), request.path, error)) &&
           (parser->dates.first ? dates_convert(&parser->dates, request, table, error)
                                : check_not_compact(table, request, error)) &&
           table_cut(table, request, error) &&
           (!is_function || table_order(table, request, parser->arena));
}

bool table_text_read(char *text, struct table_request request, struct arena *arena,
                     struct table_columns *table) {
    *table = (struct table_columns){.date_origin = NAN};
    if (request.date_format && strstr(request.date_format, "%p") &&
        strstr(request.date_format, "%H"))
        return refuse(arena->error,
                      "%s: %%H in date_format ignores AM and PM. With %%p, write the hour as %%I",
                      request.path);
    int skipped = 0;
    while (skipped < request.skip && text && next_line(&text))
        skipped++;
    if (request.skip > 0 && !(text && *text))
        return refuse(arena->error, "%s has only %d lines, so skip = %lld leaves none. Lower it",
                      request.path, skipped, (long long)request.skip);
    struct parser parser = {
        request,         arena,
        table,           .separator = find_separator(text),
        .line = skipped, .dates = {.forms.format = request.date_format, .header_zone = NAN}};
    if (selects(&parser) && !selection_parse(&parser.selection, request, arena))
        return false;
    table->count = parser.selection.count;
    for (int i = 0; i < table->count; i++)
        table->names[i] = parser.selection.columns[i].name;
    cells_of_list(&parser.missing, request.missing, arena);
    parser.leading = find_leading(&parser, text);
    parser.indent = usual_indent(text, parser.separator);
    return !failed(arena->error) && read_lines(&parser, text) && finish(&parser);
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

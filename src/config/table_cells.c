#include "config/table_cells.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/decode.h"

// A spreadsheet's error, such as #DIV/0! or #N/A, is a cell, and must not hide its row. So is the
// ##### of a column that is too narrow.
bool starts_comment(const char *text) {
    size_t signs = strspn(text, "#");
    if (signs == 0 ||
        (signs > 2 && strspn(text + signs, ",;\t") == 1 && starts_number(text + signs + 1)))
        return false;
    size_t length = 1 + strspn(text + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0");
    bool is_error = length > 2 && (text[length] == '!' || text[length] == '?');
    return !is_error && strncmp(text, "#N/A", 4) != 0 &&
           !(length == 3 && strncmp(text, "#NV", 3) == 0);
}

bool starts_number(const char *text) {
    text += strspn(text, " \t\"+-");
    return isdigit((unsigned char)text[*text == '.' || *text == ',']);
}

// A tab may also indent a line, pad a cell after its comma, or end a line. Before a padded cell it
// can count as white space, unless that would lose an empty cell or part a date from its time.
static bool is_tab_between_cells(const char *line, const char *at) {
    if (*at != '\t' || at <= line + strspn(line, " \t") || at[-1] == ',' ||
        at[strspn(at, " \t")] <= ' ')
        return false;
    return at[1] != ' ' || at[1 + strspn(at + 1, " ")] == '\t' ||
           memchr(line, ':', (size_t)(at - line));
}

static char separator_of(const char *line) {
    bool quoted = false;
    bool has_comma = false;
    bool parted_by_space = false;
    for (const char *at = line; *at && *at != '\n' && (quoted || *at != '#'); at++) {
        quoted ^= *at == '"';
        if (!quoted && (*at == ';' || is_tab_between_cells(line, at)))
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

const char *last_line_of_numbers(const char *text) {
    const char *last = NULL;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n')
        last = starts_number(line) ? line : last;
    return last;
}

// The data decide, since a title may hold anything. With no numbers, the last line of text does. A
// semicolon that only the last row has is part of a note.
char find_separator(const char *text) {
    const char *samples[2] = {NULL, NULL}; // The last line of numbers, and the one before.
    const char *last = text;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        if (starts_number(line)) {
            samples[1] = samples[0];
            samples[0] = line;
        }
        last = *line != '\n' && *line != '#' ? line : last;
    }
    char separator = separator_of(samples[0] ? samples[0] : last);
    if (separator == ';' && samples[1] && separator_of(samples[1]) == ',')
        return ',';
    return separator;
}

int usual_indent(const char *text, char separator) {
    enum { DEEPEST = 8 };
    int64_t counts[DEEPEST] = {0};
    int usual = 0;
    for (const char *line = text; separator != ' ' && *line;
         line += strcspn(line, "\n"), line += *line == '\n') {
        size_t indent = strspn(line, (char[]){separator, '\0'});
        if (indent < DEEPEST && starts_number(line + indent) && ++counts[indent] > counts[usual])
            usual = (int)indent;
    }
    return usual;
}

// Takes the text after an opening quote, in which "" stands for a quote. Ends it at its closing
// quote, and returns what follows that. NULL if there is none.
static char *unquote(char *text) {
    char *closing = strchr(text, '"');
    while (closing && closing[1] == '"')
        closing = strchr(closing + 2, '"');
    if (!closing)
        return NULL;
    char *to = text;
    for (const char *from = text; from < closing; from += 1 + (*from == '"'))
        *to++ = *from;
    *to = '\0';
    return closing + 1;
}

void cells_split(struct cells *cells, char *line, char separator) {
    const char *separators = separator == ' ' ? " \t" : (char[]){separator, '\0'};
    cells->count = 0;
    for (cells->width = 0; line && cells->width < MAX_TABLE_COLUMNS; cells->width++) {
        line += strspn(line, separator == '\t' ? " " : " \t");
        bool is_label = separator != ' ' && *line == '#' && isdigit((unsigned char)line[1]) &&
                        strchr(line, separator);
        if (starts_comment(line) && !is_label)
            break;
        char *rest = *line == '"' ? unquote(line + 1) : NULL;
        char *text = line + (rest != NULL);
        line = rest ? rest : line;
        strsep(&line, separators);
        char *comment = rest ? NULL : strstr(text, " #");
        if (comment && starts_number(text)) {
            *comment = '\0';
            line = NULL;
        }
        text = cells->texts[cells->width] = trim(text);
        cells->is_quoted[cells->width] = rest != NULL;
        cells->count = *text ? cells->width + 1 : cells->count;
    }
}

void cells_of_list(struct cells *cells, const char *list, struct arena *arena) {
    cells_split(cells, list ? arena_copy(arena, list, strlen(list)) : NULL, ',');
}

bool cells_have_number(const struct cells *cells, double number) {
    double own = NAN;
    for (int i = 0; i < cells->count; i++)
        if (cell_number(cells->texts[i], &own) && own == number)
            return true;
    return false;
}

bool cell_number(const char *cell, double *number) {
    char text[64];
    size_t length = strlen(cell);
    if (length >= sizeof text || !starts_number(cell) || strpbrk(cell, "xX"))
        return false;
    memcpy(text, cell, length + 1);
    char *comma = strchr(text, ',');
    char *fortran_exponent = strchr(text, 'D');
    if (comma)
        *comma = '.';
    if (fortran_exponent)
        *fortran_exponent = 'e';
    char *end = NULL;
    *number = strtod(text, &end);
    return !*end && isfinite(*number);
}

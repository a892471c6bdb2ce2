#include "config/table_cells.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "config/decode.h"

// A spreadsheet's error, such as #DIV/0! or #N/A, is a cell, and must not hide its row.
bool starts_comment(const char *text) {
    if (*text != '#')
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

const char *last_line_of_numbers(const char *text) {
    const char *last = NULL;
    for (const char *line = text; *line; line += strcspn(line, "\n"), line += *line == '\n')
        last = starts_number(line) ? line : last;
    return last;
}

// The data decide, since a title may hold anything. With no numbers, the last line of text does.
char find_separator(const char *text) {
    const char *sample = last_line_of_numbers(text);
    const char *last = text;
    for (const char *line = text; !sample && *line;
         line += strcspn(line, "\n"), line += *line == '\n')
        last = *line != '\n' && *line != '#' ? line : last;
    return separator_of(sample ? sample : last);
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

void cells_split(struct cells *cells, char *line, char separator) {
    const char *separators = separator == ' ' ? " \t" : (char[]){separator, '\0'};
    cells->count = 0;
    for (cells->width = 0; line && cells->width < MAX_TABLE_COLUMNS; cells->width++) {
        line += strspn(line, separator == '\t' ? " " : " \t");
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
        text = cells->texts[cells->width] = trim(text);
        cells->is_quoted[cells->width] = closing != NULL;
        cells->count = *text ? cells->width + 1 : cells->count;
    }
}

bool cell_number(const char *cell, double *number, struct decimal_marks *marks, int line) {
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
    if (*end || !isfinite(*number) || !marks)
        return !*end && isfinite(*number);
    const char *digits = text + strspn(text, "+-");
    bool may_group = comma && strlen(comma) == 4 && !strpbrk(comma, "eE") && comma - digits <= 3 &&
                     *digits != '0';
    marks->grouping_line = may_group && !marks->grouping_line ? line : marks->grouping_line;
    marks->surely_comma |= comma && !may_group;
    marks->has_point |= strchr(cell, '.') != NULL;
    return true;
}

bool check_marks(const struct decimal_marks *marks, const char *path, struct error *error) {
    if (marks->grouping_line && (marks->has_point || !marks->surely_comma))
        return refuse(error,
                      "%s:%d: a comma before three digits may mark decimals or thousands. Save the "
                      "numbers with a decimal point and no grouping",
                      path, marks->grouping_line);
    return !(marks->surely_comma && marks->has_point) ||
           refuse(error, "%s: the numbers mix decimal commas and points. Use one of them", path);
}

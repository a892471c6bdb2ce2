#include "config/table_marks.h"

#include <string.h>

static const char DIGITS[] = "0123456789";

void marks_note(struct column_marks *marks, const char *number, int line) {
    const char *digits = number + strspn(number, "+-");
    size_t whole = strspn(digits, DIGITS);
    const char *mark = digits + whole;
    marks->has_hundreds |= !*mark && whole == 3;
    marks->has_thousands |= !*mark && whole > 3;
    if (*mark != ',' && *mark != '.')
        return;
    bool may_group =
        whole >= 1 && whole <= 3 && *digits != '0' && strspn(mark + 1, DIGITS) == 3 && !mark[4];
    int *first_line = *mark == ',' ? &marks->grouping_comma : &marks->grouping_point;
    *first_line = may_group && !*first_line ? line : *first_line;
    *(*mark == ',' ? &marks->has_decimal_comma : &marks->has_decimal_point) |= !may_group;
}

static bool refuse_grouping(const char *path, int line, const char *mark, struct error *error) {
    return refuse(error,
                  "%s:%d: a %s before three digits may mark decimals or thousands. Save the "
                  "numbers with a decimal point and no grouping",
                  path, line, mark);
}

// Where semicolons part the cells, 1.050 after 920 is likely to be over a thousand.
static bool points_may_group(const struct column_marks *column, char separator) {
    return separator == ';' && column->grouping_point && column->has_hundreds &&
           !column->has_thousands;
}

bool marks_check(const struct column_marks *columns, int count, const char *path, char separator,
                 struct error *error) {
    bool has_point = false;
    bool has_decimal_point = false;
    bool has_decimal_comma = false;
    int grouping_comma = 0;
    for (const struct column_marks *column = columns; column < columns + count; column++) {
        has_point |= column->has_decimal_point || column->grouping_point;
        has_decimal_point |= column->has_decimal_point;
        has_decimal_comma |= column->has_decimal_comma;
        grouping_comma = grouping_comma ? grouping_comma : column->grouping_comma;
    }
    for (int i = 0; i < count && !has_decimal_point; i++)
        if (points_may_group(&columns[i], separator))
            return refuse_grouping(path, columns[i].grouping_point, "point", error);
    if (grouping_comma && (has_point || !has_decimal_comma))
        return refuse_grouping(path, grouping_comma, "comma", error);
    return !(has_decimal_comma && has_point) ||
           refuse(error, "%s: the numbers mix decimal commas and points. Use one of them", path);
}

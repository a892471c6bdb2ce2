// Whether the points and commas in a table's numbers mark decimals or thousands.
#pragma once

#include "config/table_file.h"

// What a column's numbers show. A mark *may group* if it stands as in 1,234.
struct column_marks {
    int grouping_comma, grouping_point; // The first line with such a mark, or 0.
    bool has_decimal_comma, has_decimal_point;
    bool has_hundreds, has_thousands; // Whole numbers with no mark: of three digits, and of more.
};

void marks_note(struct column_marks *marks, const char *number, int line);

// Refuses numbers that could be read in two ways.
bool marks_check(const struct column_marks *columns, int count, const char *path, char separator,
                 struct error *error);

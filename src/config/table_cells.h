// The cells of a text table's lines, and the numbers in them.
#pragma once

#include "config/table_file.h"

struct cells {
    char *texts[MAX_TABLE_COLUMNS];
    bool is_quoted[MAX_TABLE_COLUMNS];
    int count; // Less any empty ones at the end.
    int width; // With those.
};

// The last line that starts with a number, or NULL.
const char *last_line_of_numbers(const char *text);

// A space stands for any run of white space.
char find_separator(const char *text);

// The number of empty cells with which most lines of numbers begin.
int usual_indent(const char *text, char separator);

// Cuts up the line in place, and drops a comment at its end.
void cells_split(struct cells *cells, char *line, char separator);

static inline const char *cell_at(const struct cells *cells, int place) {
    return place < cells->count ? cells->texts[place] : "";
}

bool starts_comment(const char *text);
bool starts_number(const char *text);

// What the numbers so far show of their decimal mark.
struct decimal_marks {
    int grouping_line; // Has a number such as 1,234, whose comma might group thousands.
    bool surely_comma, has_point;
};

// Takes a finite number with a decimal point or comma. `marks` may be NULL.
bool cell_number(const char *cell, double *number, struct decimal_marks *marks, int line);

// Refuses numbers whose marks could be read in two ways.
bool check_marks(const struct decimal_marks *marks, const char *path, struct error *error);

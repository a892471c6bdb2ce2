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

// Takes a finite number with a decimal point or comma.
bool cell_number(const char *cell, double *number);

// The items of a key's list, which may be NULL.
void cells_of_list(struct cells *cells, const char *list, struct arena *arena);
bool cells_have_number(const struct cells *cells, double number);

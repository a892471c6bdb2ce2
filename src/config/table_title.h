// Where rows are only counted, a title that is all numbers would pass for row 1. It gives itself
// away by its number of cells, or by their sizes.
#pragma once

#include "config/table_cells.h"

enum { TITLE_CELLS = 16 };

struct title_test {
    int rows;
    int line, width; // Of the first row.
    int alike;       // Later rows with that width.
    double first[TITLE_CELLS],
        largest[TITLE_CELLS]; // The sizes of its cells, and of the later rows'.
};

void title_note(struct title_test *test, const struct cells *row, int line);

// Refuses a first row that is unlike the others.
bool title_check(const struct title_test *test, const char *path, struct error *error);

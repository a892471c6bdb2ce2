// A first line that is all numbers may be a title or a header, and would pass for a row.
#pragma once

#include "config/table_cells.h"

enum { TITLE_CELLS = 16 };

struct title_test {
    int rows;
    int line, width; // Of the first row.
    int alike;       // Later rows with that width.
    double first[TITLE_CELLS],
        largest[TITLE_CELLS]; // The sizes of its cells, and of the later rows'.

    bool is_of_pandas; // The first row is the header that pandas writes by default.
};

void title_note(struct title_test *test, const struct cells *row, int line);

// Refuses a first row that is unlike the others. Where rows are only counted, no argument would
// give a title away, so its number of cells and their sizes are tested too.
bool title_check(const struct title_test *test, bool counts_rows, const char *path,
                 struct error *error);

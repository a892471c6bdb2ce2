// Which cells of a line give a table's columns.
#pragma once

#include "config/table_cells.h"

enum { MOST_SELECTED = 3, NOT_FOUND = -1, ROW_NUMBER = -2, NO_CELL = -3 };

struct selected {
    const char *name;
    const char *parts[2]; // Of `a + b`; otherwise NULL.
    int places[2];        // From 0. The second is NO_CELL unless two cells are joined.
    bool is_numbered;     // It needs no header.
};

struct selection_of_columns {
    struct selected columns[MOST_SELECTED];
    int count;
};

bool selection_parse(struct selection_of_columns *selection, struct table_request request,
                     struct arena *arena);

bool selection_is_complete(const struct selection_of_columns *selection);

// Takes the places from a line that has all the headers that are needed. Returns whether it has.
bool selection_find(struct selection_of_columns *selection, const struct cells *cells);

// Returns false.
bool selection_refuse(const struct selection_of_columns *selection, const char *path,
                      struct error *error);

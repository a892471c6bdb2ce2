// Which cells of a line give a table's columns.
#pragma once

#include "base/text.h"
#include "config/table_cells.h"

enum { MOST_SELECTED = 3, NOT_FOUND = -1, ROW_NUMBER = -2, NO_CELL = -3 };

struct selected {
    const char *name;
    const char *parts[2]; // Of `a + b`; otherwise NULL.
    int places[2];        // From 0. The second is NO_CELL unless two cells are joined.
    bool is_numbered;     // It needs no header.
    bool is_quoted;       // So it is a header, even if that is a number.
};

struct selection_of_columns {
    struct selected columns[MOST_SELECTED];
    int count;

    // For a refusal: the line that is most likely the header.
    struct text_buffer headers;
    int likelihood;
};

bool selection_parse(struct selection_of_columns *selection, struct table_request request,
                     struct arena *arena);

bool selection_is_complete(const struct selection_of_columns *selection);

// Takes the places from a line that has all the headers that are needed. Returns whether it has.
bool selection_find(struct selection_of_columns *selection, const struct cells *cells);

// Offers a line that lacks some of them. `width` is the number of cells in a row of data.
void selection_offer(struct selection_of_columns *selection, const struct cells *cells, int width);

// Returns false.
bool selection_refuse(const struct selection_of_columns *selection, const char *path,
                      struct error *error);

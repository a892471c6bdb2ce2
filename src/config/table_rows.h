// What is done with a table's rows once they have been read.
#pragma once

#include "base/messenger.h"
#include "config/table_file.h"

void table_note_gap(struct table_columns *table, int line);

// Scales the columns, and keeps the rows within the range.
bool table_cut(struct table_columns *table, struct table_request request, struct error *error);

// Sorts a function's rows if that is asked for, and refuses any that are out of order.
bool table_order(struct table_columns *table, struct table_request request, struct arena *arena);

// The interval that nearly all rows have, or 0.
double table_usual_interval(const struct table_columns *table);

// Gives a table that repeats a last row, one period after its first. It is in table_period.c.
struct repetition {
    double period; // NaN if none is given.
    bool has_steps;
};
bool table_close(struct table_columns *table, const char *path, struct repetition repetition,
                 struct arena *arena);

// Warns of gaps, and of a value that looks like a code for one. It is in table_warnings.c.
void table_warn(const struct table_columns *table, struct table_request request,
                const struct messenger *messenger);

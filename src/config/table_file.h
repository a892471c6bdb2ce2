// Columns of numbers from a CSV or similar text table. docs/tables.md describes what it reads.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "model/table_request.h"

enum { LARGEST_TABLE = 256 << 20, MAX_TABLE_COLUMNS = 1024 };

struct table_columns {
    int64_t rows;
    int count;
    const char *names[MAX_TABLE_COLUMNS];
    double *columns[MAX_TABLE_COLUMNS];
    int *lines; // Of each row.

    // If the argument held dates, the one that became 0, as in dates.h. Otherwise NaN.
    double date_origin;
    double origin_zone; // As in struct table.
    bool has_dates;     // Or times alone.
    bool has_zones;     // In its cells.
    double row_period;  // If the argument is the row's number, that of the rows; otherwise 0.
    int64_t gaps;       // Rows that were left out.
    int first_gap_line, last_gap_line;
};

// A function's arguments rise strictly: the two sides of a jump lie a rounding error apart.
bool table_file_read(struct table_request request, struct arena *arena,
                     struct table_columns *table);

// The same for decoded text, which it cuts up in place.
bool table_text_read(char *text, struct table_request request, struct arena *arena,
                     struct table_columns *table);

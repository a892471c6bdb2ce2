// Columns of numbers from a CSV or similar text table.
#pragma once

#include <stdint.h>

#include "base/arena.h"

enum { LARGEST_TABLE = 256 << 20, MAX_TABLE_COLUMNS = 1024 };

struct table_columns {
    int64_t rows;
    int count;
    const char *names[MAX_TABLE_COLUMNS];
    double *columns[MAX_TABLE_COLUMNS];
    int *lines; // Of each row of measurements; otherwise NULL.
};

enum table_kind {
    TABLE_FUNCTION,     // An argument, which must increase, and a value.
    TABLE_MEASUREMENTS, // An argument in any order, a value, and perhaps its standard deviation.
    TABLE_WHOLE         // Every column that has a header.
};

struct table_request {
    enum table_kind kind;
    const char *path;
    const char *columns; // By header or by number from 1. A whole table has none.
};

// Cells may be parted by commas, semicolons, tabs or spaces; without commas as separators, a comma
// may be the decimal mark. Title rows, comments and empty rows are passed over; anything else amiss
// is refused with its line.
bool table_file_read(struct table_request request, struct arena *arena,
                     struct table_columns *table);

// The same for decoded text, which it cuts up in place.
bool table_text_read(char *text, struct table_request request, struct arena *arena,
                     struct table_columns *table);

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
};

// `selection` names a function's argument, which must increase, and its value, by header or by
// number from 1. If it is NULL, every column that has a header is read.
//
// Cells may be parted by commas, semicolons, tabs or spaces; without commas as separators, a comma
// may be the decimal mark. Title rows, comments and empty rows are passed over; anything else amiss
// is refused with its line.
bool table_file_read(const char *path, const char *selection, struct arena *arena,
                     struct table_columns *table);

// The same for decoded text, which it cuts up in place.
bool table_text_read(char *text, const char *path, const char *selection, struct arena *arena,
                     struct table_columns *table);

// How to read a text table; config/table_file.h does it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum table_kind {
    TABLE_FUNCTION,     // An argument, which must not fall, and a value.
    TABLE_MEASUREMENTS, // An argument in any order, a value, and perhaps its standard deviation.
    TABLE_WHOLE         // Every column that has a header. It has no gaps and no dates.
};

// The texts are those of the config's keys. Any but the path may be NULL.
struct table_request {
    enum table_kind kind;
    const char *path;
    const char *columns;
    const char *date_format, *date_origin, *missing;
    bool has_no_dates; // By date_format = none.
    bool sorts;
    bool has_skip;
    int64_t skip;        // Lines to pass over first.
    const double *scale; // The factors of the first so many columns.
    int64_t scale_count;
    const double *range; // The least and the greatest argument that is kept; NULL for all.
};

// A table's argument, where that is a column of dates.
#pragma once

#include "config/dates.h"
#include "config/table_file.h"

struct dated_column {
    struct date_forms forms;
    const char **texts; // Of each row.
    const char *first;  // Even if its row has a gap.
    double header_zone; // Or NaN.

    // A *clock* is a time of day such as 930, in a cell of its own. A spreadsheet drops its leading
    // zeros, so only the whole column shows what its digits mean. Until then the rows have the
    // clocks as their arguments.
    bool has_clocks;
    double first_clock;
};

// Turns the dates into seconds since the origin.
bool dates_convert(struct dated_column *column, struct table_request request,
                   struct table_columns *table, struct error *error);

// Refuses arguments that were read as numbers, if all of them could be dates.
bool check_not_compact(const struct table_columns *table, struct table_request request,
                       struct error *error);

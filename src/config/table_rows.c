// What is done with a table's rows once they have been read.
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "base/sorting.h"
#include "config/table_file.h"

static void set_row(struct table_columns *table, int64_t index, struct numbered_pair row) {
    table->columns[0][index] = row.argument;
    table->columns[1][index] = row.value;
    table->lines[index] = (int)row.number;
}

static struct numbered_pair row_of(const struct table_columns *table, int64_t index) {
    return (struct numbered_pair){table->columns[0][index], table->columns[1][index],
                                  table->lines[index]};
}

static bool sort_rows(struct table_columns *table, struct arena *arena) {
    struct numbered_pair *rows = arena_array(arena, (size_t)table->rows, sizeof *rows);
    if (!rows)
        return false;
    for (int64_t i = 0; i < table->rows; i++)
        rows[i] = row_of(table, i);
    sort_pairs(rows, table->rows);
    for (int64_t i = 0; i < table->rows; i++)
        set_row(table, i, rows[i]);
    arena_release(arena, rows);
    return true;
}

// A scaled argument may miss a bound by rounding.
bool table_cut(struct table_columns *table, struct table_request request, struct error *error) {
    if (request.scale_count > table->count)
        return refuse(error, "%s: scale has more factors than there are columns. Give two",
                      request.path);
    int64_t kept = 0;
    for (int64_t row = 0; row < table->rows; row++) {
        for (int i = 0; i < table->count; i++) {
            double factor = request.scale ? request.scale[i < request.scale_count ? i : 1] : 1;
            table->columns[i][kept] = table->columns[i][row] * (i < 2 ? factor : fabs(factor));
            if (!isfinite(table->columns[i][kept]))
                return refuse(error,
                              "%s:%d: with its scale, column %s is too large. Check the factor",
                              request.path, table->lines[row], table->names[i]);
        }
        double argument = table->columns[0][kept];
        double slack = 4 * DBL_EPSILON * fabs(argument);
        table->lines[kept] = table->lines[row];
        kept += !request.range ||
                (argument >= request.range[0] - slack && argument <= request.range[1] + slack);
    }
    table->rows = kept;
    return !request.range || kept > (request.kind == TABLE_FUNCTION) ||
           refuse(error,
                  "%s: %s of its rows lies in the range from %g to %g. That range applies after "
                  "scale; check both",
                  request.path, kept > 0 ? "only one" : "none", request.range[0], request.range[1]);
}

static bool refuse_order(const struct table_columns *table, struct table_request request,
                         struct numbered_pair before, struct numbered_pair row,
                         struct error *error) {
    if (!isnan(table->date_origin))
        return refuse(error,
                      "%s:%d: this date comes before that of line %d, but column %s must increase. "
                      "Set sort = true. If the months are from different years, as in a typical "
                      "year of weather, use `row` as the argument",
                      request.path, (int)row.number, (int)before.number, table->names[0]);
    return refuse(error,
                  "%s:%d: %g follows %g in column %s, which must increase. Set sort = true, or "
                  "correct the row",
                  request.path, (int)row.number, row.argument, before.argument, table->names[0]);
}

// A row that only repeats the one before is dropped. At a jump's own argument the later value
// holds.
bool table_order(struct table_columns *table, struct table_request request, struct arena *arena) {
    if (request.sorts && !sort_rows(table, arena))
        return false;
    double *arguments = table->columns[0];
    double span = arguments[table->rows - 1] - arguments[0];
    int64_t kept = 1;
    for (int64_t i = 1; i < table->rows; i++) {
        struct numbered_pair before = row_of(table, kept - 1);
        struct numbered_pair row = row_of(table, i);
        if (row.argument < before.argument)
            return refuse_order(table, request, before, row, arena->error);
        if (row.argument == before.argument && row.value == before.value)
            continue;
        if (row.argument == before.argument)
            arguments[kept - 1] -= DBL_EPSILON * fmax(fabs(row.argument), 1e-3 * span) + DBL_MIN;
        if (kept > 1 && !(arguments[kept - 1] > arguments[kept - 2]))
            return refuse(arena->error,
                          "%s:%d: this is the third row with %g in column %s. Two rows with one "
                          "argument mark a jump; remove the others",
                          request.path, (int)row.number, row.argument, table->names[0]);
        set_row(table, kept++, row);
    }
    table->rows = kept;
    return (kept > 1 && span > 0) ||
           refuse(arena->error, "%s: column %s has only one argument. Check the file", request.path,
                  table->names[0]);
}

// Loggers write these for a reading that is missing.
static bool is_usual_code(double value) {
    static const double CODES[] = {99.9, 99.99,  999,     999.9, 999.99, 6999,  7999, 9900,
                                   9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768};
    bool is_code = value == -99;
    for (size_t i = 0; i < sizeof CODES / sizeof *CODES; i++)
        is_code |= fabs(value) == CODES[i];
    return is_code;
}

// The first row that holds such a code, far outside the range of the other values. -1 if none does.
static int64_t find_code(const struct table_columns *table) {
    const double *values = table->columns[1];
    double low = INFINITY;
    double high = -INFINITY;
    for (int64_t i = 0; i < table->rows; i++) {
        bool is_code = fabs(values[i]) >= 99 && is_usual_code(values[i]);
        low = is_code ? low : fmin(low, values[i]);
        high = is_code ? high : fmax(high, values[i]);
    }
    for (int64_t i = 0; i < table->rows; i++)
        if ((values[i] < low - (high - low) || values[i] > high + (high - low)) &&
            is_usual_code(values[i]))
            return i;
    return -1;
}

// A logger that was off leaves no rows. This returns the row after the longest such hole, or 0 if
// there is none. A hole is over 5 times the usual interval, in a table whose intervals are nearly
// all alike. Rows that were left out for a gap do not make one.
static int64_t find_hole(const struct table_columns *table) {
    const double *dates = table->columns[0];
    if (isnan(table->date_origin) || table->rows < 10)
        return 0;
    int64_t middle = table->rows / 2;
    double usual = fmin(dates[middle] - dates[middle - 1], dates[middle + 1] - dates[middle]);
    int64_t alike = 0;
    int64_t hole = 0;
    double longest = 5 * usual;
    for (int64_t i = 1; i < table->rows; i++) {
        double interval = dates[i] - dates[i - 1];
        alike += fabs(interval - usual) <= 0.2 * usual;
        if (interval > longest &&
            interval > 2 * usual * abs(table->lines[i] - table->lines[i - 1])) {
            longest = interval;
            hole = i;
        }
    }
    return 10 * alike >= 8 * table->rows ? hole : 0;
}

void table_warn(const struct table_columns *table, struct table_request request,
                const struct messenger *messenger) {
    int64_t coded = find_code(table);
    if (table->gaps > 0)
        warn(messenger, "%s: %lld row%s with a gap %s left out, the first on line %d", request.path,
             (long long)table->gaps, table->gaps > 1 ? "s" : "", table->gaps > 1 ? "are" : "is",
             table->first_gap_line);
    int64_t hole = request.kind == TABLE_FUNCTION ? find_hole(table) : 0;
    if (hole > 0)
        warn(messenger,
             "%s:%d: there are no rows for the %.3g hours before this one, so the table is only a "
             "guess there",
             request.path, table->lines[hole],
             (table->columns[0][hole] - table->columns[0][hole - 1]) / 3600);
    if (coded >= 0)
        warn(messenger,
             "%s:%d: %g in column %s is taken as a value, but looks like a code for a missing one. "
             "If it is, set missing = %g",
             request.path, table->lines[coded], table->columns[1][coded], table->names[1],
             table->columns[1][coded]);
}

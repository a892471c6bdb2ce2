// What is done with a table's rows once they have been read.
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    if (table->row_period > 0 && kept > 0) {
        double step = request.scale ? fabs(request.scale[0]) : 1;
        table->row_period = request.range
                                ? fabs(table->columns[0][kept - 1] - table->columns[0][0]) + step
                                : table->row_period * step;
    }
    return !request.range || kept > (request.kind == TABLE_FUNCTION) ||
           refuse(error,
                  "%s: %s of its rows lies in the range from %g to %g. That range applies after "
                  "scale; check both",
                  request.path, kept > 0 ? "only one" : "none", request.range[0], request.range[1]);
}

// Sorting would hide dates that were misread, so it is advised for dates only if they all fall.
static bool refuse_order(const struct table_columns *table, struct table_request request,
                         struct numbered_pair before, struct numbered_pair row, bool all_fall,
                         struct error *error) {
    if (!table->has_dates)
        return refuse(error,
                      "%s:%d: %g follows %g in column %s, which must increase. Set sort = true, or "
                      "correct the row%s",
                      request.path, (int)row.number, row.argument, before.argument, table->names[0],
                      !all_fall && before.number == table->lines[0]
                          ? ". If the line before is a title, give `skip`"
                          : "");
    (void)refuse(error,
                 "%s:%d: this date comes before that of line %d, but column %s must increase. ",
                 request.path, (int)row.number, (int)before.number, table->names[0]);
    if (all_fall)
        error_append(error, "If the newest row comes first, set sort = true");
    else if (isnan(table->date_origin))
        error_append(error, "If the times pass midnight, join them to their dates, as in 'columns "
                            "= Date + Time, 3'");
    else
        error_append(
            error,
            "Check the date_format: its order of day and month, and AM and PM. If the "
            "clock is put back in autumn, or the months are from different years, as in a typical "
            "year of weather, use `row` as the argument");
    return false;
}

// A row that only repeats the one before is dropped. Of several with one argument, the first and
// the last mark a jump, at which the later value holds.
bool table_order(struct table_columns *table, struct table_request request, struct arena *arena) {
    if (request.sorts && !sort_rows(table, arena))
        return false;
    double *arguments = table->columns[0];
    double span = arguments[table->rows - 1] - arguments[0];
    int64_t kept = 1;
    bool all_fall = table->rows > 2 || !table->has_dates;
    for (int64_t i = 1; i < table->rows; i++)
        all_fall &= arguments[i] <= arguments[i - 1];
    for (int64_t i = 1; i < table->rows; i++) {
        struct numbered_pair before = row_of(table, kept - 1);
        struct numbered_pair row = row_of(table, i);
        if (row.argument < before.argument)
            return refuse_order(table, request, before, row, all_fall, arena->error);
        if (row.argument == before.argument &&
            (row.value == before.value ||
             (i + 1 < table->rows && arguments[i + 1] == row.argument)))
            continue;
        if (row.argument == before.argument)
            arguments[kept - 1] -= DBL_EPSILON * fmax(fabs(row.argument), 1e-3 * span) + DBL_MIN;
        if (kept > 1 && !(arguments[kept - 1] > arguments[kept - 2]))
            return refuse(arena->error,
                          "%s:%d: the jump at %g in column %s is too close to the row before it. "
                          "Remove that row",
                          request.path, (int)row.number, row.argument, table->names[0]);
        set_row(table, kept++, row);
    }
    table->rows = kept;
    return (kept > 1 && span > 0) ||
           refuse(arena->error, "%s: column %s has only one argument. Check the file", request.path,
                  table->names[0]);
}

// The interval that nearly all rows have, or 0.
static double usual_interval(const struct table_columns *table) {
    const double *arguments = table->columns[0];
    int64_t middle = table->rows / 2;
    if (table->rows < 4)
        return 0;
    double usual =
        fmin(arguments[middle] - arguments[middle - 1], arguments[middle + 1] - arguments[middle]);
    int64_t alike = 0;
    for (int64_t i = 1; i < table->rows; i++)
        alike += fabs(arguments[i] - arguments[i - 1] - usual) <= 0.2 * usual;
    return 10 * alike >= 8 * (table->rows - 1) ? usual : 0;
}

// As many as a day has hours, or a year months or days.
static bool fills_calendar(double count) {
    return fmod(count, 12) == 0 || fmod(count, 365) == 0 || count == 366;
}

// The last of evenly spaced rows may close the period, or lie one interval before its end.
static bool period_is_in_doubt(const struct table_columns *table, double span, double interval) {
    double count = round(span / interval);
    bool closes = table->columns[1][0] == table->columns[1][table->rows - 1];
    return interval > 0 && (fills_calendar(count + 1) ||
                            !(closes || fills_calendar(count) || fmod(count, 10) == 0));
}

bool table_close(struct table_columns *table, const char *path, double period,
                 struct arena *arena) {
    size_t rows = (size_t)table->rows;
    double span = table->columns[0][rows - 1] - table->columns[0][0];
    double interval = usual_interval(table);
    period = isnan(period) && table->row_period > 0 ? table->row_period : period;
    if (isnan(period) && period_is_in_doubt(table, span, interval))
        return refuse(
            arena->error,
            "%s: it is not clear when this table repeats. Give period = %.10g if its last row "
            "begins the next period, or period = %.10g if one more interval follows",
            path, span, span + interval);
    if (period < (1 - 1e-9) * span)
        return refuse(
            arena->error,
            "%s: its rows span %.10g, which is more than period = %.10g. Give the period in the "
            "argument's units, or a range",
            path, span, period);
    for (int i = 0; period > (1 + 1e-9) * span && i < 2; i++) {
        double *longer = arena_array(arena, rows + 1, sizeof *longer);
        if (!longer)
            return false;
        memcpy(longer, table->columns[i], rows * sizeof *longer);
        longer[rows] = longer[0] + (i == 0 ? period : 0);
        table->columns[i] = longer;
        table->rows = (int64_t)rows + 1;
    }
    return true;
}

// Loggers write these for a reading that is missing.
static bool is_usual_code(double value) {
    static const double CODES[] = {99,   99.9, 99.99,  999,     999.9, 999.99, 6999,  7999,
                                   9900, 9999, 9999.9, 9999.99, 99999, 999999, 32767, 32768};
    bool is_code = value == -200 || value == -127;
    for (size_t i = 0; fabs(value) >= CODES[0] && i < sizeof CODES / sizeof *CODES; i++)
        is_code |= fabs(value) == CODES[i];
    return is_code;
}

// Of the values that are neither a usual code nor the suspect.
struct readings {
    double low, high;
    double longest_step; // From one row to the next.
    int64_t changes;
};

static struct readings readings_beside(const struct table_columns *table, double suspect) {
    const double *values = table->columns[1];
    struct readings readings = {INFINITY, -INFINITY, 0, 0};
    double before = NAN;
    for (int64_t i = 0; i < table->rows; i++) {
        double value = values[i] == suspect || is_usual_code(values[i]) ? NAN : values[i];
        readings.low = fmin(readings.low, value);
        readings.high = fmax(readings.high, value);
        readings.longest_step = fmax(readings.longest_step, fabs(value - before));
        readings.changes += fabs(value - before) > 0;
        before = value;
    }
    return readings;
}

// The first row that seems to hold a code, or -1. A usual one lies well outside the other values.
// Any other is a large whole number that lies far outside values which keep changing, as readings
// do.
static int64_t find_code(const struct table_columns *table) {
    enum { FEWEST_CHANGES = 10, LEAST_CODE = 50, FAR_RANGES = 3 };
    const double *values = table->columns[1];
    const struct readings all = readings_beside(table, NAN);
    const struct readings others[] = {readings_beside(table, all.low),
                                      readings_beside(table, all.high)};
    double margin =
        all.changes >= FEWEST_CHANGES
            ? fmin(all.high - all.low, fmax(0.25 * (all.high - all.low), all.longest_step))
            : all.high - all.low;
    for (int64_t i = 0; i < table->rows; i++) {
        const struct readings *rest = &others[values[i] == all.high];
        if (is_usual_code(values[i])
                ? fmax(all.low - values[i], values[i] - all.high) > margin
                : rest->changes >= FEWEST_CHANGES && fabs(values[i]) >= LEAST_CODE &&
                      values[i] == round(values[i]) &&
                      fmax(rest->low - values[i], values[i] - rest->high) >
                          FAR_RANGES * (rest->high - rest->low))
            return i;
    }
    return -1;
}

// A logger that was off leaves no rows, or rows with gaps. This returns the row after the longest
// such hole, or 0 if there is none. A hole is over 5 times the usual interval, in a table whose
// intervals are nearly all alike.
static int64_t find_hole(const struct table_columns *table) {
    const double *dates = table->columns[0];
    double usual = isnan(table->date_origin) || table->rows < 10 ? 0 : usual_interval(table);
    int64_t hole = 0;
    double longest = 5 * usual;
    for (int64_t i = 1; usual > 0 && i < table->rows; i++) {
        double interval = dates[i] - dates[i - 1];
        if (interval > longest) {
            longest = interval;
            hole = i;
        }
    }
    return hole;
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
        warn(
            messenger,
            "%s:%d: there are no values for the %.3g hours before this row, so the table is only a "
            "guess there",
            request.path, table->lines[hole],
            (table->columns[0][hole] - table->columns[0][hole - 1]) / 3600);
    if (coded >= 0 && !(request.missing && strcmp(request.missing, "none") == 0))
        warn(messenger,
             "%s:%d: %g in column %s is taken as a value, but looks like a code for a missing one. "
             "If it is, set missing = %g, and otherwise missing = none",
             request.path, table->lines[coded], table->columns[1][coded], table->names[1],
             table->columns[1][coded]);
}

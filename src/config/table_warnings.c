// What looks wrong in a table that has been read, but may be meant.
#include <math.h>
#include <string.h>

#include "config/table_rows.h"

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

// Values that change so often are readings, and not the few levels of a schedule.
enum { FEWEST_CHANGES = 10 };

static double distance_outside(const struct readings *readings, double value) {
    return fmax(readings->low - value, value - readings->high);
}

// A usual code needs only to lie further out than the readings could well have gone.
static bool usual_code_stands_out(const struct readings *readings, double code) {
    double range = readings->high - readings->low;
    double margin = readings->changes >= FEWEST_CHANGES
                        ? fmin(range, fmax(0.25 * range, readings->longest_step))
                        : range;
    return distance_outside(readings, code) > margin;
}

// Any other value must be a large whole number, far outside the rest.
static bool other_code_stands_out(const struct readings *rest, double value) {
    enum { LEAST_CODE = 50, FAR_RANGES = 3 };
    return rest->changes >= FEWEST_CHANGES && fabs(value) >= LEAST_CODE && value == round(value) &&
           distance_outside(rest, value) > FAR_RANGES * (rest->high - rest->low);
}

// The first row that seems to hold a code, or -1.
static int64_t find_code(const struct table_columns *table) {
    const double *values = table->columns[1];
    const struct readings all = readings_beside(table, NAN);
    const struct readings without_lowest = readings_beside(table, all.low);
    const struct readings without_highest = readings_beside(table, all.high);
    for (int64_t i = 0; i < table->rows; i++) {
        const struct readings *rest = values[i] == all.high ? &without_highest : &without_lowest;
        if (is_usual_code(values[i]) ? usual_code_stands_out(&all, values[i])
                                     : other_code_stands_out(rest, values[i]))
            return i;
    }
    return -1;
}

// A logger that was off leaves no rows, or rows with gaps. This returns the row after the longest
// such hole, or 0 if there is none. A hole is over 5 times the usual interval, in a table whose
// intervals are nearly all alike.
static int64_t find_hole(const struct table_columns *table) {
    const double *dates = table->columns[0];
    double usual = isnan(table->date_origin) || table->rows < 10 ? 0 : table_usual_interval(table);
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

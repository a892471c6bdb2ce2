// When a table repeats. Its last row may begin the next period, as hour 24 does, or lie before the
// end of this one, as hour 23 does. Without `period` it is taken to begin the next, unless a longer
// period is as likely.
#include <math.h>
#include <string.h>

#include "config/table_rows.h"

// A day in hours, minutes and seconds; and a year in days, hours and seconds.
static const double DAYS_AND_YEARS[] = {24, 1440, 86400, 365, 366, 8760, 8784, 31536000, 31622400};

// A week in days, a year in months and in weeks, an hour in minutes and in seconds, and a turn in
// degrees.
static const double OTHER_UNITS[] = {7, 12, 52, 60, 3600, 360};

// A unit must be so many times another to be rounder. A leap year is no rounder than other years.
static const double ROUNDER = 1.1;

// Rows nearly fill a period if the rest is at most this part of their span. That is so for the
// hours 0, 8 and 16; for steps of which the last is at 18; and for other rows that end after 20.
static const double REST_OF_EVEN = 1.0 / 2, REST_OF_STEPS = 1.0 / 3, REST_OF_UNEVEN = 1.0 / 6;

static bool is_multiple(double length, double unit) {
    return length > 0.5 * unit && fabs(remainder(length, unit)) <= 1e-9 * length;
}

static double largest_unit_of(double length, const double *units, size_t count) {
    double largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = is_multiple(length, units[i]) ? fmax(largest, units[i]) : largest;
    return largest;
}

// How round a length is: the largest power of ten or unit of the calendar that divides it.
static double roundness(double length) {
    double power = pow(10, floor(log10(length) + 0.5));
    while (power > 1e-6 * length && !is_multiple(length, power))
        power /= 10;
    return fmax(
        power, fmax(largest_unit_of(length, DAYS_AND_YEARS, sizeof DAYS_AND_YEARS / sizeof(double)),
                    largest_unit_of(length, OTHER_UNITS, sizeof OTHER_UNITS / sizeof(double))));
}

// As many as a day has hours, or a year months or days.
static bool fills_calendar(double count) {
    return fmod(count, 12) == 0 || fmod(count, 365) == 0 || count == 366;
}

struct extent {
    double first, span;
    double interval; // That of nearly all rows, or 0.
    double longest_interval;
    bool closes; // The last value is the first again.

    // It closes, and the rows next to both ends have other values. A table of sunshine closes
    // wherever it is cut during the night, so that says nothing of its period.
    bool surely_closes;
};

static struct extent extent_of(const struct table_columns *table) {
    const double *arguments = table->columns[0];
    const double *values = table->columns[1];
    int64_t last = table->rows - 1;
    struct extent extent = {arguments[0], arguments[last] - arguments[0],
                            table_usual_interval(table), .closes = values[0] == values[last]};
    extent.surely_closes = extent.closes && values[1] != values[0] && values[last - 1] != values[0];
    for (int64_t i = 0; i < last; i++)
        extent.longest_interval = fmax(extent.longest_interval, arguments[i + 1] - arguments[i]);
    return extent;
}

// Whether the rows nearly fill a period of so many days or years. Even rows may lack one or two.
// Uneven ones are a schedule of one day or year, which with steps ends at its last change.
static bool nearly_fills(struct extent extent, double unit, bool has_steps) {
    double count = ceil(extent.span / unit);
    double rest = count * unit - extent.span;
    if (unit < ROUNDER * roundness(extent.span))
        return false;
    if (extent.interval > 0)
        return is_multiple(rest, extent.interval) && rest <= REST_OF_EVEN * extent.span &&
               round(rest / extent.interval) <= (extent.surely_closes ? 1 : 2);
    return count == 1 && rest <= extent.longest_interval &&
           rest <= (has_steps ? REST_OF_STEPS : REST_OF_UNEVEN) * extent.span;
}

static bool one_more_interval_is_likely(struct extent extent) {
    double count = round(extent.span / extent.interval);
    bool is_rounder =
        roundness(extent.span + extent.interval) > fmax(roundness(extent.span), extent.interval);
    bool counts_from_one = extent.first == extent.interval; // As the days 1 to 31 do.
    bool has_round_count = !counts_from_one && (fills_calendar(count) || fmod(count, 10) == 0);
    return fills_calendar(count + 1) || (is_rounder && !extent.surely_closes) ||
           !(extent.closes || has_round_count);
}

// A period that is as likely as the span of the rows, or 0.
static double other_period(const struct table_columns *table, struct extent extent,
                           bool has_steps) {
    const double *last = &table->columns[1][table->rows - 1];
    bool last_step_is_lost = has_steps && !extent.closes && last[0] != last[-1];
    bool has_outer_gap = table->gaps > 0 && (table->first_gap_line < table->lines[0] ||
                                             table->last_gap_line > table->lines[table->rows - 1]);
    double one_more =
        extent.span + (extent.interval > 0 ? extent.interval : extent.longest_interval);
    for (size_t i = 0; i < sizeof DAYS_AND_YEARS / sizeof *DAYS_AND_YEARS; i++)
        if (nearly_fills(extent, DAYS_AND_YEARS[i], has_steps))
            return ceil(extent.span / DAYS_AND_YEARS[i]) * DAYS_AND_YEARS[i];
    return has_outer_gap || last_step_is_lost ||
                   (extent.interval > 0 && one_more_interval_is_likely(extent))
               ? one_more
               : 0;
}

bool table_close(struct table_columns *table, const char *path, struct repetition repetition,
                 struct arena *arena) {
    size_t rows = (size_t)table->rows;
    struct extent extent = extent_of(table);
    double period =
        isnan(repetition.period) && table->row_period > 0 ? table->row_period : repetition.period;
    double other = isnan(period) ? other_period(table, extent, repetition.has_steps) : 0;
    if (other > 0)
        return refuse(arena->error,
                      "%s: it is not clear when this table repeats. Give period = %.10g if its "
                      "last row begins the next period, or a longer one such as period = %.10g",
                      path, extent.span, other);
    if (period < (1 - 1e-9) * extent.span)
        return refuse(arena->error,
                      "%s: its rows span %.10g, which is more than period = %.10g. Give the period "
                      "in the argument's units, or a range",
                      path, extent.span, period);
    for (int i = 0; period > (1 + 1e-9) * extent.span && i < 2; i++) {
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

// When a table repeats. Its last row may begin the next period, as hour 24 does, or lie before the
// end of this one, as hour 23 does. Without `period` it is taken to begin the next, unless a longer
// period is as likely.
#include <math.h>
#include <string.h>

#include "config/table_rows.h"

// A day in hours, minutes and seconds; and a year in days, hours and seconds.
static const double DAYS_AND_YEARS[] = {24, 1440, 86400, 365, 366, 8760, 8784, 31536000, 31622400};

// A week in days, a year in months and in weeks, and an hour in minutes and in seconds.
static const double OTHER_UNITS[] = {7, 12, 52, 60, 3600};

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
    double span;
    double interval; // That of nearly all rows, or 0.
    double longest_interval;
    bool closes; // The last value is the first again.
};

static struct extent extent_of(const struct table_columns *table) {
    const double *arguments = table->columns[0];
    int64_t last = table->rows - 1;
    struct extent extent = {arguments[last] - arguments[0], table_usual_interval(table),
                            .closes = table->columns[1][0] == table->columns[1][last]};
    for (int64_t i = 0; i < last; i++)
        extent.longest_interval = fmax(extent.longest_interval, arguments[i + 1] - arguments[i]);
    return extent;
}

// The whole days or years that the rows nearly fill, or 0. Even rows may lack two of them.
static double nearly_filled(struct extent extent) {
    double reach = extent.interval > 0 ? 2 * extent.interval : extent.longest_interval;
    for (size_t i = 0; i < sizeof DAYS_AND_YEARS / sizeof *DAYS_AND_YEARS; i++) {
        double period = ceil(extent.span / DAYS_AND_YEARS[i]) * DAYS_AND_YEARS[i];
        double rest = period - extent.span;
        if (DAYS_AND_YEARS[i] > roundness(extent.span) && rest <= fmin(reach, extent.span / 2) &&
            (extent.interval == 0 || is_multiple(rest, extent.interval)))
            return period;
    }
    return 0;
}

static bool one_more_interval_is_likely(struct extent extent) {
    double count = round(extent.span / extent.interval);
    return fills_calendar(count + 1) ||
           roundness(extent.span + extent.interval) >
               fmax(roundness(extent.span), extent.interval) ||
           !(extent.closes || fills_calendar(count) || fmod(count, 10) == 0);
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
    if (nearly_filled(extent) > 0)
        return nearly_filled(extent);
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

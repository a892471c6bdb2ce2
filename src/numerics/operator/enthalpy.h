// The enthalpy of one point, and the u that has a given one. See Voller and Swaminathan, Numerical
// Heat Transfer B 19 (1991).
#pragma once

#include "numerics/operator/integral_table.h"
#include "numerics/physics.h"

// Errors of this integral add up from step to step, so it is far tighter than HERMITE_TOLERANCE.
#define ENTHALPY_TOLERANCE 1e-11

// What the enthalpy gains from one u to another, and its derivative by the second.
OUT_OF_LINE struct term enthalpy_gain(const struct functions *functions, double x, double from,
                                      double to) {
    struct integrand capacity = {functions, FUNCTION_CAPACITY, box_at(x, 0, 0), VARIABLE_U, 0};
    struct term gain = {copysign(1.0, to - from) *
                            integrate(&capacity, bounds_between(from, to)).value,
                        function_value(functions, FUNCTION_CAPACITY, x, to, 0)};
    return gain;
}

// The same, from a table if that covers both.
PORTABLE struct term gain_by_table(const struct functions *functions, const struct tabulated *table,
                                   double x, double from, double to) {
    if (!table_covers(table, from) || !table_covers(table, to))
        return enthalpy_gain(functions, x, from, to);
    struct term gain = table_mean(table, from, to);
    gain.value *= to - from;
    return gain;
}

// One point, or two tied ones, whose u are their partitions times one value w.
struct store {
    int count;
    struct {
        double x, mass, partition;
        double start, gain; // The enthalpy is to be that at `start`, plus `gain`.
        struct tabulated table;
    } points[2];
};

// The w at which the points together hold what they should, by Newton's method within a bracket. It
// is NaN if the capacity is not positive on the way there. A step shorter than `slack` is the last.
OUT_OF_LINE double invert_enthalpy(const struct functions *functions, const struct store *store,
                                   double guess, double slack) {
    enum { MAX_ITERATIONS = 200 };
    double start = store->points[0].start / store->points[0].partition;
    double w = fabs(guess) < INFINITY ? guess : start;
    struct bounds bracket = {-INFINITY, INFINITY};
    ROLLED
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        struct term excess = {0, 0};
        bool is_valid = true;
        for (int n = 0; n < store->count; n++) {
            double partition = store->points[n].partition;
            struct term reached =
                gain_by_table(functions, &store->points[n].table, store->points[n].x,
                              store->points[n].start, partition * w);
            excess.value += store->points[n].mass * (reached.value - store->points[n].gain);
            excess.derivative += store->points[n].mass * partition * reached.derivative;
            is_valid &= reached.derivative > 0 && fabs(reached.value) < INFINITY;
        }
        double step = -excess.value / excess.derivative;
        double resolution = rounding_margin(w, start) + DBL_MIN;
        *((is_valid ? step < 0 : w > start) ? &bracket.high : &bracket.low) = w;
        if (is_valid && fabs(step) <= resolution + slack + ENTHALPY_TOLERANCE * fabs(w - start))
            return w + step;
        if (bracket.high - bracket.low <= resolution)
            return is_valid && fabs(step) <= 1e6 * resolution ? w : NAN;
        if (is_valid && fabs(step) <= 0.5 * (bracket.high - bracket.low))
            w += step;
        else if (bracket.high - bracket.low < INFINITY)
            w = 0.5 * (bracket.low + bracket.high);
        else
            w = 0.5 * (w + start);
    }
    return NAN;
}

// A logger's thousands of readings need no snapshot each. A fit's runs stop only at some of the
// measured times, the *knots*, and the series between them are interpolated. Knots are added until
// a run that stops between them agrees with that.
#pragma once

#include "fit/measurements.h"

enum { KNOTS_IN_STENCIL = 6 };

// How the value at a measured time follows from those at consecutive knots.
struct knot_stencil {
    int64_t first;
    int count;
    double weights[KNOTS_IN_STENCIL];
};

struct knots {
    double *times; // All measured times, each once and in order.
    int64_t time_count;
    int64_t *time_of; // For each measurement of a series, its place among those.
    int64_t *chosen;  // The places of the knots, in order.
    int64_t count;
    struct knot_stencil *stencils; // For each time.
};

bool knots_open(struct knots *knots, const struct measurements *data, struct arena *arena);

// `values` has one for each knot.
static inline double knots_interpolate(const struct knots *knots, int64_t time,
                                       const double *values) {
    const struct knot_stencil *stencil = &knots->stencils[time];
    double sum = 0;
    for (int i = 0; i < stencil->count; i++)
        sum += stencil->weights[i] * values[stencil->first + i];
    return sum;
}

// Lists the places at which to test the knots, with the knots themselves: all, or only one in each
// gap. Returns their number.
int64_t knots_list_tests(const struct knots *knots, bool lists_all, int64_t *places);

// Adds knots until a series is interpolated within the tolerance. `values` has one for each time,
// or NaN where there was no test. `room` is for as many numbers.
void knots_refine(struct knots *knots, const double *values, double tolerance, double *room);

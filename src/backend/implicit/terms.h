// The terms of every point's balance and their slopes at one state, in the user's units.
#pragma once

#include "model/problem.h"

struct terms {
    const struct problem *problem;
    double *capacity;
    double *conductance, *conductance_slope; // Of each interval, by its mean w.
    double *flow;                            // Into point i from the next.
    double *source, *source_slope;
    double inflow[2], inflow_slope[2]; // Through ends that are not held, area included.
    int64_t first_invalid; // An interval whose conductivity was negative or NaN, and taken as 0.
    double *scratch;
};

enum { TERMS_ARRAYS = 6 };

bool terms_create(struct terms *terms, const struct problem *problem);
void terms_evaluate(struct terms *terms, const double *w, double t);

// The first interval whose conductivity is invalid even if w is moved by `slack`, or NO_POINT. A
// front where the conductivity vanishes is always met with a little overshoot.
int64_t terms_find_fault(const struct terms *terms, const double *w, double t, double slack);

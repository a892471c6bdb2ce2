// Carries a field from one grid to another.
#pragma once

#include "discretize/initial.h"

// A function of x that is linear between its values, and constant beyond them.
struct profile {
    const double *x, *u; // x increases.
    int64_t count;       // 0 for no profile.
};

struct remap {
    struct profile from;
    const struct mesh *to;
};

// Gives each stored point the profile's mean over its control volume, which keeps the integral.
struct initial_source remap_source(const struct remap *remap);

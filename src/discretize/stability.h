// The largest step with which the explicit method makes no new extreme: the CFL limit,
//
//     dt = the minimum over points of mass / (conductances + sink_diagonal() of source and inflow)
#pragma once

#include "discretize/system.h"

struct stability {
    double step;
    bool grows; // Somewhere a source or an inflow rises with u.
};

// Over the owned points at time t; or at the time `later`, if a function is out of range at t. If
// `strict`, it refuses one that is out of range at both. `field` may be NULL if no function depends
// on u.
bool stability_estimate(const struct system *system, const void *field, double t, double later,
                        bool strict, struct stability *stability);

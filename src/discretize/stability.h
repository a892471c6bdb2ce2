// The largest step with which the explicit method makes no new extreme: the CFL limit,
//
//     dt = the minimum over points of mass / (conductances + sink_diagonal() of source and inflow)
#pragma once

#include "discretize/system.h"

struct stability {
    double step;
    bool grows; // Somewhere a source or an inflow rises with u.
};

// Over the owned points at time t. `field` may be NULL if no function depends on u. If `strict`, it
// refuses a function that is out of range there.
bool stability_estimate(const struct system *system, const void *field, double t, bool strict,
                        struct stability *stability);

// The data that a fit is to match. All sets together make one vector, set after set.
#pragma once

#include "base/messenger.h"
#include "discretize/system.h"
#include "output/fit_group.h"

enum { MAX_MEASUREMENTS = 10000000 };

struct measurements {
    const struct fit_definition *definition;
    struct data_set *sets;           // Their fitted values and residuals are still to be set.
    struct span rows[MAX_DATA_SETS]; // Of each set, in the vector.
    int64_t count;
    double *measured, *weights; // A weight is 1 over the standard deviation, or else 1.
    double spread;              // measurements_spread() of the measured values.
};

// Reads the files into `sets`, and refuses data that lie outside the `system`'s times or its body.
bool measurements_read(struct measurements *data, struct data_set *sets,
                       const struct system *system, const struct messenger *messenger,
                       struct arena *arena);

// The weighted length of a vector's differences from each set's mean. It is that of the vector
// itself if those are 0.
double measurements_spread(const struct measurements *data, const double *values);

// The sum of the squared, weighted differences from the measured values.
double measurements_chi_square(const struct measurements *data, const double *values);

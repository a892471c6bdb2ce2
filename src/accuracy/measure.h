// The one comparison: how far a result is from a better one, which is its *reference*. Each
// quantity's error is its largest difference over the snapshots, as a part of its scale.
//
// The scale is the quantity's range in the run. One that hardly changes, such as the flux on a line
// of symmetry, has a floor under its scale instead (scales.h), unless the user has named it.
#pragma once

#include "accuracy/estimate.h"
#include "accuracy/record.h"

// Zeroed room for one number for each quantity.
static inline double *measure_array(const struct model *model, struct arena *arena) {
    return arena_array(arena, (size_t)quantity_total(model), sizeof(double));
}

// `errors` gets one for each quantity. Fields are compared at the run's points. `scales` is from
// scales_find(), or NULL to find them from these two.
bool measure_errors(const struct problem *problem, const struct record *run,
                    const struct record *reference, const double *scales, double *errors);

// The largest of them. A field goes before a series that is no worse.
struct estimate measure_worst(const struct model *model, const double *errors);

// A flux whose error is small beside its range, but large beside its own value.
struct noisy_flux {
    double part; // The error over the value; 0 if there is no such flux.
    int series;
    double time;
};

struct noisy_flux measure_noisy_flux(const struct problem *problem, const struct record *run,
                                     const struct record *reference, const double *scales);

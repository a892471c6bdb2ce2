// Turns the difference between two results into an error for each quantity: the largest over the
// snapshots, as a part of the quantity's scale. The scale is its range in the run. A quantity that
// hardly changes, such as the flux on a line of symmetry, has a floor under its scale instead.
#pragma once

#include "accuracy/record.h"

// `scales` gets one for each quantity, or 0 for one that does not count. `solution` has its fields.
void measure_scales(const struct problem *problem, const struct record *solution,
                    const struct record *other, double *scales);

// `errors` gets one for each quantity.
void measure_errors(const struct problem *problem, const struct record *difference,
                    const double *scales, double *errors);

// The same for a - b, at the points of a.
bool measure_between(const struct problem *problem, const struct record *a, const struct record *b,
                     const double *scales, double *errors);

// Adds to a difference what the stored extremes of `run` miss.
void measure_add_misses(struct record *difference, const struct record *run);

// The quantity with the largest error. A field goes before a series that is no worse.
int measure_worst(const struct model *model, const double *errors);

// Zeroed room for one number for each quantity.
static inline double *measure_array(const struct model *model, struct arena *arena) {
    return arena_array(arena, (size_t)quantity_total(model), sizeof(double));
}

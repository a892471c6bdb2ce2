// The part of a single-precision run's error that is rounding. It is found by comparison with runs
// in double precision.
#pragma once

#include "accuracy/richardson.h"

// A flux whose error is small beside its range, but large beside its own value.
struct noisy_flux {
    double part; // The error over the value; 0 if there is no such flux.
    int series;
    double time;
};

// Rounding does not grow with the spacing. So it is what remains of the finer level's difference
// when the coarser one has been used to remove the grid's error. `errors` gets one for each
// quantity.
bool rounding_by_levels(const struct problem *problem, const struct record *run,
                        const struct refinement_level *finer,
                        const struct refinement_level *coarser, double *errors,
                        struct noisy_flux *noisy);

// The error of one quantity against a comparison run on the run's own grid; 0 if that costs too
// much.
double rounding_by_double_precision(struct problem *problem, const struct record *run, int quantity,
                                    double limit, struct noisy_flux *noisy);

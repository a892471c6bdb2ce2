// What each quantity's error is measured against.
#pragma once

#include "accuracy/record.h"

// `scales` gets one for each quantity. It is 0 only for one that is the same in both, to rounding,
// or that the result does not keep. `reference` has its fields.
void scales_find(const struct problem *problem, const struct record *reference,
                 const struct record *run, double *scales);

// How far the rounding of its inputs may move a series, in one row of a record with fields.
double scales_rounding(const struct problem *problem, const struct record *record, int series,
                       int64_t row);

// False where a discontinuity makes the series infinite.
static inline bool row_counts(const struct problem *problem, int series, int64_t row) {
    return !quantity_may_be_infinite(&problem->config.model, series) ||
           quantity_is_result(&problem->config.model, series) || problem->rows[row].counts_flux;
}

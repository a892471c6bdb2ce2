// What the measures, and the series that formulas define, take their scales from.
#pragma once

#include "accuracy/record.h"

// The most that a defined series moves in one row, if one input moves by its entry of `changes`.
double defined_response(const struct problem *problem, const struct record *record, int series,
                        int64_t row, const double changes[MAX_STATES + MAX_WATCHED]);

// A formula such as a balance may have no range of its own. This is what the `scales` of its inputs
// would do to it.
double defined_reach(const struct problem *problem, const struct record *record, int series,
                     const double *scales);

// A measure's size in one row, with nothing cancelled. For a crossing that is its distance from the
// nearer end. The record has its fields.
double measure_size(const struct problem *problem, const struct record *record, int series,
                    int64_t row);

// The largest of those.
double measure_scale(const struct problem *problem, const struct record *record, int series);

// The field at the start.
#pragma once

#include "model/problem.h"

// Gives `count` values of u from stored point `first` on.
typedef bool initial_reader(void *context, int64_t first, int64_t count, double *values);

// Looks for bad values of the formulas without making a field, at no more points than take a
// moment.
bool initial_spot_check(struct problem *problem);

// Fills the field, which it makes if there is none: from `initial_values` or `read`, and without
// those from the layers' formulas.
bool initial_fill(struct problem *problem, initial_reader *read, void *context);

// Warns if rounding to single precision could hide a hundredth of the field's range.
void initial_check_precision(const struct problem *problem, double lowest, double highest);

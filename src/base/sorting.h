// Numbers in order.
#pragma once

#include <stdint.h>

// None may be NaN.
void sort_numbers(double *values, int64_t count);

// Between the two nearest ranks, as NumPy has it; NaN for no values. It changes their order.
double quantile_of(double *values, int64_t count, double part);

// The number of sorted values that are below `value`.
int64_t count_below(const double *sorted, int64_t count, double value);

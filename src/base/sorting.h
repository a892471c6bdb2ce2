// Numbers in order.
#pragma once

#include <stdint.h>

// None may be NaN.
void sort_numbers(double *values, int64_t count);

struct numbered_pair {
    double argument, value;
    int64_t number; // Of its row or its line.
};

// By argument, and those with equal arguments by number.
void sort_pairs(struct numbered_pair *pairs, int64_t count);

// Between the two nearest ranks, as NumPy has it; NaN for no values. It changes their order.
double quantile_of(double *values, int64_t count, double part);

// The number of sorted values that are below `value`.
int64_t count_below(const double *sorted, int64_t count, double value);

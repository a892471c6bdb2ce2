// A banded matrix in long double, and Gaussian elimination with no pivoting.
#pragma once

#include "base/portable.h"

typedef long double wide;

struct banded {
    int64_t order;
    int64_t reach; // No entry is further from the diagonal.
    wide *entries;
};

static inline int64_t banded_size(const struct banded *matrix) {
    return matrix->order * (2 * matrix->reach + 1);
}

static inline wide *banded_at(const struct banded *matrix, int64_t row, int64_t column) {
    return &matrix->entries[row * 2 * matrix->reach + matrix->reach + column];
}

// Replaces it by its factors. Returns whether a pivot is negative.
bool banded_factor(const struct banded *matrix);

void banded_solve(const struct banded *factors, wide *sides);

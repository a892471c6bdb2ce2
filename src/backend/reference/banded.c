#include "backend/reference/banded.h"

bool banded_factor(const struct banded *matrix) {
    bool is_negative = false;
    for (int64_t pivot = 0; pivot < matrix->order; pivot++) {
        int64_t end = min64(matrix->order, pivot + matrix->reach + 1);
        is_negative |= *banded_at(matrix, pivot, pivot) < 0;
        for (int64_t row = pivot + 1; row < end; row++) {
            if (*banded_at(matrix, row, pivot) == 0)
                continue;
            wide factor = *banded_at(matrix, row, pivot) /= *banded_at(matrix, pivot, pivot);
            for (int64_t column = pivot + 1; column < end; column++)
                *banded_at(matrix, row, column) -= factor * *banded_at(matrix, pivot, column);
        }
    }
    return is_negative;
}

void banded_solve(const struct banded *factors, wide *sides) {
    for (int64_t row = 0; row < factors->order; row++)
        for (int64_t column = max64(0, row - factors->reach); column < row; column++)
            sides[row] -= *banded_at(factors, row, column) * sides[column];
    for (int64_t row = factors->order - 1; row >= 0; row--) {
        for (int64_t column = row + 1; column < min64(factors->order, row + factors->reach + 1);
             column++)
            sides[row] -= *banded_at(factors, row, column) * sides[column];
        sides[row] /= *banded_at(factors, row, row);
    }
}

// Small square matrices and vectors of `packed` numbers. Their order `n` is a constant wherever
// speed matters, so they stay in registers, and a block of order 1 is a plain number.
#pragma once

#include "numerics/group/group.h"

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): blocks are small.

// Row by row.
struct matrix {
    packed entries[LINK_ROOM * LINK_ROOM];
};

struct column {
    packed entries[LINK_ROOM];
};

// A result must not be one of the operands, except where it is called `sum`.

// Entry k lies at from[k * pitch].
PORTABLE void entries_load(int count, packed *entries, const packed *from, int64_t pitch) {
    EACH_OF(k, count)
        entries[k] = from[k * pitch];
}

PORTABLE void entries_store(int count, const packed *entries, packed *to, int64_t pitch) {
    EACH_OF(k, count)
        to[k * pitch] = entries[k];
}

PORTABLE void entries_clear(int count, packed *entries) {
    EACH_OF(k, count)
        entries[k] = broadcast(0);
}

PORTABLE void entries_add(int count, packed *sum, const packed *entries) {
    EACH_OF(k, count)
        sum[k] += entries[k];
}

// a b, where b has so many columns. If it `adds`, it adds that to the result.
PORTABLE void multiply(int n, int columns, const packed *a, const packed *b, packed *result,
                       bool adds) {
    EACH_OF(row, n)
        EACH_OF(column, columns) {
            packed *entry = &result[row * columns + column];
            packed sum = adds ? packed_fma(a[row * n], b[column], *entry) : a[row * n] * b[column];
            EACH_OF(k, n - 1)
                sum = packed_fma(a[row * n + k + 1], b[(k + 1) * columns + column], sum);
            *entry = sum;
        }
}

PORTABLE void matrix_product(int n, const struct matrix *a, const struct matrix *b,
                             struct matrix *result) {
    multiply(n, n, a->entries, b->entries, result->entries, false);
}

PORTABLE void matrix_add_product(int n, const struct matrix *a, const struct matrix *b,
                                 struct matrix *sum) {
    multiply(n, n, a->entries, b->entries, sum->entries, true);
}

// The matrix is read from memory, with its entries `pitch` apart.
PORTABLE void column_product(int n, const packed *matrix, int64_t pitch, const struct column *b,
                             struct column *result, bool adds) {
    struct matrix a;
    entries_load(n * n, a.entries, matrix, pitch);
    multiply(n, 1, a.entries, b->entries, result->entries, adds);
}

// Gauss-Jordan elimination. Without pivoting it fails only if the step is too long for a reaction
// that grows, and Newton's method then rejects the step. Returns where the determinant is negative.
PORTABLE lane_set matrix_invert(int n, struct matrix *matrix) {
    packed *a = matrix->entries;
    lane_set is_negative = no_lanes();
    EACH_OF(pivot, n) {
        packed inverse = reciprocal(a[pivot * n + pivot]);
        is_negative ^= a[pivot * n + pivot] < broadcast(0);
        EACH_OF(g, n)
            a[pivot * n + g] = g == pivot ? inverse : a[pivot * n + g] * inverse;
        EACH_OF(f, n) {
            if (f == pivot)
                continue;
            packed factor = -a[f * n + pivot];
            EACH_OF(g, n)
                a[f * n + g] = g == pivot ? factor * inverse
                                          : packed_fma(factor, a[pivot * n + g], a[f * n + g]);
        }
    }
    return is_negative;
}

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

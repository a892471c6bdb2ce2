// Weighted sums of the stages' increments, from which the guesses, the error and the dense output
// follow.
#pragma once

#include "numerics/operator/solver.h"

// Two weighted sums of a field's first increments.
struct combination {
    const packed *increments;
    int64_t pitch;
    int stages; // Those before this one count.
    double weights[2][MAX_STAGES];
};

PORTABLE struct combination combination_of(const struct workspace *work, int f, int stages,
                                           const double *first, const double *second) {
    struct combination combination = {increment_of(work, f, 1), bare_pitch_of(work), stages, {{0}}};
    IN_REGISTERS
    for (int j = 1; j < MAX_STAGES; j++) {
        combination.weights[0][j] = first[j];
        combination.weights[1][j] = second[j];
    }
    return combination;
}

// The same for the increments of its amounts.
GROUP_CODE struct combination amounts_combination(const struct workspace *work, int f, int stages,
                                                  const double *first, const double *second) {
    struct combination combination = combination_of(work, f, stages, first, second);
    combination.increments = memory_array(work, field_of(work, f)->amount_increments);
    combination.pitch = pitch_of(work);
    return combination;
}

PORTABLE void combine(const struct combination *combination, entry_index i, packed sums[2]) {
    sums[0] = sums[1] = broadcast(0);
    IN_REGISTERS
    for (int j = 1; j < MAX_STAGES; j++) {
        if (j >= combination->stages)
            break;
        packed increment = combination->increments[(j - 1) * combination->pitch + i];
        sums[0] = packed_fma(broadcast(combination->weights[0][j]), increment, sums[0]);
        sums[1] = packed_fma(broadcast(combination->weights[1][j]), increment, sums[1]);
    }
}

// Sets an array to a field's amounts at the start, plus a weighted sum of their increments.
GROUP_CODE void combine_amounts(const struct workspace *work, int f, int stages,
                                const double *weights, packed *result) {
    const struct combination all = amounts_combination(work, f, stages, weights, weights);
    const packed *amounts = memory_array(work, field_of(work, f)->amounts);
    EACH_POINT(work->group, i) {
        packed sums[2];
        combine(&all, i, sums);
        result[i] = amounts[i] + sums[0];
    }
}

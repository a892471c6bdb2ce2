// A partitioned tridiagonal solver (H. H. Wang, ACM TOMS 7, 1981), with parallel cyclic reduction
// between the partitions (Hockney and Jesshope, Parallel Computers, 1981). Point i has the equation
//
//     row_sum * d[i] + lower * (d[i] - d[i - 1]) + upper * (d[i] - d[i + 1]) = right-hand side
//
// Each segment eliminates all but its last point, which leaves a system of the same form with one
// point a segment. Cyclic reduction then doubles the distance between neighbours, until each point
// is its own neighbour. It counts cyclically, so a periodic domain needs nothing more.
//
// No diagonal is ever reduced by a subtraction. With long steps the row sum would vanish in it by
// rounding, and with it the conservation of the total.
#pragma once

#include "numerics/implicit/group.h"

enum { MAX_LEVELS = 9 }; // Of cyclic reduction, so a group has at most 512 segments.

// The equations of the segments' last points.
struct reduced {
    lanes row_sum, behind, ahead;
};

// Set `lower`, `upper` and `row_sum`; tridiagonal_factor() overwrites the first two.
struct tridiagonal {
    GROUP_ARRAY(lower);
    GROUP_ARRAY(upper);
    GROUP_ARRAY(row_sum);
    GROUP_ARRAY(fill_in); // The coupling to the last point of the segment before.
    GROUP_ARRAY(inverse_pivot);
    struct reduced reduced; // Before the first level.
    lanes from_before[MAX_LEVELS], from_after[MAX_LEVELS], inverse_row_sum;
    bool very_stiff; // See align_with_first().
};

// Couplings fade along a segment, and subnormal numbers are slow on the CPU.
GROUP_CODE double unless_tiny(double value) {
    return fabs(value) < 1e-200 ? 0 : value;
}

// Afterwards d[i] = y[i] + upper * d[i + 1] + fill_in * (the last d of the segment before), where
// y[i] = inverse_pivot * right-hand side + lower * y[i - 1].
GROUP_LOOP void eliminate(struct group group, struct tridiagonal *matrix, lanes *mass,
                          struct reduced *reduced) {
    lanes kept;
    lanes fill_in;
    struct reduced first; // Likewise entry 1, in terms of the two last points around it.
    EACH_LANE(lane) {
        kept[lane] = first.row_sum[lane] = first.behind[lane] = 0;
        fill_in[lane] = first.ahead[lane] = 1;
    }
    EACH_POINT(group, i, lane) {
        double behind = matrix->lower[i][lane];
        double row_sum = fma(behind, kept[lane], matrix->row_sum[i][lane]);
        double inverse = reciprocal(fma(behind, fill_in[lane], row_sum) + matrix->upper[i][lane]);
        kept[lane] = row_sum * inverse;
        matrix->inverse_pivot[i][lane] = mass[i][lane] > 0 ? inverse : 0;
        matrix->lower[i][lane] = behind * inverse;
        matrix->upper[i][lane] *= inverse;
        matrix->fill_in[i][lane] = fill_in[lane] = unless_tiny(behind * inverse * fill_in[lane]);
        if (i < group_length(group)) {
            first.row_sum[lane] = fma(first.ahead[lane], kept[lane], first.row_sum[lane]);
            first.behind[lane] = fma(first.ahead[lane], fill_in[lane], first.behind[lane]);
            first.ahead[lane] = unless_tiny(first.ahead[lane] * matrix->upper[i][lane]);
        }
    }
    lanes unused;
    group_exchange(group, 1, first.row_sum, first.row_sum, unused, reduced->row_sum);
    group_exchange(group, 1, first.ahead, first.ahead, unused, reduced->ahead);
    EACH_LANE(lane) {
        reduced->row_sum[lane] =
            fma(matrix->upper[group_length(group)][lane], reduced->row_sum[lane], kept[lane]);
        reduced->ahead[lane] *= matrix->upper[group_length(group)][lane];
        reduced->behind[lane] = fill_in[lane];
    }
}

GROUP_LOOP void reduce(struct group group, struct reduced *own, int level, lanes from_before,
                       lanes from_after) {
    lanes inverse;
    lanes inverse_before;
    lanes inverse_after;
    struct reduced before;
    struct reduced after;
    EACH_LANE(lane)
        inverse[lane] = reciprocal(own->row_sum[lane] + own->behind[lane] + own->ahead[lane]);
    group_exchange(group, 1 << level, inverse, inverse, inverse_before, inverse_after);
    group_exchange(group, 1 << level, own->row_sum, own->row_sum, before.row_sum, after.row_sum);
    group_exchange(group, 1 << level, own->ahead, own->behind, before.behind, after.ahead);
    EACH_LANE(lane) {
        from_before[lane] = own->behind[lane] * inverse_before[lane];
        from_after[lane] = own->ahead[lane] * inverse_after[lane];
        own->row_sum[lane] +=
            fma(from_before[lane], before.row_sum[lane], from_after[lane] * after.row_sum[lane]);
        own->behind[lane] = from_before[lane] * before.behind[lane];
        own->ahead[lane] = from_after[lane] * after.ahead[lane];
    }
}

GROUP_LOOP void reduce_right_side(struct group group, lanes values, int level,
                                  const lanes from_before, const lanes from_after) {
    lanes before;
    lanes after;
    group_exchange(group, 1 << level, values, values, before, after);
    EACH_LANE(lane)
        values[lane] =
            fma(from_before[lane], before[lane], fma(from_after[lane], after[lane], values[lane]));
}

// In a very long step between zero-flux boundaries, each segment finds the level of the whole
// solution with a rounding error of its own, and Newton's next iteration would amplify their
// differences. So the first segment's value is kept, and the others are solved for again.
GROUP_CODE void align_with_first(struct group group, const struct tridiagonal *matrix,
                                 lanes right_side, lanes solution) {
    struct reduced own = matrix->reduced;
    if (group_first() == 0) {
        own.row_sum[0] = 1;
        own.behind[0] = own.ahead[0] = 0;
        right_side[0] = solution[0];
    }
    ROLLED
    for (int level = 0; 1 << level < group_size(group); level++) {
        lanes from_before;
        lanes from_after;
        reduce(group, &own, level, from_before, from_after);
        reduce_right_side(group, right_side, level, from_before, from_after);
    }
    EACH_LANE(lane)
        solution[lane] = right_side[lane] * reciprocal(own.row_sum[lane]);
}

// Where the mass is 0, a solve takes the right-hand side as 0.
GROUP_LOOP void tridiagonal_factor(struct group group, struct tridiagonal *matrix, lanes *mass) {
    eliminate(group, matrix, mass, &matrix->reduced);
    struct reduced reduced = matrix->reduced;
    UNROLLED
    for (int level = 0; level < MAX_LEVELS; level++)
        if (1 << level < group_size(group))
            reduce(group, &reduced, level, matrix->from_before[level], matrix->from_after[level]);
    EACH_LANE(lane)
        matrix->inverse_row_sum[lane] = reciprocal(reduced.row_sum[lane]);
}

// Replaces the right-hand side in `d` by the solution, which it also puts in entry 0.
GROUP_CODE void tridiagonal_solve(struct group group, const struct tridiagonal *matrix, lanes *d) {
    lanes carried = {0};
    lanes first = {0};
    lanes before;
    lanes after;
    EACH_POINT(group, i, lane)
        d[i][lane] = carried[lane] =
            fma(matrix->lower[i][lane], carried[lane], matrix->inverse_pivot[i][lane] * d[i][lane]);
    EACH_ENTRY(back, 1, group_length(group) - 1)
        EACH_LANE(lane)
            first[lane] = fma(matrix->upper[group_length(group) - back][lane], first[lane],
                              d[group_length(group) - back][lane]);
    group_exchange(group, 1, first, first, before, after);
    EACH_LANE(lane)
        carried[lane] = first[lane] = fma(matrix->upper[group_length(group)][lane], after[lane],
                                          d[group_length(group)][lane]);
    UNROLLED
    for (int level = 0; level < MAX_LEVELS; level++)
        if (1 << level < group_size(group))
            reduce_right_side(group, carried, level, matrix->from_before[level],
                              matrix->from_after[level]);
    EACH_LANE(lane)
        carried[lane] *= matrix->inverse_row_sum[lane];
    if (matrix->very_stiff)
        align_with_first(group, matrix, first, carried);
    EACH_LANE(lane)
        d[group_length(group)][lane] = carried[lane];
    group_exchange(group, 1, d[group_length(group)], d[group_length(group)], d[0], after);
    EACH_ENTRY(back, 1, group_length(group) - 1) {
        entry_index i = group_length(group) - back;
        EACH_LANE(lane)
            d[i][lane] = carried[lane] = fma(matrix->upper[i][lane], carried[lane],
                                             fma(matrix->fill_in[i][lane], d[0][lane], d[i][lane]));
    }
}

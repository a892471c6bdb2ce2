// The implicit method's linear solver. elimination.h leaves one point of each tile, and a long
// group solves for those by the tree of long_chain.h.
//
// A short group has just one tile a segment, and takes fewer steps by parallel cyclic reduction
// (Hockney and Jesshope, Parallel Computers, 1981). That doubles the distance between neighbours
// until each point is its own neighbour. It counts cyclically, so a ring needs nothing more.
#pragma once

#include "numerics/implicit/elimination.h"
#ifdef MAY_BE_LONG
#include "numerics/implicit/long_chain.h"
#endif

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
    if (group_first(group) == 0) {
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
#ifdef MAY_BE_LONG
    if (group_is_long(group)) {
        long_chain_factor(group, matrix, mass);
        return;
    }
#endif
    struct reduced first;
    struct reduced next; // The next segment's first point.
    struct reduced reduced;
    eliminate(group, matrix, mass, 1, &first, &reduced);
    group_exchange(group, 1, first.row_sum, first.row_sum, next.behind, next.row_sum);
    group_exchange(group, 1, first.ahead, first.ahead, next.behind, next.ahead);
    EACH_LANE(lane) {
        reduced.row_sum[lane] = fma(reduced.ahead[lane], next.row_sum[lane], reduced.row_sum[lane]);
        reduced.ahead[lane] *= next.ahead[lane];
    }
    matrix->reduced = reduced;
    UNROLLED
    for (int level = 0; level < MAX_LEVELS; level++)
        if (1 << level < group_size(group))
            reduce(group, &reduced, level, matrix->from_before[level], matrix->from_after[level]);
    EACH_LANE(lane)
        matrix->inverse_row_sum[lane] = reciprocal(reduced.row_sum[lane]);
}

// Replaces the right-hand side in `d` by the solution, which it also puts in entry 0.
GROUP_CODE void tridiagonal_solve(struct group group, const struct tridiagonal *matrix, lanes *d) {
#ifdef MAY_BE_LONG
    if (group_is_long(group)) {
        long_chain_solve(group, matrix, d);
        return;
    }
#endif
    lanes carried;
    lanes first;
    lanes before;
    lanes after;
    eliminate_right_side(group, matrix, d, 1, first);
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
    substitute_back(group, matrix, d, 1);
}

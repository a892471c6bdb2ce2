// Solves a stage's linear system, all strands at once. Point i has the equation
//
//     excess * d[i] + behind * (d[i] - d[i - 1]) + ahead * (d[i] - d[i + 1]) = right-hand side
//
// Each strand eliminates all but its last point, which leaves a system of the same form with one
// point a strand. Parallel cyclic reduction then doubles the distance between neighbours, until
// each is its own. It counts around, so a ring needs nothing more.
//
// No diagonal is ever reduced by a subtraction: with long steps the excess would vanish in it by
// rounding, and with it the conservation of the total.
#pragma once

#include "numerics/implicit/stepper.h"

// Couplings fade along a strand, and subnormal numbers are slow on the CPU.
TEAMWORK double unless_tiny(double value) {
    return fabs(value) < 1e-200 ? 0 : value;
}

// Afterwards d[row] = y[row] + upper * d[row + 1] + left * (the last d of the strand before), where
// y[row] = gain * right-hand side + lower * y[row - 1].
TEAMWORK void eliminate(struct stepper *stepper, struct reduced *reduced) {
    lanes kept;
    lanes left;
    struct reduced first; // Likewise row 1, in terms of the two last points around it.
    EACH_LANE(lane) {
        kept[lane] = first.excess[lane] = first.behind[lane] = 0;
        left[lane] = first.ahead[lane] = 1;
    }
    EACH_POINT(row, lane) {
        double behind = stepper->lower[row][lane];
        double excess = fma(behind, kept[lane], stepper->left[row][lane]);
        double inverse = 1 / (fma(behind, left[lane], excess) + stepper->upper[row][lane]);
        kept[lane] = excess * inverse;
        stepper->gain[row][lane] = stepper->capacity[row][lane] > 0 ? inverse : 0;
        stepper->lower[row][lane] = behind * inverse;
        stepper->upper[row][lane] *= inverse;
        stepper->left[row][lane] = left[lane] = unless_tiny(behind * inverse * left[lane]);
        if (row < ROWS) {
            first.excess[lane] = fma(first.ahead[lane], kept[lane], first.excess[lane]);
            first.behind[lane] = fma(first.ahead[lane], left[lane], first.behind[lane]);
            first.ahead[lane] = unless_tiny(first.ahead[lane] * stepper->upper[row][lane]);
        }
    }
    lanes unused;
    team_trade(stepper, 1, first.excess, first.excess, unused, reduced->excess);
    team_trade(stepper, 1, first.ahead, first.ahead, unused, reduced->ahead);
    EACH_LANE(lane) {
        reduced->excess[lane] = fma(stepper->upper[ROWS][lane], reduced->excess[lane], kept[lane]);
        reduced->ahead[lane] *= stepper->upper[ROWS][lane];
        reduced->behind[lane] = left[lane];
    }
}

TEAMWORK void reduce(struct stepper *stepper, struct reduced *own, int level, lanes from_before,
                     lanes from_after) {
    lanes inverse;
    lanes inverse_before;
    lanes inverse_after;
    struct reduced before;
    struct reduced after;
    EACH_LANE(lane)
        inverse[lane] = 1 / (own->excess[lane] + own->behind[lane] + own->ahead[lane]);
    team_trade(stepper, 1 << level, inverse, inverse, inverse_before, inverse_after);
    team_trade(stepper, 1 << level, own->excess, own->excess, before.excess, after.excess);
    team_trade(stepper, 1 << level, own->ahead, own->behind, before.behind, after.ahead);
    EACH_LANE(lane) {
        from_before[lane] = own->behind[lane] * inverse_before[lane];
        from_after[lane] = own->ahead[lane] * inverse_after[lane];
        own->excess[lane] +=
            fma(from_before[lane], before.excess[lane], from_after[lane] * after.excess[lane]);
        own->behind[lane] = from_before[lane] * before.behind[lane];
        own->ahead[lane] = from_after[lane] * after.ahead[lane];
    }
}

TEAMWORK void reduce_right_side(const struct stepper *stepper, lanes values, int level,
                                const lanes from_before, const lanes from_after) {
    lanes before;
    lanes after;
    team_trade(stepper, 1 << level, values, values, before, after);
    EACH_LANE(lane)
        values[lane] =
            fma(from_before[lane], before[lane], fma(from_after[lane], after[lane], values[lane]));
}

// In a very long step between closed ends, each strand finds the level of the whole solution with a
// rounding error of its own, and the next round would amplify their differences. So the first
// strand's value is held, and the others are solved for again.
TEAMWORK void align_with_first(struct stepper *stepper, lanes right_side, lanes solution) {
    struct reduced own = stepper->reduced;
    if (team_first_strand(stepper) == 0) {
        own.excess[0] = 1;
        own.behind[0] = own.ahead[0] = 0;
        right_side[0] = solution[0];
    }
    ROLLED
    for (int level = 0; 1 << level < team_strands(stepper); level++) {
        lanes from_before;
        lanes from_after;
        reduce(stepper, &own, level, from_before, from_after);
        reduce_right_side(stepper, right_side, level, from_before, from_after);
    }
    EACH_LANE(lane)
        solution[lane] = right_side[lane] / own.excess[lane];
}

// Takes `behind` from lower, `ahead` from upper and `excess` from left, and works in place.
TEAMWORK void tridiagonal_factor(struct stepper *stepper) {
    eliminate(stepper, &stepper->reduced);
    struct reduced reduced = stepper->reduced;
    UNROLLED
    for (int level = 0; level < MOST_LEVELS; level++)
        if (1 << level < team_strands(stepper))
            reduce(stepper, &reduced, level, stepper->from_before[level],
                   stepper->from_after[level]);
    EACH_LANE(lane)
        stepper->inverse_excess[lane] = 1 / reduced.excess[lane];
}

// Replaces the right-hand side in `correction` by the solution, in row 0 too. Where the capacity
// is 0 the right-hand side counts as 0.
TEAMWORK void tridiagonal_solve(struct stepper *stepper) {
    lanes *d = stepper->correction;
    lanes carried = {0};
    lanes first = {0};
    lanes before;
    lanes after;
    EACH_POINT(row, lane)
        d[row][lane] = carried[lane] =
            fma(stepper->lower[row][lane], carried[lane], stepper->gain[row][lane] * d[row][lane]);
    EACH_ROW(back, 1, ROWS - 1)
        EACH_LANE(lane)
            first[lane] = fma(stepper->upper[ROWS - back][lane], first[lane], d[ROWS - back][lane]);
    team_trade(stepper, 1, first, first, before, after);
    EACH_LANE(lane)
        carried[lane] = first[lane] = fma(stepper->upper[ROWS][lane], after[lane], d[ROWS][lane]);
    UNROLLED
    for (int level = 0; level < MOST_LEVELS; level++)
        if (1 << level < team_strands(stepper))
            reduce_right_side(stepper, carried, level, stepper->from_before[level],
                              stepper->from_after[level]);
    EACH_LANE(lane)
        carried[lane] *= stepper->inverse_excess[lane];
    if (stepper->very_stiff)
        align_with_first(stepper, first, carried);
    EACH_LANE(lane)
        d[ROWS][lane] = carried[lane];
    team_trade(stepper, 1, d[ROWS], d[ROWS], d[0], after);
    EACH_ROW(back, 1, ROWS - 1) {
        row_number row = ROWS - back;
        EACH_LANE(lane)
            d[row][lane] = carried[lane] =
                fma(stepper->upper[row][lane], carried[lane],
                    fma(stepper->left[row][lane], d[0][lane], d[row][lane]));
    }
}

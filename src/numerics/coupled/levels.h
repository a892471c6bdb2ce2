// The levels of the cyclic reduction in chain.h, and the arrays that each has.
#pragma once

#include "numerics/coupled/layout.h"

enum chain_matrix { CHAIN_OWN, CHAIN_BEHIND, CHAIN_AHEAD, CHAIN_MATRICES };

// Of an eliminated point: P^-1; what its right-hand side gives to the points before and after it;
// and how it follows from their solutions.
enum chain_factor { INVERSE, TO_BEFORE, TO_AFTER, FROM_BEFORE, FROM_AFTER, CHAIN_FACTORS };

struct level {
    int count, half; // Its points, and those of the next level.
    int set;         // Of matrices.
    int factors;     // Where its factors begin in their arrays.
    int sides;       // Where the next level's right-hand sides begin.
};

PORTABLE struct level first_level(int points) {
    struct level level = {points, (points + 1) / 2, 0, 0, 0};
    return level;
}

PORTABLE struct level next_level(struct level level) {
    struct level next = {level.half, (level.half + 1) / 2, !level.set,
                         level.factors + round_up(level.half, WIDEST_PACK),
                         level.sides + round_up(level.half, 2 * WIDEST_PACK)};
    return next;
}

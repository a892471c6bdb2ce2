// Solves a block tridiagonal system by cyclic reduction (Heller, SIAM J. Numer. Anal. 13, 1976).
// Point i has a vector d[i], with an entry for each link, and the equation
//
//     own[i] d[i] + flow[i] - flow[i-1] = right-hand side,    flow[i] = behind[i] d[i] - ahead[i]
//     d[i+1]
//
// Indices count cyclically, and a domain with ends has no flow in its last interval. Each level
// eliminates the odd points, which leaves a system of the same form with half as many. With
// P = own + behind + ahead at such a point, its neighbours gain `own` P^-1 times their couplings.
//
// So nothing is ever subtracted from `own`, which keeps the total conserved in very long steps. It
// also lets a coupling of RIGID tie two points together, and an `own` of RIGID pin a point.
#pragma once

#include "numerics/coupled/levels.h"
#include "numerics/coupled/solver.h"

#define RIGID 1e80

// A matrix, row by row.
struct block_matrix {
    packed entries[FIELD_ROOM * FIELD_ROOM];
};

PORTABLE double *matrix_array(const struct solver *solver, int set, int matrix, int entry) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    return array_at(solver, chain->matrices[set] + (matrix * chain->links * chain->links + entry) *
                                                       chain->matrix_pitch[set]);
}

// A copy of what the loops need, which the compiler can keep in registers.
struct chain_arrays {
    double *first;
    int pitch, links;
};

PORTABLE double *entry_array(struct chain_arrays arrays, int matrix, int entry) {
    return arrays.first + (ptrdiff_t)(matrix * arrays.links * arrays.links + entry) * arrays.pitch;
}

PORTABLE struct chain_arrays matrices_of(const struct solver *solver, int set, int links) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    struct chain_arrays arrays = {array_at(solver, chain->matrices[set]), chain->matrix_pitch[set],
                                  links};
    return arrays;
}

PORTABLE struct chain_arrays factors_of(const struct solver *solver, struct level level,
                                        int links) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    struct chain_arrays arrays = {array_at(solver, chain->factors + level.factors),
                                  chain->factor_pitch, links};
    return arrays;
}

// Entries 2 i + 1. If the count is odd, the last is that of a point which is not there. It has no
// mass and is tied to point 0, so eliminating it changes nothing.
PORTABLE packed odd_entries(const double *array, int i, struct level level, double absent) {
    packed entries = every_other(array, i, 1);
    return 2 * (i + LANES) <= level.count
               ? entries
               : blend(lanes_before(i, level.count / 2), entries, broadcast(absent));
}

// Entries 2 i - 1, counting cyclically.
PORTABLE packed odd_before(const double *array, int i, struct level level) {
    packed entries = every_other(array - 2, i, 1);
    return i > 0 ? entries
                 : blend(lanes_before(0, 1),
                         broadcast(level.count % 2 ? 0 : array[level.count - 1]), entries);
}

// Entries i - 1 and i + 1 of an array of the next level's size.
PORTABLE packed entries_before(const double *array, int i, struct level level) {
    return i > 0 ? AT(array - 1)
                 : blend(lanes_before(0, 1), broadcast(array[level.half - 1]), AT(array - 1));
}

PORTABLE packed entries_after(const double *array, int i, struct level level) {
    return i + LANES < level.half
               ? AT(array + 1)
               : blend(lanes_before(i, level.half - 1), AT(array + 1), broadcast(*array));
}

// Gauss-Jordan elimination. Without pivoting it fails only if the step is too long for a reaction
// that grows, and Newton's method then rejects the step. Returns the sign of the determinant.
PORTABLE packed invert_block(int links, struct block_matrix *matrix) {
    packed *a = matrix->entries;
    packed sign = broadcast(1);
    EACH_OF(pivot, links) {
        packed inverse = reciprocal(a[pivot * links + pivot]);
        sign = blend(inverse < broadcast(0), -sign, sign);
        a[pivot * links + pivot] = broadcast(1);
        EACH_OF(g, links)
        a[pivot * links + g] *= inverse;
        EACH_OF(f, links) {
            if (f == pivot)
                continue;
            packed factor = a[f * links + pivot];
            a[f * links + pivot] = broadcast(0);
            EACH_OF(g, links)
            a[f * links + g] -= factor * a[pivot * links + g];
        }
    }
    return sign;
}

// One entry of a product.
PORTABLE packed product_entry(int links, const struct block_matrix *a, const struct block_matrix *b,
                              int entry) {
    int g = entry % links;
    int row = entry - g;
    packed sum = a->entries[row] * b->entries[g];
    EACH_OF(n, links - 1)
    sum += a->entries[row + n + 1] * b->entries[(n + 1) * links + g];
    return sum;
}

// Couplings fade from level to level, and subnormal numbers are slow on the CPU.
PORTABLE packed unless_tiny(packed value) {
    return or_zero(lanes_not(magnitude(value) < broadcast(1e-250)), value);
}

PORTABLE void eliminate_odd(const struct solver *solver, struct level level, int links) {
    struct chain_arrays from = matrices_of(solver, level.set, links);
    struct chain_arrays to = matrices_of(solver, !level.set, links);
    struct chain_arrays factors = factors_of(solver, level, links);
    EACH_PACK(i, level.half) {
        struct block_matrix own;
        struct block_matrix inverse;
        struct block_matrix from_before;
        struct block_matrix from_after;
        // Of the intervals before and after the point:
        struct block_matrix behind[2];
        struct block_matrix ahead[2];
        EACH_OF(n, links * links) {
            double tie = n % (links + 1) == 0 ? RIGID : 0;
            own.entries[n] = odd_entries(entry_array(from, CHAIN_OWN, n), i, level, 0);
            behind[0].entries[n] = every_other(entry_array(from, CHAIN_BEHIND, n), i, 0);
            ahead[0].entries[n] = every_other(entry_array(from, CHAIN_AHEAD, n), i, 0);
            behind[1].entries[n] = odd_entries(entry_array(from, CHAIN_BEHIND, n), i, level, tie);
            ahead[1].entries[n] = odd_entries(entry_array(from, CHAIN_AHEAD, n), i, level, tie);
            inverse.entries[n] = own.entries[n] + (ahead[0].entries[n] + behind[1].entries[n]);
        }
        invert_block(links, &inverse);
        EACH_OF(n, links * links) {
            AT(entry_array(factors, INVERSE, n)) = inverse.entries[n];
            AT(entry_array(factors, TO_BEFORE, n)) = product_entry(links, &ahead[0], &inverse, n);
            AT(entry_array(factors, TO_AFTER, n)) = product_entry(links, &behind[1], &inverse, n);
            AT(entry_array(factors, FROM_BEFORE, n)) = from_before.entries[n] =
                product_entry(links, &inverse, &behind[0], n);
            AT(entry_array(factors, FROM_AFTER, n)) = from_after.entries[n] =
                product_entry(links, &inverse, &ahead[1], n);
        }
        EACH_OF(n, links * links) {
            AT(entry_array(to, CHAIN_BEHIND, n)) =
                unless_tiny(product_entry(links, &behind[1], &from_before, n));
            AT(entry_array(to, CHAIN_AHEAD, n)) =
                unless_tiny(product_entry(links, &ahead[0], &from_after, n));
            AT(entry_array(to, CHAIN_OWN, n)) = every_other(entry_array(from, CHAIN_OWN, n), i, 0) +
                                                product_entry(links, &own, &from_before, n);
        }
    }
    team_wait_among(level.half);
    EACH_PACK(i, level.half) {
        struct block_matrix own;
        struct block_matrix from_after;
        EACH_OF(n, links * links) {
            own.entries[n] = odd_before(entry_array(from, CHAIN_OWN, n), i, level);
            from_after.entries[n] = entries_before(entry_array(factors, FROM_AFTER, n), i, level);
        }
        EACH_OF(n, links * links)
        AT(entry_array(to, CHAIN_OWN, n)) += product_entry(links, &own, &from_after, n);
    }
    team_wait_among(level.half);
}

// The flows of the last point that is left go round to itself, and cancel.
PORTABLE void factor_levels(const struct solver *solver, int links) {
    struct level level = first_level(layout_of(solver)->points);
    FEW_UNROLLED
    for (int depth = 0; depth < layout_of(solver)->chain.levels; depth++, level = next_level(level))
        eliminate_odd(solver, level, links);
    EACH_PACK(i, 1) {
        struct block_matrix inverse;
        EACH_OF(n, links * links)
        inverse.entries[n] = AT(entry_array(matrices_of(solver, level.set, links), CHAIN_OWN, n));
        invert_block(links, &inverse);
        EACH_OF(n, links * links)
        AT(entry_array(factors_of(solver, level, links), INVERSE, n)) = inverse.entries[n];
    }
}

// The right-hand sides of one level and of the next, for each link.
struct sides {
    double *own[FIELD_ROOM], *next[FIELD_ROOM];
};

// `earlier` is the `sides` of the level before, or -1 for the first level.
PORTABLE void find_sides(const struct solver *solver, struct level level, int earlier, int links,
                         struct sides *sides) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    EACH_OF(f, links) {
        double *all = array_at(solver, chain->sides + f * chain->side_pitch);
        sides->own[f] = earlier < 0
                            ? array_at(solver, field_of(solver, chain->fields[f])->correction)
                            : all + earlier;
        sides->next[f] = all + level.sides;
    }
}

PORTABLE void reduce_sides(struct chain_arrays factors, struct level level,
                           const struct sides *sides) {
    int links = factors.links;
    EACH_PACK(i, level.half) {
        packed after[FIELD_ROOM];
        packed before[FIELD_ROOM];
        EACH_OF(g, links) {
            after[g] = odd_entries(sides->own[g], i, level, 0);
            before[g] = odd_before(sides->own[g], i, level);
        }
        EACH_OF(f, links) {
            packed sum = every_other(sides->own[f], i, 0);
            EACH_OF(g, links)
            sum +=
                AT(entry_array(factors, TO_BEFORE, f * links + g)) * after[g] +
                entries_before(entry_array(factors, TO_AFTER, f * links + g), i, level) * before[g];
            AT(sides->next[f]) = sum;
        }
    }
}

// Leaves 0 in the padding.
PORTABLE void substitute_back(struct chain_arrays factors, struct level level,
                              const struct sides *sides) {
    int links = factors.links;
    EACH_PACK(i, level.half) {
        packed side[FIELD_ROOM];
        packed before[FIELD_ROOM];
        packed after[FIELD_ROOM];
        EACH_OF(g, links) {
            side[g] = odd_entries(sides->own[g], i, level, 0);
            before[g] = AT(sides->next[g]);
            after[g] = entries_after(sides->next[g], i, level);
        }
        EACH_OF(f, links) {
            packed odd = broadcast(0);
            EACH_OF(g, links)
            odd += AT(entry_array(factors, INVERSE, f * links + g)) * side[g] +
                   (AT(entry_array(factors, FROM_BEFORE, f * links + g)) * before[g] +
                    AT(entry_array(factors, FROM_AFTER, f * links + g)) * after[g]);
            if (2 * (i + LANES) <= level.count)
                interleave(sides->own[f], i, before[f], odd);
            else
                interleave(sides->own[f], i, or_zero(lanes_before(i, level.half), before[f]),
                           or_zero(lanes_before(i, level.count / 2), odd));
        }
    }
}

PORTABLE void solve_levels(const struct solver *solver, int links) {
    enum { MAX_LEVELS = 32 };
    struct level levels[MAX_LEVELS];
    struct sides sides;
    const int last = layout_of(solver)->chain.levels;
    levels[0] = first_level(layout_of(solver)->points);
    FEW_UNROLLED
    for (int depth = 0; depth < last; depth++) {
        find_sides(solver, levels[depth], depth > 0 ? levels[depth - 1].sides : -1, links, &sides);
        reduce_sides(factors_of(solver, levels[depth], links), levels[depth], &sides);
        team_wait_among(levels[depth].half);
        levels[depth + 1] = next_level(levels[depth]);
    }
    find_sides(solver, levels[last], levels[last - 1].sides, links, &sides);
    EACH_PACK(i, 1) {
        packed side[FIELD_ROOM];
        EACH_OF(g, links)
        side[g] = AT(sides.own[g]);
        EACH_OF(f, links) {
            packed sum = broadcast(0);
            EACH_OF(g, links)
            sum +=
                AT(entry_array(factors_of(solver, levels[last], links), INVERSE, f * links + g)) *
                side[g];
            AT(sides.own[f]) = sum;
        }
    }
    FEW_UNROLLED
    for (int depth = last - 1; depth >= 0; depth--) {
        team_wait_among(levels[depth].half);
        find_sides(solver, levels[depth], depth > 0 ? levels[depth - 1].sides : -1, links, &sides);
        substitute_back(factors_of(solver, levels[depth], links), levels[depth], &sides);
    }
}

// The CPU has a copy of each for one link and for two, in which the blocks stay in registers.
// chain_factor() uses up the matrices of set 0.
OUT_OF_LINE void chain_factor(const struct solver *solver) {
    int links = layout_of(solver)->chain.links;
    team_wait();
    if (links == 1)
        factor_levels(solver, 1);
    else if (links == 2)
        factor_levels(solver, 2);
    else if (links > 2)
        factor_levels(solver, links);
    team_wait();
}

// Replaces the right-hand side, which is in each link's `correction`, by the solution.
OUT_OF_LINE void chain_solve(const struct solver *solver) {
    int links = layout_of(solver)->chain.links;
    team_wait();
    if (links == 1)
        solve_levels(solver, 1);
    else if (links == 2)
        solve_levels(solver, 2);
    else if (links > 2)
        solve_levels(solver, links);
    team_wait();
}

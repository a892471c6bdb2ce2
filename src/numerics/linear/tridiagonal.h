// The implicit method's linear solver. elimination.h leaves one junction of each tile, and a long
// group solves for those by the tree of tree.h.
//
// A short group has just one tile a segment, and takes fewer steps by parallel cyclic reduction
// (Hockney and Jesshope, Parallel Computers, 1981). At each level every junction is eliminated from
// its two neighbours, which doubles the distance between neighbours, until each is its own. On a
// ring that takes a power of two of segments. Otherwise no flow is left by then in any case.
#pragma once

#include "numerics/linear/elimination.h"
#ifdef MAY_BE_LONG
#include "numerics/linear/tree.h"
#endif

// NOLINTBEGIN(bugprone-implicit-widening-of-multiplication-result): blocks are small.

// The factors of the junctions' system. Each entry is PACKS packs.
struct junctions {
    // For a short group:
    packed *factors; // Of junction_factors_size(): two matrices a level, and the last inverse.
    packed *matrix;  // Of junction_matrix_size(), for align_with_first(). Not in registers.
    // For a long one:
    double *nodes;
    int64_t tiles;
};

// A junction's equation, for each pack: its `own`, and its flows by enum side.
struct junction_row {
    struct matrix own, behind[2], ahead[2];
};

// Exchanges `count` entries of each pack's matrix or column, which lie `pitch` apart.
PORTABLE void exchange_entries(struct group group, int distance, int count, int64_t pitch,
                               const packed *first, const packed *last, packed *before,
                               packed *after) {
    EACH_OF(k, count) {
        packed sent[2][PACKS];
        packed received[2][PACKS];
        EACH_PACK(p) {
            sent[LEFT][p] = first[p * pitch + k];
            sent[RIGHT][p] = last[p * pitch + k];
        }
        group_exchange(group, distance, sent[LEFT], sent[RIGHT], received[LEFT], received[RIGHT]);
        EACH_PACK(p) {
            before[p * pitch + k] = received[LEFT][p];
            after[p * pitch + k] = received[RIGHT][p];
        }
    }
}

#define PACKS_IN(type) ((int64_t)(sizeof(type) / sizeof(packed)))

// Sends each pack's stretch to the junctions at its two ends. `rows` gets their flows, and adds
// their `own`. With `is_first` a stretch ends at its own segment's junction, which has the rest.
PORTABLE void hand_over(int n, struct group group, int distance, bool is_first,
                        struct stretch sent[PACKS], struct junction_row rows[PACKS]) {
    struct stretch received[2][PACKS];
    exchange_entries(group, distance, n * n, PACKS_IN(struct stretch), sent->own[LEFT].entries,
                     sent->own[RIGHT].entries, received[LEFT]->own[RIGHT].entries,
                     received[RIGHT]->own[LEFT].entries);
    exchange_entries(group, distance, n * n, PACKS_IN(struct stretch), sent->behind.entries,
                     sent->behind.entries, received[LEFT]->behind.entries,
                     received[RIGHT]->behind.entries);
    exchange_entries(group, distance, n * n, PACKS_IN(struct stretch), sent->ahead.entries,
                     sent->ahead.entries, received[LEFT]->ahead.entries,
                     received[RIGHT]->ahead.entries);
    EACH_PACK(p) {
        const struct stretch *left = is_first ? &sent[p] : &received[LEFT][p];
        const struct stretch *right = &received[RIGHT][p];
        EACH_OF(k, n * n) {
            packed gain = left->own[RIGHT].entries[k] + right->own[LEFT].entries[k];
            rows[p].own.entries[k] = is_first ? gain : rows[p].own.entries[k] + gain;
            rows[p].behind[LEFT].entries[k] = left->behind.entries[k];
            rows[p].ahead[LEFT].entries[k] = left->ahead.entries[k];
            rows[p].behind[RIGHT].entries[k] = right->behind.entries[k];
            rows[p].ahead[RIGHT].entries[k] = right->ahead.entries[k];
        }
    }
}

// One level. `factors` gets what each junction takes of the right-hand side before it, and then of
// the one after it.
PORTABLE lane_set reduce_level(int n, struct group group, int distance,
                               struct junction_row rows[PACKS], packed *factors) {
    struct stretch stretches[PACKS];
    struct matrix given[2][PACKS];
    struct matrix taken[2][PACKS];
    lane_set is_negative = no_lanes();
    EACH_PACK(p) {
        struct pivot pivot;
        entries_clear(n * n, stretches[p].own[LEFT].entries);
        entries_load(n * n, stretches[p].own[RIGHT].entries, rows[p].own.entries, 1);
        entries_load(n * n, stretches[p].behind.entries, rows[p].behind[LEFT].entries, 1);
        entries_load(n * n, stretches[p].ahead.entries, rows[p].ahead[LEFT].entries, 1);
        is_negative |= eliminate_point(n, &stretches[p], &rows[p].behind[RIGHT],
                                       &rows[p].ahead[RIGHT], &pivot);
        matrix_product(n, &rows[p].ahead[LEFT], &pivot.inverse, &given[LEFT][p]);
        matrix_product(n, &rows[p].behind[RIGHT], &pivot.inverse, &given[RIGHT][p]);
    }
    hand_over(n, group, distance, false, stretches, rows);
    exchange_entries(group, distance, n * n, PACKS_IN(struct matrix), given[LEFT]->entries,
                     given[RIGHT]->entries, taken[LEFT]->entries, taken[RIGHT]->entries);
    EACH_OF(side, 2)
        EACH_PACK(p)
            entries_store(n * n, taken[side][p].entries, factors + side * n * n * PACKS + p, PACKS);
    return is_negative;
}

PORTABLE void reduce_loads(int n, struct group group, int distance, const packed *factors,
                           struct column loads[PACKS]) {
    struct column before[PACKS];
    struct column after[PACKS];
    exchange_entries(group, distance, n, PACKS_IN(struct column), loads->entries, loads->entries,
                     before->entries, after->entries);
    EACH_PACK(p) {
        column_product(n, factors + n * n * PACKS + p, PACKS, &after[p], &loads[p], true);
        column_product(n, factors + p, PACKS, &before[p], &loads[p], true);
    }
}

// The CPU needs each level's distance as a constant. A GPU may learn their number only as it runs.
// NOLINTBEGIN(bugprone-macro-parentheses)
#if defined(__CUDACC__) && !KNOWN_GROUP_SIZE
#define EACH_LEVEL(group, level)                                                                   \
    ROLLED                                                                                         \
    for (int level = 0; level < group_levels(group); level++)
#else
#define EACH_LEVEL(group, level)                                                                   \
    IN_REGISTERS                                                                                   \
    for (int level = 0; level < group_levels(group); level++)
#endif
// NOLINTEND(bugprone-macro-parentheses)

// Returns where a pivot is negative.
PORTABLE lane_set factor_junctions(int n, struct group group, struct junction_row rows[PACKS],
                                   packed *factors) {
    lane_set is_negative = no_lanes();
    EACH_LEVEL(group, level)
        is_negative |=
            reduce_level(n, group, 1 << level, rows, factors + 2 * level * n * n * PACKS);
    EACH_PACK(p) {
        is_negative |= matrix_invert(n, &rows[p].own);
        entries_store(n * n, rows[p].own.entries,
                      factors + 2 * group_levels(group) * n * n * PACKS + p, PACKS);
    }
    return is_negative;
}

// `loads` is used up.
PORTABLE void solve_junctions(int n, struct group group, const packed *factors,
                              struct column loads[PACKS], struct column solution[PACKS]) {
    EACH_LEVEL(group, level)
        reduce_loads(n, group, 1 << level, factors + 2 * level * n * n * PACKS, loads);
    EACH_PACK(p)
        column_product(n, factors + 2 * group_levels(group) * n * n * PACKS + p, PACKS, &loads[p],
                       &solution[p], false);
}

// Copies the rows to memory, or back.
PORTABLE void keep_rows(int n, struct junction_row rows[PACKS], packed *memory, bool stores) {
    EACH_PACK(p)
        EACH_OF(which, 5) {
            struct matrix *matrix = which == 0  ? &rows[p].own
                                    : which < 3 ? &rows[p].behind[which - 1]
                                                : &rows[p].ahead[which - 3];
            if (stores)
                entries_store(n * n, matrix->entries, memory + which * n * n * PACKS + p, PACKS);
            else
                entries_load(n * n, matrix->entries, memory + which * n * n * PACKS + p, PACKS);
        }
}

// In a very long step between closed ends, each junction finds the level of the whole solution with
// a rounding error of its own, and Newton's next iteration would amplify their differences. So the
// first junction is pinned at its value, and the others are solved for again.
OUT_OF_LINE void align_with_first(int order, struct group group, packed *matrix,
                                  struct column loads[PACKS], struct column solution[PACKS]) {
    int n = order;
#ifdef KNOWN_FIELDS
    n = LINK_ROOM; // A constant keeps the blocks in registers.
#endif
    struct junction_row rows[PACKS];
    packed factors[(2 * MOST_LEVELS + 1) * LINK_ROOM * LINK_ROOM * PACKS];
    keep_rows(n, rows, matrix, false);
    for (int f = 0; group_first(group) == 0 && f < n; f++) {
        int k = f * n + f;
        double rigid = RIGID * first_lane(magnitude(rows->own.entries[k]) +
                                          magnitude(rows->ahead[LEFT].entries[k]) +
                                          magnitude(rows->behind[RIGHT].entries[k]));
        *entry_at(&rows->own.entries[k], 0, 0) = rigid;
        *entry_at(&loads->entries[f], 0, 0) = rigid * first_lane(solution->entries[f]);
    }
    factor_junctions(n, group, rows, factors);
    solve_junctions(n, group, factors, loads, solution);
}

// Returns whether this thread has met a pivot with a negative determinant. With one field, that
// happens in some thread exactly if the matrix has a negative eigenvalue. A matrix that
// `is_very_stiff` must be solved as such too.
PORTABLE bool factor_order(int n, const struct block_system *system,
                           const struct junctions *junctions, bool is_very_stiff) {
#ifdef MAY_BE_LONG
    if (group_is_long(system->group)) {
        struct tree tree = {junctions->nodes, junctions->tiles};
        return tree_factor(n, system, tree);
    }
#endif
    struct stretch stretches[PACKS];
    struct junction_row rows[PACKS];
    lane_set is_negative = factor_tile(n, system, 1, stretches);
    hand_over(n, system->group, 1, true, stretches, rows);
    if (is_very_stiff)
        keep_rows(n, rows, junctions->matrix, true);
    return any_lane(is_negative | factor_junctions(n, system->group, rows, junctions->factors));
}

// It also puts the solution in entry 0.
PORTABLE void solve_order(int n, const struct block_system *system,
                          const struct junctions *junctions, bool is_very_stiff) {
    struct group group = system->group;
#ifdef MAY_BE_LONG
    if (group_is_long(group)) {
        struct tree tree = {junctions->nodes, junctions->tiles};
        tree_solve(n, system, tree);
        return;
    }
#endif
    struct column loads[2][PACKS];
    struct column before[PACKS];
    struct column after[PACKS];
    struct column solution[PACKS];
    reduce_tile(n, system, 1, loads);
    exchange_entries(group, 1, n, PACKS_IN(struct column), loads[LEFT]->entries,
                     loads[LEFT]->entries, before->entries, after->entries);
    EACH_PACK(p) {
        entries_add(n, loads[RIGHT][p].entries, after[p].entries);
        entries_load(n, loads[LEFT][p].entries, loads[RIGHT][p].entries, 1);
    }
    solve_junctions(n, group, junctions->factors, loads[RIGHT], solution);
    if (is_very_stiff) { // On copies, which leaves the others in registers.
        struct column copies[2][PACKS];
        EACH_PACK(p) {
            entries_load(n, copies[0][p].entries, loads[LEFT][p].entries, 1);
            entries_load(n, copies[1][p].entries, solution[p].entries, 1);
        }
        align_with_first(n, group, junctions->matrix, copies[0], copies[1]);
        EACH_PACK(p)
            entries_load(n, solution[p].entries, copies[1][p].entries, 1);
    }

    exchange_entries(group, 1, n, PACKS_IN(struct column), solution->entries, solution->entries,
                     before->entries, after->entries);
    EACH_PACK(p) {
        entries_store(n, before[p].entries, system->sides + p, system->pitch);
        entries_store(n, solution[p].entries, system->sides + system->tile * NEXT + p,
                      system->pitch);
    }
    substitute_tile(n, system, 1);
}

#ifdef __CUDACC__
#define tridiagonal_factor factor_order
#define tridiagonal_solve solve_order
#else
// The CPU has a copy of each for the orders 1 and 2, in which the blocks stay in registers.
#define FOR_ORDER(name, order)                                                                     \
    static __attribute__((noinline, unused)) bool factor_##name(                                   \
        __attribute__((unused)) int n, const struct block_system *system,                          \
        const struct junctions *junctions, bool is_very_stiff) {                                   \
        return factor_order(order, system, junctions, is_very_stiff);                              \
    }                                                                                              \
    static __attribute__((noinline, unused)) void solve_##name(                                    \
        __attribute__((unused)) int n, const struct block_system *system,                          \
        const struct junctions *junctions, bool is_very_stiff) {                                   \
        solve_order(order, system, junctions, is_very_stiff);                                      \
    }
FOR_ORDER(one, 1)
FOR_ORDER(two, 2)
FOR_ORDER(many, n)

GROUP_CODE bool tridiagonal_factor(int n, const struct block_system *system,
                                   const struct junctions *junctions, bool is_very_stiff) {
    return (n == 1 ? factor_one : (n == 2 ? factor_two : factor_many))(n, system, junctions,
                                                                       is_very_stiff);
}

GROUP_CODE void tridiagonal_solve(int n, const struct block_system *system,
                                  const struct junctions *junctions, bool is_very_stiff) {
    (n == 1 ? solve_one : (n == 2 ? solve_two : solve_many))(n, system, junctions, is_very_stiff);
}
#endif

// NOLINTEND(bugprone-implicit-widening-of-multiplication-result)

// Gaussian elimination within a tile, for the partitioned solver of H. H. Wang (ACM TOMS 7, 1981).
// The system is block tridiagonal, and is written as a balance of flows. Point i has a vector d[i]:
//
//     own[i] d[i] + flow[i] - flow[i-1] = right-hand side
//     flow[i] = behind[i] d[i] - ahead[i] d[i+1]
//
// Indices count cyclically, and a domain with ends has no flow in its last interval. Eliminating a
// point leaves a system of the same form. A tile eliminates all but its last point, which is its
// *junction*, and tridiagonal.h solves for the junctions.
//
// Nothing is ever subtracted from `own`. In a long step it would otherwise vanish by rounding, and
// with it the conservation of the total. For the same reason a coupling that is RIGID times the
// other entries ties two points together, and such an `own` pins a point, both to rounding.
#pragma once

#include "numerics/linear/block.h"
#include "numerics/stencil.h"

#define RIGID 1e40

// The first array of each matrix. Those of its other entries follow, `pitch` apart. The factors may
// overwrite the system: `inverse` in the place of `own`, `lower` of `behind` and `upper` of
// `ahead`.
//
// Within a tile the solution is d[i] = y[i] + upper[i] d[i+1] + fill_in[i] (the junction before),
// where y[i] = inverse[i] (right-hand side) + lower[i-1] y[i-1].
struct block_system {
    struct group group;
    int64_t pitch;
    packed *own, *behind, *ahead;
    packed *inverse, *lower, *upper, *fill_in;
    packed *sides;    // The right-hand sides, which a solve replaces by the solution.
    entry_index tile; // Its entries. In a short group that may be fewer than a segment has.
};

// What is left of a stretch between two points once those within it are eliminated: what it adds
// to the `own` of each, by enum side, and the flow from one to the other.
struct stretch {
    struct matrix own[2], behind, ahead;
};

// An eliminated point is inverse (its right-hand side) + from_before (the point before) +
// from_after (the point after).
struct pivot {
    struct matrix inverse, from_before, from_after;
};

// Eliminates the point at the right of a stretch, whose `own` must all be in the stretch. The
// stretch then reaches one point further, along a flow with these coefficients, and adds only what
// the elimination gives to that point's `own`. Returns where the pivot's determinant is negative.
PORTABLE lane_set eliminate_point(int n, struct stretch *stretch, const struct matrix *behind,
                                  const struct matrix *ahead, struct pivot *pivot) {
    struct matrix own;
    struct matrix earlier_ahead;
    EACH_OF(k, n * n) {
        own.entries[k] = stretch->own[RIGHT].entries[k];
        earlier_ahead.entries[k] = stretch->ahead.entries[k];
        pivot->inverse.entries[k] =
            own.entries[k] + (earlier_ahead.entries[k] + behind->entries[k]);
    }
    lane_set is_negative = matrix_invert(n, &pivot->inverse);
    matrix_product(n, &pivot->inverse, &stretch->behind, &pivot->from_before);
    matrix_product(n, &pivot->inverse, ahead, &pivot->from_after);
    matrix_add_product(n, &own, &pivot->from_before, &stretch->own[LEFT]);
    matrix_product(n, &own, &pivot->from_after, &stretch->own[RIGHT]);
    matrix_product(n, behind, &pivot->from_before, &stretch->behind);
    matrix_product(n, &earlier_ahead, &pivot->from_after, &stretch->ahead);
    return is_negative;
}

// Leaves the stretch from the junction before the tile to its own, for each pack.
PORTABLE lane_set factor_tile(int n, const struct block_system *system, entry_index first,
                              struct stretch stretches[PACKS]) {
    const struct block_system s = *system;
    lane_set is_negative = no_lanes();
    EACH_PACK(p) {
        entry_index i = first * NEXT + p;
        entries_clear(n * n, stretches[p].own[LEFT].entries);
        entries_load(n * n, stretches[p].own[RIGHT].entries, s.own + i, s.pitch);
        entries_load(n * n, stretches[p].behind.entries, s.behind + i - NEXT, s.pitch);
        entries_load(n * n, stretches[p].ahead.entries, s.ahead + i - NEXT, s.pitch);
    }
    EACH_ENTRY(entry, first, first + s.tile - 2)
        EACH_PACK(p) {
            entry_index i = entry + p;
            struct matrix behind;
            struct matrix ahead;
            struct matrix lower;
            struct pivot pivot;
            entries_load(n * n, behind.entries, s.behind + i, s.pitch);
            entries_load(n * n, ahead.entries, s.ahead + i, s.pitch);
            is_negative |= eliminate_point(n, &stretches[p], &behind, &ahead, &pivot);
            EACH_OF(k, n * n)
                stretches[p].own[RIGHT].entries[k] += s.own[k * s.pitch + i + NEXT];

            entries_load(n * n, behind.entries, s.behind + i - NEXT, s.pitch);
            matrix_product(n, &pivot.inverse, &behind, &lower);
            entries_store(n * n, lower.entries, s.lower + i - NEXT, s.pitch);
            entries_store(n * n, pivot.inverse.entries, s.inverse + i, s.pitch);
            entries_store(n * n, pivot.from_after.entries, s.upper + i, s.pitch);
            entries_store(n * n, pivot.from_before.entries, s.fill_in + i, s.pitch);
        }
    return is_negative;
}

// Replaces a tile's right-hand sides by y. `loads` gets, by enum side, what that adds to the
// right-hand side of the junction before, and the whole of that of the tile's own junction.
PORTABLE void reduce_tile(int n, const struct block_system *system, entry_index first,
                          struct column loads[2][PACKS]) {
    const struct block_system s = *system;
    entry_index last = first + s.tile - 1;
    struct column carried[PACKS];
    struct column side;
    struct column y;
    EACH_PACK(p) {
        entry_index i = first * NEXT + p;
        entries_load(n, side.entries, s.sides + i, s.pitch);
        column_product(n, s.inverse + i, s.pitch, &side, &carried[p], false);
        entries_store(n, carried[p].entries, s.sides + i, s.pitch);
    }
    EACH_ENTRY(i, first + 1, last - 1)
        EACH_PACK(p) {
            entries_load(n, side.entries, s.sides + i + p, s.pitch);
            column_product(n, s.inverse + i + p, s.pitch, &side, &y, false);
            column_product(n, s.lower + i + p - NEXT, s.pitch, &carried[p], &y, true);
            entries_store(n, y.entries, s.sides + i + p, s.pitch);
            entries_load(n, carried[p].entries, y.entries, 1);
        }
    EACH_PACK(p) {
        entry_index i = last * NEXT + p;
        entries_load(n, loads[RIGHT][p].entries, s.sides + i, s.pitch);
        column_product(n, s.behind + i - NEXT, s.pitch, &carried[p], &loads[RIGHT][p], true);
    }

    EACH_ENTRY(back, 2, last - first)
        EACH_PACK(p) {
            entry_index i = last * NEXT - back + p;
            entries_load(n, y.entries, s.sides + i, s.pitch);
            column_product(n, s.upper + i, s.pitch, &carried[p], &y, true);
            entries_load(n, carried[p].entries, y.entries, 1);
        }
    EACH_PACK(p)
        column_product(n, s.ahead + (first - 1) * NEXT + p, s.pitch, &carried[p], &loads[LEFT][p],
                       false);
}

// Solves a tile's other points, once `sides` has its junction and the one before.
PORTABLE void substitute_tile(int n, const struct block_system *system, entry_index first) {
    const struct block_system s = *system;
    entry_index last = first + s.tile - 1;
    struct column carried[PACKS];
    struct column before[PACKS];
    EACH_PACK(p) {
        entries_load(n, carried[p].entries, s.sides + last * NEXT + p, s.pitch);
        entries_load(n, before[p].entries, s.sides + (first - 1) * NEXT + p, s.pitch);
    }
    EACH_ENTRY(back, 1, last - first)
        EACH_PACK(p) {
            entry_index i = last * NEXT - back + p;
            struct column d;
            entries_load(n, d.entries, s.sides + i, s.pitch);
            column_product(n, s.fill_in + i, s.pitch, &before[p], &d, true);
            column_product(n, s.upper + i, s.pitch, &carried[p], &d, true);
            entries_store(n, d.entries, s.sides + i, s.pitch);
            entries_load(n, carried[p].entries, d.entries, 1);
        }
}

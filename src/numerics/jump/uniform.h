// A jump's two passes over the inner tiles of a uniform slab. These all have one matrix, so nothing
// is eliminated point by point. Instead a tile is cut into SEGMENT segments of SEGMENT points, and
// tables, which are made once for each jump, do the rest:
//
// 1. Weighted sums of each segment's w give the loads on the junctions between the segments.
// 2. Those junctions form a short chain, whose factors are known.
// 3. A point's new w is a weighted sum of its segment's w, and of the y of its two junctions.
//
// That is a seventh of the arithmetic of tile.h.
#pragma once

#include "numerics/jump/tile.h"

// A uniform chain of SEGMENT intervals: the points of a segment, or the segments of a tile.
struct uniform_chain {
    // Elimination gives y[i] = from_load[i] * load[i] + from_neighbour[i] * (a neighbour's y).
    struct for_poles from_load[SEGMENT], from_neighbour[SEGMENT];
    // The y at each distance from an end, if that end's is 1, the other's is 0, and there are no
    // loads. By reciprocity it is also the part of a load there that goes to that end.
    struct for_poles response[SEGMENT + 1];
};

enum { FROM_W, FROM_LEFT_Y, FROM_RIGHT_Y, INPUTS };

// Loads are counted in units of w, so an equation's load is `pole_mass` times as large.
struct uniform_tables {
    struct uniform_chain points, segments;
    struct for_poles pole_mass, link, ground[2]; // The last two are those of a tile's two-port.
    double weights[INPUTS][SEGMENT][SEGMENT];    // Of each number of an input, for each point.
};

struct uniform_tile {
    double w[LONGEST_TILE];                  // Counted from the tile's level.
    struct for_poles junctions[SEGMENT + 1]; // First their loads, and then their y.
};

// In a short domain the tables would cost more than they save.
PORTABLE bool has_uniform_tiles(int variant, int64_t points) {
    return !(variant & HAS_ARRAYS) && points > 16 * (int64_t)LONGEST_TILE;
}

PORTABLE bool is_uniform_tile(const struct jump *jump, int variant, int64_t tile) {
    return has_uniform_tiles(variant, jump->points) && tile > 0 && tile < jump->tiles - 1;
}

// Replaces the inner loads by their y. The two ends hold their y already.
PORTABLE void uniform_solve(const struct uniform_chain *chain, struct for_poles *all, int vector) {
    scalar own[SEGMENT];
    own[0] = poles_get(&all[0], vector);
    UNROLLED
    for (int i = 1; i < SEGMENT; i++)
        own[i] =
            times_plus(poles_get(&chain->from_neighbour[i], vector), own[i - 1],
                       times(poles_get(&chain->from_load[i], vector), poles_get(&all[i], vector)));
    scalar y = poles_get(&all[SEGMENT], vector);
    UNROLLED
    for (int i = SEGMENT - 1; i > 0; i--) {
        y = times_plus(poles_get(&chain->from_neighbour[i], vector), y, own[i]);
        poles_put(&all[i], vector, y);
    }
}

PORTABLE void uniform_loads(const struct uniform_tables *tables, struct uniform_tile *tile,
                            int vector) {
    scalar response[SEGMENT];
    UNROLLED
    for (int i = 1; i < SEGMENT; i++)
        response[i] = poles_get(&tables->points.response[i], vector);
    scalar from_behind = scalar_of(0);
    ROLLED
    for (int segment = 0; segment < SEGMENT; segment++) {
        const double *w = &tile->w[(ptrdiff_t)segment * SEGMENT];
        scalar to_left = scalar_of(w[0]);
        scalar to_right = scalar_of(0);
        IN_REGISTERS
        for (int i = 1; i < SEGMENT; i++) {
            to_left = scaled_plus(response[i], w[i], to_left);
            to_right = scaled_plus(response[SEGMENT - i], w[i], to_right);
        }
        poles_put(&tile->junctions[segment], vector, plus(from_behind, to_left));
        from_behind = to_right;
    }
    poles_put(&tile->junctions[SEGMENT], vector, from_behind);
}

// The first pass.
PORTABLE struct growing_port uniform_port(const struct uniform_tables *tables,
                                          struct uniform_tile *tile, int vector) {
    const struct for_poles *response = tables->segments.response;
    scalar left = scalar_of(0);
    scalar right = scalar_of(0);
    uniform_loads(tables, tile, vector);
    UNROLLED
    for (int i = 0; i <= SEGMENT; i++) {
        scalar load = poles_get(&tile->junctions[i], vector);
        left = times_plus(poles_get(&response[i], vector), load, left);
        right = times_plus(poles_get(&response[SEGMENT - i], vector), load, right);
    }
    scalar pole_mass = poles_get(&tables->pole_mass, vector);
    struct growing_port port = {
        poles_get(&tables->link, vector),
        {poles_get(&tables->ground[LEFT], vector), poles_get(&tables->ground[RIGHT], vector)},
        {times(pole_mass, left), times(pole_mass, right)}};
    return port;
}

// The second pass calls this for each vector of poles, and then uniform_points().
PORTABLE void uniform_junctions(const struct uniform_tables *tables, struct uniform_tile *tile,
                                const scalar y[2], int vector) {
    uniform_loads(tables, tile, vector);
    poles_put(&tile->junctions[0], vector, y[LEFT]);
    poles_put(&tile->junctions[SEGMENT], vector, y[RIGHT]);
    uniform_solve(&tables->segments, tile->junctions, vector);
}

// The new w, counted from the level, in `count` segments from the `first` on. Each half of a
// segment is POLE_VECTORS vectors of points, and this takes one vector of each half.
PORTABLE void uniform_points(const struct uniform_tables *tables, const struct uniform_tile *tile,
                             int first, int count, int vector, packed (*sums)[2]) {
    IN_REGISTERS
    for (int i = 0; i < count; i++)
        sums[i][0] = sums[i][1] = broadcast(0.0);
    IN_REGISTERS
    for (int input = 0; input < INPUTS; input++) {
        PARTLY_UNROLLED
        for (int k = 0; k < SEGMENT; k++) {
            const loose *weights = (const loose *)tables->weights[input][k] + vector;
            IN_REGISTERS
            for (int i = 0; i < count; i++) {
                packed number = broadcast(
                    input == FROM_W ? tile->w[(first + i) * SEGMENT + k]
                                    : tile->junctions[first + i + input - FROM_LEFT_Y].parts[k]);
                sums[i][0] = packed_fma(weights[0], number, sums[i][0]);
                sums[i][1] = packed_fma(weights[POLE_VECTORS], number, sums[i][1]);
            }
        }
    }
}

// The exact jump of a linear problem, mass dw/dt = F(w, t), through any time h. It replaces exp by
// its best rational approximation on the negative axis (Cody, Meinardus and Varga, J. Approx.
// Theory 2, 1969). In partial fractions, that is a weighted mean of backward Euler steps whose
// lengths h / pole are complex:
//
//     pole * mass * (y - w) = h * F(y, t + h / pole)        for each pole
//     w(t + h) = the sum over the poles of Re(weight * y)
//
// This also holds if the sources and the boundaries' data are linear in t. Each step is a
// tridiagonal system, which two_port.h solves. Its stretches are tiles of points (tile.h).
#pragma once

#include "formula/enclosure.h"
#include "numerics/stencil.h"
#include "numerics/steps.h"

// A tile is a whole number of segments, unless it is the last.
enum { POLES = 8, SEGMENT = 2 * POLES, LONGEST_TILE = SEGMENT * SEGMENT };

// A complex number for each pole: the real parts, and then the imaginary ones.
struct __attribute__((aligned(16))) for_poles {
    double parts[2 * POLES];
};

// Each pole stands for its conjugate too.
struct poles {
    double re[POLES], im[POLES], weight_re[POLES], weight_im[POLES];
};

struct jump {
    struct poles poles;
    struct bounds time;
    double scale;   // Its length in unit steps.
    int64_t points; // Of the whole domain, by which the tiles are numbered on every rank.
    bool periodic;
    int length; // Of a tile, in intervals. The last tile may be shorter.
    int64_t tiles;

    // All tiles and 0, unless ranks share the domain:
    struct span own; // The tiles that this back end solves.
    int64_t origin;  // The number of its point 0.
};

// It depends on nothing but the points, so that every back end rounds alike.
PORTABLE int jump_tile_length(int64_t points) {
    int length = LONGEST_TILE;
    while (length > SEGMENT && points <= 2 * (int64_t)length)
        length /= 2;
    return length;
}

// The most tiles that lie within so many points, of this domain or of any longer one.
PORTABLE int64_t jump_most_tiles(int64_t points) {
    return divide_up(points, jump_tile_length(points)) + 1;
}

// Cuts a whole domain into tiles.
PORTABLE void jump_cover(struct jump *jump, const struct stencil *stencil) {
    jump->points = stencil->points;
    jump->periodic = stencil->periodic;
    jump->length = jump_tile_length(stencil->points);
    jump->own.first = jump->origin = 0;
    jump->own.end = jump->tiles = divide_up(stencil->points - !stencil->periodic, jump->length);
}

// A tile holds its left junction and its inner points. The last tile of a domain with two ends also
// holds its right junction.
PORTABLE struct span jump_points_of(const struct jump *jump, struct span tiles) {
    struct span points = {tiles.first * jump->length,
                          tiles.end >= jump->tiles ? jump->points : tiles.end * jump->length};
    return points;
}

PORTABLE bool holds_right_junction(const struct jump *jump, int64_t tile) {
    return !jump->periodic && tile == jump->tiles - 1;
}

// Whether a jump leaves the point as it is.
PORTABLE bool is_held(const struct jump *jump, const struct stencil *stencil, int64_t point) {
    return (point == 0 && stencil->boundaries[LEFT].kind == DIRICHLET) ||
           (point == jump->points - 1 && stencil->boundaries[RIGHT].kind == DIRICHLET);
}

PORTABLE int jump_tile_intervals(const struct jump *jump, int64_t tile) {
    return (int)min64(jump->length, jump->points - !jump->periodic - tile * jump->length);
}

// A member's arrays on one device, from the point `first` on.
struct jump_arrays {
    void *w;
    const void *conductance, *dt_over_mass, *source; // In w's precision; NULL where there is none.
    const double *source_at_zero, *sink;             // These two replace a source function.
    const double *rise; // How much the source grows during the jump; NULL if it is constant.
    int real_bytes;
    int64_t first;
};

PORTABLE struct jump_arrays jump_arrays_of(void *w, const void *const arrays[ARRAY_COUNT],
                                           int real_bytes, int64_t first) {
    struct jump_arrays own = {w,
                              arrays[ARRAY_CONDUCTANCE],
                              arrays[ARRAY_DT_OVER_MASS],
                              arrays[ARRAY_SOURCE],
                              (const double *)arrays[ARRAY_SOURCE_AT_ZERO],
                              (const double *)arrays[ARRAY_SINK],
                              NULL,
                              real_bytes,
                              first};
    return own;
}

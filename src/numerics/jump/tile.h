// Gaussian elimination within one tile of a jump, for one pole or a SIMD vector of them. There are
// two passes over a tile: first to make it a two-port, and then, once its junctions are known, to
// solve its inner points. The factors are computed again rather than stored, since they would take
// 16 fields.
#pragma once

#include "numerics/jump/complex.h"
#include "numerics/jump/jump.h"

// A point's equation, with w and y counted from the tile's level:
//
//     (pole * mass + sink) * y + the flows out through its two intervals
//         = pole * stored + source + rise / pole
struct row {
    double mass, stored;
    double conductance; // Of the interval after the point.
    double sink, source, rise;
};

// A compiler can drop the addition of -0, but not that of 0.
PORTABLE struct row plain_row(double mass, double stored, double conductance) {
    struct row row = {mass, stored, conductance, -0.0, -0.0, 0};
    return row;
}

// A Dirichlet point has no mass here, since the diagnostics account for what it stores.
PORTABLE struct row jump_row(const struct jump *jump, const struct stencil *stencil,
                             const struct jump_arrays *arrays, int64_t point, double level) {
    int64_t i = point - arrays->first;
    int bytes = arrays->real_bytes;
    double dt_over_mass = stencil->dt_over_mass;
    struct row row = plain_row(0, 0, jump->scale);
    if (arrays->dt_over_mass) {
        dt_over_mass = load_value(arrays->dt_over_mass, bytes, i);
        row.conductance *= load_value(arrays->conductance, bytes, i);
    } else if (!jump->periodic && (point == 0 || point == jump->points - 1)) {
        dt_over_mass = stencil->boundaries[point == 0 ? LEFT : RIGHT].dt_over_mass;
    }
    row.mass = either(dt_over_mass > 0, 1 / dt_over_mass, 0);
    row.stored = row.mass * (load_value(arrays->w, bytes, i) - level);
    if (arrays->sink) {
        row.sink = jump->scale * arrays->sink[i];
        row.source = jump->scale * fma(-arrays->sink[i], level, arrays->source_at_zero[i]);
        row.rise = arrays->rise ? jump->scale * arrays->rise[i] : 0;
    } else if (arrays->source) {
        row.source = jump->scale * load_value(arrays->source, bytes, i);
    }
    return row;
}

// The value nearest 0 within a tile's range of w. From that level a constant field stays exactly
// constant, and a small one keeps its digits.
PORTABLE double tile_level(double lowest, double highest) {
    return greater(lesser(0, highest), lowest) + 0.0; // Adding 0 turns -0 into 0.
}

// A two-port from the tile's left junction to the point that is eliminated next. It is symmetric.
struct growing_port {
    scalar link, ground[2], load[2];
};

// All that eliminating a point takes from the matrix.
struct factors {
    scalar over;    // 1 / pivot.
    scalar to_left; // The part of the point's load that goes to the left junction.
};

PORTABLE scalar with_ground(scalar ground, scalar pole, struct row row) {
    ground.re += row.sink;
    return scaled_plus(pole, row.mass, ground);
}

PORTABLE scalar with_load(scalar load, scalar pole, struct row row) {
    load.re += row.source;
    if (row.rise != 0)
        load = scaled_plus(inverse(pole), row.rise, load);
    return scaled_plus(pole, row.stored, load);
}

// `row` is the left junction's.
PORTABLE struct growing_port port_begin(scalar pole, struct row row) {
    scalar none = scalar_of(0);
    struct growing_port port = {scalar_of(row.conductance),
                                {with_ground(none, pole, row), none},
                                {with_load(none, pole, row), none}};
    return port;
}

// These two eliminate the next point: first from the matrix, and then from the loads.
PORTABLE struct factors port_matrix(struct growing_port *port, scalar pole, struct row row) {
    scalar ground = with_ground(port->ground[RIGHT], pole, row);
    scalar pivot = port->link;
    pivot.re += row.conductance;
    scalar over = inverse(plus(pivot, ground));
    struct factors factors = {over, times(port->link, over)};
    port->link = scaled(factors.to_left, row.conductance);
    port->ground[LEFT] = times_plus(factors.to_left, ground, port->ground[LEFT]);
    port->ground[RIGHT] = times(scaled(ground, row.conductance), over);
    return factors;
}

PORTABLE void port_loads(struct growing_port *port, struct factors factors, scalar pole,
                         struct row row) {
    scalar load = with_load(port->load[RIGHT], pole, row);
    port->load[LEFT] = times_plus(factors.to_left, load, port->load[LEFT]);
    port->load[RIGHT] = times(scaled(factors.over, row.conductance), load);
}

// Adds the row of a right junction that no later tile holds.
PORTABLE void port_end(struct growing_port *port, scalar pole, struct row row) {
    port->ground[RIGHT] = with_ground(port->ground[RIGHT], pole, row);
    port->load[RIGHT] = with_load(port->load[RIGHT], pole, row);
}

// The second pass is the Thomas algorithm. Since the left junction is known, the link to it acts as
// a ground, and the eliminated points leave just a ground and a load on the next.
struct thomas {
    scalar ground, load;
};

// y = own + ahead * the next point's y.
struct eliminated {
    scalar own, ahead;
};

PORTABLE struct thomas thomas_begin(scalar left_y, struct row row) {
    struct thomas thomas = {scalar_of(row.conductance), scaled(left_y, row.conductance)};
    return thomas;
}

// Returns 1 / pivot.
PORTABLE scalar thomas_matrix(struct thomas *thomas, scalar pole, struct row row) {
    scalar ground = with_ground(thomas->ground, pole, row);
    scalar pivot = {ground.re + row.conductance, ground.im};
    scalar over = inverse(pivot);
    thomas->ground = times(scaled(ground, row.conductance), over);
    return over;
}

PORTABLE struct eliminated thomas_load(struct thomas *thomas, scalar over, scalar pole,
                                       struct row row) {
    struct eliminated point = {times(over, with_load(thomas->load, pole, row)),
                               scaled(over, row.conductance)};
    thomas->load = scaled(point.own, row.conductance);
    return point;
}

// Subnormal numbers are slow on the CPU. Rounding can keep one from fading, so that it spreads over
// the whole field.
PORTABLE double unless_subnormal(double value) {
    return fabs(value) < 64 * DBL_MIN ? 0 : value;
}

// A point's new w. `sum` is that of its weighted() terms, in the order of the poles.
PORTABLE double jumped_w(double sum, double level) {
    return unless_subnormal(sum + level);
}

// Re(weight * y).
PORTABLE packed weighted(scalar weight, scalar y) {
    return packed_fma(weight.re, y.re, -(weight.im * y.im));
}

enum { POLE_VECTORS = POLES * sizeof(double) / sizeof(packed) };

// On a uniform slab all tiles but the first and last have one matrix. So its factors may be kept,
// which gives the same bits with a third of the arithmetic.
struct shared_factors {
    scalar over[LONGEST_TILE][POLE_VECTORS], to_left[LONGEST_TILE][POLE_VECTORS];
    scalar thomas_over[LONGEST_TILE][POLE_VECTORS];
    struct growing_port matrix[POLE_VECTORS]; // A tile's two-port, but for its loads.
};

PORTABLE struct factors shared_factors_at(const struct shared_factors *shared, int i, int vector) {
    struct factors factors = {shared->over[i][vector], shared->to_left[i][vector]};
    return factors;
}

PORTABLE void share_factors(const struct jump *jump, const struct stencil *stencil, scalar pole,
                            struct shared_factors *shared, int vector) {
    struct row row = plain_row(1 / stencil->dt_over_mass, 0, jump->scale);
    struct growing_port port = port_begin(pole, row);
    struct thomas thomas = thomas_begin(scalar_of(0), row);
    for (int i = 1; i < jump->length; i++) {
        struct factors factors = port_matrix(&port, pole, row);
        shared->over[i][vector] = factors.over;
        shared->to_left[i][vector] = factors.to_left;
        shared->thomas_over[i][vector] = thomas_matrix(&thomas, pole, row);
    }
    shared->matrix[vector] = port;
}

// Only a uniform slab shares factors, and only if it has enough tiles to gain by it.
PORTABLE bool may_share_factors(const struct stencil *stencil) {
    return !(stencil->variant & HAS_ARRAYS) && stencil->points > 16 * (int64_t)LONGEST_TILE;
}

PORTABLE struct span sharing_tiles(const struct jump *jump, const struct stencil *stencil) {
    struct span tiles = {1, may_share_factors(stencil) ? jump->tiles - 1 : 1};
    return tiles;
}

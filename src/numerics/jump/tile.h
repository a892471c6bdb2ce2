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

// What a point's row is made from. A GPU loads these well before it needs them.
struct point_values {
    double w, dt_over_mass, conductance;
    double sink, source, rise;
};

PORTABLE struct point_values jump_values(const struct jump *jump, const struct stencil *stencil,
                                         const struct jump_arrays *arrays, int64_t point) {
    int64_t i = point - arrays->first;
    int bytes = arrays->real_bytes;
    struct point_values values = {load_value(arrays->w, bytes, i), 0, 1, 0, 0, 0};
    if (arrays->dt_over_mass) {
        values.dt_over_mass = load_value(arrays->dt_over_mass, bytes, i);
        values.conductance = load_value(arrays->conductance, bytes, i);
    } else if (!jump->periodic && (point == 0 || point == jump->points - 1)) {
        values.dt_over_mass = stencil->boundaries[point == 0 ? LEFT : RIGHT].dt_over_mass;
    } else {
        values.dt_over_mass = stencil->dt_over_mass;
    }
    if (arrays->sink) {
        values.sink = arrays->sink[i];
        values.source = arrays->source_at_zero[i];
        values.rise = arrays->rise ? arrays->rise[i] : 0;
    } else if (arrays->source) {
        values.source = load_value(arrays->source, bytes, i);
    }
    return values;
}

// A Dirichlet point has no mass here, since the diagnostics account for what it stores.
PORTABLE struct row row_from(struct point_values values, double scale, double level) {
    double mass = either(values.dt_over_mass > 0, 1 / values.dt_over_mass, 0);
    struct row row = {mass,
                      mass * (values.w - level),
                      scale * values.conductance,
                      scale * values.sink,
                      scale * fma(-values.sink, level, values.source),
                      scale * values.rise};
    return row;
}

PORTABLE struct row jump_row(const struct jump *jump, const struct stencil *stencil,
                             const struct jump_arrays *arrays, int64_t point, double level) {
    return row_from(jump_values(jump, stencil, arrays, point), jump->scale, level);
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

// Eliminates the next point.
PORTABLE void port_extend(struct growing_port *port, scalar pole, struct row row) {
    scalar ground = with_ground(port->ground[RIGHT], pole, row);
    scalar load = with_load(port->load[RIGHT], pole, row);
    scalar pivot = port->link;
    pivot.re += row.conductance;
    scalar over = inverse(plus(pivot, ground));
    scalar to_left = times(port->link, over);
    scalar to_right = scaled(over, row.conductance);
    port->link = scaled(to_left, row.conductance);
    port->ground[LEFT] = times_plus(to_left, ground, port->ground[LEFT]);
    port->load[LEFT] = times_plus(to_left, load, port->load[LEFT]);
    port->ground[RIGHT] = times(to_right, ground);
    port->load[RIGHT] = times(to_right, load);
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

PORTABLE struct eliminated thomas_eliminate(struct thomas *thomas, scalar pole, struct row row) {
    scalar ground = with_ground(thomas->ground, pole, row);
    scalar load = with_load(thomas->load, pole, row);
    scalar pivot = {ground.re + row.conductance, ground.im};
    scalar over = inverse(pivot);
    struct eliminated point = {times(over, load), scaled(over, row.conductance)};
    thomas->ground = times(point.ahead, ground);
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

// A vector is one pole, or as many as a SIMD vector has lanes.
PORTABLE scalar poles_get(const struct for_poles *all, int vector) {
    const loose *parts = (const loose *)all->parts;
    scalar value = {parts[vector], parts[POLE_VECTORS + vector]};
    return value;
}

PORTABLE void poles_put(struct for_poles *all, int vector, scalar value) {
    loose *parts = (loose *)all->parts;
    parts[vector] = value.re;
    parts[POLE_VECTORS + vector] = value.im;
}

// One application of the stencil: a forward Euler step, w += dt / mass * (net flow + source), or a
// term of the Chebyshev expansion in methods/exponential.c.
//
// Every back end calls this code, with contraction off and fused operations spelt out. That is why
// they all give the same bits.
#pragma once

#include "numerics/packed.h"
#include "numerics/physics.h"
#include "numerics/steps.h"

#ifdef __CUDACC__
#define UNROLL_SEGMENT UNROLLED
#else
enum { UNROLLED_LENGTH = 16 };
#define UNROLL_SEGMENT _Pragma("GCC unroll 16")
#endif

// Consecutive points. Only the arrays that the variant needs are touched.
struct segment {
    packed *w, *change, *sum;
    packed *conductance; // Point i lies between entries i and i + 1.
    packed *dt_over_mass, *source;
    packed uniform_dt_over_mass; // Without HAS_ARRAYS.
};

// The net flows into a segment's first and last point.
struct edges {
    packed first, last;
};

PORTABLE packed flow(int variant, const struct segment *segment, int interval, packed behind,
                     packed ahead) {
    return (variant & HAS_ARRAYS) ? segment->conductance[interval] * (ahead - behind)
                                  : ahead - behind;
}

PORTABLE packed net_flow(int variant, const struct segment *segment, int i, packed behind,
                         packed ahead) {
    return (variant & HAS_SOURCE) ? (ahead - behind) + segment->source[i] : ahead - behind;
}

PORTABLE void update_point(int variant, const struct segment *segment, int i, packed w,
                           packed dt_over_mass, packed net, packed weight) {
    if (variant & IS_CHEBYSHEV) {
        packed change = packed_fma(dt_over_mass, net, segment->change[i]);
        segment->change[i] = change;
        segment->sum[i] = packed_fma(weight, change, segment->sum[i]);
        segment->w[i] = w + change;
    } else {
        segment->w[i] = packed_fma(dt_over_mass, net, w);
    }
}

// Updates all points but the first and last, and returns the net flows into those two, so that the
// caller can add a boundary's inflow. `before` and `after` are the neighbouring values. Where there
// is no neighbour, passing the edge's own value makes that flow zero.
PORTABLE struct edges update_interior(int variant, const struct segment *segment, int length,
                                      packed before, packed after, packed weight) {
    packed first = segment->w[0];
    packed here = segment->w[1];
    packed leaving_first = flow(variant, segment, 1, first, here);
    packed behind = leaving_first;

    UNROLL_SEGMENT
    for (int i = 1; i < length - 1; i++) {
        packed next = segment->w[i + 1];
        packed ahead = flow(variant, segment, i + 1, here, next);
        packed dt_over_mass =
            (variant & HAS_ARRAYS) ? segment->dt_over_mass[i] : segment->uniform_dt_over_mass;
        update_point(variant, segment, i, here, dt_over_mass,
                     net_flow(variant, segment, i, behind, ahead), weight);
        behind = ahead;
        here = next;
    }

    struct edges nets = {
        net_flow(variant, segment, 0, flow(variant, segment, 0, before, first), leaving_first),
        net_flow(variant, segment, length - 1, behind,
                 flow(variant, segment, length, here, after))};
    return nets;
}

// The CFL condition; see sink_diagonal().
PORTABLE bool is_unstable(real dt_over_mass, real diagonal) {
    return dt_over_mass * diagonal > STABILITY_LIMIT;
}

PORTABLE bool conductance_invalid(real conductance) {
    return !(conductance >= 0);
}

// A boundary point during one step. The kernel sets the first three members.
struct boundary_step {
    real w;
    real net;      // The net flow into the point, to which the boundary's inflow is then added.
    real diagonal; // Without the boundary's own part.
    bool unstable;
    bool sets_w; // After its update, the point takes the new value of `w`.
};

// Applies a Dirichlet or Robin condition, and adds its inflow to the integral. A Dirichlet boundary
// lets in whatever keeps its point still.
PORTABLE struct boundary_step apply_boundary(int variant, const struct functions *functions,
                                             const struct boundary *boundary, int side,
                                             const struct steps *steps, int64_t step, real weight,
                                             struct boundary_step point,
                                             struct flux_integral *integral) {
    real inflow = -point.net;
    if (boundary->kind == ROBIN) {
        struct term robin =
            robin_inflow(variant, functions, boundary, side, point.w, step_time(steps, step));
        inflow = (real)robin.value;
        point.unstable = variant_checks_stability(variant) &&
                         is_unstable((real)boundary->dt_over_mass * (real)steps->scale,
                                     point.diagonal + (real)sink_diagonal(robin.derivative));
    } else if (boundary_has_function(variant, boundary)) {
        point.w = (real)dirichlet_w(functions, side, step_time(steps, step + 1));
        point.sets_w = true;
    }

    if (variant & IS_CHEBYSHEV) {
        integral->change += steps->scale * inflow;
        flux_integral_add(integral, weight * integral->change);
    } else {
        flux_integral_add(integral, steps->scale * inflow);
    }
    point.net += inflow;
    return point;
}

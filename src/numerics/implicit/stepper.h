// One member's arrays during implicit steps. group.h has their layout, and stencil.h their units.
#pragma once

#include "numerics/implicit/search.h"
#include "numerics/implicit/tridiagonal.h"
#include "numerics/reductions.h"

// Where a boundary point lies in the arrays, if it is `here` with this thread.
struct site {
    bool here;
    entry_index i;
    int lane;
};

// A GPU keeps the arrays of struct stepper in registers. Those of the next two structs have no room
// there, or are read by an index that is known only when running. The history goes to shared memory
// if it fits, and the rest to the thread's local memory.
struct stepper_history {
    GROUP_ARRAY(w); // At the start of the step.
    // Each stage less w, from stage 1 on. The stage in hand keeps its last correction here.
    GROUP_ARRAY(increments[MAX_STAGES - 1]);
};

struct stepper_memory {
    GROUP_ARRAY(scale); // u over w. NaN in the padding, which no comparison then sees.
    GROUP_ARRAY(midpoint);
    GROUP_ARRAY(position);
    struct paths paths;
};

struct stepper {
    // The kernel sets these:
    struct group group;
    struct stepper_history *history;
    struct stepper_memory *memory;
    const struct stencil *stencil;
    struct outline outline; // Read it through outline_of().
    struct functions functions;
    const struct step_control *control;
    struct bounds body; // The range of x that the body covers.

    // Set by stepper_load():
    struct site sites[2];
    double padding; // The number of points beyond the last; see group.h.
    struct bounds w_over_u;
    double fastest;    // The largest 1 / mass.
    double gains[2];   // The largest geometry / mass and volume / mass, by enum function.
    GROUP_ARRAY(mass); // 0 where a point never moves: at a Dirichlet boundary, and in the padding.
    GROUP_ARRAY(geometry);
    GROUP_ARRAY(volume);

    // The terms at `next`:
    GROUP_ARRAY(conductance);
    GROUP_ARRAY(conductivity[2]); // At each interval's two points; see at_point_ahead().
    GROUP_ARRAY(slope[2]);        // Its derivative by w.
    GROUP_ARRAY(source);
    GROUP_ARRAY(source_derivative);
    struct term inflow[2];
    bool clamped; // In this thread a conductivity was negative or NaN, and was taken as 0.
    struct mean_limits limits;
    struct bounds limited_range; // The range of u that they were found for.

    GROUP_ARRAY(base); // Where the stage starts from.
    GROUP_ARRAY(next); // Newton's iterate.
    GROUP_ARRAY(start_flow);
    GROUP_ARRAY(start_source);
    double start_inflow[2];

    GROUP_ARRAY(correction); // A residual, which a solve turns into Newton's correction.
    struct tridiagonal jacobian;
    double inflow_derivative[2]; // In the Jacobian; at a Dirichlet boundary, by the neighbour's w.
    double factored_weight;      // 0 if the Jacobian is out of date.
    double stiffness;            // At least its largest ratio of couplings to mass.
    double contraction;          // The last ratio of one of Newton's corrections to the one before.
};

// A kernel that is compiled for one problem has its outline as a constant, so that the compiler
// drops the other parts at once. It takes several times as long to find that out by itself.
GROUP_CODE struct outline outline_of(const struct stepper *stepper) {
#ifdef KNOWN_OUTLINE
    return KNOWN_OUTLINE;
#else
    return stepper->outline;
#endif
}

// Whether the variant has any of these flags.
GROUP_CODE bool has(const struct stepper *stepper, int flags) {
    return outline_of(stepper).variant & flags;
}

// Whether the domain is periodic, with padding between its last point and its first.
GROUP_CODE bool wraps_over_padding(const struct stepper *stepper) {
    return outline_of(stepper).periodic && stepper->padding > 0;
}

GROUP_CODE lanes *increment_of(const struct stepper *stepper, int stage) {
    return stepper->history->increments[stage - 1];
}

// The entry at a boundary point, or `offset` points to the right of it.
GROUP_CODE double at_site(lanes *array, struct site site, int offset) {
    return value_at(array, site.i + offset, site.lane);
}

GROUP_CODE void set_at_site(lanes *array, struct site site, int offset, double value) {
    set_at(array, site.i + offset, site.lane, value);
}

GROUP_CODE double largest_of(const struct stepper *stepper, const lanes values) {
    double largest = values[0];
    for (int lane = 1; lane < LANES; lane++)
        largest = values[lane] > largest ? values[lane] : largest;
    return group_max(stepper->group, largest);
}

GROUP_CODE bool any_set(const struct stepper *stepper, const lane_flags flags) {
    bool any = false;
    for (int lane = 0; lane < LANES; lane++)
        any |= flags[lane] != 0;
    return group_any(stepper->group, any);
}

PORTABLE double with_sign(double value, int sign) {
    return sign == 0 ? fabs(value) : (sign < 0 ? -value : value);
}

// Converts values of w to u, and returns the largest of sign * u, or with a sign of 0 of |u|.
GROUP_LOOP double largest_u(const struct stepper *stepper, lanes *values, int sign) {
    lanes *scale = stepper->memory->scale;
    lanes largest;
    EACH_LANE(lane)
        largest[lane] = -INFINITY;
    if (outline_of(stepper).is_scaled || wraps_over_padding(stepper)) {
        EACH_POINT(stepper->group, i, lane)
            largest[lane] =
                greater(largest[lane], with_sign(values[i][lane] * scale[i][lane], sign));
    } else { // The padding's w stays at a value that the field has had.
        EACH_POINT(stepper->group, i, lane)
            largest[lane] = greater(largest[lane], with_sign(values[i][lane], sign));
    }
    return largest_of(stepper, largest);
}

// A range that holds the w of every point whose u lies in this one.
GROUP_CODE struct bounds range_of_w(const struct stepper *stepper, struct bounds u) {
    struct bounds ratio = stepper->w_over_u;
    struct bounds w = {u.low * (u.low < 0 ? ratio.high : ratio.low),
                       u.high * (u.high < 0 ? ratio.low : ratio.high)};
    return w;
}

// Whether the boundary is of this kind, and lies with this thread.
GROUP_CODE bool has_boundary(const struct stepper *stepper, int side, int kind) {
    return outline_of(stepper).kinds[side] == kind && stepper->sites[side].here;
}

// The point at an entry. It lies beyond the domain for padding, and is -1 before the first point.
GROUP_CODE entry_index point_at(const struct stepper *stepper, entry_index i, int lane) {
    return (group_first(stepper->group) + lane) * group_length(stepper->group) + i - 1;
}

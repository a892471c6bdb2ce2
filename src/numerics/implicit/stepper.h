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

// A GPU keeps the arrays of struct stepper in registers. These have no room there, or are read by
// an index that is known only when running. It keeps the history in shared memory if that fits.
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
    struct bounds body; // Its range of x.

    // Set by stepper_load():
    struct site sites[2];
    double padding; // The number of points in it.
    struct bounds w_over_u;
    double fastest, gains[2]; // The largest 1 / mass; and geometry, and volume, over mass.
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
GROUP_CODE bool is_padded_ring(const struct stepper *stepper) {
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
    if (outline_of(stepper).is_scaled || is_padded_ring(stepper)) {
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
    return (group_first() + lane) * group_length(stepper->group) + i - 1;
}

GROUP_CODE double interval_entry(const struct stepper *stepper, const double *array, double uniform,
                                 entry_index point) {
    entry_index points = (entry_index)stepper->stencil->points;
    if (outline_of(stepper).periodic)
        point = point < 0 ? points - 1 : point;
    if (point < 0 || point >= points - !outline_of(stepper).periodic)
        return 0;
    return array ? array[point] : uniform;
}

GROUP_CODE double point_entry(const struct stencil *stencil, const double *array, int64_t point) {
    return array && point < stencil->points ? array[point] : 0;
}

GROUP_CODE void find_boundaries(struct stepper *stepper) {
    entry_index length = group_length(stepper->group);
    entry_index last = (entry_index)stepper->stencil->points - 1;
    int lane = (int)(last / length) - group_first();
    struct site left = {group_first() == 0, 1, 0};
    struct site right = {lane >= 0 && lane < LANES, last % length + 1, lane};
    stepper->sites[LEFT] = left;
    stepper->sites[RIGHT] = right;
    stepper->padding = (double)(group_size(stepper->group) * length - last - 1);
}

// `correction` holds 1 / mass.
GROUP_CODE void find_extremes(struct stepper *stepper, const struct zone *zones, int zone_count) {
    lanes fastest = {0};
    lanes gains[2] = {{0}, {0}};
    EACH_POINT(stepper->group, i, lane) {
        double inverse = stepper->correction[i][lane];
        fastest[lane] = greater(fastest[lane], inverse);
        if (has(stepper, HAS_CONDUCTIVITY_FUNCTION))
            gains[0][lane] = greater(gains[0][lane], inverse * (stepper->geometry[i - 1][lane] +
                                                                stepper->geometry[i][lane]));
        if (has(stepper, HAS_SOURCE_FUNCTION))
            gains[1][lane] = greater(gains[1][lane], inverse * stepper->volume[i][lane]);
    }
    stepper->fastest = largest_of(stepper, fastest);
    stepper->gains[FUNCTION_CONDUCTIVITY] =
        has(stepper, HAS_CONDUCTIVITY_FUNCTION) ? largest_of(stepper, gains[0]) : 0;
    stepper->gains[FUNCTION_SOURCE] =
        has(stepper, HAS_SOURCE_FUNCTION) ? largest_of(stepper, gains[1]) : 0;
    struct bounds ratio = {INFINITY, 0};
    ROLLED
    for (int i = 0; i < zone_count; i++)
        ratio = bounds_with(ratio, bounds_between(1 / zones[i].scale, 1 / zones[i].scale));
    stepper->w_over_u = ratio;
}

// Loads the coefficients, which are all double, and NULL where the member has none.
GROUP_CODE void stepper_load(struct stepper *stepper, const double *const arrays[ARRAY_COUNT],
                             const struct zone *zones, int zone_count) {
    const struct stencil *stencil = stepper->stencil;
    find_boundaries(stepper);
    struct stepper_memory *memory = stepper->memory;
    stepper->factored_weight = 0;
    stepper->limited_range.low = NAN;
    stepper->clamped = stepper->jacobian.very_stiff = false;

    bool of_x = function_variables(&stepper->functions, FUNCTION_CONDUCTIVITY) & OF_X;
    const double *midpoints = of_x ? arrays[ARRAY_MIDPOINT] : NULL;
    EACH_INTERVAL(stepper->group, i, lane) {
        entry_index point = point_at(stepper, i, lane);
        stepper->conductance[i][lane] =
            interval_entry(stepper, arrays[ARRAY_CONDUCTANCE], 1, point);
        if (has(stepper, HAS_CONDUCTIVITY_FUNCTION)) {
            memory->midpoint[i][lane] = interval_entry(stepper, midpoints, 0, point);
            stepper->geometry[i][lane] = interval_entry(stepper, arrays[ARRAY_GEOMETRY], 0, point);
        }
    }
    EACH_POINT(stepper->group, i, lane) {
        int64_t point = point_at(stepper, i, lane);
        bool is_real = point < stencil->points;
        double dt_over_mass =
            is_real ? stencil_dt_over_mass(stencil, arrays[ARRAY_DT_OVER_MASS], point) : 0;
        stepper->correction[i][lane] = dt_over_mass;
        stepper->mass[i][lane] = either(dt_over_mass > 0, reciprocal(dt_over_mass), 0);
        if (has(stepper, HAS_SOURCE_FUNCTION)) {
            memory->position[i][lane] = point_entry(stencil, arrays[ARRAY_POSITION], point);
            stepper->volume[i][lane] = point_entry(stencil, arrays[ARRAY_VOLUME], point);
        } else if (has(stepper, HAS_SOURCE)) {
            stepper->source[i][lane] = point_entry(stencil, arrays[ARRAY_SOURCE], point);
        }
    }
    ROLLED
    for (entry_index i = 1; i <= group_length(stepper->group); i++)
        for (int lane = 0; lane < LANES; lane++) {
            entry_index point = point_at(stepper, i, lane);
            memory->scale[i][lane] =
                point < stencil->points ? zone_scale(zones, zone_count, point) : NAN;
        }
    EACH_LANE(lane)
        memory->midpoint[group_length(stepper->group) + 1][lane] = 0;
    find_extremes(stepper, zones, zone_count);
}

GROUP_CODE void stepper_load_field(struct stepper *stepper, const void *field, int real_bytes) {
    EACH_POINT(stepper->group, i, lane)
        stepper->history->w[i][lane] = load_value(
            field, real_bytes, min64(point_at(stepper, i, lane), stepper->stencil->points - 1));
}

GROUP_CODE void stepper_store_field(const struct stepper *stepper, void *field, int real_bytes) {
    EACH_POINT(stepper->group, i, lane)
        if (point_at(stepper, i, lane) < stepper->stencil->points)
            store_value(field, real_bytes, point_at(stepper, i, lane),
                        stepper->history->w[i][lane]);
}

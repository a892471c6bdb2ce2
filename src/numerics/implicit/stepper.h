// One member's arrays during implicit steps. group.h has their layout, and stencil.h their units.
#pragma once

#include "numerics/implicit/control.h"
#include "numerics/implicit/tridiagonal.h"
#include "numerics/physics.h"
#include "numerics/reductions.h"

// Where a boundary point lies in the arrays, if it is `here` with this thread.
struct site {
    bool here;
    entry_index i;
    int lane;
};

struct stepper {
    // The kernel sets these:
    struct group group;
    const struct stencil *stencil;
    int variant; // The stencil's, or one that covers it. It is a constant on the GPU.
    struct functions functions;
    struct step_control control;
    struct dependence dependence;
    bool constant_matrix; // The steps are mild, and there are no functions.

    // Set by stepper_load():
    struct site sites[2];
    enum boundary_kind kinds[2];
    double periodic_padding; // The number of padding points on a periodic domain; otherwise -1.
    const double *x;         // For control_breakpoint().
    GROUP_ARRAY(mass);  // 0 where a point never moves: at a Dirichlet boundary, and in the padding.
    GROUP_ARRAY(scale); // u over w. NaN in the padding, which no comparison then sees.
    GROUP_ARRAY(midpoint);
    GROUP_ARRAY(geometry);
    GROUP_ARRAY(position);
    GROUP_ARRAY(volume);

    // The terms at `next`, and their derivatives by w:
    GROUP_ARRAY(conductance);
    GROUP_ARRAY(conductance_derivative);
    GROUP_ARRAY(source);
    GROUP_ARRAY(source_derivative);
    double inflow[2], inflow_derivative[2];
    bool clamped; // A conductivity was negative or NaN, and was taken as 0.

    GROUP_ARRAY(w);    // At the start of the step.
    GROUP_ARRAY(base); // Where the stage starts from.
    GROUP_ARRAY(next); // Newton's iterate.
    GROUP_ARRAY(start_flow);
    GROUP_ARRAY(start_source);
    double start_inflow[2];

    GROUP_ARRAY(correction); // A residual, which a solve turns into Newton's correction.
    struct tridiagonal jacobian;
    double factored_weight;
    int iterations; // The solves that a stage needs; 0 if only its corrections can tell.
};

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

GROUP_CODE bool any_set(const struct stepper *stepper, const lanes flags) {
    bool any = false;
    for (int lane = 0; lane < LANES; lane++)
        any |= flags[lane] != 0;
    return group_any(stepper->group, any);
}

// The point at an entry. It lies beyond the domain for padding, and is -1 before the first point.
GROUP_CODE int64_t point_at(const struct stepper *stepper, entry_index i, int lane) {
    return (int64_t)(group_first() + lane) * group_length(stepper->group) + i - 1;
}

GROUP_CODE double interval_entry(const struct stencil *stencil, const double *array, double uniform,
                                 int64_t point) {
    if (stencil->periodic)
        point = point < 0 ? stencil->points - 1 : point;
    if (point < 0 || point >= stencil->points - !stencil->periodic)
        return 0;
    return array ? array[point] : uniform;
}

GROUP_CODE double point_entry(const struct stencil *stencil, const double *array, int64_t point) {
    return array && point < stencil->points ? array[point] : 0;
}

GROUP_CODE void find_boundaries(struct stepper *stepper) {
    int64_t length = group_length(stepper->group);
    int64_t last = stepper->stencil->points - 1;
    int lane = (int)(last / length) - group_first();
    struct site left = {group_first() == 0, 1, 0};
    struct site right = {lane >= 0 && lane < LANES, (entry_index)(last % length) + 1, lane};
    stepper->sites[LEFT] = left;
    stepper->sites[RIGHT] = right;
    stepper->kinds[LEFT] = stepper->stencil->boundaries[LEFT].kind;
    stepper->kinds[RIGHT] = stepper->stencil->boundaries[RIGHT].kind;
    stepper->periodic_padding =
        stepper->stencil->periodic ? (double)(group_size(stepper->group) * length - last - 1) : -1;
}

// Loads the coefficients, which are all double, and NULL where the member has none.
GROUP_CODE void stepper_load(struct stepper *stepper, const double *const arrays[ARRAY_COUNT],
                             const struct zone *zones, int zone_count) {
    const struct stencil *stencil = stepper->stencil;
    find_boundaries(stepper);
    stepper->x = arrays[ARRAY_POSITION] ? arrays[ARRAY_POSITION] : arrays[ARRAY_MIDPOINT];
    stepper->factored_weight = 0;
    stepper->clamped = stepper->jacobian.very_stiff = false;

    EACH_INTERVAL(stepper->group, i, lane) {
        int64_t point = point_at(stepper, i, lane);
        stepper->conductance[i][lane] =
            interval_entry(stencil, arrays[ARRAY_CONDUCTANCE], 1, point);
        if (stepper->variant & HAS_CONDUCTIVITY_FUNCTION) {
            stepper->midpoint[i][lane] = interval_entry(stencil, arrays[ARRAY_MIDPOINT], 0, point);
            stepper->geometry[i][lane] = interval_entry(stencil, arrays[ARRAY_GEOMETRY], 0, point);
        }
    }
    EACH_POINT(stepper->group, i, lane) {
        int64_t point = point_at(stepper, i, lane);
        bool is_real = point < stencil->points;
        double dt_over_mass =
            is_real ? stencil_dt_over_mass(stencil, arrays[ARRAY_DT_OVER_MASS], point) : 0;
        stepper->mass[i][lane] = dt_over_mass > 0 ? 1 / dt_over_mass : 0;
        stepper->scale[i][lane] = is_real ? zone_scale(zones, zone_count, point) : NAN;
        if (stepper->variant & HAS_SOURCE_FUNCTION) {
            stepper->position[i][lane] = point_entry(stencil, arrays[ARRAY_POSITION], point);
            stepper->volume[i][lane] = point_entry(stencil, arrays[ARRAY_VOLUME], point);
        } else if (stepper->variant & HAS_SOURCE) {
            stepper->source[i][lane] = point_entry(stencil, arrays[ARRAY_SOURCE], point);
        }
    }
}

GROUP_CODE void stepper_load_field(struct stepper *stepper, const void *field, int real_bytes) {
    EACH_POINT(stepper->group, i, lane)
        stepper->w[i][lane] = load_value(
            field, real_bytes, min64(point_at(stepper, i, lane), stepper->stencil->points - 1));
}

GROUP_CODE void stepper_store_field(const struct stepper *stepper, void *field, int real_bytes) {
    EACH_POINT(stepper->group, i, lane)
        if (point_at(stepper, i, lane) < stepper->stencil->points)
            store_value(field, real_bytes, point_at(stepper, i, lane), stepper->w[i][lane]);
}

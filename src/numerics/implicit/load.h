// Copies a member's coefficients and field into the layout of group.h, and its field back out.
#pragma once

#include "numerics/implicit/stepper.h"

#ifdef MAY_BE_LONG
GROUP_CODE lanes *next_array(const struct stepper *stepper, lanes **rest) {
    *rest += array_entries(group_length(stepper->group));
    return *rest - array_entries(group_length(stepper->group));
}

// Where arrays are not in registers, this divides memory into STEPPER_ARRAYS of them. Those that
// the variant does not use are never touched.
GROUP_CODE void stepper_lay_out(struct stepper *stepper, lanes *rest) {
    struct stepper_memory *memory = stepper->memory;
    struct tridiagonal *matrix = &stepper->jacobian;
    stepper->mass = next_array(stepper, &rest);
    memory->scale = next_array(stepper, &rest);
    stepper->conductance = next_array(stepper, &rest);
    stepper->history->w = next_array(stepper, &rest);
    stepper->base = next_array(stepper, &rest);
    stepper->next = next_array(stepper, &rest);
    stepper->start_flow = next_array(stepper, &rest);
    stepper->correction = next_array(stepper, &rest);
    matrix->inverse_pivot = next_array(stepper, &rest);
    matrix->lower = next_array(stepper, &rest);
    matrix->upper = next_array(stepper, &rest);
    matrix->row_sum = next_array(stepper, &rest);
    matrix->fill_in = next_array(stepper, &rest);
    stepper->source = next_array(stepper, &rest);
    memory->midpoint = next_array(stepper, &rest);
    stepper->geometry = next_array(stepper, &rest);
    stepper->conductivity[0] = next_array(stepper, &rest);
    stepper->conductivity[1] = next_array(stepper, &rest);
    stepper->slope[0] = next_array(stepper, &rest);
    stepper->slope[1] = next_array(stepper, &rest);
    memory->position = next_array(stepper, &rest);
    stepper->volume = next_array(stepper, &rest);
    stepper->source_derivative = next_array(stepper, &rest);
    stepper->start_source = next_array(stepper, &rest);
    memory->paths.from = next_array(stepper, &rest);
    memory->paths.to = next_array(stepper, &rest);
    memory->paths.found = next_array(stepper, &rest);
    UNROLLED
    for (int i = 0; i < MAX_STAGES - 1; i++)
        stepper->history->increments[i] = next_array(stepper, &rest);
}
#endif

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
    int lane = (int)(last / length) - group_first(stepper->group);
    struct site left = {group_first(stepper->group) == 0, 1, 0};
    struct site right = {lane >= 0 && lane < LANES, last % length + 1, lane};
    stepper->sites[LEFT] = left;
    stepper->sites[RIGHT] = right;
    int64_t tiles =
        group_is_long(stepper->group) ? stepper->jacobian.tiles : group_size(stepper->group);
    stepper->padding = (double)(tiles * group_tile(stepper->group) - last - 1);
}

// Expects 1 / mass in `correction`.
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

// F, the net flow into each point plus its source, at Newton's iterate `next`; and from that the
// residual of a stage's equations (scheme.h).
#pragma once

#include "numerics/implicit/stepper.h"

GROUP_CODE void set_dirichlet(struct stepper *stepper, lanes *w, double t) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, DIRICHLET) &&
            boundary_has_function(outline_of(stepper).variant, &stepper->stencil->boundaries[side]))
            set_at_site(w, stepper->sites[side], 0, dirichlet_w(&stepper->functions, side, t));
}

// On a periodic domain the first and last point are neighbours, across the padding. This copies the
// entry of the other one to just outside this side's.
GROUP_CODE void copy_across_padding(const struct stepper *stepper, lanes *array, int side) {
    if (!wraps_over_padding(stepper))
        return;
    struct site other = stepper->sites[!side];
    double value = group_max(stepper->group, other.here ? at_site(array, other, 0) : -INFINITY);
    if (stepper->sites[side].here)
        set_at_site(array, stepper->sites[side], side == LEFT ? -1 : 1, value);
}

// Fills the entry on each side of a segment's points.
GROUP_CODE void share_points(const struct stepper *stepper, lanes *array) {
    entry_index last = group_length(stepper->group);
    group_exchange(stepper->group, 1, array[1], array[last], array[0], array[last + 1]);
    copy_across_padding(stepper, array, LEFT);
    copy_across_padding(stepper, array, RIGHT);
}

// Two segments have each interval between them. This gives the later one the earlier one's entry.
GROUP_CODE void share_intervals(const struct stepper *stepper, lanes *array) {
    lanes unused;
    entry_index last = group_length(stepper->group);
    group_exchange(stepper->group, 1, array[last], array[last], array[0], unused);
    copy_across_padding(stepper, array, LEFT);
}

// The conductivity, or its slope, at the point ahead of each interval. Unless it depends on x, that
// is what the next interval has at the point behind it, and needs no evaluating.
GROUP_CODE lanes *at_point_ahead(const struct stepper *stepper, lanes *behind, lanes *own) {
    int variables = function_variables(&stepper->functions, FUNCTION_CONDUCTIVITY);
    return !(variables & OF_U) ? behind : ((variables & OF_X) ? own : behind + 1);
}

// Finds the step's struct mean_limits. Those of the last step still hold if the range of u is the
// same, unless the conductivity depends on t.
GROUP_CODE void limit_means(struct stepper *stepper, const struct trial_step *trial) {
    const struct functions functions = stepper->functions;
    int variables = function_variables(&functions, FUNCTION_CONDUCTIVITY);
    if (stepper->limited_range.low == trial->range.low &&
        stepper->limited_range.high == trial->range.high && !(variables & OF_T))
        return;
    struct mean_limits limits = {0, INFINITY, INFINITY, INFINITY, 0};
    if (variables & OF_U) {
        struct box box = {
            {stepper->body, range_of_w(stepper, trial->range), {trial->from, trial->to}},
            {0, 0, 0}};
        find_mean_limits(&functions, &box, &limits);
    }
    stepper->limits = limits;
    stepper->limited_range = trial->range;
}

// The conductivity and its slope at the two points of each interval, and the w there.
struct samples {
    lanes *behind, *ahead, *slope_behind, *slope_ahead, *w;
};

GROUP_CODE double hermite_at(struct samples samples, entry_index i, int lane) {
    return hermite_mean(samples.behind[i][lane], samples.ahead[i][lane],
                        samples.slope_behind[i][lane], samples.slope_ahead[i][lane],
                        samples.w[i + 1][lane] - samples.w[i][lane]);
}

// Refines the conductances in the lanes that are marked. The total is conserved only if two
// segments agree on the interval between them.
GROUP_CODE void refine_conductances(struct stepper *stepper, struct samples samples,
                                    const lane_flags marked, double t) {
    struct paths *paths = &stepper->memory->paths;
    entry_index length = group_length(stepper->group);
    struct inspection inspection = {stepper->functions, FUNCTION_CONDUCTIVITY, t, t, 0, false};
    const struct mean_limits limits = stepper->limits;
    for (int lane = 0; lane < LANES; lane++) {
        if (!marked[lane])
            continue;
        EACH_ENTRY(i, 1, length) {
            paths->from[i][lane] = either(stepper->geometry[i][lane] > 0, samples.w[i][lane], NAN);
            paths->to[i][lane] = samples.w[i + 1][lane];
            paths->found[i][lane] = hermite_at(samples, i, lane);
        }
        EACH_TILE(stepper->group, first)
            stepper->clamped |= refine_means(&inspection, &limits, stepper->memory->midpoint, paths,
                                             lane, first, first + group_tile(stepper->group) - 1);
        EACH_ENTRY(i, 1, length)
            stepper->conductance[i][lane] = stepper->geometry[i][lane] * paths->found[i][lane];
    }
    share_intervals(stepper, stepper->conductance);
}

GROUP_CODE void evaluate_conductances(struct stepper *stepper, double t) {
    int64_t count = (group_length(stepper->group) + 1) * LANES;
    int variables = function_variables(&stepper->functions, FUNCTION_CONDUCTIVITY);
    double *x = (double *)stepper->memory->midpoint;
    lanes *w = stepper->next;
    struct samples samples = {
        stepper->conductivity[0],
        at_point_ahead(stepper, stepper->conductivity[0], stepper->conductivity[1]),
        stepper->slope[0], at_point_ahead(stepper, stepper->slope[0], stepper->slope[1]), w};
    function_at_points(&stepper->functions, FUNCTION_CONDUCTIVITY, count + LANES, x, (double *)w, t,
                       (double *)samples.behind, (double *)samples.slope_behind);
    if ((variables & OF_X) && (variables & OF_U))
        function_at_points(&stepper->functions, FUNCTION_CONDUCTIVITY, count, x, (double *)(w + 1),
                           t, (double *)samples.ahead, (double *)samples.slope_ahead);

    const struct mean_limits limits = stepper->limits;
    lane_flags marked = {0};
    lanes *geometry = stepper->geometry;
    lanes *conductance = stepper->conductance;
    EACH_INTERVAL(stepper->group, i, lane) {
        double value = conductance[i][lane] = geometry[i][lane] * hermite_at(samples, i, lane);
        marked[lane] |=
            (!(value >= 0)) | ((geometry[i][lane] > 0) &
                               exceeds(&limits, limits.hermite_gap, w[i][lane], w[i + 1][lane]));
    }
    stepper->clamped = false;
    if (any_set(stepper, marked))
        refine_conductances(stepper, samples, marked, t);
}

GROUP_CODE void evaluate_sources(struct stepper *stepper, double t) {
    sources_at(&stepper->functions, group_length(stepper->group) * LANES,
               (double *)(stepper->volume + 1), (double *)(stepper->memory->position + 1),
               (double *)(stepper->next + 1), t, (double *)(stepper->source + 1),
               (double *)(stepper->source_derivative + 1));
}

GROUP_CODE void evaluate_terms(struct stepper *stepper, double t) {
    lanes *w = stepper->next;
    share_points(stepper, w);
    if (has(stepper, HAS_CONDUCTIVITY_FUNCTION))
        evaluate_conductances(stepper, t);
    if (has(stepper, HAS_SOURCE_FUNCTION))
        evaluate_sources(stepper, t);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, ROBIN))
            stepper->inflow[side] = robin_inflow(outline_of(stepper).variant, &stepper->functions,
                                                 &stepper->stencil->boundaries[side], side,
                                                 at_site(w, stepper->sites[side], 0), t);
}

// The flow into point i from point i + 1.
GROUP_CODE double flow_at(lanes *conductance, lanes *w, entry_index i, int lane) {
    return conductance[i][lane] * (w[i + 1][lane] - w[i][lane]);
}

// Keeps the terms of F as those of the step's start.
GROUP_CODE void remember_start(struct stepper *stepper) {
    EACH_INTERVAL(stepper->group, i, lane)
        stepper->start_flow[i][lane] = flow_at(stepper->conductance, stepper->next, i, lane);
    if (has(stepper, HAS_SOURCE_FUNCTION))
        EACH_POINT(stepper->group, i, lane)
            stepper->start_source[i][lane] = stepper->source[i][lane];
    stepper->start_inflow[LEFT] = stepper->inflow[LEFT].value;
    stepper->start_inflow[RIGHT] = stepper->inflow[RIGHT].value;
}

// The two F are added interval by interval, before differencing, since in a long step they are huge
// and nearly cancel.
GROUP_LOOP void interior_residual(struct stepper *stepper, double weight, double start,
                                  int variant) {
    lanes *start_flow = stepper->start_flow;
    lanes *start_source = stepper->start_source;
    lanes *source = stepper->source;
    lanes *conductance = stepper->conductance;
    lanes *mass = stepper->mass;
    lanes *base = stepper->base;
    lanes *next = stepper->next;
    lanes *residual = stepper->correction;
    lanes behind;
    EACH_LANE(lane)
        behind[lane] = fma(start, start_flow[0][lane], flow_at(conductance, next, 0, lane));
    EACH_POINT(stepper->group, i, lane) {
        double ahead = fma(start, start_flow[i][lane], flow_at(conductance, next, i, lane));
        double net = ahead - behind[lane];
        if (variant & HAS_SOURCE_FUNCTION)
            net += fma(start, start_source[i][lane], source[i][lane]);
        else if (variant & HAS_SOURCE)
            net = fma(start + 1, source[i][lane], net);
        residual[i][lane] = fma(mass[i][lane], base[i][lane] - next[i][lane], weight * net);
        behind[lane] = ahead;
    }
}

// Sets `correction` to mass * (base - next) + weight * (F(next) + start * F(w)). `inflows` gets
// each boundary's part of the second term. A Dirichlet one lets in what keeps its point still.
GROUP_CODE void find_residual(struct stepper *stepper, double weight, double start,
                              double inflows[2]) {
    if (has(stepper, HAS_SOURCE_FUNCTION))
        interior_residual(stepper, weight, start, HAS_SOURCE_FUNCTION);
    else if (has(stepper, HAS_SOURCE))
        interior_residual(stepper, weight, start, HAS_SOURCE);
    else
        interior_residual(stepper, weight, start, 0);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site site = stepper->sites[side];
        if (has_boundary(stepper, side, DIRICHLET))
            inflows[side] = -at_site(stepper->correction, site, 0);
        if (has_boundary(stepper, side, ROBIN)) {
            inflows[side] =
                weight * fma(start, stepper->start_inflow[side], stepper->inflow[side].value);
            set_at_site(stepper->correction, site, 0,
                        at_site(stepper->correction, site, 0) + inflows[side]);
        }
    }
}

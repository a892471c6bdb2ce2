// The flows and sources at Newton's iterate `next`, and the Jacobian of a stage's equations.
#pragma once

#include "numerics/implicit/stepper.h"

// Whether the boundary is of this kind, and lies with this thread.
GROUP_CODE bool has_boundary(const struct stepper *stepper, int side, enum boundary_kind kind) {
    return stepper->kinds[side] == kind && stepper->sites[side].here;
}

GROUP_CODE void set_dirichlet(struct stepper *stepper, lanes *w, double t) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, DIRICHLET) &&
            boundary_has_function(stepper->variant, &stepper->stencil->boundaries[side]))
            set_at_site(w, stepper->sites[side], 0, dirichlet_w(&stepper->functions, side, t));
}

// Copies each segment's neighbours. On a periodic domain the first and last point are neighbours
// too, across the padding.
GROUP_CODE void share_edges(struct stepper *stepper) {
    lanes *w = stepper->next;
    group_exchange(stepper->group, 1, w[1], w[group_length(stepper->group)], w[0],
                   w[group_length(stepper->group) + 1]);
    if (stepper->periodic_padding <= 0)
        return;
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site other = stepper->sites[!side];
        double value = group_max(stepper->group, other.here ? at_site(w, other, 0) : -INFINITY);
        if (stepper->sites[side].here)
            set_at_site(w, stepper->sites[side], side == LEFT ? -1 : 1, value);
    }
}

// A derivative only guides Newton's method, which does better without one that is not finite.
GROUP_CODE double usable_derivative(double derivative) {
    return fabs(derivative) < INFINITY ? derivative : 0;
}

// A conductance or its derivative on each interval, with w moved by `shift`.
GROUP_CODE void on_intervals(struct stepper *stepper, int which, double shift, double t,
                             lanes *results) {
    EACH_INTERVAL(stepper->group, i, lane)
        results[i][lane] = interval_w(stepper->next[i][lane], stepper->next[i + 1][lane]) + shift;
    coefficients_at(&stepper->functions, which, (group_length(stepper->group) + 1) * LANES,
                    (double *)stepper->geometry, (double *)stepper->midpoint, (double *)results, t,
                    (double *)results);
}

GROUP_CODE void on_points(struct stepper *stepper, int which, double t, lanes *results) {
    coefficients_at(&stepper->functions, which, group_length(stepper->group) * LANES,
                    (double *)(stepper->volume + 1), (double *)(stepper->position + 1),
                    (double *)(stepper->next + 1), t, (double *)(results + 1));
}

GROUP_CODE void evaluate_conductances(struct stepper *stepper, double t) {
    on_intervals(stepper, FUNCTION_CONDUCTIVITY, 0, t, stepper->conductance);
    on_intervals(stepper, DERIVATIVE_CONDUCTIVITY, 0, t, stepper->conductance_derivative);
    lanes invalid = {0};
    EACH_INTERVAL(stepper->group, i, lane) {
        double conductance = stepper->geometry[i][lane] > 0 ? stepper->conductance[i][lane] : 0;
        double derivative = usable_derivative(stepper->conductance_derivative[i][lane]);
        stepper->conductance[i][lane] = conductance >= 0 ? conductance : 0;
        stepper->conductance_derivative[i][lane] = conductance >= 0 ? derivative : 0;
        invalid[lane] = conductance >= 0 ? invalid[lane] : 1;
    }
    stepper->clamped = any_set(stepper, invalid);
}

GROUP_CODE void evaluate_sources(struct stepper *stepper, double t) {
    on_points(stepper, FUNCTION_SOURCE, t, stepper->source);
    on_points(stepper, DERIVATIVE_SOURCE, t, stepper->source_derivative);
    EACH_POINT(stepper->group, i, lane) {
        stepper->source[i][lane] = stepper->volume[i][lane] != 0 ? stepper->source[i][lane] : 0;
        stepper->source_derivative[i][lane] =
            usable_derivative(stepper->source_derivative[i][lane]);
    }
}

GROUP_CODE void evaluate_inflow(struct stepper *stepper, int side, double t) {
    double w = at_site(stepper->next, stepper->sites[side], 0);
    struct term inflow = robin_inflow(stepper->variant, &stepper->functions,
                                      &stepper->stencil->boundaries[side], side, w, t);
    stepper->inflow[side] = inflow.value;
    stepper->inflow_derivative[side] = usable_derivative(inflow.derivative);
}

GROUP_CODE void evaluate_terms(struct stepper *stepper, double t) {
    share_edges(stepper);
    if (stepper->variant & HAS_CONDUCTIVITY_FUNCTION)
        evaluate_conductances(stepper, t);
    if (stepper->variant & HAS_SOURCE_FUNCTION)
        evaluate_sources(stepper, t);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, ROBIN))
            evaluate_inflow(stepper, side, t);
}

// The flow into point i from point i + 1.
GROUP_CODE double flow_at(const struct stepper *stepper, entry_index i, int lane) {
    return stepper->conductance[i][lane] * (stepper->next[i + 1][lane] - stepper->next[i][lane]);
}

// The dk/du term: what a change of an interval's conductance adds to the derivative of its flow, by
// either of its points.
GROUP_CODE double dk_term(const struct stepper *stepper, entry_index i, int lane) {
    return 0.5 * stepper->conductance_derivative[i][lane] *
           (stepper->next[i + 1][lane] - stepper->next[i][lane]);
}

// Adds the boundaries' entries. On a periodic domain the first and last point are coupled through n
// padding points, whose solution is a straight line between them. The nearest padding point
// therefore feels only 1 / (n + 1) of the far point, and its coupling is multiplied by n + 1 to
// make up for that.
GROUP_CODE void add_boundary_entries(struct stepper *stepper, double weight) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site site = stepper->sites[side];
        lanes *outward = side == LEFT ? stepper->jacobian.lower : stepper->jacobian.upper;
        if (has_boundary(stepper, side, ROBIN))
            set_at_site(stepper->jacobian.row_sum, site, 0,
                        at_site(stepper->jacobian.row_sum, site, 0) -
                            weight * stepper->inflow_derivative[side]);
        if (site.here && stepper->periodic_padding > 0)
            set_at_site(outward, site, 0,
                        at_site(outward, site, 0) * (stepper->periodic_padding + 1));
    }
}

// Sets the entries that do not depend on the boundaries, and marks the segments that are stiff.
GROUP_LOOP void fill_jacobian(struct stepper *stepper, double weight, double link, lanes stiff,
                              lanes very_stiff, int variant) {
    lanes *row_sum = stepper->jacobian.row_sum; // Or gcc reads this pointer at every point.
    EACH_POINT(stepper->group, i, lane) {
        double mass = stepper->mass[i][lane];
        double dk_behind = variant & HAS_CONDUCTIVITY_FUNCTION ? dk_term(stepper, i - 1, lane) : 0;
        double dk_ahead = variant & HAS_CONDUCTIVITY_FUNCTION ? dk_term(stepper, i, lane) : 0;
        double behind = weight * (stepper->conductance[i - 1][lane] - dk_behind);
        double ahead = weight * (stepper->conductance[i][lane] + dk_ahead);
        double growth = 2 * (dk_ahead - dk_behind);
        if (variant & HAS_SOURCE_FUNCTION)
            growth += stepper->source_derivative[i][lane];
        stepper->jacobian.lower[i][lane] = either(mass > 0, behind, link);
        stepper->jacobian.upper[i][lane] = either(mass > 0, ahead, link);
        row_sum[i][lane] = either(mass > 0, mass - weight * growth, 1 - link);
        stiff[lane] = either((mass > 0) & (behind + ahead > 256 * mass), 1, stiff[lane]);
        very_stiff[lane] =
            either((mass > 0) & (behind + ahead > VERY_STIFF * mass), 1, very_stiff[lane]);
    }
}

// Factors the Jacobian of mass * w - weight * (net flow + source). A solve loses about as many
// digits as the stiffness has, and a second iteration of the stage wins them back.
GROUP_CODE void factor_jacobian(struct stepper *stepper, double weight) {
    double link = stepper->periodic_padding > 0;
    lanes stiff = {0};
    lanes very_stiff = {0};
    int functions = stepper->variant & INTERIOR_FUNCTIONS;
    if (functions == INTERIOR_FUNCTIONS)
        fill_jacobian(stepper, weight, link, stiff, very_stiff, INTERIOR_FUNCTIONS);
    else if (functions == HAS_CONDUCTIVITY_FUNCTION)
        fill_jacobian(stepper, weight, link, stiff, very_stiff, HAS_CONDUCTIVITY_FUNCTION);
    else if (functions == HAS_SOURCE_FUNCTION)
        fill_jacobian(stepper, weight, link, stiff, very_stiff, HAS_SOURCE_FUNCTION);
    else
        fill_jacobian(stepper, weight, link, stiff, very_stiff, 0);
    add_boundary_entries(stepper, weight);
    tridiagonal_factor(stepper->group, &stepper->jacobian, stepper->mass);
    stepper->factored_weight = weight;
    stepper->jacobian.very_stiff = !stepper->constant_matrix && any_set(stepper, very_stiff);
    stepper->iterations = stepper->dependence.nonlinear || stepper->jacobian.very_stiff
                              ? 0
                              : 1 + (link > 0 || any_set(stepper, stiff));
}

// The first interval whose conductivity is invalid even if w is moved by `slack`, or NO_INDEX. A
// front where the conductivity vanishes is always met with a little overshoot.
GROUP_CODE int64_t find_invalid_interval(struct stepper *stepper, double t, double slack) {
    lanes *valid = stepper->conductance; // Evaluated afresh before it is next read.
    lanes *conductance = stepper->conductance_derivative;
    ROLLED
    for (int shift = -1; shift <= 1; shift++) {
        on_intervals(stepper, FUNCTION_CONDUCTIVITY, shift * slack, t, conductance);
        EACH_POINT(stepper->group, i, lane)
            valid[i][lane] += conductance[i][lane] >= 0 || stepper->geometry[i][lane] == 0;
    }
    lanes first;
    EACH_LANE(lane)
        first[lane] = -INFINITY;
    EACH_POINT(stepper->group, i, lane)
        if (valid[i][lane] == 0)
            first[lane] = fmax(first[lane], -(double)point_at(stepper, i, lane));
    double found = -largest_of(stepper, first);
    return found < INFINITY ? (int64_t)found : NO_INDEX;
}

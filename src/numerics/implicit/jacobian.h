// The Jacobian of a stage's equations, from the terms that residual.h has evaluated. It is a sum of
// flows between neighbours, as F is. So each of Newton's corrections conserves the total, however
// far the iteration has come, and however old the Jacobian is.
#pragma once

#include "numerics/implicit/residual.h"

// Turns the conductivities at each interval's two points into the derivatives of its flow, in
// `slope`. Where one cannot be used, the conductance stands in for it.
GROUP_CODE void find_flow_derivatives(struct stepper *stepper) {
    lanes *behind = stepper->conductivity[0];
    lanes *ahead = at_point_ahead(stepper, behind, stepper->conductivity[1]);
    EACH_INTERVAL(stepper->group, i, lane) {
        double by_behind = stepper->geometry[i][lane] * behind[i][lane];
        double by_ahead = stepper->geometry[i][lane] * ahead[i][lane];
        double conductance = stepper->conductance[i][lane];
        stepper->slope[0][i][lane] =
            either((by_behind >= 0) & (by_behind < INFINITY), by_behind, conductance);
        stepper->slope[1][i][lane] =
            either((by_ahead >= 0) & (by_ahead < INFINITY), by_ahead, conductance);
    }
}

// Sets the entries that do not depend on the boundaries. Finds each segment's largest couplings,
// and whether it is very stiff.
GROUP_LOOP void fill_jacobian(struct stepper *stepper, double weight, lanes couplings,
                              lane_flags very_stiff, int variant) {
    bool is_function = variant & HAS_CONDUCTIVITY_FUNCTION;
    double link = wraps_over_padding(stepper);
    lanes *by_behind = is_function ? stepper->slope[0] : stepper->conductance;
    lanes *by_ahead = is_function ? stepper->slope[1] : stepper->conductance;
    lanes *row_sum = stepper->jacobian.row_sum; // Or gcc reads this pointer at every point.
    lanes *source_derivative = stepper->source_derivative;
    EACH_POINT(stepper->group, i, lane) {
        double mass = stepper->mass[i][lane];
        double lower = weight * by_behind[i - 1][lane];
        double upper = weight * by_ahead[i][lane];
        double growth = 0;
        if (is_function)
            growth = (by_ahead[i][lane] - by_behind[i][lane]) -
                     (by_ahead[i - 1][lane] - by_behind[i - 1][lane]);
        // Newton's method does better without a derivative that is not finite.
        if (variant & HAS_SOURCE_FUNCTION)
            growth += finite_or_zero(source_derivative[i][lane]);
        stepper->jacobian.lower[i][lane] = either(mass > 0, lower, link);
        stepper->jacobian.upper[i][lane] = either(mass > 0, upper, link);
        row_sum[i][lane] = either(mass > 0, mass - weight * growth, 1 - link);
        couplings[lane] = greater(couplings[lane], lower + upper);
        very_stiff[lane] |= (mass > 0) & (lower + upper > VERY_STIFF * mass);
    }
}

// On a periodic domain the first and last point are coupled through n padding points, whose
// solution is a straight line between them. The nearest of those feels only 1 / (n + 1) of the far
// point, so its coupling is multiplied by n + 1.
GROUP_CODE void add_boundary_entries(struct stepper *stepper, double weight) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site site = stepper->sites[side];
        lanes *outward = side == LEFT ? stepper->jacobian.lower : stepper->jacobian.upper;
        if (has_boundary(stepper, side, DIRICHLET))
            stepper->inflow_derivative[side] = has(stepper, HAS_CONDUCTIVITY_FUNCTION)
                                                   ? -at_site(stepper->slope[!side], site, -side)
                                                   : -at_site(stepper->conductance, site, -side);
        if (has_boundary(stepper, side, ROBIN)) {
            stepper->inflow_derivative[side] = finite_or_zero(stepper->inflow[side].derivative);
            set_at_site(stepper->jacobian.row_sum, site, 0,
                        at_site(stepper->jacobian.row_sum, site, 0) -
                            weight * stepper->inflow_derivative[side]);
        }
        if (site.here && wraps_over_padding(stepper))
            set_at_site(outward, site, 0, at_site(outward, site, 0) * (stepper->padding + 1));
    }
}

// Sets up the linear solver with the Jacobian of mass * w - weight * F.
GROUP_CODE void factor_jacobian(struct stepper *stepper, double weight) {
    lanes couplings = {0};
    lane_flags very_stiff = {0};
    int functions = outline_of(stepper).variant & INTERIOR_FUNCTIONS;
    if (functions & HAS_CONDUCTIVITY_FUNCTION)
        find_flow_derivatives(stepper);
    if (functions == INTERIOR_FUNCTIONS)
        fill_jacobian(stepper, weight, couplings, very_stiff, INTERIOR_FUNCTIONS);
    else if (functions == HAS_CONDUCTIVITY_FUNCTION)
        fill_jacobian(stepper, weight, couplings, very_stiff, HAS_CONDUCTIVITY_FUNCTION);
    else if (functions == HAS_SOURCE_FUNCTION)
        fill_jacobian(stepper, weight, couplings, very_stiff, HAS_SOURCE_FUNCTION);
    else
        fill_jacobian(stepper, weight, couplings, very_stiff, 0);
    add_boundary_entries(stepper, weight);
    tridiagonal_factor(stepper->group, &stepper->jacobian, stepper->mass);
    stepper->factored_weight = weight;
    stepper->jacobian.very_stiff =
        !outline_of(stepper).constant_matrix && any_set(stepper, very_stiff);
    stepper->stiffness =
        wraps_over_padding(stepper) ? INFINITY : stepper->fastest * largest_of(stepper, couplings);
}

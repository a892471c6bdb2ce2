// One step of TR-BDF2 for mass dw/dt = F(w, t), from Bank et al., IEEE Trans. Electron Devices 32
// (1985). With d = 1 - sqrt(2) / 2, it takes a trapezoidal stage to t + 2 d h, then a BDF2 stage to
// t + h:
//
//     mass (w1 - w0) = d h (F(w1) + F(w0))
//     mass (w2 - base) = d h F(w2),    where base = w0 + (1 + sqrt(2)) / 2 * (w1 - w0)
//
// It is second order and L-stable. The error estimate is that of Hosea and Shampine, Applied
// Numerical Mathematics 20 (1996).
#pragma once

#include "numerics/implicit/jacobian.h"

#define DIAGONAL (1 - M_SQRT2 / 2)
#define EXTRAPOLATION ((1 + M_SQRT2) / 2)
// Newton's method stops within this part of the allowed error.
#define NEWTON_FRACTION 1e-3
enum { MAX_ITERATIONS = 25 };

// Converts values of w to u, and returns the largest of sign * u, or with a sign of 0 of |u|.
GROUP_LOOP double largest_u(const struct stepper *stepper, lanes *values, int sign) {
    lanes largest;
    EACH_LANE(lane)
        largest[lane] = -INFINITY;
    EACH_POINT(stepper->group, i, lane) {
        double u = values[i][lane] * stepper->scale[i][lane];
        u = sign == 0 ? fabs(u) : (sign < 0 ? -u : u);
        largest[lane] = u > largest[lane] ? u : largest[lane];
    }
    return largest_of(stepper, largest);
}

// A solve spreads a NaN or an infinity to every segment's last point.
GROUP_CODE bool correction_is_finite(const struct stepper *stepper) {
    bool broken = false;
    for (int lane = 0; lane < LANES; lane++)
        broken |= !(fabs(stepper->correction[group_length(stepper->group)][lane]) < INFINITY);
    return !group_any(stepper->group, broken);
}

GROUP_CODE struct bounds range_with_next(struct stepper *stepper, const struct trial_step *trial) {
    struct bounds range = {fmin(trial->low, -largest_u(stepper, stepper->next, -1)),
                           fmax(trial->high, largest_u(stepper, stepper->next, 1))};
    return range;
}

GROUP_CODE void remember_start(struct stepper *stepper) {
    EACH_INTERVAL(stepper->group, i, lane)
        stepper->start_flow[i][lane] = flow_at(stepper, i, lane);
    if (stepper->variant & HAS_SOURCE_FUNCTION)
        EACH_POINT(stepper->group, i, lane)
            stepper->start_source[i][lane] = stepper->source[i][lane];
    stepper->start_inflow[LEFT] = stepper->inflow[LEFT];
    stepper->start_inflow[RIGHT] = stepper->inflow[RIGHT];
}

// Sets `correction` to start * F(w0), plus F(next) if `now`. The two are added interval by
// interval, before differencing, since in a long step they are huge and nearly cancel.
GROUP_LOOP void sum_interior(struct stepper *stepper, bool now, double start, int variant) {
    lanes behind;
    EACH_LANE(lane)
        behind[lane] =
            fma(start, stepper->start_flow[0][lane], now ? flow_at(stepper, 0, lane) : 0);
    EACH_POINT(stepper->group, i, lane) {
        double ahead =
            fma(start, stepper->start_flow[i][lane], now ? flow_at(stepper, i, lane) : 0);
        double net = ahead - behind[lane];
        if (variant & HAS_SOURCE_FUNCTION)
            net += fma(start, stepper->start_source[i][lane], now ? stepper->source[i][lane] : 0);
        else if (variant & HAS_SOURCE)
            net = fma(start + now, stepper->source[i][lane], net);
        stepper->correction[i][lane] = net;
        behind[lane] = ahead;
    }
}

// The same, with the inflows at Robin boundaries.
GROUP_LOOP void sum_right_side(struct stepper *stepper, bool now, double start) {
    if (stepper->variant & HAS_SOURCE_FUNCTION)
        sum_interior(stepper, now, start, HAS_SOURCE_FUNCTION);
    else if (stepper->variant & HAS_SOURCE)
        sum_interior(stepper, now, start, HAS_SOURCE);
    else
        sum_interior(stepper, now, start, 0);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, ROBIN))
            set_at_site(
                stepper->correction, stepper->sites[side], 0,
                at_site(stepper->correction, stepper->sites[side], 0) +
                    fma(start, stepper->start_inflow[side], now ? stepper->inflow[side] : 0));
}

// The inflow that the last linear solve implies, so that uptake and total balance to rounding
// however far Newton's method has come. `net` is the net flow into a Dirichlet point before that
// solve.
GROUP_CODE double stage_inflow(struct stepper *stepper, int side, double net, double start) {
    struct site site = stepper->sites[side];
    if (stepper->kinds[side] == ROBIN)
        return fma(start, stepper->start_inflow[side], stepper->inflow[side]) +
               stepper->inflow_derivative[side] * at_site(stepper->correction, site, 0);
    int inward = side == LEFT ? 1 : -1;
    double derivative = at_site(stepper->conductance, site, -side);
    if (stepper->variant & HAS_CONDUCTIVITY_FUNCTION)
        derivative += 0.5 * at_site(stepper->conductance_derivative, site, -side) *
                      (at_site(stepper->next, site, inward) - at_site(stepper->next, site, 0));
    return -net - derivative * at_site(stepper->correction, site, inward);
}

// One iteration of Newton's method, with the terms evaluated and the Jacobian factored.
GROUP_CODE void newton_iterate(struct stepper *stepper, double weight, double start,
                               double inflow[2]) {
    double dirichlet_nets[2] = {0, 0};
    sum_right_side(stepper, true, start);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_boundary(stepper, side, DIRICHLET))
            dirichlet_nets[side] = at_site(stepper->correction, stepper->sites[side], 0);
    EACH_POINT(stepper->group, i, lane)
        stepper->correction[i][lane] =
            fma(stepper->mass[i][lane], stepper->base[i][lane] - stepper->next[i][lane],
                weight * stepper->correction[i][lane]);
    tridiagonal_solve(stepper->group, &stepper->jacobian, stepper->correction);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->sites[side].here && stepper->kinds[side] != ZERO_FLUX)
            inflow[side] = weight * stage_inflow(stepper, side, dirichlet_nets[side], start);
    EACH_POINT(stepper->group, i, lane)
        stepper->next[i][lane] += stepper->correction[i][lane];
}

// Solves mass * (next - base) = weight * (F(next, t) + start * F(w0)).
GROUP_CODE bool solve_stage(struct stepper *stepper, const struct trial_step *trial, double t,
                            double weight, double start, double inflow[2]) {
    set_dirichlet(stepper, stepper->next, t);
    ROLLED
    for (int iteration = 1; iteration <= MAX_ITERATIONS; iteration++) {
        evaluate_terms(stepper, t);
        if (stepper->dependence.nonlinear || weight != stepper->factored_weight ||
            (iteration == 1 && stepper->dependence.on_time))
            factor_jacobian(stepper, weight);
        newton_iterate(stepper, weight, start, inflow);
        if (!correction_is_finite(stepper))
            return false;
        if (iteration == stepper->iterations ||
            (stepper->iterations == 0 && iteration > 1 &&
             largest_u(stepper, stepper->correction, 0) <=
                 allowed_error(&stepper->control, range_with_next(stepper, trial),
                               NEWTON_FRACTION)))
            return true;
    }
    return false;
}

// The difference from a third-order formula on the same stages, passed through the stage's matrix
// so that stiff parts, which the step damps, do not count as errors many times their size.
GROUP_CODE double estimate_error(struct stepper *stepper, double weight) {
    sum_right_side(stepper, false, M_SQRT2 * weight);
    EACH_POINT(stepper->group, i, lane) {
        double changes = fma(2 * DIAGONAL, stepper->next[i][lane] - stepper->base[i][lane],
                             (stepper->w[i][lane] - stepper->base[i][lane]) * (1 / EXTRAPOLATION));
        stepper->correction[i][lane] =
            fma(stepper->mass[i][lane], changes, stepper->correction[i][lane]);
    }
    tridiagonal_solve(stepper->group, &stepper->jacobian, stepper->correction);
    return correction_is_finite(stepper)
               ? largest_u(stepper, stepper->correction, 0) * (1 / (3 * DIAGONAL))
               : INFINITY;
}

GROUP_CODE void extrapolate_base(struct stepper *stepper) {
    EACH_POINT(stepper->group, i, lane)
        stepper->base[i][lane] = fma(EXTRAPOLATION, stepper->next[i][lane] - stepper->base[i][lane],
                                     stepper->base[i][lane]);
}

GROUP_CODE void add_inflows(const struct stepper *stepper, double factor, const double inflow[2],
                            struct flux_integral integrals[2]) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->sites[side].here && stepper->kinds[side] != ZERO_FLUX)
            flux_integral_add(&integrals[side], factor * inflow[side]);
}

GROUP_CODE void constant_stage(struct stepper *stepper, double weight, double start,
                               struct flux_integral integrals[2]) {
    double inflow[2] = {0, 0};
    ROLLED
    for (int iteration = 0; iteration < stepper->iterations; iteration++) {
        newton_iterate(stepper, weight, start, inflow);
        evaluate_terms(stepper, 0);
    }
    add_inflows(stepper, start > 0 ? EXTRAPOLATION : 1, inflow, integrals);
}

// With a constant matrix, one factorisation serves all steps, and none is chosen or retried.
GROUP_CODE void take_constant_steps(struct stepper *stepper, double dt, int64_t steps,
                                    struct flux_integral integrals[2]) {
    double weight = DIAGONAL * dt / stepper->control.unit_step;
    EACH_POINT(stepper->group, i, lane)
        stepper->next[i][lane] = stepper->w[i][lane];
    evaluate_terms(stepper, 0);
    if (weight != stepper->factored_weight)
        factor_jacobian(stepper, weight);
    ROLLED
    for (int64_t step = 0; step < steps; step++) {
        EACH_POINT(stepper->group, i, lane)
            stepper->base[i][lane] = stepper->next[i][lane];
        remember_start(stepper);
        constant_stage(stepper, weight, 1, integrals);
        extrapolate_base(stepper);
        constant_stage(stepper, weight, 0, integrals);
    }
    EACH_POINT(stepper->group, i, lane)
        stepper->w[i][lane] = stepper->next[i][lane];
}

// Computes `next`. False if Newton's method fails or a function leaves its range.
GROUP_CODE bool stepper_try(struct stepper *stepper, struct trial_step *trial) {
    double margin = step_margin(trial->from, trial->to);
    double weight = DIAGONAL * trial->duration / stepper->control.unit_step;
    set_dirichlet(stepper, stepper->w, trial->from + margin);
    EACH_POINT(stepper->group, i, lane)
        stepper->next[i][lane] = stepper->base[i][lane] = stepper->w[i][lane];
    evaluate_terms(stepper, trial->from + margin);
    remember_start(stepper);
    ROLLED
    for (int stage = 0; stage < 2; stage++) {
        double t = stage ? trial->to - margin : trial->from + 2 * DIAGONAL * trial->duration;
        double inflow[2] = {0, 0};
        if (!solve_stage(stepper, trial, t, weight, !stage, inflow))
            return false;
        trial->inflows[LEFT] += (stage ? 1 : EXTRAPOLATION) * inflow[LEFT];
        trial->inflows[RIGHT] += (stage ? 1 : EXTRAPOLATION) * inflow[RIGHT];
        if (stage == 0)
            extrapolate_base(stepper);
    }

    struct bounds range = range_with_next(stepper, trial);
    trial->low = range.low;
    trial->high = range.high;
    if (!stepper->control.fixed)
        trial->error = estimate_error(stepper, weight) / allowed_error(&stepper->control, range, 1);
    if ((stepper->variant & HAS_CONDUCTIVITY_FUNCTION) && stepper->clamped)
        trial->invalid = find_invalid_interval(stepper, trial->to - margin,
                                               allowed_error(&stepper->control, range, 10));
    return trial->invalid == NO_INDEX;
}

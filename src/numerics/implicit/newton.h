// Solves one stage by a damped, simplified Newton iteration (Hairer and Wanner, Solving Ordinary
// Differential Equations II, section IV.8). The Jacobian is kept while the corrections shrink fast.
// If one grows instead, or is not finite, half of the one before is taken back.
#pragma once

#include "numerics/implicit/jacobian.h"

enum { MAX_RETREATS = 5 };

// A solve spreads a NaN or an infinity to every segment's last point.
GROUP_CODE bool correction_is_finite(const struct stepper *stepper) {
    bool broken = false;
    for (int lane = 0; lane < LANES; lane++)
        broken |= !(fabs(stepper->correction[group_length(stepper->group)][lane]) < INFINITY);
    return !group_any(stepper->group, broken);
}

// The largest |u| of a solve's result, or infinity if it is not finite.
GROUP_CODE double correction_size(struct stepper *stepper) {
    return correction_is_finite(stepper) ? largest_u(stepper, stepper->correction, 0) : INFINITY;
}

GROUP_CODE struct bounds range_with_next(struct stepper *stepper, struct bounds range) {
    struct bounds now = {-largest_u(stepper, stepper->next, -1),
                         largest_u(stepper, stepper->next, 1)};
    return bounds_with(range, now);
}

// Needs the terms evaluated and the Jacobian factored. `inflows` are those that the corrected
// iterate implies, so that uptake and total balance to rounding however far the iteration has come.
GROUP_CODE void find_correction(struct stepper *stepper, double weight, double start,
                                double inflows[2]) {
    find_residual(stepper, weight, start, inflows);
    tridiagonal_solve(stepper->group, &stepper->jacobian, stepper->correction);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site site = stepper->sites[side];
        int offset = outline_of(stepper).kinds[side] == ROBIN ? 0 : (side == LEFT ? 1 : -1);
        if (site.here && outline_of(stepper).kinds[side] != ZERO_FLUX)
            inflows[side] = fma(weight * stepper->inflow_derivative[side],
                                at_site(stepper->correction, site, offset), inflows[side]);
    }
}

// Whether a correction of this size, after one of the size `before`, leaves little enough error.
GROUP_CODE bool has_converged(struct stepper *stepper, const struct trial_step *trial,
                              int iteration, double size, double before) {
    struct bounds range = trial->range;
    bool is_rounded_well = iteration > 1 || (!stepper->jacobian.very_stiff &&
                                             bound_product(stepper->stiffness, size) <=
                                                 MAX_ROUNDING * (range.high - range.low));
    if (!outline_of(stepper).nonlinear && !stepper->jacobian.very_stiff)
        return is_rounded_well;
    // A stage's first correction is judged by the contraction in the stage before, with a margin.
    double contraction = stepper->contraction =
        before < INFINITY ? size * reciprocal(before) : 1.3 * stepper->contraction + 1e-3;
    if (size > range.high - range.low || iteration > 3)
        range = range_with_next(stepper, range);
    double gain =
        contraction < 0.5 && !stepper->jacobian.very_stiff
            ? lesser(MAX_LAST_CORRECTION, (1 - contraction) * reciprocal(contraction + 1e-9))
            : 1;
    double part = stepper->control->fixed ? NEWTON_PART_FIXED : NEWTON_PART * trial->leniency;
    return is_rounded_well && size <= allowed_error(stepper->control, range, part * gain);
}

// Solves for `next`, from the guess that it holds. The stage's increments hold that guess less w.
// Stage 0 is explicit, and only has its terms evaluated.
GROUP_CODE bool solve_stage(struct stepper *stepper, const struct trial_step *trial, int stage,
                            double weight, double inflows[2]) {
    const struct scheme *scheme = &stepper->control->scheme;
    const struct outline outline = outline_of(stepper);
    double t = stage_time(scheme, trial, stage);
    lanes *last = increment_of(stepper, (int)max64(1, stage));
    double before = INFINITY;
    if (outline.jacobian_on_time && !outline.nonlinear)
        stepper->factored_weight = 0;
    ROLLED
    for (int iteration = 1, retreats = 0;
         iteration <= MAX_NEWTON_ITERATIONS && retreats <= MAX_RETREATS; iteration++) {
        if (before == INFINITY)
            set_dirichlet(stepper, stepper->next, t);
        // Stage 1 begins at w, with the terms that stage 0 has left, if they still hold.
        if (stage != 1 || iteration > 1 || outline.on_time || wraps_over_padding(stepper))
            evaluate_terms(stepper, t);
        if (stage == 0)
            return true;
        if (weight != stepper->factored_weight)
            factor_jacobian(stepper, weight);
        find_correction(stepper, weight, scheme->start[stage], inflows);
        double size = correction_size(stepper);
        if (size == INFINITY && !outline.nonlinear)
            return false;

        bool is_done = size < INFINITY && has_converged(stepper, trial, iteration, size, before);
        bool retreats_now = !is_done && outline.nonlinear && !(size < DIVERGING * before);
        if (retreats_now) {
            EACH_POINT(stepper->group, i, lane)
                stepper->next[i][lane] -= last[i][lane] *= 0.5;
        } else {
            EACH_POINT(stepper->group, i, lane)
                stepper->next[i][lane] += last[i][lane] = stepper->correction[i][lane];
        }
        if (is_done)
            return true;
        if (outline.nonlinear && !(size < SLOW_CONTRACTION * before))
            stepper->factored_weight = 0;
        before = retreats_now ? INFINITY : size;
        retreats += retreats_now;
    }
    return false;
}

// One step of the method in scheme.h, and the estimate of its error.
#pragma once

#include "numerics/implicit/newton.h"
#include "numerics/implicit/unseen.h"

// Sets `base` and Newton's first iterate from the earlier stages.
GROUP_CODE void begin_stage(struct stepper *stepper, int stage) {
    const struct scheme *scheme = &stepper->control->scheme;
    lanes *w = stepper->history->w;
    lanes *base = stepper->base;
    lanes *next = stepper->next;
    EACH_POINT(stepper->group, i, lane)
        base[i][lane] = next[i][lane] = 0;
    ROLLED
    for (int earlier = 1; earlier < stage; earlier++) {
        lanes *increment = increment_of(stepper, earlier);
        double to_base = scheme->base[stage][earlier];
        double to_guess = scheme->tableau.guess[stage][earlier];
        EACH_POINT(stepper->group, i, lane) {
            base[i][lane] = fma(to_base, increment[i][lane], base[i][lane]);
            next[i][lane] = fma(to_guess, increment[i][lane], next[i][lane]);
        }
    }
    lanes *own = increment_of(stepper, stage);
    EACH_POINT(stepper->group, i, lane) {
        own[i][lane] = next[i][lane];
        base[i][lane] += w[i][lane];
        next[i][lane] += w[i][lane];
    }
}

GROUP_CODE void end_stage(struct stepper *stepper, int stage) {
    lanes *w = stepper->history->w;
    lanes *own = increment_of(stepper, stage);
    lanes *next = stepper->next;
    EACH_POINT(stepper->group, i, lane)
        own[i][lane] = next[i][lane] - w[i][lane];
}

// The difference from the embedded result is too small for a mode that the step half resolves, and
// far too large for a stiff one. With S = (mass - weight J)^-1 mass, which a solve applies, the
// filter S (16 - 15 S) brings it near the true error for a mode of any rate of decay.
GROUP_CODE double estimate_error(struct stepper *stepper) {
    const struct scheme *scheme = &stepper->control->scheme;
    lanes *difference = stepper->base;
    lanes *error = stepper->correction;
    lanes *mass = stepper->mass;
    EACH_POINT(stepper->group, i, lane)
        difference[i][lane] = error[i][lane] = 0;
    ROLLED
    for (int stage = 1; stage < scheme->tableau.stages; stage++) {
        lanes *increment = increment_of(stepper, stage);
        double weight = scheme->error[stage];
        EACH_POINT(stepper->group, i, lane)
            difference[i][lane] = fma(weight, increment[i][lane], difference[i][lane]);
    }
    ROLLED
    for (int pass = 0; pass < 2; pass++) {
        double weight = pass == 0 ? 1 - STIFF_GAIN : STIFF_GAIN;
        EACH_POINT(stepper->group, i, lane)
            error[i][lane] = mass[i][lane] * fma(weight, difference[i][lane], error[i][lane]);
        tridiagonal_solve(stepper->group, &stepper->jacobian, error);
    }
    return correction_size(stepper);
}

// The first interval whose conductivity is invalid, or NO_INDEX.
GROUP_CODE int64_t find_invalid_interval(struct stepper *stepper, double t, double slack) {
    const struct functions functions = stepper->functions;
    lanes *w = stepper->memory->paths.from;
    share_points(stepper, stepper->next);
    EACH_POINT(stepper->group, i, lane)
        w[i][lane] = either(stepper->geometry[i][lane] > 0,
                            interval_w(stepper->next[i][lane], stepper->next[i + 1][lane]), NAN);
    double first = INFINITY;
    for (int lane = LANES - 1; lane >= 0; lane--) {
        ROLLED
        for (entry_index i = group_length(stepper->group); i >= 1; i--)
            if (w[i][lane] == w[i][lane] &&
                !conductivity_is_valid(&functions, stepper->memory->midpoint[i][lane], w[i][lane],
                                       t, slack))
                first = (double)point_at(stepper, i, lane);
    }
    first = -group_max(stepper->group, -first);
    return first < INFINITY ? (int64_t)first : NO_INDEX;
}

// Computes `next`, and the trial's errors. False if Newton's method fails or a conductivity is
// invalid.
GROUP_CODE bool stepper_try(struct stepper *stepper, struct trial_step *trial) {
    const struct step_control *control = stepper->control;
    const struct scheme *scheme = &control->scheme;
    lanes *w = stepper->history->w;
    int last = scheme->tableau.stages - 1;
    double weight = scheme->diagonal * trial->duration / control->unit_step;
    set_dirichlet(stepper, w, stage_time(scheme, trial, 0));
    EACH_POINT(stepper->group, i, lane)
        stepper->next[i][lane] = w[i][lane];
    if (has(stepper, HAS_CONDUCTIVITY_FUNCTION))
        limit_means(stepper, trial);
    if (!control->fixed && !outline_of(stepper).on_time &&
        !has(stepper, HAS_SOURCE_FUNCTION | HAS_BOUNDARY_FUNCTION))
        trial->leniency = find_leniency(
            control, trial, has(stepper, HAS_CONDUCTIVITY_FUNCTION) ? stepper->limits.contrast : 1);
    stepper->factored_weight = outline_of(stepper).nonlinear ? 0 : stepper->factored_weight;
    stepper->contraction = 1;

    ROLLED
    for (int stage = 0; stage <= last; stage++) {
        double inflows[2] = {0, 0};
        if (stage > 0)
            begin_stage(stepper, stage);
        if (!solve_stage(stepper, trial, stage, weight, inflows))
            return false;
        if (stage == 0)
            remember_start(stepper);
        else
            end_stage(stepper, stage);
        trial->inflows[LEFT] += scheme->share[stage] * inflows[LEFT];
        trial->inflows[RIGHT] += scheme->share[stage] * inflows[RIGHT];
    }
    trial->range = range_with_next(stepper, trial->range);
    if (outline_of(stepper).nonlinear)
        trial->change = largest_u(stepper, increment_of(stepper, last), 0);

    double allowed = allowed_error(control, trial->range, trial->leniency);
    if (has(stepper, ANY_FUNCTION) && (!control->fixed || outline_of(stepper).nonlinear))
        find_unseen_error(stepper, trial, allowed);
    if (!control->fixed && trial->unseen <= 1)
        trial->error = estimate_error(stepper) / allowed;
    if (has(stepper, HAS_CONDUCTIVITY_FUNCTION) && group_any(stepper->group, stepper->clamped))
        trial->invalid =
            find_invalid_interval(stepper, stage_time(scheme, trial, last), 10 * allowed);
    return trial->invalid == NO_INDEX;
}

// Takes one member through a run of implicit steps: control.h chooses them, and step.h takes them.
#pragma once

#include "numerics/implicit/step.h"

GROUP_CODE void add_inflows(const struct stepper *stepper, double factor, const double inflows[2],
                            struct flux_integral integrals[2]) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->sites[side].here && outline_of(stepper).kinds[side] != ZERO_FLUX)
            flux_integral_add(&integrals[side], factor * inflows[side]);
}

// `share` is the part of this stage's inflows that is left at the end of the step.
GROUP_CODE void constant_stage(struct stepper *stepper, double weight, double start, double share,
                               struct flux_integral integrals[2]) {
    double inflows[2] = {0, 0};
    ROLLED
    for (int iteration = stepper->stiffness > MAX_ROUNDING ? 2 : 1; iteration > 0; iteration--) {
        find_correction(stepper, weight, start, inflows);
        EACH_POINT(stepper->group, i, lane)
            stepper->next[i][lane] += stepper->correction[i][lane];
        evaluate_terms(stepper, 0);
    }
    add_inflows(stepper, share, inflows, integrals);
}

// Fixed steps of a linear problem share one factorisation, and none is judged or retried. Their
// method has two implicit stages, so it needs no increments, and a GPU keeps all in registers.
GROUP_CODE void take_constant_steps(struct stepper *stepper, double dt, int64_t steps,
                                    struct flux_integral integrals[2]) {
    const struct scheme *scheme = &stepper->control->scheme;
    double weight = scheme->diagonal * dt / stepper->control->unit_step;
    double extrapolation = scheme->base[2][1];
    lanes *base = stepper->base;
    lanes *next = stepper->next;
    EACH_POINT(stepper->group, i, lane)
        next[i][lane] = stepper->history->w[i][lane];
    evaluate_terms(stepper, 0);
    if (weight != stepper->factored_weight)
        factor_jacobian(stepper, weight);
    ROLLED
    for (int64_t step = 0; step < steps; step++) {
        EACH_POINT(stepper->group, i, lane)
            base[i][lane] = next[i][lane];
        remember_start(stepper);
        constant_stage(stepper, weight, 1, extrapolation, integrals);
        EACH_POINT(stepper->group, i, lane)
            base[i][lane] = fma(extrapolation, next[i][lane] - base[i][lane], base[i][lane]);
        constant_stage(stepper, weight, 0, 1, integrals);
    }
    EACH_POINT(stepper->group, i, lane)
        stepper->history->w[i][lane] = next[i][lane];
}

// The point where the error or Newton's last correction is largest. If that is not finite, it is
// the point where u is largest.
GROUP_CODE int64_t find_worst_point(struct stepper *stepper) {
    if (!correction_is_finite(stepper))
        EACH_POINT(stepper->group, i, lane)
            stepper->correction[i][lane] = stepper->history->w[i][lane];
    double largest = largest_u(stepper, stepper->correction, 0);
    lanes found = {0};
    EACH_POINT(stepper->group, i, lane)
        if (fabs(stepper->correction[i][lane] * stepper->memory->scale[i][lane]) == largest)
            found[lane] = (double)point_at(stepper, i, lane);
    return (int64_t)largest_of(stepper, found);
}

// Goes on until the steps are done, there is a fault, or so many trial steps have been made. On the
// GPU only the thread that holds a boundary adds to its flux integral.
GROUP_CODE void stepper_integrate(struct stepper *stepper, const struct steps *steps,
                                  int64_t trials, struct cursor *cursor,
                                  struct kernel_state *state) {
    const struct step_control *control = stepper->control;
    if (outline_of(stepper).constant_matrix) {
        int64_t count = min64(trials, steps->count - cursor->step);
        take_constant_steps(stepper, steps->dt, count, state->inflows);
        cursor->step += count;
        state->controller.steps += (double)count;
        return;
    }

    const struct functions functions =
        stepper->functions; // On the GPU no address within the stepper may escape.
    ROLLED
    for (; cursor->step < steps->count && trials > 0; trials--) {
        struct trial_step trial = control_propose(control, steps, cursor, &state->controller);
        if (!control->fixed && outline_of(stepper).on_time)
            control_shorten(&trial, group_max(stepper->group,
                                              next_breakpoint(&functions, trial.from, trial.to)));
        bool solved = stepper_try(stepper, &trial);
        bool rough_in_u = function_variables(&functions, trial.rough_function) & OF_U;
        enum verdict verdict = control_judge(control, steps, stepper->stencil->points, &trial,
                                             solved, rough_in_u, cursor, state);
        if (verdict == GIVE_UP) {
            state->fault.point =
                trial.invalid != NO_INDEX ? trial.invalid : find_worst_point(stepper);
            return;
        }
        if (verdict == ACCEPT) {
            EACH_POINT(stepper->group, i, lane)
                stepper->history->w[i][lane] = stepper->next[i][lane];
            set_dirichlet(stepper, stepper->history->w, trial.to);
            add_inflows(stepper, 1, trial.inflows, state->inflows);
        }
    }
}

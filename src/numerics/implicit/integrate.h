// Takes one member through a run of implicit steps: control.h chooses them, and step.h takes them.
#pragma once

#include "numerics/implicit/step.h"

GROUP_CODE void stop_at_breakpoint(const struct stepper *stepper, const struct steps *steps,
                                   const struct cursor *cursor, struct trial_step *trial) {
    if (!(stepper->variant & ANY_FUNCTION) || stepper->control.fixed ||
        !stepper->dependence.on_time)
        return;
    // A copy, so that on the GPU no address within the stepper leaves its registers.
    const struct functions functions = stepper->functions;
    double end =
        control_breakpoint(&functions, stepper->stencil, stepper->dependence.moving_breakpoints,
                           stepper->x, group_first(), group_size(stepper->group) / LANES, trial);
    control_shorten(trial, steps, cursor, -group_max(stepper->group, -end));
}

// The point where the error or Newton's last correction is largest. If that is not finite, where u
// is.
GROUP_CODE int64_t find_worst_point(struct stepper *stepper) {
    if (!correction_is_finite(stepper))
        EACH_POINT(stepper->group, i, lane)
            stepper->correction[i][lane] = stepper->w[i][lane];
    double largest = largest_u(stepper, stepper->correction, 0);
    lanes found = {0};
    EACH_POINT(stepper->group, i, lane)
        if (fabs(stepper->correction[i][lane] * stepper->scale[i][lane]) == largest)
            found[lane] = (double)point_at(stepper, i, lane);
    return (int64_t)largest_of(stepper, found);
}

// Goes on until the steps are done, there is a fault, or so many trial steps have been made. On the
// GPU only the thread that holds a boundary adds to its flux integral.
GROUP_CODE void stepper_integrate(struct stepper *stepper, const struct steps *steps,
                                  int64_t trials, struct cursor *cursor,
                                  struct kernel_state *state) {
    if (stepper->constant_matrix) {
        int64_t count = min64(trials, steps->count - cursor->step);
        take_constant_steps(stepper, steps->dt, count, state->inflows);
        cursor->step += count;
        state->controller.steps += (double)count;
        return;
    }

    ROLLED
    for (; cursor->step < steps->count && trials > 0; trials--) {
        struct trial_step trial =
            control_propose(&stepper->control, steps, cursor, &state->controller);
        stop_at_breakpoint(stepper, steps, cursor, &trial);
        bool solved = stepper_try(stepper, &trial);
        enum verdict verdict =
            control_judge(&stepper->control, steps, &trial, solved, cursor, &state->controller);
        if (verdict == GIVE_UP) {
            struct fault invalid = {trial.to, trial.invalid, FAULT_CONDUCTIVITY};
            struct fault diverged = {trial.from, find_worst_point(stepper), FAULT_DIVERGED};
            state->fault = trial.invalid != NO_INDEX ? invalid : diverged;
            return;
        }
        if (verdict == ACCEPT) {
            EACH_POINT(stepper->group, i, lane)
                stepper->w[i][lane] = stepper->next[i][lane];
            set_dirichlet(stepper, stepper->w, trial.to);
            add_inflows(stepper, 1, trial.inflows, state->inflows);
        }
    }
}

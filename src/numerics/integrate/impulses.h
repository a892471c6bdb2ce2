// The control of impulses in a constrained problem, and of steps on a mesh that moves.
#pragma once

#include "numerics/integrate/control.h"
#include "numerics/operator/motion.h"

// After a jump, a constrained problem gets a consistent start from two backward Euler steps that
// are too short to need judging. The first absorbs the jump. The second then finds the unknowns
// that only a derivative determines, such as a front's velocity (Sincovec et al., IEEE Trans.
// Automatic Control 26, 1981). They are the tolerance times the next step, but at least this part
// of it.
#define SHORTEST_IMPULSE 1e-7

PORTABLE struct trial_step control_impulse(const struct step_control *control,
                                           const struct controller *controller) {
    struct trial_step trial = step_at(IMPULSE, controller->t);
    double step = controller->next_step > 0 ? controller->next_step : control->dt;
    double duration = greater(greater(controller->impulse, 16 * shortest_step(trial.from)),
                              greater(control->tolerance, SHORTEST_IMPULSE) * step);
    if (control->fixed)
        duration = lesser(
            duration, 0.25 * (whole_step_end(control, controller->whole_steps + 1) - trial.from));
    trial.to = trial.from + duration;
    trial.duration = trial.to - trial.from;
    return trial;
}

// An impulse that fails is tried again so many times as long. A thin layer needs that if the cell
// beside it takes more at its start than the layer holds, and rounding may swamp a very short one.
// It gives up beyond so many next steps, or this part of the run.
#define IMPULSE_GROWTH 8
#define MOST_STEPS_IN_IMPULSE 1e12
#define LONGEST_IMPULSE 1e-2

// Returns false if it gives up.
PORTABLE bool control_judge_impulse(const struct step_control *control,
                                    const struct trial_step *trial, bool solved,
                                    struct controller *controller) {
    if (solved) {
        controller->consistent = controller->t = trial->to;
        controller->flat_points = trial->flat_points;
        controller->impulse = --controller->impulses > 0 ? controller->impulse : 0;
        return true;
    }
    bool has_grown = trial->duration > 0.5 * controller->impulse;
    controller->impulse = IMPULSE_GROWTH * greater(trial->duration, controller->impulse);
    return has_grown && controller->impulse < LONGEST_IMPULSE * (control->end - control->start) &&
           controller->impulse <
               MOST_STEPS_IN_IMPULSE * greater(controller->next_step, control->dt);
}

// A fixed step may multiply or divide a layer's thickness by the first of these. A layer that
// starts thin grows as the root of t, which one long step would overshoot by far. An impulse may
// divide it by the second, which a longer one does less.
#define STRETCH_IN_STEP 1.25
#define SQUEEZE_IN_IMPULSE 100

// An impulse would smear what an end passes over. So after the start, an end may jump by only this
// part of the body.
#define SHIFT_IN_IMPULSE 0.02

PORTABLE bool allows_deformation(const struct step_control *control, const struct trial_step *trial,
                                 struct deformation deformation) {
    struct bounds ratios = deformation.stretches;
    if (trial->kind == IMPULSE)
        return ratios.low * SQUEEZE_IN_IMPULSE >= 1 &&
               (trial->from == control->start || deformation.shift <= SHIFT_IN_IMPULSE);
    return trial->kind != REGULAR_STEP || !control->fixed || trial->is_shortest ||
           (ratios.high <= STRETCH_IN_STEP && ratios.low * STRETCH_IN_STEP >= 1);
}

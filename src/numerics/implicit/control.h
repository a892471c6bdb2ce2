// Step-size control for the implicit method: how long the next step is, and whether to accept it.
// This is the standard controller for a local error of third order, h' = 0.9 h / error^(1/3); see
// Hairer and Wanner, Solving Ordinary Differential Equations II, section IV.8.
#pragma once

#include "numerics/functions.h"
#include "numerics/stencil.h"
#include "numerics/steps.h"

#define SAFETY 0.9
#define MAX_GROWTH 5.0
#define MAX_SHRINKING 0.1
#define SHRINKING_AFTER_FAILURE 0.25

// A step this many times the explicit stability limit needs extra care against rounding.
#define VERY_STIFF 1e8

// A field that starts flat has no range to measure the error by, so the shortest step is accepted
// even if it misses the tolerance. A run that needs very many such steps is not converging.
enum { MAX_FORCED_STEPS = 1000 };

// A breakpoint that travels with x is looked for at evenly spread points. Once a step has met it
// there, the error estimate follows it.
enum { BREAKPOINT_GAPS = 64 };

// A formula that jumps with u can pin u to the jump, where steps of any useful length have no
// solution. To tell that from hard but steady progress, trial steps are judged in windows of this
// many.
enum { WINDOW_TRIALS = 10000, MAX_WINDOWS_LEFT = 1000 };

// The same for every member of a run.
struct step_control {
    bool fixed; // Takes the given steps unless they fail. Otherwise it chooses its own.
    bool mild;  // The steps are fixed, and not VERY_STIFF.
    double tolerance;
    double unit_step;
    double end; // Of the run.
};

// What a member's coefficient functions are like.
struct dependence {
    bool nonlinear; // In u, so a stage needs Newton's method.
    bool on_time;
    bool moving_breakpoints; // Their times may depend on x.
};

// How far a member has come through a struct steps. It starts at zero.
struct cursor {
    int64_t step;
    bool within; // That step has been begun in smaller ones, which have reached `t`.
    double t;
    int forced_steps;
    int trials, failures; // In the present window, which began at `window_start`.
    double window_start;
};

struct trial_step {
    double from, to;
    double duration; // For a fixed step it is dt itself, so that one factorisation serves all.
    double wanted;   // The length before it was cut to land on a given time.
    bool is_shortest;

    // Set by the integrator:
    double low, high;  // The range of u so far, with this step.
    double error;      // Relative to what the tolerance allows.
    double inflows[2]; // Through each boundary that lies with this thread.
    int64_t invalid;   // An interval with an invalid conductivity, or NO_INDEX.
};

enum verdict { ACCEPT, RETRY, GIVE_UP };

// Functions are evaluated this far inside a step, so one that ends on a breakpoint sees only its
// own side.
PORTABLE double step_margin(double from, double to) {
    return 4 * DBL_EPSILON * fmax(fabs(from), fabs(to));
}

// A multiple of the tolerance, for a field with this range, but no less than rounding allows.
PORTABLE double allowed_error(const struct step_control *control, struct bounds range,
                              double multiple) {
    return multiple * control->tolerance * (range.high - range.low) +
           64 * DBL_EPSILON * fmax(fabs(range.low), fabs(range.high)) + DBL_MIN;
}

// The next trial step, which leaves no sliver before the end of the cursor's step.
PORTABLE struct trial_step control_propose(const struct step_control *control,
                                           const struct steps *steps, struct cursor *cursor,
                                           struct controller *controller) {
    double from = step_time(steps, cursor->step);
    double to = step_time(steps, cursor->step + 1);
    if (!cursor->within && (control->fixed || controller->next_step == 0))
        controller->next_step = control->fixed ? to - from : 1e-3 * (to - from);
    double t = cursor->t = cursor->within ? cursor->t : from;
    double shortest = fmax(16 * step_margin(t, t), 1e-20 * (to - from));
    double wanted = fmax(controller->next_step, shortest);
    double end = to - t <= 1.05 * wanted ? to : t + fmin(wanted, 0.5 * (to - t));
    struct trial_step trial = {t,
                               end,
                               t == from && end == to ? steps->dt : end - t,
                               wanted,
                               fmin(wanted, end - t) <= shortest,
                               controller->low,
                               controller->high,
                               0,
                               {0, 0},
                               NO_INDEX};
    return trial;
}

// The first breakpoint within a trial step, or its end. `x` has the position of each point, or else
// of each interval, and may be NULL. Threads can share the search: each takes every `stride`-th
// place.
PORTABLE double control_breakpoint(const struct functions *functions, const struct stencil *stencil,
                                   bool moving, const double *x, int first, int stride,
                                   const struct trial_step *trial) {
    double end = trial->to;
    double margin = step_margin(trial->from, end);
    int64_t last = stencil->points - 1 - !(stencil->variant & HAS_SOURCE_FUNCTION);
    int64_t gaps = moving ? min64(last, BREAKPOINT_GAPS) : 0;
    for (int64_t i = first; i <= gaps; i += stride)
        end = fmin(end, first_breakpoint(functions_may_break, functions,
                                         x ? x[i * last / max64(gaps, 1)] : 0,
                                         trial->from + 4 * margin, end - 4 * margin, 0.5 * margin));
    return end;
}

PORTABLE void control_shorten(struct trial_step *trial, const struct steps *steps,
                              const struct cursor *cursor, double end) {
    if (end == trial->to)
        return;
    double whole = step_time(steps, cursor->step + 1) - step_time(steps, cursor->step);
    trial->to = end;
    trial->duration = end - trial->from;
    trial->is_shortest |=
        trial->duration <= fmax(16 * step_margin(trial->from, trial->from), 1e-20 * whole);
}

PORTABLE bool is_stalled(const struct step_control *control, struct cursor *cursor, bool solved) {
    if (cursor->trials++ == 0) {
        cursor->window_start = cursor->t;
        cursor->failures = 0;
    }
    cursor->failures += !solved;
    if (cursor->trials < WINDOW_TRIALS)
        return false;
    cursor->trials = 0;
    return cursor->failures > WINDOW_TRIALS / 10 &&
           (cursor->t - cursor->window_start) * MAX_WINDOWS_LEFT < control->end - cursor->t;
}

// Judges a trial step, chooses the next one's length, and moves the cursor if it is accepted.
PORTABLE enum verdict control_judge(const struct step_control *control, const struct steps *steps,
                                    const struct trial_step *trial, bool solved,
                                    struct cursor *cursor, struct controller *controller) {
    bool accepted = solved && (trial->error <= 1 ||
                               (trial->is_shortest && ++cursor->forced_steps < MAX_FORCED_STEPS));
    if ((!accepted && trial->is_shortest) || is_stalled(control, cursor, solved))
        return GIVE_UP;

    double factor = solved ? MAX_GROWTH : SHRINKING_AFTER_FAILURE;
    if (solved && trial->error > 0)
        factor = fmin(MAX_GROWTH, fmax(MAX_SHRINKING, SAFETY / cbrt(trial->error)));
    // A step that was cut short says nothing against the longer one that was wanted.
    controller->next_step =
        fmax(factor == MAX_GROWTH ? trial->wanted : 0, trial->duration * factor);
    if (accepted) {
        cursor->t = trial->to;
        controller->low = trial->low;
        controller->high = trial->high;
        controller->steps++;
    }
    cursor->within = cursor->t < step_time(steps, cursor->step + 1);
    cursor->step += !cursor->within;
    return accepted ? ACCEPT : RETRY;
}

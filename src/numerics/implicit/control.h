// Step-size control for the implicit method: how long the next step is, and whether to accept it.
// This is the standard controller for an error estimate of fourth order, h' = 0.9 h / error^(1/4);
// see Hairer and Wanner, Solving Ordinary Differential Equations II, section IV.8.
#pragma once

#include "numerics/functions.h"
#include "numerics/implicit/scheme.h"
#include "numerics/steps.h"

#define SAFETY 0.9
#define MAX_GROWTH 5.0
#define CAUTIOUS_GROWTH 1.5 // Until the end of a rejected step is passed.
#define MAX_SHRINKING 0.1
#define SHRINKING_AFTER_FAILURE 0.25

// See find_leniency(). A ripple is as wide as diffusion reaches in about this many steps.
#define FADING_STEPS 5
#define MAX_LENIENT_ERROR 1e-3

// A step this many times the explicit stability limit needs extra care against rounding.
#define VERY_STIFF 1e8

// Newton's iteration stops within this part of the allowed error. A correction may be its last only
// if it is at most MAX_LAST_CORRECTION times that, since the contraction is only an estimate.
#define NEWTON_PART 0.3
#define NEWTON_PART_FIXED 1e-3
#define MAX_LAST_CORRECTION 200
#define SLOW_CONTRACTION 0.1
#define DIVERGING 1.5
// A solve's rounding error is about the stiffness times the correction, in units of the last digit.
// A second iteration wins that back if it is over this many times the field's range.
#define MAX_ROUNDING 256
enum { MAX_NEWTON_ITERATIONS = 25 };

// Stands for an error that has no bound.
#define UNBOUNDED 1e300

// The same for every member of a run.
struct step_control {
    bool fixed; // Takes the given steps unless they fail. Otherwise it chooses its own.
    bool mild;  // The steps are fixed, and not VERY_STIFF.
    double tolerance;
    double unit_step;
    double end; // Of the run.
    struct scheme scheme;
};

// What decides which parts of the solver a member needs.
struct outline {
    int variant;  // The stencil's, or one that covers it.
    int kinds[2]; // Of the boundaries.
    bool periodic;
    bool is_scaled; // Somewhere u differs from w.
    bool nonlinear; // In u, so a stage needs Newton's method.
    bool on_time, jacobian_on_time;
    bool constant_matrix; // The steps are mild, and there are no functions. The kernel sets it.
};

// How far a member has come through a struct steps. It starts at zero.
struct cursor {
    int64_t step;
    bool within; // That step has been begun in smaller ones, which have reached `t`.
    double t;
    double doubted; // The time after `t` that the last rejected step covered.

    // For noticing a run that cannot go on:
    int forced_steps;
    int64_t trials, troubles;
    int window_troubles, window_moves;
    double window_start;
    int suspect; // The function that was last too rough, plus 1.
};

struct trial_step {
    double from, to;
    double duration; // For a fixed step it is dt itself, so that one factorisation serves all.
    double wanted;   // The length before it was cut to land on a given time.
    double ahead;    // The time from its end to the next snapshot.
    bool is_shortest;

    // Set by the integrator. Errors are relative to what the tolerance allows.
    struct bounds range; // Of u so far, with this step.
    double leniency;     // The tolerance is multiplied by this.
    double change;       // The largest in u, if the problem is nonlinear. It is not relative.
    double error;        // By the embedded result.
    double unseen;       // What a rough function may have done between the stages; see features.h.
    int rough_function;
    bool meets_pole;
    double inflows[2]; // Through each boundary that lies with this thread.
    int64_t invalid;   // An interval with an invalid conductivity, or NO_INDEX.
};

enum verdict { ACCEPT, RETRY, GIVE_UP };

// A multiple of the tolerance, for a field with this range, but no less than rounding allows.
PORTABLE double allowed_error(const struct step_control *control, struct bounds range,
                              double multiple) {
    return multiple * control->tolerance * (range.high - range.low) +
           16 * rounding_margin(range.low, range.high) + DBL_MIN;
}

// With nothing but diffusion, a step's error is a ripple with no net amount, and fades as 1 / time.
// So steps long before the next snapshot, as just after a jump at the start, may err more. The
// `contrast` is the least conductivity that the ripple can meet, over the greatest.
PORTABLE double find_leniency(const struct step_control *control, const struct trial_step *trial,
                              double contrast) {
    double fading = contrast * trial->ahead / (FADING_STEPS * trial->duration);
    return greater(1, lesser(fading, MAX_LENIENT_ERROR / control->tolerance));
}

// Near t = 0 steps can be very short, which an integrable singularity at the start needs.
PORTABLE double shortest_step(double t) {
    return greater(16 * rounding_margin(t, t), 1e-280);
}

// The time at which a stage evaluates functions. It lies just inside the step, so that one which
// begins or ends on a breakpoint sees only its own side.
PORTABLE double stage_time(const struct scheme *scheme, const struct trial_step *trial, int stage) {
    double margin = rounding_margin(trial->from, trial->to);
    return lesser(trial->to - margin,
                  greater(trial->from + margin,
                          trial->from + scheme->times[stage] * (trial->to - trial->from)));
}

// The next trial step. The last few before the end of the cursor's step have equal lengths.
PORTABLE struct trial_step control_propose(const struct step_control *control,
                                           const struct steps *steps, struct cursor *cursor,
                                           struct controller *controller) {
    double from = step_time(steps, cursor->step);
    double to = step_time(steps, cursor->step + 1);
    if (!cursor->within && (control->fixed || controller->next_step == 0))
        controller->next_step =
            control->fixed ? to - from : lesser(1e-3 * (to - from), 0.1 * control->unit_step);
    double t = cursor->t = cursor->within ? cursor->t : from;
    double wanted = greater(controller->next_step, shortest_step(t));
    double count = (to - t) / (1.05 * wanted);
    double end = count <= 1 ? to : t + (count < 8 ? (to - t) / ceil(count) : wanted);
    double duration = t == from && end == to ? steps->dt : end - t;
    bool is_shortest = lesser(wanted, end - t) <= shortest_step(t);
    struct trial_step trial = {
        t, end, duration, wanted, to - end, is_shortest, {controller->low, controller->high}, 1, 0,
        0, 0,   0,        false,  {0, 0},   NO_INDEX};
    return trial;
}

// Cuts a trial step short, if it goes beyond `end`.
PORTABLE void control_shorten(struct trial_step *trial, double end) {
    if (end >= trial->to)
        return;
    trial->to = end;
    trial->duration = end - trial->from;
    trial->is_shortest |= trial->duration <= shortest_step(trial->from);
}

// A formula that jumps with u can pin u to the jump, where no step of a useful length succeeds. A
// front that passes a jump also gives trouble, but only a few dozen times at each point, and in
// between u moves. So a run crawls if it has had more trouble than that, u hardly moves in any
// step, and at its recent pace it would need a million more trials. With no trouble it crawls only
// if it has had half a million trials since the last snapshot, and would need 1e8 more.
PORTABLE enum obstacle find_crawl(const struct step_control *control, int64_t points,
                                  const struct trial_step *trial, bool is_trouble,
                                  struct cursor *cursor) {
    enum { WINDOW = 1000, FEW = WINDOW / 20 };
    if (cursor->trials++ % WINDOW == 0) {
        cursor->window_start = cursor->t;
        cursor->window_troubles = cursor->window_moves = 0;
    }
    double range = trial->range.high - trial->range.low;
    cursor->window_moves +=
        trial->change * trial->change > 0.1 * control->tolerance * range * range;
    cursor->window_troubles += is_trouble;
    cursor->troubles += is_trouble;
    if (cursor->trials % WINDOW != 0)
        return NO_OBSTACLE;
    double trials_left = WINDOW * (control->end - cursor->t) / (cursor->t - cursor->window_start);
    if (cursor->window_troubles > FEW && cursor->window_moves < FEW &&
        cursor->troubles > 2000 + 50 * points && trials_left > 1e6)
        return OBSTACLE_JUMP;
    return cursor->trials >= 500000 && trials_left > 1e8 ? OBSTACLE_PACE : NO_OBSTACLE;
}

// Whether an unseen error is too large to accept even in the shortest step.
PORTABLE bool is_large(const struct step_control *control, double unseen) {
    return unseen > 100 && unseen * control->tolerance > 0.02; // Of the range, at one point.
}

// The shortest step is accepted even if it misses the tolerance, since the time has no digits left
// to resolve a jump, and the method damps what it leaves. It may also pass a point where a formula
// is 0 / 0. It may not pass a pole, or a singularity that has a large integral.
PORTABLE bool may_force(const struct step_control *control, const struct trial_step *trial,
                        struct cursor *cursor) {
    enum { MAX_FORCED_STEPS = 1000 };
    bool is_harmless =
        trial->unseen < UNBOUNDED ? !is_large(control, trial->unseen) : !trial->meets_pole;
    return trial->is_shortest && is_harmless && ++cursor->forced_steps < MAX_FORCED_STEPS;
}

// Judges a trial step, chooses the next one's length, and moves the cursor if it is accepted. If it
// gives up, the caller must add the point to the state's fault.
PORTABLE enum verdict control_judge(const struct step_control *control, const struct steps *steps,
                                    int64_t points, const struct trial_step *trial, bool solved,
                                    bool rough_in_u, struct cursor *cursor,
                                    struct kernel_state *state) {
    double error = greater(trial->error, trial->unseen);
    bool accepted = solved && (error <= 1 || may_force(control, trial, cursor));
    bool is_rough = trial->unseen > greater(0.1, trial->error); // The roughness limits the step.
    cursor->suspect = is_rough ? trial->rough_function + 1 : cursor->suspect;
    enum obstacle obstacle =
        find_crawl(control, points, trial, !solved || (is_rough && rough_in_u), cursor);
    if (!accepted && trial->is_shortest)
        obstacle = is_large(control, trial->unseen) ? OBSTACLE_POLE : OBSTACLE_DIVERGENCE;
    if (obstacle != NO_OBSTACLE) {
        bool is_invalid = trial->invalid != NO_INDEX;
        struct fault fault = {is_invalid ? trial->to : trial->from, trial->invalid,
                              is_invalid ? FAULT_CONDUCTIVITY : FAULT_DIVERGED, obstacle,
                              cursor->suspect - 1};
        state->fault = fault;
        return GIVE_UP;
    }

    double growth = cursor->doubted > trial->to - trial->from ? CAUTIOUS_GROWTH : MAX_GROWTH;
    double factor = solved && error < UNBOUNDED
                        ? lesser(growth, greater(MAX_SHRINKING, SAFETY / sqrt(sqrt(error))))
                        : SHRINKING_AFTER_FAILURE;
    // A step that was cut short says nothing against the longer one that was wanted.
    state->controller.next_step =
        greater(factor == growth ? trial->wanted : 0, trial->duration * factor);
    cursor->doubted =
        accepted ? cursor->doubted - (trial->to - trial->from) : trial->to - trial->from;
    if (accepted) {
        cursor->t = trial->to;
        state->controller.low = trial->range.low;
        state->controller.high = trial->range.high;
        state->controller.steps++;
    }
    cursor->within = cursor->t < step_time(steps, cursor->step + 1);
    cursor->step += !cursor->within;
    return accepted ? ACCEPT : RETRY;
}

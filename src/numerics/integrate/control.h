// Step-size control for the implicit method: how long the next step is, and whether to accept it.
// This is the standard controller for an error estimate of fourth order, h' = 0.9 h / error^(1/4);
// see Hairer and Wanner, Solving Ordinary Differential Equations II, section IV.8.
//
// Chosen steps land neither on the snapshots nor on the end of the run, which dense output serves.
// So a run that is extended takes the steps of an unbroken one.
#pragma once

#include "numerics/functions.h"
#include "numerics/integrate/request.h"

#define SAFETY 0.9
#define MAX_GROWTH 5.0
#define CAUTIOUS_GROWTH 1.5 // Until the end of a rejected step is passed.
#define MAX_SHRINKING 0.1
#define SHRINKING_AFTER_FAILURE 0.25

// See tolerance_factor(). A ripple is as wide as diffusion reaches in about this many steps.
#define FADING_STEPS 5
#define MAX_FADING_ERROR 1e-3

// Newton's iteration stops within this part of the allowed error. A correction may be its last only
// if it is at most MAX_LAST_CORRECTION times that, since the contraction is only an estimate.
#define NEWTON_PART 0.3
#define NEWTON_PART_FIXED 1e-3
#define MAX_LAST_CORRECTION 200
#define SLOW_CONTRACTION 0.1
#define DIVERGING 1.5

// A solve's rounding error is about its rounding gain times the correction, in units of the last
// digit. A second iteration wins that back if it is over this many times the field's range.
#define MAX_ROUNDING 256

// While points cross a melting range, Newton's corrections grow and shrink without diverging. So
// for so many iterations each is taken in full, with a new Jacobian.
enum { ITERATIONS_AT_FRONT = 15 };

// An impulse cannot be helped by a shorter step, and may begin from a poor guess of the config's.
enum { MAX_NEWTON_ITERATIONS = 25, PATIENCE_IN_IMPULSE = 8 };

enum { IMPULSES_AFTER_JUMP = 2 }; // See impulses.h.

// Stands for an error that has no bound.
#define UNBOUNDED 1e300

// It is part of a checkpoint, so all its members are doubles.
struct controller {
    double t;
    double whole_steps; // Of a fixed dt, up to t.
    double next_step;   // With a fixed dt, 0 unless the step in hand has had to be divided.
    double steps;       // Accepted so far.
    double caution;     // The time after t that the last rejected step covered.
    double last_row;    // The time of the latest snapshot.
    double horizon;     // From this time on no step has a looser tolerance.
    double consistent;  // The time for which the held ends were last brought to their values.
    double has_history; // A step has led up to t, and nothing has changed at once since.
    double impulses;    // So many are due, in a constrained problem; see impulses.h.
    double impulse;     // Their duration, if a shorter one has failed. Otherwise 0.
    double flat_points; // At t; see turns_flat().
    double rejections;  // Of the step in hand.
    double stage_steps, brief_stages; // See protocol.h.
    double is_steady;                 // Newton's method has converged on the steady equations.
    double is_repeat;                 // The shortest step has just failed, and gets a second try.

    // For noticing a run that cannot go on. They count from the latest snapshot.
    double forced_steps, trials, troubles;
    double window_troubles, window_moves, window_start;
    double suspect; // The function that was last too rough, plus 1.
};

enum step_kind {
    REGULAR_STEP,
    IMPULSE, // Each held end takes its value. No time passes, unless the problem is constrained.
    STEADY_STEP, // See struct row_request.
    NO_STEP      // A snapshot is due.
};

struct trial_step {
    enum step_kind kind;
    double from, to;
    double duration; // For a fixed step it is dt itself, so that one factorisation serves all.
    double wanted;   // The length before it was cut to land on a given time.
    double ahead;    // The time from its end until the solution is next needed.
    bool is_shortest;
    bool is_repeat;
    bool meets_breakpoint; // At its end.
    bool completes;        // It reaches the end of a fixed step, or a snapshot that splits one.

    // Set by the solver. Errors are relative to what the tolerance allows.
    double tolerance_factor;
    double change;         // The largest in any field, as a part of its range.
    double error;          // By the embedded result, and of the dense output.
    double sampling_error; // What a rough function may have done between the stages.
    double flat_points;    // At its end; see turns_flat().
    int rough_function;    // It counts through the tables of all the unknowns.
    bool meets_pole;
    struct fault invalid; // A coefficient that is out of range.

    double next_step; // Set by control_judge().
};

enum verdict { ACCEPT, RETRY, GIVE_UP };

// With nothing but diffusion, a step's error is a ripple with no net amount, and fades as 1 / time.
// So steps long before the next snapshot, as just after a discontinuous start, may err more. The
// `contrast` is the least conductivity that the ripple can meet, over the greatest.
PORTABLE double tolerance_factor(const struct step_control *control, const struct trial_step *trial,
                                 double contrast) {
    double fading = contrast * trial->ahead / (FADING_STEPS * trial->duration);
    return greater(1, lesser(fading, MAX_FADING_ERROR / control->tolerance));
}

// Times that are closer than this count as one. A breakpoint is found to about half of it.
PORTABLE double time_resolution(double t) {
    return 8 * rounding_margin(t, t);
}

// Whether a row at time t shows an event.
PORTABLE bool has_happened(double event_time, double t) {
    return event_time < INFINITY && event_time <= t + time_resolution(t);
}

// Near t = 0 steps can be very short, which an integrable singularity at the start needs.
PORTABLE double shortest_step(double t) {
    return greater(2 * time_resolution(t), 1e-280);
}

// The time at which to evaluate functions for a time within a step. It lies just inside, so that a
// step which begins or ends on a breakpoint sees only its own side.
PORTABLE double time_inside(const struct trial_step *trial, double t) {
    double margin = trial->kind == REGULAR_STEP ? rounding_margin(trial->from, trial->to) : 0;
    return lesser(trial->to - margin, greater(trial->from + margin, t));
}

// A stage of the shortest step may fall on the very time at which a formula is 0 / 0. So in the
// step's second try, every stage is evaluated at a slightly different time: it moves the part PULL
// of the way toward FOCUS, a part of the step at which no stage lies.
PORTABLE double stage_time(const struct scheme *scheme, const struct trial_step *trial, int stage) {
    const double FOCUS = 0.2;
    const double PULL = 0.25;
    if (trial->kind != REGULAR_STEP)
        return trial->to;
    double t = time_inside(trial, trial->from + scheme->times[stage] * (trial->to - trial->from));
    return trial->is_repeat ? t + PULL * (trial->from + FOCUS * (trial->to - trial->from) - t) : t;
}

PORTABLE int last_stage(const struct scheme *scheme, const struct trial_step *trial) {
    return trial->kind == REGULAR_STEP ? scheme->tableau.stages - 1 : trial->kind != NO_STEP;
}

// A time within the step in hand.
struct moment {
    int stages;      // Those that have weights.
    double part;     // Of the step.
    double duration; // Of the step; 0 if no time passes in it.
};

PORTABLE struct moment moment_at(const struct scheme *scheme, const struct trial_step *trial,
                                 double t) {
    struct moment moment = {last_stage(scheme, trial) + 1,
                            t < trial->to ? (t - trial->from) / (trial->to - trial->from) : 1,
                            trial->kind == STEADY_STEP ? 0 : trial->duration};
    return moment;
}

// The weights of the solution at a moment.
PORTABLE struct stage_weights weights_at(const struct scheme *scheme, struct moment moment) {
    struct stage_weights weights = {{0}};
    if (moment.part < 1)
        return dense_weights(scheme, moment.part, false);
    UNROLLED
    for (int j = 1; j < MAX_STAGES; j++)
        weights.of[j] = j == moment.stages - 1;
    return weights;
}

// Those of its derivative by the part of the step. A backward Euler step is a straight line.
PORTABLE struct stage_weights slope_weights_at(const struct scheme *scheme, struct moment moment) {
    return moment.stages > 2 ? dense_weights(scheme, moment.part, true)
                             : weights_at(scheme, moment);
}

PORTABLE double whole_step_end(const struct step_control *control, double steps) {
    return control->start + steps * control->dt;
}

// Whether the steps have come to a snapshot.
PORTABLE bool control_has_reached(const struct step_control *control,
                                  const struct controller *controller, struct instant goal) {
    if (control->fixed && (!goal.inside || controller->whole_steps != (double)goal.step))
        return controller->whole_steps >= (double)goal.step;
    return controller->t >= goal.time - time_resolution(goal.time);
}

// A step in which no time passes, or the outline of another.
PORTABLE struct trial_step step_at(enum step_kind kind, double t) {
    struct trial_step trial = {ZEROS};
    trial.kind = kind;
    trial.from = trial.to = t;
    trial.tolerance_factor = 1;
    return trial;
}

// Cuts a trial step short, if it goes beyond `end`.
PORTABLE void control_shorten(struct trial_step *trial, double end) {
    if (end >= trial->to)
        return;
    trial->ahead += trial->to - end;
    trial->to = end;
    trial->duration = end - trial->from;
    trial->is_shortest |= trial->duration <= shortest_step(trial->from);
    trial->completes = false;
}

// The next trial step toward a snapshot. The last few before a landing have equal lengths.
PORTABLE struct trial_step control_propose(const struct step_control *control,
                                           const struct controller *controller,
                                           struct instant goal) {
    double t = controller->t;
    double whole_end = whole_step_end(control, controller->whole_steps + 1);
    double landing = control->lands ? goal.time : (control->lands_at_end ? control->end : INFINITY);
    if (control->fixed && controller->whole_steps < (double)goal.step)
        landing = whole_end;
    double wanted = controller->next_step > 0 ? controller->next_step : landing - t;
    if (!control->fixed && control->dt > 0)
        wanted = lesser(wanted, control->dt);

    struct trial_step trial = step_at(REGULAR_STEP, t);
    trial.wanted = greater(wanted, shortest_step(t));
    double count = (landing - t) / (1.05 * trial.wanted);
    trial.completes = count <= 1;
    trial.to = count <= 1 ? landing : t + (count < 8 ? (landing - t) / ceil(count) : trial.wanted);
    bool is_whole = control->fixed && trial.to == whole_end &&
                    t == whole_step_end(control, controller->whole_steps);
    trial.duration = is_whole ? control->dt : trial.to - t;
    trial.is_shortest = lesser(trial.wanted, trial.to - t) <= shortest_step(t);
    trial.is_repeat = controller->is_repeat != 0;
    // A step that is taken again, for a later snapshot, must be the same as before.
    trial.ahead =
        t < controller->last_row ? -INFINITY : lesser(goal.time, controller->horizon) - trial.to;
    // A formula may have no value beyond the end of the run.
    if (trial.is_shortest && t < control->end)
        control_shorten(&trial, control->end);
    return trial;
}

// A formula that is discontinuous in u can pin u there, where no step of a useful length succeeds.
// A front that passes a discontinuity also gives trouble, but only a few dozen times at each point,
// and in between u moves. So a run crawls if it has had more trouble than that, u hardly moves in
// any step, and at its recent rate it would need a million more trials. With no trouble it crawls
// only if it has had half a million trials since the last snapshot, and would need 1e8 more.
PORTABLE enum obstacle find_crawl(const struct step_control *control, int64_t points,
                                  const struct trial_step *trial, bool is_trouble,
                                  struct controller *controller) {
    enum { WINDOW = 1000, FEW = WINDOW / 20 };
    int place = (int)((int64_t)controller->trials++ % WINDOW);
    if (place == 0) {
        controller->window_start = controller->t;
        controller->window_troubles = controller->window_moves = 0;
    }
    controller->window_moves += trial->change * trial->change > 0.1 * control->tolerance;
    controller->window_troubles += is_trouble;
    controller->troubles += is_trouble;
    if (place != WINDOW - 1)
        return NO_OBSTACLE;

    double trials_left =
        WINDOW * (control->end - controller->t) / (controller->t - controller->window_start);
    if (controller->window_troubles > FEW && controller->window_moves < FEW &&
        controller->troubles > 2000 + 50 * (double)points && trials_left > 1e6)
        return OBSTACLE_DISCONTINUITY;
    return controller->trials >= 500000 && trials_left > 1e8 ? OBSTACLE_SHORT_STEPS : NO_OBSTACLE;
}

// Whether a sampling error is over 2% of the range at some point.
PORTABLE bool is_large(const struct step_control *control, double sampling_error) {
    return sampling_error > 100 && sampling_error * control->tolerance > 0.02;
}

// The shortest step is accepted even if it misses the tolerance, since the time has no digits left
// to resolve a discontinuity, and the method damps what it leaves. It may also pass a point where a
// formula is 0 / 0, or a singularity with a small integral. It may not pass a pole.
PORTABLE bool stops_at_pole(const struct step_control *control, const struct trial_step *trial) {
    return trial->meets_pole && is_large(control, trial->sampling_error);
}

// Judges a trial step, and chooses the next one's length. If it gives up, it sets the fault, but
// leaves the place of one that is FAULT_DIVERGED to the caller.
PORTABLE enum verdict control_judge(const struct step_control *control, int64_t points,
                                    struct trial_step *trial, bool solved, bool rough_in_unknowns,
                                    struct controller *controller, struct fault *fault) {
    enum { MAX_FORCED_STEPS = 1000 };
    double error = greater(trial->error, trial->sampling_error);
    bool accepted =
        solved && (error <= 1 || (trial->is_shortest && !stops_at_pole(control, trial) &&
                                  ++controller->forced_steps < MAX_FORCED_STEPS));
    bool is_rough = trial->sampling_error > greater(0.1, trial->error); // That limits the step.
    controller->suspect = is_rough ? trial->rough_function + 1 : controller->suspect;
    enum obstacle obstacle =
        find_crawl(control, points, trial, !solved || (is_rough && rough_in_unknowns), controller);
    controller->is_repeat = !solved && trial->is_shortest && !trial->is_repeat;
    if (!accepted && trial->is_shortest && controller->is_repeat == 0)
        obstacle = is_large(control, trial->sampling_error) ? OBSTACLE_POLE : OBSTACLE_DIVERGENCE;
    if (obstacle != NO_OBSTACLE) {
        struct fault diverged = {
            trial->from, 0, FAULT_DIVERGED, obstacle, (short)(controller->suspect - 1), 0, 0};
        *fault = trial->invalid.kind != FAULT_NONE ? trial->invalid : diverged;
        return GIVE_UP;
    }

    double growth = controller->caution > trial->to - trial->from ? CAUTIOUS_GROWTH : MAX_GROWTH;
    double factor = solved && error < UNBOUNDED
                        ? lesser(growth, greater(MAX_SHRINKING, SAFETY / sqrt(sqrt(error))))
                        : SHRINKING_AFTER_FAILURE;
    // A step that was cut short says nothing against the longer one that was wanted.
    trial->next_step = greater(factor == growth ? trial->wanted : 0, trial->duration * factor);
    controller->rejections = accepted ? 0 : controller->rejections + 1;
    if (!accepted) {
        controller->next_step = trial->next_step;
        controller->caution = trial->to - trial->from;
    }
    return accepted ? ACCEPT : RETRY;
}

// Where a storage is flat, u follows from the flows at once. So it jumps there whenever another
// point turns flat, as when a soil saturates. No step can resolve that jump. So u at those points
// is not judged in such a step, and impulses follow it.
PORTABLE bool turns_flat(const struct controller *controller, const struct trial_step *trial) {
    return trial->flat_points > controller->flat_points;
}

// Moves the controller through an accepted step, which an event may have ended early.
PORTABLE void control_accept(const struct step_control *control, const struct trial_step *trial,
                             double end, struct controller *controller) {
    bool completes = control->fixed && trial->completes && end == trial->to;
    controller->whole_steps +=
        completes && end == whole_step_end(control, controller->whole_steps + 1);
    controller->next_step = completes ? 0 : trial->next_step;
    if (turns_flat(controller, trial) && !control->fixed)
        controller->impulses = IMPULSES_AFTER_JUMP;
    controller->flat_points = trial->flat_points;
    controller->caution -= end - trial->from;
    controller->t = end;
    controller->steps++;
    controller->has_history = end > trial->from || controller->has_history != 0;
}

PORTABLE void control_note_row(struct controller *controller, double t) {
    controller->last_row = t;
    controller->forced_steps = controller->trials = controller->troubles = controller->suspect = 0;
}

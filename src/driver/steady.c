#include "driver/steady.h"

#include "discretize/restate.h"
#include "driver/alone.h"

#include <string.h>

// The member is examined at intervals, and each ends so many times as late as the one before.
static const double GROWTH = 8;

// A slow process may hide behind fast ones that have settled. So the intervals go on to this
// multiple of the shortest time in which a point can change.
static const double HORIZON = 1e48;

// A member is *at rest* while no unknown drifts by more than this part of its range. It has settled
// if it rests for so many times its age.
static const double DRIFT = 1e-7, LONG_REST = 1e5;

// The steps themselves may cause a change of this part of the range.
static const double STEP_NOISE = 1e-5;

// Beyond so many steps it is taken to move for ever, as on a limit cycle. An interval that follows
// a long rest may take only a few: more mean that rounding is holding the steps back.
enum { MOST_STEPS = 30000, MOST_STEPS_A_POINT = 100, MOST_STEPS_AT_REST = 200 };

// The interval of a rest at which the member changed least.
struct candidate {
    double *vector;
    double change;
};

// What the last interval did to the unknowns.
struct movement {
    double change;  // The largest, as a part of its unknown's range.
    int restless;   // That unknown.
    bool is_slight; // A field moved no faster than the rounding of its flows could move it,
    bool is_shift;  // and it moved as a whole, as it does if its total drifts.
};

struct descent {
    struct backend *backend;
    const struct system *system;
    struct member_copy before, after;   // The last interval.
    double kept_time, time;             // Its start and its end.
    double crossing;                    // About the least time in which diffusion crosses the body.
    struct bounds ranges[MAX_UNKNOWNS]; // Of each unknown so far.
    struct movement movement;
    // How many intervals in a row have changed the field less than the one before. A rise that is
    // within STEP_NOISE does not end the count.
    int slowings;
    double rest_began, drift;
    bool is_stopped;          // By the back end.
    struct candidate resting; // Of the present rest.
    struct candidate settled; // Of a long one that rounding may have ended.
};

// Whether a field's flows may have to cancel a source, a given flux or a velocity. Diffusion alone
// keeps a total exactly.
static bool has_balance(const struct system *system, int unknown) {
    const struct model *model = system->model;
    if (unknown >= model->field_count || !model->fields[unknown].is_mobile)
        return false;
    bool has_terms = field_is_advected(system, unknown);
    for (int side = LEFT; side <= RIGHT; side++)
        has_terms |= system->conditions[2 * unknown + side].flux.formula != NO_FORMULA;
    for (int i = 0; i < model->layer_count; i++)
        has_terms |= !formula_is(&system->formulas,
                                 system->mesh.layers[i].materials[unknown].source.formula, 0);
    return has_terms;
}

// Whether they have one sign and about one size.
static bool is_even(struct bounds changes) {
    return fmax(changes.low, -changes.high) > 1e-3 * fmax(-changes.low, changes.high);
}

static struct movement measure_unknown(struct descent *descent, int unknown) {
    const double *before = descent->before.vector;
    const double *after = descent->after.vector;
    struct span entries = entries_of(descent->system, unknown);
    struct bounds *range = &descent->ranges[unknown];
    struct bounds values = {INFINITY, -INFINITY};
    struct bounds moves = values;
    struct bounds parts = values;
    for (int64_t i = entries.first; i < entries.end; i++) {
        *range = bounds_with(*range, bounds_between(before[i], after[i]));
        values = bounds_with(values, (struct bounds){after[i], after[i]});
        moves = bounds_with(moves, (struct bounds){after[i] - before[i], after[i] - before[i]});
        double part = after[i] / before[i] - 1;
        if (fabs(before[i]) > 1e-6 * (range->high - range->low))
            parts = bounds_with(parts, (struct bounds){part, part});
    }
    double move = fmax(-moves.low, moves.high);
    double noise = 16 * rounding_margin(range->low, range->high);
    double by_rounding =
        1e3 * DBL_EPSILON * (values.high - values.low) * descent->time / descent->crossing;
    bool is_slight = has_balance(descent->system, unknown) && move > noise && move <= by_rounding;
    return (struct movement){move / (range->high - range->low + noise / DRIFT + DBL_MIN), unknown,
                             is_slight, is_slight && (is_even(moves) || is_even(parts))};
}

static void measure_movement(struct descent *descent) {
    const struct model *model = descent->system->model;
    struct movement *all = &descent->movement;
    double before = all->change;
    *all = (struct movement){.restless = all->restless};
    for (int n = 0; n < model->field_count + model->state_count; n++) {
        if (n >= model->field_count && !is_judged(model->states[n - model->field_count].kind))
            continue;
        struct movement own = measure_unknown(descent, n);
        *all = (struct movement){fmax(all->change, own.change),
                                 own.change > all->change ? n : all->restless,
                                 all->is_slight || own.is_slight, all->is_shift || own.is_shift};
    }
    if (all->change < before)
        descent->slowings++;
    else if (all->change > STEP_NOISE)
        descent->slowings = 0;
}

// A rest does not count until diffusion has had time to cross the body.
static bool has_rested_long(const struct descent *descent) {
    return descent->kept_time > LONG_REST * fmax(descent->rest_began, descent->crossing);
}

// Inflows that balance only to rounding make a settled member drift in the end. Returns false if
// that is surely what has ended a long rest.
static bool note_rest(struct descent *descent) {
    struct candidate *resting = &descent->resting;
    struct movement movement = descent->movement;
    descent->drift += movement.change;
    if (descent->drift <= DRIFT && movement.change <= resting->change) {
        memcpy(resting->vector, descent->after.vector, field_bytes(descent->system));
        resting->change = movement.change;
    }
    if (descent->drift <= DRIFT)
        return true;
    if (has_rested_long(descent) && movement.is_shift)
        return false;
    if (has_rested_long(descent) && movement.is_slight) {
        struct candidate spare = descent->settled;
        descent->settled = *resting;
        *resting = spare;
    }
    descent->rest_began = descent->time;
    descent->drift = 0;
    resting->change = INFINITY;
    return true;
}

static void explain(const struct descent *descent, enum outcome outcome, struct error *reason) {
    const struct fault *last = &descent->after.state.fault;
    const struct model *model = descent->system->model;
    int n = descent->movement.restless;
    const char *name = unknown_name(model, n);
    struct error fault = {0};
    bool is_sure =
        outcome == REACHED || (outcome == FAULTED && last->obstacle < OBSTACLE_DISCONTINUITY);
    (void)fail(reason, "%s from this start. ",
               is_sure ? "there is no steady state" : "no steady state was found");
    if (outcome == FAULTED) {
        failure_explain(descent->system, &(struct failure){.fault = *last}, 0, &fault);
        error_append(reason, "On the way to one, %s", fault.message);
    } else if (outcome == STOPPED) {
        error_append(reason,
                     "After a time of %.3g, %s is still changing, as it does if it oscillates or "
                     "grows. To see how, run with time.end",
                     descent->kept_time, name);
    } else {
        error_append(reason,
                     "%s drifts for ever, as it does if a closed body has a net inflow or source. "
                     "Balance those, or open an end",
                     name);
    }
}

// Takes the member on to a time, and copies it to `after`. STOPPED with no error means that it took
// too many steps.
static enum outcome integrate_to(struct descent *descent, double time, double step_limit,
                                 double steady_step) {
    struct instant goal = {time, .inside = true};
    struct row_request request = {{0, 1}, &goal,      time,
                                  true,   step_limit, .steady_step = steady_step};
    enum outcome outcome = alone_integrate(descent->backend, request, &descent->after);
    descent->is_stopped = outcome == FAILED;
    return outcome == FAILED ? STOPPED : outcome;
}

static void keep(struct descent *descent) {
    struct member_copy spare = descent->before;
    descent->before = descent->after;
    descent->after = spare;
    descent->kept_time = descent->time;
}

static enum outcome descend(struct descent *descent, double shortest) {
    double points = (double)descent->system->mesh.points;
    double most_steps = MOST_STEPS + MOST_STEPS_A_POINT * fmin(points, 1e4);
    descent->crossing = shortest * points * points;
    while (descent->kept_time < HORIZON * shortest) {
        descent->time = fmax(descent->crossing, GROWTH * descent->kept_time);
        enum outcome outcome =
            integrate_to(descent, descent->time,
                         has_rested_long(descent) ? descent->before.state.steps + MOST_STEPS_AT_REST
                                                  : most_steps,
                         0);
        if (outcome != REACHED)
            return outcome;
        measure_movement(descent);
        if (!note_rest(descent))
            break;
        keep(descent);
        // Nothing pulls back a front that only the total holds in place, once rounding has moved
        // it.
        if (descent->system->mesh.moves && has_rested_long(descent))
            break;
    }
    return REACHED;
}

// A field that creeps toward a value, as a body does that radiates to 0 K, passes it in the end by
// the error of the steps, and may then run away. The interval before that is as near as the steps
// can come.
static bool has_overshot(const struct descent *descent, enum outcome outcome) {
    return outcome == FAULTED && descent->slowings >= 8 && descent->movement.change < STEP_NOISE;
}

// Newton's method from the state at rest, in `before`. Where a total is conserved the steady
// equations are singular, so they keep the storage over a time far longer than the member took to
// settle. A result that is further off than the steps could have been belongs to another steady
// state.
static void polish(struct descent *descent) {
    const struct system *system = descent->system;
    double age = controller_in(system, descent->before.vector)->t;
    descent->time = age;
    if (!descent->backend->operations->exchange(descent->backend, &descent->before, true) ||
        integrate_to(descent, age, INFINITY,
                     GROWTH * fmin(age, LONG_REST * fmax(descent->rest_began,
                                                         descent->crossing))) != REACHED ||
        controller_in(system, descent->after.vector)->is_steady == 0)
        return;
    measure_movement(descent);
    if (descent->movement.change <= STEP_NOISE)
        keep(descent);
}

// The state in `before` becomes that of the run's only row. What came in on the way means nothing,
// since that way has no end.
static bool adopt(struct descent *descent) {
    const struct system *system = descent->system;
    const struct checkpoint_layout layout = checkpoint_layout(system->op, system->mesh.points);
    double *vector = descent->before.vector;
    memset(vector + layout.ends, 0, (size_t)(layout.size - layout.ends) * sizeof *vector);
    controller_in(system, vector)->t = system->time.low;
    controller_in(system, vector)->has_history = true;
    return descent->backend->operations->exchange(descent->backend, &descent->before, true);
}

static void give_up(struct simulation *simulation, struct descent *descent, enum outcome outcome,
                    int64_t member) {
    struct error reason = {0};
    explain(descent, outcome, &reason);
    descent->before.state.fault = (struct fault){.kind = FAULT_UNSETTLED};
    simulation_note_unsettled(simulation, member, &reason);
}

enum { VECTORS = 4 };

size_t steady_work_bytes(const struct system *system) {
    return VECTORS * field_bytes(system);
}

enum outcome steady_find(void *context, struct backend *alone, const struct system *system,
                         int64_t member, int worker) {
    struct simulation *simulation = context;
    double *work = (double *)(simulation->work + (size_t)worker * simulation->work_bytes);
    double stable_step = member_state(&simulation->state, member)->stable_step;
    double shortest = isnormal(stable_step) ? stable_step : 1;
    struct descent descent = {alone,
                              system,
                              .before.vector = work,
                              .after.vector = work + system->entries,
                              .resting = {work + 2 * system->entries, INFINITY},
                              .settled = {work + 3 * system->entries, INFINITY}};
    for (int n = 0; n < MAX_UNKNOWNS; n++)
        descent.ranges[n] = (struct bounds){INFINITY, -INFINITY};
    if (!alone->operations->exchange(alone, &descent.before, false))
        return FAILED;
    controller_in(system, work)->next_step = 0.1 * shortest;
    if (!alone->operations->exchange(alone, &descent.before, true))
        return FAILED;

    enum outcome outcome = descend(&descent, shortest);
    if (descent.is_stopped)
        return STOPPED;
    for (int f = 0; member == 0 && f < system->model->field_count; f++)
        simulation->settling_ranges[f] = descent.ranges[f].high - descent.ranges[f].low;
    if (has_rested_long(&descent) || descent.settled.change < INFINITY) {
        memcpy(descent.before.vector,
               (has_rested_long(&descent) ? descent.resting : descent.settled).vector,
               field_bytes(system));
        polish(&descent);
    } else if (!has_overshot(&descent, outcome)) {
        give_up(simulation, &descent, outcome, member);
    }
    return !descent.is_stopped && adopt(&descent) ? REACHED : STOPPED;
}

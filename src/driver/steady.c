#include "driver/steady.h"

#include <string.h>

#include "discretize/coupled/coupling.h"
#include "driver/scout.h"

// Each look is so many times as late as the one before.
static const double GROWTH = 8;

// A slow process may hide behind fast ones that have settled. So the looks go on to this multiple
// of the shortest time in which a point can change.
static const double HORIZON = 1e48;

// A member is *at rest* while no unknown drifts by more than this part of its range. It has settled
// if it rests for so many times its age.
static const double DRIFT = 1e-7, LONG_REST = 1e5;

// The steps themselves may cause a change of this part of the range.
static const double STEP_NOISE = 1e-5;

// Beyond so many steps it is taken to move for ever, as on a limit cycle. A look that follows a
// long rest may take only a few: more mean that rounding is holding the steps back.
enum { MOST_STEPS = 30000, MOST_STEPS_A_POINT = 100, MOST_STEPS_AT_REST = 200 };

// The look of a rest at which the member changed least.
struct candidate {
    void *field;
    struct member_state member;
    double change;
};

// What the last look did to the unknowns.
struct movement {
    double change;  // The largest, as a part of its unknown's range.
    int restless;   // That unknown.
    bool is_slight; // A field moved no faster than the rounding of its flows could move it,
    bool is_shift;  // and it moved as a whole, as it does if its total drifts.
};

struct descent {
    struct scout *scout;
    double crossing; // About the least time in which diffusion crosses the body.
    struct bounds ranges[MAX_FIELDS + MAX_STATES]; // Of each unknown so far.
    struct movement movement;
    // How many looks in a row have changed the field less than the one before. A rise that is
    // within STEP_NOISE does not end the count.
    int slowings;
    double rest_began, drift;
    struct candidate resting; // Of the present rest.
    struct candidate settled; // Of a long one that rounding may have ended.
};

// The entries of a member's vector that hold an unknown.
static struct span entries_of(const struct system *system, int unknown) {
    if (!system->coupling)
        return (struct span){0, system->stencil.points};
    const struct coupled_layout *layout = &system->coupling->layout;
    int state = unknown - layout->field_count;
    int64_t first = state < 0 ? (int64_t)unknown * layout->points
                              : kept_histories(layout) - layout->state_count + state;
    return (struct span){first, first + (state < 0 ? layout->points : 1)};
}

// Whether a field's flows may have to cancel a source, a given flux or a velocity. Diffusion alone
// keeps a total exactly.
static bool has_balance(const struct system *system, int unknown) {
    const struct model *model = system->model;
    if (unknown >= model->field_count || !model->fields[unknown].is_mobile)
        return false;
    bool has_terms = model->fields[unknown].has_velocity;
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
    const struct scout *scout = descent->scout;
    const double *before = scout_kept_field(scout);
    const double *after = scout->field;
    struct span entries = entries_of(scout->system, unknown);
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
        1e3 * DBL_EPSILON * (values.high - values.low) * scout->time / descent->crossing;
    bool is_slight = has_balance(scout->system, unknown) && move > noise && move <= by_rounding;
    return (struct movement){move / (range->high - range->low + noise / DRIFT + DBL_MIN), unknown,
                             is_slight, is_slight && (is_even(moves) || is_even(parts))};
}

static void measure_movement(struct descent *descent) {
    const struct model *model = descent->scout->system->model;
    struct movement *all = &descent->movement;
    double before = all->change;
    *all = (struct movement){.restless = all->restless};
    for (int n = 0; n < model->field_count + model->state_count; n++) {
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
    return descent->scout->kept_time > LONG_REST * fmax(descent->rest_began, descent->crossing);
}

// Inflows that balance only to rounding make a settled member drift in the end. Returns false if
// that is surely what has ended a long rest.
static bool note_rest(struct descent *descent) {
    struct scout *scout = descent->scout;
    struct candidate *resting = &descent->resting;
    struct movement movement = descent->movement;
    descent->drift += movement.change;
    if (descent->drift <= DRIFT && movement.change <= resting->change) {
        memcpy(resting->field, scout->field, field_bytes(scout->system));
        resting->member = scout->found;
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
    descent->rest_began = scout->time;
    descent->drift = 0;
    resting->change = INFINITY;
    return true;
}

// What came in on the way means nothing, since that way has no end.
static void adopt(struct scout *scout, const struct candidate *candidate) {
    const struct coupling *coupling = scout->system->coupling;
    double *vector = memcpy(scout->field, candidate->field, field_bytes(scout->system));
    scout->found = candidate->member;
    for (int side = LEFT; side <= RIGHT; side++) {
        scout->found.uptakes[side] = 0;
        for (int f = 0; coupling && f < coupling->layout.field_count; f++)
            vector[kept_series(&coupling->layout) +
                   field_series(scout->system->model, f, SERIES_UPTAKE + side)] = 0;
    }
    scout_keep(scout);
}

static void explain(const struct descent *descent, enum outcome outcome, struct error *reason) {
    const struct scout *scout = descent->scout;
    const struct model *model = scout->system->model;
    int n = descent->movement.restless;
    const char *name =
        n < model->field_count ? model->fields[n].name : model->states[n - model->field_count].name;
    struct error fault = {0};
    bool is_sure =
        outcome == REACHED || (outcome == FAULTED && scout->fault.obstacle < OBSTACLE_JUMP);
    (void)fail(reason, "%s from this start. ",
               is_sure ? "there is no steady state" : "no steady state was found");
    if (outcome == FAULTED) {
        scout_explain(scout, &fault);
        error_append(reason, "On the way to one, %s", fault.message);
    } else if (outcome == STOPPED) {
        error_append(reason,
                     "After a time of %.3g, %s is still changing, as it does if it oscillates or "
                     "grows. To see how, run with time.end",
                     scout->kept_time, name);
    } else {
        error_append(reason,
                     "%s drifts for ever, as it does if a closed body has a net inflow or source. "
                     "Balance those, or open an end",
                     name);
    }
}

static enum outcome descend(struct descent *descent) {
    struct scout *scout = descent->scout;
    struct member_state *kept = scout_kept_state(scout);
    double points = (double)scout->system->mesh.points;
    double shortest = isnormal(kept->stable_step) ? kept->stable_step : 1;
    double most_steps = MOST_STEPS + MOST_STEPS_A_POINT * fmin(points, 1e4);
    descent->crossing = shortest * points * points;
    scout->kept_time = 0;
    kept->controller.next_step = 0.1 * shortest;
    while (scout->kept_time < HORIZON * shortest) {
        scout->most_steps = most_steps - kept->controller.steps;
        if (has_rested_long(descent))
            scout->most_steps = MOST_STEPS_AT_REST;
        enum outcome outcome =
            scout_look(scout, fmax(descent->crossing, GROWTH * scout->kept_time));
        if (outcome != REACHED)
            return outcome;
        measure_movement(descent);
        if (!note_rest(descent))
            break;
        scout_keep(scout);
    }
    return REACHED;
}

// A field that creeps toward a value, as a body does that radiates to 0 K, passes it in the end by
// the error of the steps, and may then run away. The checkpoint before that is as near as the steps
// can come.
static bool has_overshot(const struct descent *descent, enum outcome outcome) {
    return outcome == FAULTED && descent->slowings >= 8 && descent->movement.change < STEP_NOISE;
}

static void settle(struct scout *scout, void *work, void *context) {
    (void)context;
    struct descent descent = {
        scout, .resting = {work, .change = INFINITY},
        .settled = {(char *)work + field_bytes(scout->system), .change = INFINITY}};
    for (int n = 0; n < MAX_FIELDS + MAX_STATES; n++)
        descent.ranges[n] = (struct bounds){INFINITY, -INFINITY};
    enum outcome outcome = descend(&descent);
    if (failed(scout->arena.error))
        return;
    for (int f = 0; scout->member == 0 && f < scout->system->model->field_count; f++)
        scout->simulation->settling_ranges[f] = descent.ranges[f].high - descent.ranges[f].low;
    if (has_rested_long(&descent) || descent.settled.change < INFINITY) {
        adopt(scout, has_rested_long(&descent) ? &descent.resting : &descent.settled);
        return;
    }
    if (has_overshot(&descent, outcome)) {
        adopt(scout, &(struct candidate){(void *)scout_kept_field(scout),
                                         .member = *scout_kept_state(scout)});
        return;
    }
    struct error reason = {0};
    explain(&descent, outcome, &reason);
    scout_give_up(scout, &reason);
    scout_kept_state(scout)->status = FAULT_UNSETTLED;
}

bool steady_find(struct simulation *simulation) {
    if (!scout_each(simulation, settle, 2 * simulation->state.field_bytes, NULL))
        return false;
    return simulation->plan.workload.is_sweep || simulation->lost.count == 0 ||
           fail(simulation->arena.error, "%s", simulation->lost.reason.message);
}

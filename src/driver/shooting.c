#include "driver/shooting.h"

#include <string.h>

#include "diagnostics/failure.h"
#include "driver/alone.h"

enum { MOST_PERIODS = 400, MOST_STEPS_IN_PERIOD = 1000000 };

// The envelope's weight changes by this factor. Its step may move an unknown by at most its whole
// range so far, unless the equations are linear.
static const double WEIGHT_FACTOR = 8;

// What lasts of a residual is a drift if it is over so many tolerances. Less is the steps' error.
// It gives up once a drift has gone on for so many periods, in each of which the range may double.
// The count begins again if the drift has halved, since it is then only a very slow decay.
static const double DRIFT_TOLERANCES = 10;
enum { DRIFTING_PERIODS = 40 };

// After so many periods with no progress it is at the noise of the steps, if the residual is within
// so many tolerances and the state within this part of its scale.
enum { PERIODS_AT_NOISE = 4 };
static const double NOISE_TOLERANCES = 10, LARGEST_NOISE = 1e-3;

// If it is not, then after so many it tries going on with no envelope, or again with one.
enum { PATIENCE = 20 };

// The test of stability disturbs the state by this part of its scale, for at most so many periods.
static const double DISTURBANCE = 1e-3;
enum { DISTURBED_PERIODS = 12 };

struct shooting {
    struct cycle_search *search;
    const struct system *system;
    struct envelope envelope;
    double *start;                 // Of the period in hand.
    double *end;                   // Of the last one that was completed.
    double *residual, *correction; // The second leads from its start to the periodic state.
    double *last_start, *last_correction;
    double *origin, *found;          // The config's start; the state that is being tested.
    double *moves[ANDERSON_DEPTH];   // Differences of the corrected starts,
    double *changes[ANDERSON_DEPTH]; // and those of their corrections, which are orthonormal.
    int depth;                       // How many there are; -1 if there is no last correction.

    struct bounds seen[MAX_UNKNOWNS]; // In all periods.
    double reaches[MAX_UNKNOWNS];     // The widths of those.
    double scales[MAX_UNKNOWNS];      // About each unknown's range in a period.
    double first_step, period_steps;
    int periods, drifts;
    double drift;      // The size that the count of drifts began with.
    bool was_unstable; // Some state that was found.
    int restless;      // The unknown with the largest residual.
    struct fault fault;
};

static double *copy(const struct shooting *self, double *to, const double *from) {
    return memcpy(to, from, field_bytes(self->system));
}

static double *difference(const struct shooting *self, double *to, const double *a,
                          const double *b) {
    add_change(self->system, copy(self, to, a), -1, b);
    return to;
}

static bool is_linear(const struct discrete_operator *op) {
    return op->is_linear || op->is_harmonic;
}

// The steps should not change with every small change of a number that they depend on.
static double held_near(double held, double now) {
    return now > 0.7 * held && now < 1.4 * held ? held : now;
}

// An unknown that hardly moves, or that dies out, is measured by a part of its size or of its past.
static void update_scales(struct shooting *self) {
    const struct discrete_operator *op = self->system->op;
    for (int n = 0; n < unknown_count(op); n++) {
        const struct history *history = &histories_in(self->system, self->end)[n];
        self->seen[n] = bounds_with(self->seen[n], (struct bounds){history->low, history->high});
        double scale =
            fmax(history->high - history->low, 1e-4 * fmax(-history->low, history->high));
        self->reaches[n] = fmax(self->seen[n].high - self->seen[n].low, scale);
        self->scales[n] = held_near(self->scales[n], fmax(scale, LEAST_RANGE * self->reaches[n]));
        if (n >= op->field_count && !is_judged(op->state_kinds[n - op->field_count]))
            self->scales[n] = self->reaches[n] = INFINITY;
    }
    self->first_step =
        held_near(self->first_step, controller_in(self->system, self->end)->next_step);
}

// If there is no room for another phase, every second one goes.
static void keep_phase(struct envelope *envelope, const double *vector, double *stride) {
    for (int j = 0; envelope->phase_count == MOST_PHASES && j < MOST_PHASES / 2; j++) {
        double *spare = envelope->phases[j];
        envelope->phases[j] = envelope->phases[2 * j + 1];
        envelope->phases[2 * j + 1] = spare;
    }
    *stride *= envelope->phase_count == MOST_PHASES ? 2 : 1;
    envelope->phase_count /= envelope->phase_count == MOST_PHASES ? 2 : 1;
    memcpy(envelope->phases[envelope->phase_count++], vector,
           field_bytes(envelope->search->system));
}

static void prepare_start(struct shooting *self) {
    if (self->periods == 0)
        return;
    controller_in(self->system, self->start)->next_step = self->first_step;
    rewind_to_start(self->search, self->start, self->scales);
}

// The phases lie equally many steps apart, so that a short pulse has some. Sets the residual.
static enum outcome run_period(struct shooting *self) {
    struct cycle_search *search = self->search;
    struct member_copy *member = &search->member;
    const struct step_control *control = &search->control;
    const struct instant goal =
        schedule_locate(system_schedule(self->system, search->schedule), control->end);
    double before = member->state.steps;
    double stride = ceil(fmax(1, self->period_steps / (MOST_PHASES - 4)));
    prepare_start(self);
    copy(self, member->vector, self->start);
    member->state.fault.kind = FAULT_NONE;
    if (!search->alone->operations->exchange(search->alone, member, true))
        return FAILED;
    self->periods++;
    self->envelope.phase_count = 0;
    enum outcome outcome = STOPPED;
    while (outcome == STOPPED && member->state.steps < before + MOST_STEPS_IN_PERIOD) {
        outcome = alone_integrate(
            search->alone,
            (struct row_request){
                {0, 1}, &goal, control->end, true, .step_limit = member->state.steps + stride},
            member);
        keep_phase(&self->envelope, member->vector, &stride);
    }
    self->fault = member->state.fault;
    if (outcome != REACHED)
        return outcome;
    self->period_steps = member->state.steps - before;
    copy(self, self->end, member->vector);
    update_scales(self);
    difference(self, self->residual, self->end, self->start);
    return REACHED;
}

static int find_restless(const struct shooting *self, const double *change) {
    int restless = 0;
    double largest = 0;
    for (int n = 0; n < unknown_count(self->system->op); n++) {
        struct bounds range = range_in(self->system, change, n);
        double size = fmax(-range.low, range.high) / (self->scales[n] + DBL_MIN);
        restless = size > largest ? n : restless;
        largest = fmax(largest, size);
    }
    return restless;
}

// Takes the longest step of the envelope that can be trusted.
static void choose_weight(struct shooting *self, double *step) {
    struct envelope *envelope = &self->envelope;
    const struct discrete_operator *op = self->system->op;
    double shortest = 0.5 * search_period(self->search);
    double longest = self->search->lasting;
    double trusted = is_linear(op) && self->drifts == 0 ? INFINITY : 1;
    for (bool has_failed = false;;) {
        bool passes = envelope_step(envelope, self->residual, self->scales, step) &&
                      change_size(self->system, step, self->reaches) <= trusted;
        if (passes ? has_failed || envelope->weight >= longest : envelope->weight <= shortest)
            break;
        has_failed |= !passes;
        envelope->weight = passes ? fmin(longest, envelope->weight * WEIGHT_FACTOR)
                                  : fmax(shortest, envelope->weight / WEIGHT_FACTOR);
    }
}

// The steps' errors in a total are left out of the residual, since the envelope would add them up.
static void find_correction(struct shooting *self) {
    const struct system *system = self->system;
    const double *lasting = envelope_lasting(&self->envelope, self->residual);
    bool drifts = change_size(system, lasting, self->scales) >
                  DRIFT_TOLERANCES * self->search->control.tolerance;
    self->drifts = drifts ? self->drifts + 1 : 0;
    self->restless = find_restless(self, drifts ? lasting : self->residual);
    struct bounds range = range_in(system, lasting, self->restless);
    double size = fmax(-range.low, range.high);
    self->drifts = drifts && size < 0.5 * self->drift ? 1 : self->drifts;
    self->drift = self->drifts == 1 ? size : self->drift;
    if (!drifts)
        add_change(system, self->residual, -1, lasting);
    choose_weight(self, self->correction);
    if (!drifts)
        add_change(system, self->correction, -1,
                   envelope_lasting(&self->envelope, self->correction));
    add_change(system, self->correction, 1, self->residual);
}

static double product(const struct shooting *self, const double *a, const double *b) {
    double sum = 0;
    for (int n = 0; n < unknown_count(self->system->op); n++) {
        struct span entries = entries_of(self->system, n);
        double unit = 1 / (self->scales[n] + DBL_MIN);
        for (int64_t i = entries.first; i < entries.end; i++)
            sum += (unit * a[i]) * (unit * b[i]) / (double)span_size(entries);
    }
    return sum;
}

// Adds the last two corrections' difference to the history, by Gram and Schmidt. The history
// begins again if it is full, or if this is nearly in it already.
static void extend_history(struct shooting *self) {
    const double LEAST_NEW_PART = 1e-5;
    const struct system *system = self->system;
    self->depth %= ANDERSON_DEPTH;
    double *change =
        difference(self, self->changes[self->depth], self->correction, self->last_correction);
    double *move = difference(self, self->moves[self->depth], self->start, self->last_start);
    add_change(system, move, 1, change);
    double whole = sqrt(product(self, change, change));
    for (int j = 0; j < self->depth; j++) {
        double part = product(self, change, self->changes[j]);
        add_change(system, change, -part, self->changes[j]);
        add_change(system, move, -part, self->moves[j]);
    }
    double length = sqrt(product(self, change, change));
    self->depth = length > LEAST_NEW_PART * whole ? self->depth + 1 : 0;
    double *vectors[] = {change, move};
    for (int i = 0; self->depth > 0 && i < 2; i++) {
        double *unscaled = copy(self, self->last_start, vectors[i]);
        add_change(system, memset(vectors[i], 0, field_bytes(system)), 1 / length, unscaled);
    }
}

// The next start is the last end, moved to the last start plus a change. If its enthalpy has no u,
// it is the end as it is.
static void move_start(struct shooting *self, double *change) {
    const struct linearisation *linear = self->search->linear;
    add_change(self->system, change, 1, self->start);
    add_change(self->system, change, -1, self->end);
    add_change(self->system, copy(self, self->start, self->end), 1, change);
    if (!linear->follow_enthalpies(linear->solver, self->end, self->start))
        copy(self, self->start, self->end);
}

static void accelerate(struct shooting *self) {
    if (self->depth >= 0)
        extend_history(self);
    self->depth = (int)max64(0, self->depth);
    copy(self, self->last_start, self->start);
    copy(self, self->last_correction, self->correction);
    for (int j = 0; j < self->depth; j++)
        add_change(self->system, self->correction,
                   -product(self, self->last_correction, self->changes[j]), self->moves[j]);
    if (!(change_size(self->system, self->correction, self->reaches) <= 1) && self->depth > 0) {
        copy(self, self->correction, self->last_correction);
        self->depth = 0;
    }
    move_start(self, self->correction);
}

// Returns REACHED once the start in hand is periodic, and STOPPED if it never gets there.
// Anderson's method is drawn to unstable states too, so it waits for `plain_periods`.
static enum outcome converge(struct shooting *self, int plain_periods) {
    double tolerance = self->search->control.tolerance;
    double best = INFINITY;
    bool is_extrapolated = false;
    bool has_envelope = true;
    self->depth = -1;
    for (int stalls = 0; self->periods < MOST_PERIODS && self->drifts < DRIFTING_PERIODS;) {
        enum outcome outcome = run_period(self);
        if (outcome == FAILED || (outcome != REACHED && !is_extrapolated))
            return outcome;
        if (outcome != REACHED) { // So a few periods follow with no help.
            copy(self, self->start, self->end);
            is_extrapolated = has_envelope = false;
            stalls = PATIENCE - 3;
            plain_periods = 3;
            continue;
        }
        double weight = self->envelope.weight;
        find_correction(self);
        double size = change_size(self->system, self->correction, self->scales);
        stalls = size < 0.7 * best && has_envelope ? 0 : stalls + 1;
        best = stalls == 0 ? size : best;
        if (self->periods > 1 && self->drifts == 0 &&
            (size <= tolerance || (stalls >= PERIODS_AT_NOISE && size <= LARGEST_NOISE &&
                                   change_size(self->system, self->residual, self->scales) <=
                                       NOISE_TOLERANCES * tolerance)))
            return REACHED;
        if (stalls >= PATIENCE && self->drifts == 0) {
            has_envelope = !has_envelope;
            best = INFINITY;
            stalls = 0;
            self->depth = -1;
        }
        if (!has_envelope)
            copy(self, self->correction, self->residual);
        if (plain_periods-- > 0 || (has_envelope && weight != self->envelope.weight))
            self->depth = -1;
        is_extrapolated = has_envelope || self->depth >= 0;
        accelerate(self);
    }
    return STOPPED;
}

// With diffusion alone, and ends that are linear, two solutions never move apart.
static bool may_be_unstable(const struct shooting *self) {
    const struct discrete_operator *op = self->system->op;
    return unknown_count(op) > 1 || op->may_branch || op->fields->source_by[0] ||
           op->fields->flux_at[BEHIND] || self->envelope.has_seen_growth;
}

// The disturbance points back to the config's start, so that if it grows it leads where that start
// would. It is then left in `start`, and the outcome is STOPPED.
static enum outcome test_stability(struct shooting *self) {
    const struct system *system = self->system;
    double *change =
        difference(self, self->last_start, self->origin, copy(self, self->found, self->start));
    add_change(system, change, -1, envelope_lasting(&self->envelope, change));
    double first = fmax(DISTURBANCE, 100 * self->search->control.tolerance);
    double distance = change_size(system, change, self->reaches);
    if (!isnormal(distance) || distance < 100 * self->search->control.tolerance)
        return self->was_unstable ? STOPPED : REACHED;
    add_change(system, memset(self->correction, 0, field_bytes(system)), first / distance, change);
    move_start(self, self->correction);
    double sizes[DISTURBED_PERIODS];
    bool is_stable = false;
    for (int n = 0; n < DISTURBED_PERIODS && !is_stable; n++) {
        enum outcome outcome = run_period(self);
        if (outcome != REACHED) // The disturbance may have left the range of a formula.
            return outcome == FAILED ? FAILED : (copy(self, self->start, self->found), REACHED);
        find_correction(self);
        // Half of each correction is stable even if the envelope overshoots.
        add_change(system, self->correction, 1, self->residual);
        add_change(system, memset(change, 0, field_bytes(system)), 0.5, self->correction);
        move_start(self, change);
        sizes[n] =
            change_size(system, difference(self, change, self->start, self->found), self->reaches);
        is_stable = n >= DISTURBED_PERIODS / 3 && sizes[n] < 0.1 * first && sizes[n] < sizes[n - 1];
    }
    double earlier = 0;
    double later = 0;
    for (int n = 0; !is_stable && n < DISTURBED_PERIODS / 3; n++) {
        earlier = fmax(earlier, sizes[DISTURBED_PERIODS / 3 + n]);
        later = fmax(later, sizes[DISTURBED_PERIODS - 1 - n]);
    }
    if (!is_stable && (later > 1.2 * earlier || later > 30 * first) && later > 0.1 * first)
        return STOPPED;
    copy(self, self->start, self->found);
    return REACHED;
}

static void explain(const struct shooting *self, enum outcome outcome) {
    struct error *reason = &self->search->reason;
    const char *name = unknown_name(self->system->model, self->restless);
    struct error fault = {0};
    (void)fail(reason, "%s from this start. ",
               self->drifts >= DRIFTING_PERIODS ? "there is no periodic state"
                                                : "no periodic state was found");
    if (outcome == FAULTED) {
        failure_explain(self->system, &(struct failure){.fault = self->fault}, 0, &fault);
        error_append(reason, "On the way to one, %s", fault.message);
    } else if (self->drifts >= DRIFTING_PERIODS) {
        error_append(reason,
                     "%s drifts from period to period, as it does if a closed body or a state has "
                     "a net inflow or source. Balance those, or open an end",
                     name);
    } else {
        error_append(reason,
                     "%s %s keeps changing, as it does if it grows or has a period of its own. To "
                     "see how, run with time.end",
                     self->was_unstable ? "There is one, but it is unstable:"
                                        : "From period to period",
                     name);
    }
}

void shooting_find(struct cycle_search *search) {
    enum { MOST_UNSTABLE = 3, PLAIN_PERIODS = 2, PLAIN_AFTER_UNSTABLE = 40 };
    struct shooting self = {search, search->system, .restless = 0};
    double **vectors[] = {&self.start,      &self.end,    &self.residual, &self.correction,
                          &self.last_start, &self.origin, &self.found,    &self.last_correction};
    double *room = search->room;
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++, room += search->size)
        *vectors[i] = room;
    for (int j = 0; j < ANDERSON_DEPTH; j++, room += 2 * search->size) {
        self.moves[j] = room;
        self.changes[j] = room + search->size;
    }
    envelope_open(&self.envelope, search, room);
    for (int n = 0; n < MAX_UNKNOWNS; n++)
        self.seen[n] = (struct bounds){INFINITY, -INFINITY};
    copy(&self, self.origin, copy(&self, self.start, search->member.vector));

    enum outcome outcome = converge(&self, PLAIN_PERIODS);
    for (int tests = 1; outcome == REACHED && may_be_unstable(&self); tests++) {
        outcome = test_stability(&self);
        self.was_unstable = outcome == STOPPED;
        if (!self.was_unstable || tests == MOST_UNSTABLE || is_linear(search->system->op))
            break;
        outcome = converge(&self, PLAIN_AFTER_UNSTABLE);
    }
    search->outcome = outcome == FAILED ? FAILED : REACHED;
    if (outcome != REACHED && outcome != FAILED)
        explain(&self, outcome);
    prepare_start(&self);
    copy(&self, search->member.vector, self.start);
    search->member.state.fault.kind = FAULT_NONE;
}

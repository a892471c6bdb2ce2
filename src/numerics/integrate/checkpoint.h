// A *checkpoint* is all that the integration of a member keeps from one step to the next. A step
// depends on nothing else, so the bits of a run do not depend on where it is interrupted.
//
// Between calls it is one vector of doubles: u of each field at every point, the `kept` arrays, and
// then the numbers of struct integration. Files hold this vector; see output/checkpoints.h.
#pragma once

#include "numerics/integrate/control.h"
#include "numerics/operator/member.h"

// An unknown that starts flat has no range by which to measure errors. Measured by the little that
// it has so far, the first trace of a pulse, or the end of a long chain of reactions, would take
// thousands of steps. So crude estimates of how far it will move count by this part.
#define LEAST_RANGE 1e-6

// A state that an equation sets has the errors of all that is in the equation, however little it
// has moved itself. So this part of its size is added to its range.
#define LEAST_SOLVED_RANGE 1e-2

struct history {
    double low, high;   // An unknown's range so far.
    double least_range; // Errors are measured by at least this range.
    double enthalpy;    // The largest in magnitude so far.
    double size;        // Its largest magnitude now.
    // Once it has decayed to the first part of its greatest size, what it is allowed falls with it,
    // down to the second part. That is 1 unless its small values matter; see operator/decay.h.
    double onset, depth;
};

struct end_totals {
    double uptake, rounding; // A compensated sum (Kahan's).
    double storing; // The rate at which a held point was filling, as far as only the steps show it.
};

// What a measure over t has gathered so far; see measures/tallies.h.
struct tally {
    double value;  // The integral of an average, or the value at a peak.
    double weight; // The time that the integral covers, or the height of the peak.
};

PORTABLE struct tally empty_tally(int measure_kind) {
    struct tally tally = {0, 0};
    tally.value = measure_kind == MEASURE_AT_PEAK ? NAN : 0;
    tally.weight = measure_kind == MEASURE_AT_PEAK ? -INFINITY : 0;
    return tally;
}

// How one unknown's errors are measured during a step.
struct error_scale {
    struct bounds range;    // Its history, with Newton's iterate.
    double enthalpy;        // Likewise.
    double size;            // The larger of that at the start, and that of the iterate.
    double last_size;       // The iterate's.
    double noise;           // What the rounding of the other fields can do to it.
    double allowed, weight; // The second is the reciprocal of the first.
    double change;          // The largest in this step.
    double overshoot;       // How far a point may have gone beyond both ends of this step.
};

// What the tuned solver and the reference have in common. Each thread of a group has a copy. They
// all stay equal, but that only the thread with an end's point keeps its totals.
struct integration {
    const struct discrete_operator *op;
    const struct member *member;
    struct functions functions;
    const struct step_control *control;
    double *vector;
    const struct element_rule *rules; // A GPU's kernel has them as constants instead.

    struct controller controller;
    struct history histories[UNKNOWN_ROOM];
    double states[STATE_ROOM];
    double events[EVENT_ROOM]; // Their times, or infinity.
    struct tally tallies[WATCHED_ROOM];
    struct end_totals ends[FIELD_ROOM][2];

    struct error_scale scales[UNKNOWN_ROOM];
};

#if defined(KNOWN_DEGREE)
static __device__ const struct element_rule RULES[RULE_COUNT] = KNOWN_RULES;
#define rules_of(run) RULES
#else
#define rules_of(run) ((run)->rules)
#endif

// That of a point's element, in the first copy of each number.
PORTABLE const struct element_rule *rule_of(const struct integration *run, int64_t point) {
    return rules_of(run) +
           (operator_of(run)->has_centre && point <= degree_of(run) ? RULE_FIRST : RULE_PLAIN);
}

// The places of the vector's parts.
struct checkpoint_layout {
    int64_t controller, histories, states, events, tallies, ends;
    int64_t size;
};

PORTABLE int64_t checkpoint_kept(const struct discrete_operator *op, int64_t points, int field) {
    int arrays = op->field_count;
    for (int earlier = 0; earlier < field; earlier++)
        arrays += op->fields[earlier].kept != 0;
    return arrays * points;
}

PORTABLE struct checkpoint_layout checkpoint_layout(const struct discrete_operator *op,
                                                    int64_t points) {
    struct checkpoint_layout layout;
    layout.controller = checkpoint_kept(op, points, op->field_count);
    layout.histories = layout.controller + DOUBLES_IN(struct controller);
    layout.states = layout.histories + (int64_t)unknown_count(op) * DOUBLES_IN(struct history);
    layout.events = layout.states + op->state_count;
    layout.tallies = layout.events + op->event_count;
    layout.ends = layout.tallies + (int64_t)op->measure_count * DOUBLES_IN(struct tally);
    layout.size = layout.ends + (int64_t)2 * op->field_count * DOUBLES_IN(struct end_totals);
    return layout;
}

// If an event may make a member start again (see integrate.h), its first checkpoint follows the
// present one.
PORTABLE bool keeps_origin(const struct discrete_operator *op) {
    return op->errors_fade && op->event_count > 0;
}

// A harmonic member has the two vectors of backend/cpu/sinusoid.h there instead.
PORTABLE int64_t checkpoint_size(const struct discrete_operator *op, int64_t points) {
    return (1 + keeps_origin(op) + 2 * op->is_harmonic) * checkpoint_layout(op, points).size;
}

PORTABLE void copy_doubles(void *to, const void *from, int count) {
    ROLLED
    for (int i = 0; i < count; i++)
        ((double *)to)[i] = ((const double *)from)[i];
}

OUT_OF_LINE void integration_load(struct integration *run, const double *vector) {
    const struct discrete_operator *op = operator_of(run);
    const struct checkpoint_layout layout = checkpoint_layout(op, run->member->points);
    copy_doubles(&run->controller, vector + layout.controller, DOUBLES_IN(struct controller));
    copy_doubles(run->histories, vector + layout.histories,
                 (int)(layout.states - layout.histories));
    copy_doubles(run->states, vector + layout.states, op->state_count);
    copy_doubles(run->events, vector + layout.events, op->event_count);
    copy_doubles(run->tallies, vector + layout.tallies, (int)(layout.ends - layout.tallies));
    copy_doubles(run->ends, vector + layout.ends, (int)(layout.size - layout.ends));
    run->functions.inputs.events = run->events;
}

// `has_end` says which ends' totals this thread keeps. The one with the left end stores the rest.
OUT_OF_LINE void integration_store(const struct integration *run, const bool has_end[2]) {
    const struct discrete_operator *op = operator_of(run);
    const struct checkpoint_layout layout = checkpoint_layout(op, run->member->points);
    double *vector = run->vector;
    for (int i = 0; i < 2 * op->field_count; i++)
        if (has_end[i % 2])
            ((struct end_totals *)(vector + layout.ends))[i] = run->ends[i / 2][i % 2];
    if (!has_end[LEFT])
        return;
    copy_doubles(vector + layout.controller, &run->controller, DOUBLES_IN(struct controller));
    copy_doubles(vector + layout.histories, run->histories,
                 (int)(layout.states - layout.histories));
    copy_doubles(vector + layout.states, run->states, op->state_count);
    copy_doubles(vector + layout.events, run->events, op->event_count);
    copy_doubles(vector + layout.tallies, run->tallies, (int)(layout.ends - layout.tallies));
}

// An unknown's table of functions. The caller may fill `others` later.
// NOLINTNEXTLINE(readability-non-const-parameter): gcc would take a const array as read here.
PORTABLE struct functions table_of(const struct integration *run, int table,
                                   struct variation *others) {
    struct functions functions = functions_from(run->functions, FUSED_COUNT + table * TABLE_SIZE);
    functions.inputs.others = others;
    return functions;
}

PORTABLE int variables_of(const struct integration *run, int table, int which) {
    const struct functions functions = table_of(run, table, 0);
    return function_variables(&functions, which);
}

PORTABLE void add_uptake(struct end_totals *totals, double amount) {
    double corrected = amount + totals->rounding;
    double sum = totals->uptake + corrected;
    totals->rounding = corrected - (sum - totals->uptake);
    totals->uptake = sum;
}

// What the formulas see of a state. One that falls to 0, such as the pressure in Sieverts' law,
// always overshoots a little, and its root must not turn that into NaN.
PORTABLE double shown_state(const struct discrete_operator *op, int k, double value) {
    return op->is_rooted[k] ? greater(value, 0) : value;
}

// Sets what each unknown is allowed: this multiple of the tolerance times its range, but no less
// than rounding allows. A state has the rounding errors of the sums in its rate.
PORTABLE void set_allowed(struct integration *run, double multiple) {
    EACH_UNKNOWN(run, n) {
        struct error_scale *scale = &run->scales[n];
        double range = greater(scale->range.high - scale->range.low, run->histories[n].least_range);
        int state = n - operator_of(run)->field_count;
        int kind = state >= 0 && operator_of(run)->is_constrained
                       ? operator_of(run)->state_kinds[state]
                       : (short)STATE_BY_RATE;
        if (state >= 0)
            range += (kind == STATE_BY_EQUATION ? LEAST_SOLVED_RANGE : LEAST_RANGE) *
                     greater(fabs(scale->range.low), fabs(scale->range.high));
        double left = 1; // What is left of it.
        if (operator_of(run)->tables[n].may_follow_decay)
            left =
                greater(run->histories[n].depth,
                        lesser(1, scale->size / (run->histories[n].onset *
                                                 greater(-scale->range.low, scale->range.high))));
        scale->allowed =
            multiple * run->control->tolerance * range * left + DBL_MIN +
            16 * (rounding_margin(scale->range.low, scale->range.high) * left + scale->noise);
        scale->weight = is_judged(kind) ? 1 / scale->allowed : 0;
    }
}

// What rough_change() may come to.
PORTABLE double allowed_roughness(const struct integration *run, int unknown) {
    const struct discrete_operator *op = operator_of(run);
    int k = unknown - op->field_count;
    bool is_velocity = op->moves && k >= 0 && op->state_kinds[k] == STATE_VELOCITY;
    return run->scales[is_velocity ? op->field_count + op->state_of[k] : unknown].allowed;
}

// Forgets what a step that was not accepted has done to the scales.
PORTABLE void reset_scales(struct integration *run) {
    EACH_UNKNOWN(run, n) {
        struct error_scale *scale = &run->scales[n];
        scale->range.low = run->histories[n].low;
        scale->range.high = run->histories[n].high;
        scale->enthalpy = run->histories[n].enthalpy;
        scale->size = scale->last_size = run->histories[n].size;
        scale->noise = 0;
    }
}

// Sets an unknown's scale from the range that it has in Newton's iterate.
PORTABLE void note_range(struct integration *run, int unknown, struct bounds now) {
    const struct history *history = &run->histories[unknown];
    struct error_scale *scale = &run->scales[unknown];
    scale->range.low = lesser(history->low, now.low);
    scale->range.high = greater(history->high, now.high);
    scale->last_size = greater(-now.low, now.high);
    scale->size = greater(history->size, scale->last_size);
}

// After a step that has been solved. Even one that is rejected shows how far an unknown can move,
// unless that may be a growth which the step has exaggerated.
PORTABLE void update_histories(struct integration *run, bool is_accepted) {
    EACH_UNKNOWN(run, n) {
        const struct error_scale *scale = &run->scales[n];
        struct history *history = &run->histories[n];
        if (is_accepted) {
            history->low = scale->range.low;
            history->high = scale->range.high;
            history->enthalpy = scale->enthalpy;
            history->size = scale->last_size;
        } else if (!operator_of(run)->tables[n].drives_itself || history->low == history->high) {
            history->least_range =
                greater(history->least_range, LEAST_RANGE * (scale->range.high - scale->range.low));
        }
    }
}

// Whether an unknown that has never been clearly negative goes too far below 0 in one step. A
// little may be noise, and doubling that from step to step soon lets a true crossing through.
PORTABLE bool has_kept_sign(const struct history *history) {
    return history->high > 0 && history->low >= -1e-3 * history->high;
}

PORTABLE bool dives(const struct integration *run, int unknown, double start, double next) {
    return has_kept_sign(&run->histories[unknown]) &&
           next < 2 * lesser(start, 0) - run->scales[unknown].allowed;
}

PORTABLE bool has_constant_matrix(const struct discrete_operator *op,
                                  const struct step_control *control) {
    return op->is_constant && control->mild;
}

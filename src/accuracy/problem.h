// The problem whose error is wanted: a single run, or one member of a sweep as a run of its own.
#pragma once

#include <pthread.h>

#include "accuracy/features.h"
#include "accuracy/members.h"
#include "config/config.h"
#include "discretize/remap.h"
#include "driver/environment.h"

// Results are compared at up to so many snapshots that are spread over the run, with as many again
// after its pulses and discontinuities, and at up to so many points.
enum { MOST_SPREAD_ROWS = 200, MOST_CHECKED_POINTS = 2048 };

// One field's formulas in one layer.
struct properties {
    struct program conductivity, capacity, source, velocity, initial;
    struct program flux;
    struct program speed, growth; // The slopes of the flux and the source, by their own field.
    struct program by_gradient;   // That of the flux by its own gradient.
};

struct checked_row {
    int64_t number; // In the run's schedule.
    double time;
    bool counts_flux; // False at the instant of a discontinuity, where the true flux is infinite.
};

struct problem {
    const struct environment *environment; // That of the run which is served.
    bool is_in_foreground; // Comparison runs show their own progress, and use the config's device.
    double run_fraction;   // Otherwise they show that of the run: 0 before it, and 1 after it.
    double last_report;    // Of that, on the clock.
    pthread_t caller;      // Only that thread shows progress.
    struct config config;
    const double *parameters;
    int64_t member;
    struct system system; // Only bound. Its arena also holds all else here.
    struct features features;
    struct properties *properties; // For each field of each layer in turn.
    struct program *end_values;    // For each end of each field: its value, or its ambient.
    struct program *measured;      // For each measure, the formula whose unit it has.
    struct checked_row *rows;      // With the start and the end.
    int64_t row_count;

    const struct profile *starts; // As in struct plan.
    double *seen_ranges;          // Of each quantity between the snapshots too, as far as is known.
    double event_times[MAX_EVENTS];
    double settling_ranges[MAX_FIELDS]; // On the way to a steady state, likewise.
    double found_events[MAX_EVENTS];    // The times of the events in the latest comparison run.
    // For each event: how many comparison runs in a row have found it at the start. A discontinuous
    // start fills a part of the first cell at once, which may be all that the event waits for.
    int found_at_start[MAX_EVENTS];
    double least_stage_time; // Of any row, in the latest comparison run.
    bool starts_discontinuous;
    bool keeps_own_grid; // Its start means something only on that grid.
    bool is_linear;      // No coefficient within the body depends on a field.
    bool may_jump;       // The exponential method applies.
    bool has_front;      // See tracking.h.
    double spent;        // Seconds of comparison runs so far, as modelled_cost() counts them.
};

// `parameters` is as for system_bind(). A problem must not move once it is open. Failures go to
// `error`, now and later. Close the problem even if this fails.
// `event_times` is NULL if the events are not known.
bool problem_open(struct problem *problem, const struct environment *environment,
                  const struct config *config, const double *parameters, int64_t member,
                  const double *event_times, struct error *error);
void problem_close(struct problem *problem);

static inline const struct properties *problem_properties(const struct problem *problem, int layer,
                                                          int field) {
    return &problem->properties[layer * problem->config.model.field_count + field];
}

// Whether a row is at the time of a discontinuity.
static inline bool is_at_instant(const struct problem *problem, int64_t row,
                                 const struct feature *feature) {
    struct bounds time = problem->system.time;
    return fabs(problem->rows[row].time - feature->extent.low) <
           64 * rounding_margin(time.low, time.high);
}

// Where a formula is evaluated, with the fields and the states as they start.
struct start_point {
    int layer;
    double x, t;
    bool is_held; // On an end that has a value, a field takes that.
};

double problem_evaluate(const struct problem *problem, const struct program *program,
                        struct start_point where);

// Of a field's start and of its ends' values, from samples.
struct bounds problem_start_range(const struct problem *problem, int field);

static inline bool quantity_is_flux(const struct model *model, int quantity) {
    return quantity_kind(model, quantity) >= 0 && series_is_flux(quantity_kind(model, quantity));
}

// A series of [series]. It may be made of fluxes, so it is left out wherever those are.
static inline bool quantity_is_defined(const struct model *model, int quantity) {
    return quantity >= model->first_defined && quantity < model->first_event;
}

static inline bool quantity_is_event(const struct model *model, int quantity) {
    return quantity >= model->first_event && quantity < model->series_count;
}

// At the instant of a jump.
static inline bool quantity_may_be_infinite(const struct model *model, int quantity) {
    int state = quantity - field_series(model, model->field_count, 0);
    return quantity_is_flux(model, quantity) || quantity_is_defined(model, quantity) ||
           (state >= 0 && state < model->state_count &&
            model->states[state].kind == STATE_BY_EQUATION);
}

// It has no value in some rows: a probe may be outside a body that moves, and what can jump is left
// out beside an event or the end of a stage.
static inline bool quantity_may_be_missing(const struct model *model, int quantity) {
    return quantity_may_be_infinite(model, quantity) ||
           (model->moves && quantity_kind(model, quantity) >= SERIES_PROBES);
}

static inline bool quantity_is_kept(const struct problem *problem, int quantity) {
    return output_keeps(&problem->config.options.output, quantity);
}

// What the user has asked for is judged by its own size.
static inline bool quantity_is_named(const struct problem *problem, int quantity) {
    const struct model *model = &problem->config.model;
    const struct options *options = &problem->config.options;
    return quantity_is_kept(problem, quantity) &&
           (options->output.kept ||
            (quantity >= model->first_defined && quantity < model->series_count) ||
            (options->is_steady && quantity_is_flux(model, quantity)));
}

// What an error is a part of.
static inline const char *quantity_measure(const struct model *model, int quantity) {
    if (quantity_is_result(model, quantity))
        return "value";
    return quantity_is_event(model, quantity) ? "time" : "range";
}

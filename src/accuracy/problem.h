// The problem whose error is wanted: a single run, or one member of a sweep as a run of its own.
#pragma once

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
    struct program conductivity, capacity;
    struct program growth; // The derivative of the source by the field itself.
};

struct checked_row {
    int64_t number; // In the run's schedule.
    double time;
    bool counts_flux; // False where a discontinuity makes the true flux infinite, or nearly so.
};

struct problem {
    const struct environment *environment; // That of the run which is served.
    bool is_in_foreground; // Comparison runs show their progress, and use the config's device.
    struct config config;
    const double *parameters;
    int64_t member;
    struct system system; // Only bound. Its arena also holds all else here.
    struct features features;
    struct properties *properties; // For each field of each layer in turn.
    struct checked_row *rows;      // With the start and the end.
    int64_t row_count;

    const struct profile *starts;   // As in struct plan.
    double seen_ranges[MAX_FIELDS]; // Between the snapshots too, as far as is known.
    double event_times[MAX_EVENTS];
    double settling_ranges[MAX_FIELDS]; // On the way to a steady state, likewise.
    double longest_step;                // That keeps a decayed field above the noise; 0 for any.
    double spent;         // Seconds of comparison runs so far, as backend/cost.h counts them.
    double most_enclosed; // As in struct simulation. That model leaves out enclosures.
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

// A *quantity* is a series, by its number, or a field. The fields follow the series.
static inline int quantity_total(const struct model *model) {
    return model->series_count + model->field_count;
}

static inline const char *quantity_name(const struct model *model, int quantity) {
    return quantity < model->series_count ? model->series[quantity].name
                                          : model->fields[quantity - model->series_count].name;
}

// A series' number within its field's block; -1 for any other quantity.
static inline int quantity_kind(const struct model *model, int quantity) {
    int each = series_per_field(model->probe_count);
    return quantity < model->field_count * each ? quantity % each : -1;
}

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

// What an error is a part of.
static inline const char *quantity_measure(const struct model *model, int quantity) {
    return quantity_is_event(model, quantity) ? "time" : "range";
}

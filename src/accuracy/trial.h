// A *trial* solves the subject again with another grid or other steps: in memory, and as a rule
// on the CPU and in double precision.
#pragma once

#include "accuracy/record.h"
#include "driver/plan.h"

// How a trial goes through time.
struct pace {
    const char *method;
    double dt; // The fixed step, or else the longest chosen one; 0 for neither.
    bool fixed;
    double tolerance;
    int order; // Of its error in the step; 0 for a method that is exact in time.
};

static inline bool pace_chooses_steps(struct pace pace) {
    return pace.order > 0 && !pace.fixed;
}

// The run's own.
struct pace pace_of(const struct subject *subject, const struct stepping *stepping);

// With steps of half the length. For the first snapshots to get those too, give the trial twice the
// stops.
struct pace pace_halved(const struct subject *subject, struct pace pace);

struct trial {
    const struct layer_grid *grids; // NULL for the subject's own.
    struct pace pace;
    int stops;            // So many times it stops on the way to each checked snapshot. 0 means 1.
    bool keeps_stops;     // The record has a row for each stop.
    bool keeps_precision; // It has that of the config.
    bool averages_start;  // Even if the config does not.
    double limit;         // For the subject's `spent`.

    // Set by trial_run():
    struct error error;
    bool was_too_costly;
    bool is_exact; // In time.
    double steps, cost;
};

// A trial that fails leaves its reason in its own `error`. Free the record in any case.
bool trial_run(struct trial *trial, struct subject *subject, struct record *record);

// What backend/cost.h expects so many steps of a planned run to take for one member, on one core of
// a typical machine. Limits are counted in this, so no choice depends on the machine or its load.
double trial_cost(const struct plan *plan, double steps);

// The same in two parts: what the steps cost on any grid, and what the points add.
struct cost_parts {
    double overhead, of_points;
};

struct cost_parts trial_cost_parts(const struct plan *plan, double steps);

// On a grid with `ratio` times the spacing.
static inline double coarsened_cost(struct cost_parts cost, double ratio) {
    return cost.overhead + cost.of_points / ratio;
}

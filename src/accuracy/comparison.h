// A *comparison run* solves the problem again with another grid or other steps: in memory, and as a
// rule on the CPU and in double precision.
#pragma once

#include "accuracy/record.h"
#include "driver/plan.h"

// The time integration of a comparison run.
struct step_options {
    const char *method;
    double dt; // The fixed step, or else the longest chosen one; 0 for neither.
    bool fixed;
    double tolerance;
    int order; // Of its error in the step; 0 for a method that is exact in time.
};

static inline bool steps_are_chosen(struct step_options step_options) {
    return step_options.order > 0 && !step_options.fixed;
}

// Those of the run itself.
struct step_options step_options_of(const struct stepping *stepping);

// With steps of half the length. For the first snapshots to get those too, give the comparison run
// twice the stops.
struct step_options halved_steps(const struct problem *problem, struct step_options step_options);

struct comparison_run {
    const struct layer_grid *grids; // NULL for the problem's own.
    struct step_options step_options;
    int stops;            // Output times for each checked snapshot, evenly spaced. 0 means 1.
    bool keeps_stops;     // The record has a row for each stop.
    bool keeps_precision; // It has that of the config.
    bool averages_start;  // Even if the config does not.
    double limit;         // For the problem's `spent`.

    // Set by comparison_solve():
    struct error error;
    bool was_too_costly;
    bool is_exact; // In time.
    double steps, cost;
};

// A comparison run that fails leaves its reason in its own `error`. Free the record in any case.
bool comparison_solve(struct comparison_run *comparison, struct problem *problem,
                      struct record *record);

// What backend/cost.h expects so many steps of a planned run to take for one member, on one core of
// a typical machine. Limits are counted in this, so no choice depends on the machine or its load.
double modelled_cost(const struct plan *plan, double steps);

// The same in two parts: what the steps cost on any grid, and what the points add.
struct cost_parts {
    double overhead, of_points;
};

struct cost_parts modelled_cost_parts(const struct plan *plan, double steps);

// On a grid with `ratio` times the spacing.
static inline double coarsened_cost(struct cost_parts cost, double ratio) {
    return cost.overhead + cost.of_points / ratio;
}

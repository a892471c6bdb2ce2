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

// Steps that are chosen to a tolerance. With degree 1, a linear problem gets jumps instead.
static inline struct step_options chosen_steps(double tolerance) {
    return (struct step_options){"auto", .tolerance = tolerance, .order = 4};
}

// Those of the run itself.
struct step_options step_options_of(const struct stepping *stepping);

// With steps of half the length. For the first snapshots to get those too, give the comparison run
// twice the stops.
struct step_options halved_steps(struct step_options step_options);

// The problem's own grid, with `ratio` times the spacing. It lies in the problem's arena.
const struct layer_grid *rescaled_grids(struct problem *problem, double ratio);

struct comparison_run {
    const struct layer_grid *grids; // NULL for the problem's own.
    struct step_options step_options;
    int stops;            // Output times for each checked snapshot, evenly spaced. 0 means 1.
    bool keeps_stops;     // The record has a row for each stop.
    bool keeps_precision; // It has that of the config.
    bool averages_start;  // Even if the config does not.
    bool only_starts;     // It takes no step, and the record has one row.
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
// a typical machine, with so many unforeseen_work(). Limits are counted in this, so no choice
// depends on the machine or its load.
double modelled_cost(const struct plan *plan, double steps, double unforeseen);

// Estimates a run's error from cheaper comparison runs. On a grid that is r times coarser the
// grid's error is r^2 times larger, so the difference from the run is r^2 - 1 times the run's. The
// same coarse grid with two lengths of step gives the error of the steps.
#pragma once

#include "accuracy/comparison.h"

// A comparison run at one spacing. The arrays are for each quantity.
struct refinement_level {
    double ratio; // Of the spacings. It is 0.5 for a grid that is too small to coarsen.
    struct record record;
    double *scales;
    double *difference; // Between the comparison run and the run.
    double *total;      // The run's error, if the grid's falls at second order.
    double *steps;      // The steps' part of that.
    double largest;     // Of the differences between any two of the run and the comparison runs.
    double trusted;     // The estimate holds while `largest` is below this.
    double cost;
};

struct level_request {
    const struct record *run;
    struct step_options step_options; // The run's.
    struct cost_parts cost;           // The run's.
    bool amplifies;                   // From growth_assess().
    double limit;                     // For the problem's `spent`.
    double step_factor; // From level_budget(): how much longer than usual the steps are.
};

// On a small grid, a coarser one saves little of a step's cost, so even the first level may cost
// more than the limit. This then gives the comparison runs longer steps, by setting `step_factor`.
// It also raises the limit: by a third for chosen steps, and up to `most` for fixed ones.
void level_budget(struct level_request *request, const struct problem *problem, double most);

// The largest ratio that leaves every layer a grid.
double level_first_ratio(const struct mesh *mesh);

// Set the ratio first. It returns false if a comparison run fails or costs too much. The level's
// record holds the arrays; free it in any case.
bool level_solve(struct refinement_level *level, struct problem *problem,
                 const struct level_request *request);

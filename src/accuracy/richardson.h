// Estimates a run's error from cheaper trials. On a grid that is r times coarser the grid's error
// is r^2 times larger, so the difference from the run is r^2 - 1 times the run's. The same coarse
// grid with two lengths of step gives the error of the steps.
#pragma once

#include "accuracy/trial.h"

// The arrays are for each quantity.
struct rung {
    double ratio; // Of the spacings. It is 0.5 for a grid that is too small to coarsen.
    struct record trial;
    double *scales;
    double *difference; // Between the trial and the run.
    double *total;      // The run's error, if the grid's falls at second order.
    double *steps;      // The steps' part of that.
    double largest;     // Of the differences between any two of the run and the trials.
    double trusted;     // Up to this `largest`, the trial is near enough for the estimate to hold.
    double cost;
};

struct rung_request {
    const struct record *run;
    struct pace pace;       // The run's.
    struct cost_parts cost; // The run's.
    bool amplifies;         // From growth_assess().
    double limit;           // For the subject's `spent`.
    double haste; // From rung_budget(): the trials' steps are so many times longer than usual.
};

// On a small grid, a coarser one saves little of a step's cost, so even the first rung may cost
// more than the limit. This then gives the trials longer steps, by setting `haste`. It also raises
// the limit: by a third for chosen steps, and up to `most` for fixed ones.
void rung_budget(struct rung_request *request, const struct subject *subject, double most);

// The largest ratio that leaves every layer a grid.
double rung_first_ratio(const struct mesh *mesh);

// Set the ratio first. It returns false if a trial fails or costs too much. The trial's arena holds
// the arrays; free that record in any case.
bool rung_try(struct rung *rung, struct subject *subject, const struct rung_request *request);

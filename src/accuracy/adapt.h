// Finds a grid and a tolerance for the steps that together meet a tolerance. It grades a grid, and
// then solves on ever finer *levels* of it, with ever shorter steps. The difference between the
// last two tells the error of each. It tries elements first, unless the problem has a front.
#pragma once

#include "accuracy/estimate.h"
#include "accuracy/grading.h"

enum { MOST_CHOSEN_POINTS = 100000 };

enum shortfall {
    NO_SHORTFALL,
    SHORT_OF_POINTS,
    SHORT_OF_TIME,
    SOLVE_FAILED // The request's `comparison` says why.
};

struct adaptation {
    struct grid_request request; // A degree of 0 leaves that open.
    // If set, the solution is to be the reference for this run. It then needs only an error well
    // below the run's, and the request's tolerance is only for the first grid.
    const struct record *run;
    double finest_tolerance; // Likewise, the least that is worth the work.
    // If it is above 0, the first grid is the problem's own, with so many times the spacing.
    double own_ratio;

    // Set by adapt():
    struct layer_grid *grids;
    double step_tolerance;
    double steps; // That one problem took with those.
    enum shortfall shortfall;
    struct estimate estimate; // On `grids`; NaN if there is only one level.
    double order;             // With which that error falls.
    int worst_problem;        // The one that has it.
    double bend;              // The largest second difference of a field's points, over its range.
    struct record solution;   // Of the first problem, at the last level. Free it.
    double *errors;           // Of each of its quantities.
};

// It fails only with the arena's error. Falling short is no failure.
bool adapt(struct adaptation *adaptation);

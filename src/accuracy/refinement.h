// Finds a grid that meets a tolerance. It grades a coarse grid, and then cuts each interval into 2,
// 4, 8, ... parts, until the differences between those refinement levels show how many parts are
// enough.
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

struct refinement {
    struct grid_request request;
    bool keeps_solution; // The last level must itself meet the tolerance, and is kept.

    // Set by refine_grid():
    struct layer_grid *grids;
    enum shortfall shortfall;
    struct estimate estimate;   // On `grids`.
    double order;               // With which the error of the estimate's quantity falls.
    int worst_problem;          // The one that has that error.
    double step_error;          // Of the time steps, after any lowering of their tolerance.
    struct record solutions[2]; // If kept: the last level, and the one before. Free them.
    double *errors;             // Of each quantity at the last level.
};

// Steps that are chosen to a tolerance. A linear problem gets the exponential method instead.
static inline struct step_options chosen_steps(double tolerance) {
    return (struct step_options){"auto", .tolerance = tolerance, .order = 4};
}

// It fails only with the arena's error. Falling short is no failure.
bool refine_grid(struct refinement *refinement);

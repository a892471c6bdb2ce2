// Decides where a grid should be fine. The formulas give a first grid. Comparison runs on it show
// where the solution bends, which gives a better one, until the grid has about the same error
// everywhere.
#pragma once

#include "accuracy/comparison.h"

// The problems that a grid is to suit, and how well.
struct grid_request {
    struct problem *problems; // They share the grid.
    int count;
    bool replaces_given; // Also layers whose grid the config gives get a new one.
    int degree;
    double tolerance; // Of the grid.
    // For each problem's `spent`. No more is begun beyond the first unless a warning would
    // otherwise be due, and comparison runs are stopped at the second.
    double limit, last_limit;
    struct arena *arena;

    int threads;     // For solving the problems side by side.
    bool is_thrifty; // The grid is for many runs, so it should meet the tolerance only just.

    struct comparison_run comparison; // The latest.
};

// Makes the request's comparison run for each problem. That then has the outcome of the first that
// failed, or else of the dearest.
bool request_solve(struct grid_request *request, struct record *solutions);

static inline bool request_covers(const struct grid_request *request, int layer) {
    return request->replaces_given ||
           layer_is_chosen(&request->problems->config.model.layers[layer]);
}

// With more, the three-point scheme is as fast.
enum { MOST_GRADED_ELEMENTS = 512 };

enum grading_outcome {
    GRADED,
    NEEDS_DEGREE_1, // Only if `may_give_up`: the problem has a front, or needs too many elements.
    NOT_SOLVED      // A comparison run has failed, or has cost too much.
};

// Gives each layer a grid. With elements that is meant to meet the tolerance, and with degree 1 it
// has an error of some tenths of a percent. `solutions` gets each problem's record on it. With any
// outcome there is a grid, unless the arena has an error.
enum grading_outcome grading_find(struct grid_request *request, struct step_options step_options,
                                  bool may_give_up, struct layer_grid *grids,
                                  struct record *solutions);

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
    double tolerance;    // Of the grid.
    double limit;        // For each problem's `spent`.
    struct arena *arena;

    struct step_options step_options; // Of the comparison runs.
    struct comparison_run comparison; // The latest.
};

static inline bool request_covers(const struct grid_request *request, int layer) {
    return request->replaces_given ||
           layer_is_chosen(&request->problems->config.model.layers[layer]);
}

// Gives each layer a coarse grid, with an error of some tenths of a percent. If a comparison run
// fails, it returns false, and leaves the best grid so far. Only the arena's error says that there
// is none.
bool grading_find(struct grid_request *request, struct layer_grid *grids);

// How far a change at a face spreads in so much time; 0 if it does not spread.
double skin_depth(const struct problem *problem, const struct record *record, int layer, int field,
                  struct record_point where, double duration);

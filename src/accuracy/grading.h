// Decides where a grid should be fine. The formulas give a first grid. Trials on it show where the
// solution bends, which gives a better one, until the grid has about the same error everywhere.
#pragma once

#include "accuracy/trial.h"

// What a grid is sought for.
struct quest {
    struct subject *subjects; // They share the grid.
    int count;
    bool replaces_given; // Also layers whose grid the config gives get a new one.
    double tolerance;    // Of the grid.
    double limit;        // For each subject's `spent`.
    struct arena *arena;

    struct pace pace;   // Of the trials.
    struct trial trial; // The latest.
};

static inline bool quest_covers(const struct quest *quest, int layer) {
    return quest->replaces_given || layer_is_chosen(&quest->subjects->config.model.layers[layer]);
}

// Gives each layer a coarse grid, with an error of some tenths of a percent. If a trial fails, it
// returns false, and leaves the best grid so far. Only the arena's error says that there is none.
bool grading_find(struct quest *quest, struct layer_grid *grids);

// How far a change at a face spreads in so much time; 0 if it does not spread.
double skin_depth(const struct subject *subject, const struct record *record, int layer, int field,
                  struct site site, double duration);

// Finds a grid that meets a tolerance. It grades a coarse grid, and then cuts each interval into 2,
// 4, 8, ... parts, until the differences between those trials show how many parts are enough.
#pragma once

#include "accuracy/estimate.h"
#include "accuracy/grading.h"

enum { MOST_CHOSEN_POINTS = 100000 };

enum shortfall {
    NO_SHORTFALL,
    SHORT_OF_POINTS,
    SHORT_OF_TIME,
    SHORT_OF_TRIALS // One failed. The quest's trial says why.
};

struct ladder {
    struct quest quest;
    bool wants_answer; // The last trial is itself to meet the tolerance, and is kept.

    // Set by ladder_climb():
    struct layer_grid *grids;
    enum shortfall shortfall;
    struct estimate estimate; // On `grids`.
    double order;             // With which the error of the estimate's quantity falls.
    int subject;              // The one that has that error.
    double step_error;        // Of the quest's pace, whose tolerance may have been lowered for it.
    struct record answers[2]; // If one is wanted: the last trial, and the one before. Free them.
    double *errors;           // Of each quantity in that trial.
};

// Steps that are chosen to a tolerance, or jumps where those are exact.
static inline struct pace ladder_pace(double tolerance) {
    return (struct pace){"auto", .tolerance = tolerance, .order = 4};
}

// It fails only with the arena's error. Falling short is no failure.
bool ladder_climb(struct ladder *ladder);

// The spacings that one problem asks for, in one layer: from its formulas, and from a solution.
#pragma once

#include "accuracy/grading.h"
#include "accuracy/spacing.h"

// A *spacing* is the width of an interval with degree 1, and otherwise that of an element.
struct layer_sizing {
    const struct grid_request *request;
    const struct problem *problem;
    int layer;
    struct spacing_constraints *constraints;
};

void size_from_formulas(const struct layer_sizing *sizing);

// `record` is a comparison run with the request's degree.
void size_from_solution(const struct layer_sizing *sizing, struct record *record);

// How far a change at x spreads in so much time from the start; 0 if it does not spread.
double skin_depth(const struct problem *problem, int layer, int field, double x, double duration);

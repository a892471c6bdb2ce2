// The derivatives of the predictions. With implicit steps they come from twins, and otherwise from
// finite differences in one batch.
//
// The optimiser moves *coordinates*, in each of which a step of 1 is large: the logarithm of a
// parameter that cannot change its sign, and otherwise the parameter over its size. So parameters
// of any magnitude work alike.
#pragma once

#include "fit/predict.h"

struct coordinate {
    const struct fitted *parameter;
    bool is_log;
    double size; // Of one that is not logarithmic.
    double step; // Of the finite differences. It adapts to how strongly the predictions respond.
};

// A point with its predictions.
struct position {
    struct point point;
    double *values;
    double chi_square; // Infinite if the point has failed.
};

struct jacobian {
    struct predictor *predictor;
    int count;
    struct coordinate coordinates[MAX_FITTED];
    double *columns;               // Of the predictions, by each coordinate in turn.
    bool is_one_sided[MAX_FITTED]; // The solver has failed on the other side.
    struct point point;            // Where they were taken.
    bool is_known;
    double *room;
    struct point *moved; // Room for two points for each coordinate.
};

bool jacobian_open(struct jacobian *jacobian, struct predictor *predictor, struct arena *arena);

// Sizes the coordinates for a descent from this position.
bool jacobian_scale(struct jacobian *jacobian, const struct position *position);

// Does nothing if it is known there already.
bool jacobian_find(struct jacobian *jacobian, const struct position *position);

// The parameter after a step of its coordinate. It stops at a bound.
double coordinate_move(const struct coordinate *coordinate, double value, double step);

// The derivative of the parameter by its coordinate.
static inline double coordinate_slope(const struct coordinate *coordinate, double value) {
    return coordinate->is_log ? value : coordinate->size;
}

static inline double *jacobian_column(const struct jacobian *jacobian, int j) {
    return jacobian->columns + j * jacobian->predictor->data->count;
}

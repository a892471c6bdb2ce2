// Evaluates a formula of x all over a layer, a block at a time, on all threads. Blocks that
// this rank does not hold are left out.
#pragma once

#include "model/problem.h"

enum site { AT_NODES, AT_MIDDLES };
enum bound { ANY_FINITE, NOT_NEGATIVE, POSITIVE };

// Called from several threads at once, for different sites.
typedef void survey_visitor(void *context, int64_t first, int count, const double *values);

struct survey {
    const struct layer *layer;
    struct quantity quantity;
    enum site site;
    enum bound bound;
    double largest;        // In magnitude.
    int64_t block_limit;   // If there are more blocks than this, only a spread of them. 0: all.
    survey_visitor *visit; // May be NULL.
    void *context;
};

// Refuses the first value out of bounds, with its position.
bool survey_layer(const struct problem *problem, const struct survey *survey);

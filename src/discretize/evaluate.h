// Evaluates a formula of x on a layer's local points, a block at a time, on all threads.
#pragma once

#include "discretize/system.h"

enum place { AT_NODES, AT_MIDPOINTS };
enum bound { ANY_FINITE, NOT_NEGATIVE, POSITIVE };

// Called from several threads at once, for different blocks.
typedef void block_consumer(void *context, int64_t first, int count, const double *values);

struct evaluation {
    const struct layer *layer;
    struct quantity quantity;
    enum place place;
    enum bound bound;
    double largest;          // In magnitude.
    int64_t block_limit;     // If not 0, at most about so many blocks are evaluated, evenly spread.
    block_consumer *consume; // May be NULL.
    void *context;
};

// Refuses the first value that is out of bounds, with its position.
bool evaluate_on_layer(struct system *system, const struct evaluation *evaluation);

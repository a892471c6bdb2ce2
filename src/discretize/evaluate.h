// Evaluates a formula of x on a layer's local points, a block at a time, on all threads.
#pragma once

#include "discretize/system.h"

// AROUND_NODES gives the mean over each node's control volume, as far as that lies in the layer.
enum place { AT_NODES, AT_MIDPOINTS, AROUND_NODES };
enum bound { ANY_FINITE, NOT_NEGATIVE, POSITIVE };

// Where the start and the capacity are taken. The nodes of an element already integrate them.
static inline enum place start_place(const struct system *system) {
    return system->averages_start && system->mesh.degree == 1 ? AROUND_NODES : AT_NODES;
}

// For struct cells, with a layer as the context: the edges of its control volumes.
double control_volume_edge(const void *context, int64_t edge);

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

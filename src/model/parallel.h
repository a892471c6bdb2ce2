// Loops over points that are shared among threads when they are long. A short one costs only a
// call, where even an OpenMP team of one would outweigh a small member's whole set-up.
#pragma once

#include "model/problem.h"

// What a loop finds: the least of each, over all its pieces.
struct minima {
    double of[3];
};

#define NO_MINIMA ((struct minima){{INFINITY, INFINITY, INFINITY}})

typedef struct minima loop_body(const void *context, struct span piece);

// Each item stands for so many points.
struct minima parallel_loop(const struct problem *problem, struct span items, int64_t points_each,
                            loop_body *body, const void *context);

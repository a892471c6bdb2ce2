// Loops that are shared among OpenMP threads. With one thread a loop costs only a function call,
// where even an OpenMP team of one would take longer than setting up a small problem.
#pragma once

#include <stdatomic.h>

#include "base/span.h"

typedef void loop_body(void *context, struct span piece);

// Threads take pieces of the given size in increasing order.
void parallel_for(int threads, struct span items, int64_t piece_size, loop_body *body,
                  void *context);

// The threads that are worth starting for a simple loop over so many points.
static inline int threads_for(int threads, int64_t points) {
    return (int)min64(threads, 1 + points / 32768);
}

// parallel_for() on that many threads.
void parallel_points(int threads, struct span points, loop_body *body, void *context);

// Reductions, with which a loop body reports what it found in its piece.
void atomic_min(_Atomic double *result, double value);
void atomic_max(_Atomic double *result, double value);
void atomic_min_index(_Atomic int64_t *result, int64_t index);

// Loops that are shared among OpenMP threads. With one thread a loop costs only a function call,
// where even an OpenMP team of one would take longer than setting up a small problem.
#pragma once

#include <fenv.h>
#include <locale.h>
#include <stdatomic.h>

#include "base/span.h"

// What a thread had before it began to work for diff1d. OpenMP's threads belong to the program,
// which may have them trap on a division by 0, or flush small numbers to 0.
struct thread_modes {
    locale_t locale;
    fenv_t floating_point;
};

// Gives this thread a locale, and the default floating-point environment.
struct thread_modes modes_enter(locale_t locale);
void modes_leave(const struct thread_modes *before);

// Calls the body on each of at most so many threads, which may meet at barriers.
void parallel_team(int threads, void (*body)(void *context, int thread, int count), void *context);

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

// One thread at a time is between these two, briefly. OpenMP's critical sections would not do: one
// with no name is shared with the program, and a name is exported from the library.
void critical_enter(void);
void critical_leave(void);

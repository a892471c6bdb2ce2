#include "base/parallel.h"

#include <omp.h>
#include <pthread.h>

// Several huge pages, yet a small part of a rank's subdomain.
enum { LARGEST_PIECE = 1 << 20 };

struct thread_modes modes_enter(locale_t locale) {
    struct thread_modes before = {.locale = uselocale(locale)};
    fegetenv(&before.floating_point);
    fesetenv(FE_DFL_ENV);
    return before;
}

void modes_leave(const struct thread_modes *before) {
    fesetenv(&before->floating_point);
    uselocale(before->locale);
}

static void end_idle_threads(void) {
    omp_pause_resource_all(omp_pause_soft);
}

// OpenMP's idle threads do not pass into a child, which would wait for them. They may be the host
// program's, so this cannot wait for diff1d's first call.
__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(end_idle_threads, NULL, NULL);
}

void parallel_team(int threads, void (*body)(void *context, int thread, int count), void *context) {
    if (threads <= 1) {
        body(context, 0, 1);
        return;
    }
    locale_t locale = uselocale((locale_t)0); // For the numbers in messages.
#pragma omp parallel num_threads(threads)
    {
        const struct thread_modes before = modes_enter(locale);
        body(context, omp_get_thread_num(), omp_get_num_threads());
        modes_leave(&before);
    }
}

struct loop {
    struct span items;
    int64_t piece_size;
    loop_body *body;
    void *context;
    _Atomic int64_t next;
};

static void take_pieces(void *context, int thread, int count) {
    struct loop *loop = context;
    (void)thread, (void)count;
    for (int64_t index = loop->next++; index < divide_up(span_size(loop->items), loop->piece_size);
         index = loop->next++)
        loop->body(loop->context, span_piece(loop->items, loop->piece_size, index));
}

void parallel_for(int threads, struct span items, int64_t piece_size, loop_body *body,
                  void *context) {
    if (threads <= 1 || span_size(items) <= piece_size)
        body(context, items);
    else
        parallel_team(threads, take_pieces, &(struct loop){items, piece_size, body, context, 0});
}

void parallel_points(int threads, struct span points, loop_body *body, void *context) {
    threads = threads_for(threads, span_size(points));
    parallel_for(threads, points, min64(divide_up(span_size(points), threads), LARGEST_PIECE), body,
                 context);
}

void atomic_min(_Atomic double *result, double value) {
    for (double seen = *result;
         value < seen && !atomic_compare_exchange_weak(result, &seen, value);)
        continue;
}

void atomic_max(_Atomic double *result, double value) {
    for (double seen = *result;
         value > seen && !atomic_compare_exchange_weak(result, &seen, value);)
        continue;
}

void atomic_min_index(_Atomic int64_t *result, int64_t index) {
    for (int64_t seen = *result;
         index < seen && !atomic_compare_exchange_weak(result, &seen, index);)
        continue;
}

static pthread_mutex_t critical_lock = PTHREAD_MUTEX_INITIALIZER;

void critical_enter(void) {
    pthread_mutex_lock(&critical_lock);
}

void critical_leave(void) {
    pthread_mutex_unlock(&critical_lock);
}

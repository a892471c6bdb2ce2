#include "base/parallel.h"

#include <locale.h>

// Several huge pages, yet a small part of a rank's subdomain.
enum { LARGEST_PIECE = 1 << 20 };

void parallel_for(int threads, struct span items, int64_t piece_size, loop_body *body,
                  void *context) {
    if (threads <= 1 || span_size(items) <= piece_size) {
        body(context, items);
        return;
    }
    locale_t locale = uselocale((locale_t)0); // For the numbers in messages.
#pragma omp parallel num_threads(threads)
    {
        locale_t own = uselocale(locale);
#pragma omp for schedule(dynamic) nowait
        for (int64_t index = 0; index < divide_up(span_size(items), piece_size); index++)
            body(context, span_piece(items, piece_size, index));
        uselocale(own);
    }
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

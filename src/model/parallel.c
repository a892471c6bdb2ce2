#include "model/parallel.h"

// Several huge pages, yet a small part of a rank's stretch.
enum { LARGEST_PIECE = 1 << 20 };

struct minima parallel_loop(const struct problem *problem, struct span items, int64_t points_each,
                            loop_body *body, const void *context) {
    int threads = loop_threads(problem, span_size(items) * points_each);
    if (threads == 1)
        return body(context, items);
    int64_t size = least(divide_up(span_size(items), threads), LARGEST_PIECE / points_each);
    double least_of[] = {INFINITY, INFINITY, INFINITY};
#pragma omp parallel for num_threads(threads) schedule(static, 1) reduction(min : least_of[ : 3])
    for (int64_t index = 0; index < divide_up(span_size(items), size); index++) {
        struct minima found = body(context, span_piece(items, size, index));
        for (int i = 0; i < 3; i++)
            least_of[i] = fmin(least_of[i], found.of[i]);
    }
    return (struct minima){{least_of[0], least_of[1], least_of[2]}};
}

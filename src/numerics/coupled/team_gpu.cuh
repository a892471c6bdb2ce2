// team.h on the GPU. The kernel is compiled for one problem, and knows its number of threads.
#pragma once

#include "backend/cuda/launch.h"

typedef double packed;
typedef bool lane_set;

enum { LANES = 1 };

#define EACH_PACK(i, count) for (int i = (int)threadIdx.x; i < (count); i += KNOWN_THREADS)
#define EACH_TASK EACH_PACK
#define AT(array) ((array)[i])

// Loops over the fields are unrolled so that the layout folds into constants, unless there are so
// many fields that compiling would take minutes.
#if KNOWN_FIELDS <= 4
#define FEW_UNROLLED UNROLLED
#else
#define FEW_UNROLLED ROLLED
#endif

enum { FIELD_ROOM = KNOWN_FIELDS, STATE_ROOM = KNOWN_STATES + 1 };

PORTABLE void team_wait() {
    __syncthreads();
}

PORTABLE void team_wait_among(int count) {
    if (count <= WARP)
        __syncwarp();
    else
        __syncthreads();
}

PORTABLE bool team_leads() {
    return threadIdx.x == 0;
}

PORTABLE bool team_takes(int task) {
    return threadIdx.x / WARP == task % (KNOWN_THREADS / WARP);
}

PORTABLE struct span team_share(int count) {
    return span_piece({0, count}, divide_up(count, KNOWN_THREADS), threadIdx.x);
}

template <bool SUMS> OUT_OF_LINE double team_reduce(double value) {
    __shared__ double of_warp[KNOWN_THREADS / WARP];
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2) {
        double other = __shfl_xor_sync(~0U, value, distance);
        value = SUMS ? value + other : fmax(value, other);
    }
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    UNROLLED
    for (int warp = 1; warp < KNOWN_THREADS / WARP; warp++)
        value = SUMS ? value + of_warp[warp] : fmax(value, of_warp[warp]);
    return value;
}

PORTABLE double team_max(double value) {
    return team_reduce<false>(value);
}

PORTABLE double team_sum(double value) {
    return team_reduce<true>(value);
}

PORTABLE packed broadcast(double value) {
    return value;
}

PORTABLE packed blend(lane_set holds, packed if_so, packed if_not) {
    return holds ? if_so : if_not;
}

PORTABLE int lane_numbers(int i) {
    return i;
}

PORTABLE packed magnitude(packed value) {
    return fabs(value);
}

PORTABLE lane_set lanes_not(lane_set lanes) {
    return !lanes;
}

PORTABLE double largest_lane(packed value) {
    return value;
}

PORTABLE bool any_lane(lane_set lanes) {
    return lanes;
}

PORTABLE packed every_other(const double *array, int i, int offset) {
    return array[2 * i + offset];
}

PORTABLE void interleave(double *array, int i, packed even, packed odd) {
    array[2 * i] = even;
    array[2 * i + 1] = odd;
}

PORTABLE bool team_has(int entry) {
    return threadIdx.x == entry % KNOWN_THREADS;
}

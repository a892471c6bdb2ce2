// team.h on the GPU. The kernel is compiled for one problem, and knows its number of threads.
#pragma once

#include "numerics/warp.cuh"

typedef double packed;
typedef bool lane_set;

enum { LANES = 1 };

// The assumption lets the compiler count the passes, so that it unrolls them with no remainder.
PORTABLE int team_place() {
    __builtin_assume(threadIdx.x < KNOWN_THREADS);
    return (int)threadIdx.x;
}

#define EACH_PACK(i, count)                                                                        \
    PASSES_UNROLLED                                                                                \
    for (int i##_first = 0; i##_first < (count); i##_first += KNOWN_THREADS)                       \
        if (int i = i##_first + team_place(); i >= (count)) {                                      \
        } else
#define EACH_TASK(i, count)                                                                        \
    ROLLED                                                                                         \
    for (int i = team_place(); i < (count); i += KNOWN_THREADS)
#define AT(array) ((array)[i])

// Loops over the fields are unrolled so that the layout folds into constants, unless there are so
// many fields that compiling would take minutes.
#if KNOWN_FIELDS <= 4
#define FEW_UNROLLED UNROLLED
#else
#define FEW_UNROLLED ROLLED
#endif

#if KNOWN_PASSES <= 5
#define PASSES_UNROLLED UNROLLED
#else
#define PASSES_UNROLLED ROLLED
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
    return threadIdx.x == task % (KNOWN_THREADS / WARP) * WARP;
}

PORTABLE struct span team_share(int count) {
    return span_piece({0, count}, divide_up(count, KNOWN_THREADS), threadIdx.x);
}

// Gives each thread of a warp what one of the warps has, or `none`.
PORTABLE double gather_warps(double value, double none) {
    __shared__ double of_warp[KNOWN_THREADS / WARP];
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    return threadIdx.x % WARP < KNOWN_THREADS / WARP ? of_warp[threadIdx.x % WARP] : none;
}

PORTABLE double team_max(double value) {
    return warp_max(gather_warps(warp_max(value), -INFINITY));
}

PORTABLE double warp_sum(double value) {
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

OUT_OF_LINE double team_sum(double value) {
    return warp_sum(gather_warps(warp_sum(value), 0));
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

// What short and long groups share on the GPU, where a thread has one segment and a `packed`
// number is one double. Each kernel is compiled for one operator; backend/cuda/compile.c defines
// the KNOWN_ numbers.
#pragma once

#include "numerics/warp.cuh"

typedef double packed;
typedef bool lane_set;
typedef int entry_index;

enum { THREAD_SEGMENTS = 1, PACKS = 1, MOST_LEVELS = KNOWN_LEVELS };

// Arrays stay in registers only if all that uses them is inlined and unrolled. With many fields
// they do not fit there anyway, and that would take minutes to compile.
#define GROUP_CODE static __device__ __forceinline__
#if KNOWN_INLINED
#define STEP_CODE GROUP_CODE
#else
#define STEP_CODE OUT_OF_LINE
#endif

#define packed_fma fma

PORTABLE packed broadcast(double value) {
    return value;
}

PORTABLE packed blend(lane_set holds, packed if_so, packed if_not) {
    return holds ? if_so : if_not;
}

PORTABLE packed magnitude(packed value) {
    return fabs(value);
}

PORTABLE lane_set lanes_not(lane_set lanes) {
    return !lanes;
}

PORTABLE double first_lane(packed value) {
    return value;
}

PORTABLE double largest_lane(packed value) {
    return value;
}

PORTABLE double sum_of_lanes(packed value) {
    return value;
}

PORTABLE bool any_lane(lane_set lanes) {
    return lanes;
}

PORTABLE double warp_reduce(double value, bool sums) {
    if (!sums)
        return warp_max(value);
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2)
        value += __shfl_xor_sync(~0U, value, distance);
    return value;
}

// The sum, or else the largest, over a block of whole warps.
PORTABLE double block_reduce(double value, bool sums) {
    value = warp_reduce(value, sums);
    if (blockDim.x == WARP)
        return value;
    __shared__ double of_warp[KNOWN_THREADS / WARP];
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = of_warp[0];
    ROLLED
    for (int warp = 1; warp < blockDim.x / WARP; warp++)
        value = sums ? value + of_warp[warp] : greater(value, of_warp[warp]);
    return value;
}

// group.h on the GPU: a warp or a block, with a segment in each thread's registers.
#pragma once

#include "numerics/warp.cuh"

// A kernel that is compiled for one problem knows its group, and has segments no longer than
// needed.
#ifndef KNOWN_SEGMENTS
#define KNOWN_SEGMENTS 0
#define SEGMENT_LENGTH IMPLICIT_LENGTH
#endif

enum { LANES = 1 };

typedef double lanes[LANES];
typedef bool lane_flags[LANES];
typedef int entry_index;

struct group {
    bool is_warp;
};

#define GROUP_CODE static __device__ __forceinline__
#define GROUP_LOOP GROUP_CODE
#define GROUP_ARRAY(name) lanes name[SEGMENT_LENGTH + 2]
#define EACH_LANE(lane) for (int lane = 0; (lane) < LANES; (lane)++)

GROUP_CODE entry_index group_length(struct group) {
    return SEGMENT_LENGTH;
}

GROUP_CODE bool is_warp(struct group group) {
    return KNOWN_SEGMENTS ? KNOWN_SEGMENTS == WARP : group.is_warp;
}

GROUP_CODE int group_size(struct group group) {
    return KNOWN_SEGMENTS ? KNOWN_SEGMENTS : (group.is_warp ? WARP : (int)blockDim.x);
}

GROUP_CODE bool group_is_long(struct group) {
    return false;
}

GROUP_CODE entry_index group_tile(struct group) {
    return SEGMENT_LENGTH;
}

GROUP_CODE int group_first(struct group) {
    return (int)threadIdx.x;
}

GROUP_CODE void group_wait(struct group group) {
    if (is_warp(group))
        __syncwarp();
    else
        __syncthreads();
}

// In a kernel that calls functions, the compiler cannot tell that a warp is together, and gives
// each shuffle a second, slow copy. So those compiled for a problem go through shared memory.
GROUP_CODE void group_exchange(struct group group, int distance, const lanes first,
                               const lanes last, lanes before, lanes after) {
    int behind = ((int)threadIdx.x - distance) & (group_size(group) - 1);
    int ahead = ((int)threadIdx.x + distance) & (group_size(group) - 1);
    if (is_warp(group) && !KNOWN_SEGMENTS) {
        before[0] = __shfl_sync(~0U, last[0], behind);
        after[0] = __shfl_sync(~0U, first[0], ahead);
        return;
    }
    enum { SIZE = KNOWN_SEGMENTS ? KNOWN_SEGMENTS : MAX_IMPLICIT_THREADS };
    __shared__ double firsts[SIZE], lasts[SIZE];
    group_wait(group);
    firsts[threadIdx.x] = first[0];
    lasts[threadIdx.x] = last[0];
    group_wait(group);
    before[0] = lasts[behind];
    after[0] = firsts[ahead];
}

GROUP_CODE double group_max(struct group group, double value) {
    value = warp_max(value);
    if (is_warp(group))
        return value;
    __shared__ double of_warp[MAX_IMPLICIT_THREADS / WARP];
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_max(of_warp[threadIdx.x & (group_size(group) / WARP - 1)]);
}

GROUP_CODE bool group_any(struct group group, bool holds) {
    return is_warp(group) ? __any_sync(~0U, holds) : __syncthreads_or(holds);
}

// Registers have no addresses, so these look at every entry in turn.
GROUP_CODE double value_at(lanes *array, entry_index at, int) {
    double value = 0;
    UNROLLED
    for (int i = 0; i < SEGMENT_LENGTH + 2; i++)
        value = either(i == at, array[i][0], value);
    return value;
}

GROUP_CODE void set_at(lanes *array, entry_index at, int, double value) {
    UNROLLED
    for (int i = 0; i < SEGMENT_LENGTH + 2; i++)
        array[i][0] = either(i == at, value, array[i][0]);
}

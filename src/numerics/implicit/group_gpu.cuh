// group.h on the GPU: a warp or a block, with a segment in each thread's registers.
#pragma once

#include "backend/cuda/launch.h"

enum { LANES = 1 };

typedef double lanes[LANES];
typedef int entry_index;

struct group {
    bool is_warp;
};

#define GROUP_CODE static __device__ __forceinline__
#define GROUP_LOOP GROUP_CODE
#define GROUP_ARRAY(name) lanes name[IMPLICIT_LENGTH + 2]
#define EACH_LANE(lane) for (int lane = 0; (lane) < LANES; (lane)++)

GROUP_CODE entry_index group_length(struct group) {
    return IMPLICIT_LENGTH;
}

GROUP_CODE int group_size(struct group group) {
    return group.is_warp ? WARP : (int)blockDim.x;
}

GROUP_CODE int group_first() {
    return (int)threadIdx.x;
}

GROUP_CODE void group_exchange(struct group group, int distance, const lanes first,
                               const lanes last, lanes before, lanes after) {
    int behind = ((int)threadIdx.x - distance) & (group_size(group) - 1);
    int ahead = ((int)threadIdx.x + distance) & (group_size(group) - 1);
    if (group.is_warp) {
        before[0] = __shfl_sync(~0U, last[0], behind);
        after[0] = __shfl_sync(~0U, first[0], ahead);
        return;
    }
    __shared__ double firsts[MAX_IMPLICIT_THREADS], lasts[MAX_IMPLICIT_THREADS];
    __syncthreads();
    firsts[threadIdx.x] = first[0];
    lasts[threadIdx.x] = last[0];
    __syncthreads();
    before[0] = lasts[behind];
    after[0] = firsts[ahead];
}

GROUP_CODE double warp_max(double value) {
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2)
        value = fmax(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}

GROUP_CODE double group_max(struct group group, double value) {
    value = warp_max(value);
    if (group.is_warp)
        return value;
    __shared__ double of_warp[MAX_IMPLICIT_THREADS / WARP];
    __syncthreads();
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    return warp_max(of_warp[threadIdx.x & (blockDim.x / WARP - 1)]);
}

GROUP_CODE bool group_any(struct group group, bool holds) {
    return group.is_warp ? __any_sync(~0U, holds) : __syncthreads_or(holds);
}

// Registers have no addresses, so these look at every entry in turn.
GROUP_CODE double value_at(lanes *array, entry_index at, int) {
    double value = 0;
    UNROLLED
    for (int i = 0; i < IMPLICIT_LENGTH + 2; i++)
        value = either(i == at, array[i][0], value);
    return value;
}

GROUP_CODE void set_at(lanes *array, entry_index at, int, double value) {
    UNROLLED
    for (int i = 0; i < IMPLICIT_LENGTH + 2; i++)
        array[i][0] = either(i == at, value, array[i][0]);
}

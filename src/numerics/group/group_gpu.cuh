// group.h for a short group on the GPU: a block, with a segment in each thread's registers.
#pragma once

#include "numerics/group/thread.cuh"

enum { NEXT = 1, SHORT_LEVELS = KNOWN_LEVELS };

typedef int point_index;

struct group {};

GROUP_CODE entry_index group_length(struct group) {
    return KNOWN_LENGTH;
}

GROUP_CODE int group_size(struct group) {
    return KNOWN_THREADS;
}

GROUP_CODE bool group_is_long(struct group) {
    return false;
}

GROUP_CODE entry_index group_tile(struct group) {
    return KNOWN_LENGTH;
}

GROUP_CODE int group_first(struct group) {
    return (int)threadIdx.x;
}

GROUP_CODE void group_wait(struct group) {
    if (KNOWN_THREADS == WARP)
        __syncwarp();
    else
        __syncthreads();
}

GROUP_CODE void group_exchange(struct group group, int distance, const packed *first,
                               const packed *last, packed *before, packed *after) {
    int behind = ((int)threadIdx.x - distance) & (KNOWN_THREADS - 1);
    int ahead = ((int)threadIdx.x + distance) & (KNOWN_THREADS - 1);
    if (KNOWN_THREADS == WARP) {
        *before = __shfl_sync(~0U, *last, behind);
        *after = __shfl_sync(~0U, *first, ahead);
        return;
    }
    __shared__ double firsts[KNOWN_THREADS], lasts[KNOWN_THREADS];
    group_wait(group);
    firsts[threadIdx.x] = *first;
    lasts[threadIdx.x] = *last;
    group_wait(group);
    *before = lasts[behind];
    *after = firsts[ahead];
}

GROUP_CODE double group_max(struct group, double value) {
    return block_reduce<KNOWN_THREADS>(value, false);
}

GROUP_CODE double group_sum(struct group, double value) {
    return block_reduce<KNOWN_THREADS>(value, true);
}

GROUP_CODE bool group_any(struct group, bool holds) {
    return KNOWN_THREADS == WARP ? __any_sync(~0U, holds) : __syncthreads_or(holds);
}

// Registers have no addresses, so these look at every entry in turn.
GROUP_CODE double value_at(const packed *array, entry_index entry, int) {
    double value = 0;
    UNROLLED
    for (int i = 0; i < KNOWN_LENGTH + 2; i++)
        value = either(i == entry, array[i], value);
    return value;
}

GROUP_CODE void set_at(packed *array, entry_index entry, int, double value) {
    UNROLLED
    for (int i = 0; i < KNOWN_LENGTH + 2; i++)
        array[i] = either(i == entry, value, array[i]);
}

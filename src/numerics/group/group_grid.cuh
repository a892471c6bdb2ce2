// group.h for a long group on the GPU: every thread of a cooperative launch has a segment, in
// global memory.
#pragma once

#include "numerics/group/thread.cuh"

// A warp's threads have their like entries side by side, so that their accesses coalesce. Each
// thread's arrays begin at its own column.
enum { NEXT = WARP };

typedef int64_t point_index;

struct group {
    int length;
    struct grid_mailboxes *mailboxes;
};

#define MAY_BE_LONG

GROUP_CODE entry_index group_length(struct group group) {
    return group.length;
}

GROUP_CODE int group_levels(struct group) {
    return 0;
}

GROUP_CODE bool group_is_long(struct group) {
    return true;
}

GROUP_CODE entry_index group_tile(struct group) {
    return GPU_TILE;
}

GROUP_CODE int group_part(struct group) {
    return (int)blockIdx.x;
}

GROUP_CODE int group_parts(struct group) {
    return (int)gridDim.x;
}

GROUP_CODE int part_rank() {
    return (int)threadIdx.x;
}

GROUP_CODE int part_size() {
    return LONG_THREADS;
}

GROUP_CODE void part_wait() {
    __syncthreads();
}

GROUP_CODE int group_size(struct group group) {
    return group_parts(group) * LONG_THREADS;
}

GROUP_CODE int group_first(struct group group) {
    return group_part(group) * LONG_THREADS + part_rank();
}

// The blocks' additions sum to 2^31, so the counter's top bit flips when the last has arrived. That
// bit is also the turn, which says which of its two mailboxes a block writes next.
static __shared__ int turn;

GROUP_CODE void group_begin(struct group group) {
    if (part_rank() == 0)
        turn = (int)(*(volatile unsigned *)&group.mailboxes->arrivals >> 31);
    __syncthreads();
}

GROUP_CODE void group_wait(struct group group) {
    __syncthreads();
    if (part_rank() == 0) {
        unsigned *arrivals = &group.mailboxes->arrivals;
        __threadfence();
        unsigned before = atomicAdd(arrivals, blockIdx.x == 0 ? 0x80000001U - gridDim.x : 1U);
        while (!((*(volatile unsigned *)arrivals ^ before) >> 31))
            continue;
        __threadfence();
        turn ^= 1;
    }
    __syncthreads();
}

// Within a block the values go through shared memory, and only those of its two ends go further.
GROUP_CODE void group_exchange(struct group group, int, const packed *first, const packed *last,
                               packed *before, packed *after) {
    __shared__ double firsts[LONG_THREADS], lasts[LONG_THREADS];
    volatile double(*boxes)[2] = group.mailboxes->values[turn];
    int rank = part_rank();
    int parts = group_parts(group);
    firsts[rank] = *first;
    lasts[rank] = *last;
    if (rank == 0)
        boxes[blockIdx.x][0] = *first;
    if (rank == LONG_THREADS - 1)
        boxes[blockIdx.x][1] = *last;
    group_wait(group);
    *before = rank > 0 ? lasts[rank - 1] : boxes[(blockIdx.x + parts - 1) % parts][1];
    *after = rank < LONG_THREADS - 1 ? firsts[rank + 1] : boxes[(blockIdx.x + 1) % parts][0];
    __syncthreads();
}

// It has many callers, and is mostly waiting.
OUT_OF_LINE double reduce_parts(struct group group, double value, bool sums) {
    volatile double(*boxes)[2] = group.mailboxes->values[turn];
    value = block_reduce(sums ? value : greater(-INFINITY, value), sums);
    if (part_rank() == 0)
        boxes[blockIdx.x][0] = value;
    group_wait(group);
    value = sums ? 0 : value;
    for (int part = part_rank(); part < group_parts(group); part += LONG_THREADS)
        value = sums ? value + boxes[part][0] : greater(value, boxes[part][0]);
    return block_reduce(value, sums);
}

GROUP_CODE double group_max(struct group group, double value) {
    return reduce_parts(group, value, false);
}

GROUP_CODE double group_sum(struct group group, double value) {
    return reduce_parts(group, value, true);
}

GROUP_CODE bool group_any(struct group group, bool holds) {
    return group_max(group, holds) > 0;
}

GROUP_CODE double value_at(const packed *array, entry_index entry, int) {
    return array[entry * NEXT];
}

GROUP_CODE void set_at(packed *array, entry_index entry, int, double value) {
    array[entry * NEXT] = value;
}

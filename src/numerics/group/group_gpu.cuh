// group.h for a short group on the GPU, with a segment in each thread's registers. The group is one
// row of a block: blockDim.x threads, so one kernel serves members of many sizes. Up to a warp that
// is a power of two, and the block has a member in each row. Those members share nothing but their
// instructions, and go their own ways wherever their steps differ. A larger group is a whole block.
#pragma once

#include "numerics/group/thread.cuh"

enum { NEXT = 1 };

typedef int point_index;

struct group {};

// Steps with a constant matrix are little more than exchanges, and run twice as fast in a kernel
// that is compiled for its number of threads. For any other, KNOWN_GROUP_SIZE is 0.
PORTABLE int row_threads() {
    return KNOWN_GROUP_SIZE > 0 ? KNOWN_GROUP_SIZE : (int)blockDim.x;
}

GROUP_CODE entry_index group_length(struct group) {
    return KNOWN_LENGTH;
}

GROUP_CODE int group_size(struct group) {
    return row_threads();
}

GROUP_CODE int group_levels(struct group) {
    return 32 - __clz(row_threads() - 1);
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

PORTABLE int thread_in_block() {
    return (int)(threadIdx.y * row_threads() + threadIdx.x);
}

PORTABLE bool is_within_warp() {
    return row_threads() <= WARP;
}

// The lanes of a group that is within a warp.
PORTABLE unsigned group_lanes() {
    return ~0U >> (WARP - row_threads()) << threadIdx.y * row_threads() % WARP;
}

GROUP_CODE void group_wait(struct group) {
    if (is_within_warp())
        __syncwarp(group_lanes());
    else
        __syncthreads();
}

// A step's code is larger than a multiprocessor's instruction cache. So the members of a block
// begin each step together, and one fetch serves them all. This barrier may be reached at different
// times within a warp, and does not wait for threads that have finished.
GROUP_CODE void group_keep_pace(struct group) {
    if (is_within_warp())
        __barrier_sync(0);
}

// Gives `last` of the thread behind, and `first` of the one ahead.
OUT_OF_LINE double2 exchange_in_block(int distance, double first, double last) {
    extern __shared__ double shared_numbers[];
    double *firsts = shared_numbers;
    double *lasts = firsts + row_threads();
    int behind = (int)threadIdx.x - distance;
    int ahead = (int)threadIdx.x + distance;
    __syncthreads();
    firsts[threadIdx.x] = first;
    lasts[threadIdx.x] = last;
    __syncthreads();
    return {lasts[behind < 0 ? behind + row_threads() : behind],
            firsts[ahead < row_threads() ? ahead : ahead - row_threads()]};
}

GROUP_CODE void group_exchange(struct group, int distance, const packed *first, const packed *last,
                               packed *before, packed *after) {
    double2 found;
    if (is_within_warp()) {
        found.x = __shfl_sync(group_lanes(), *last, (int)threadIdx.x - distance, row_threads());
        found.y = __shfl_sync(group_lanes(), *first, (int)threadIdx.x + distance, row_threads());
    } else {
        found = exchange_in_block(distance, *first, *last);
    }
    *before = found.x;
    *after = found.y;
}

// The sum, or else the largest.
OUT_OF_LINE double group_reduce(double value, bool sums) {
    if (row_threads() >= WARP)
        return block_reduce(value, sums);
    ROLLED
    for (int distance = 1; distance < row_threads(); distance *= 2) {
        double other = __shfl_xor_sync(group_lanes(), value, distance);
        value = sums ? value + other : fmax(value, other);
    }
    return value;
}

GROUP_CODE double group_max(struct group, double value) {
    return group_reduce(value, false);
}

GROUP_CODE double group_sum(struct group, double value) {
    return group_reduce(value, true);
}

GROUP_CODE bool group_any(struct group, bool holds) {
    return is_within_warp() ? __any_sync(group_lanes(), holds) : __syncthreads_or(holds);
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

// How the implicit solver divides a member's points, and the memory for that; see group.h.
#pragma once

#include "base/portable.h"

enum {
    LONGEST_SHORT_GROUP = 4096, // In points.
    // A CPU's thread has as many segments with every instruction set, so that all give the same
    // bits. The levels are those of parallel cyclic reduction.
    CPU_LEVELS = 3,
    CPU_SEGMENTS = 1 << CPU_LEVELS,
    CPU_TILE = 128,
    GPU_TILE = 16
};

// A ring closes through at least one point of padding.
PORTABLE int64_t padded_points(int64_t points, bool is_ring) {
    return points + is_ring;
}

// Elements are always solved by a short group.
PORTABLE bool needs_long_group(int64_t padded, int degree) {
    return padded > LONGEST_SHORT_GROUP && degree == 1;
}

// Of each of a short group's segments.
PORTABLE int64_t short_segment_length(int64_t padded, int segments, int degree) {
    int64_t together = degree > 1 ? degree + 1 : 1;
    return max64(2, divide_up(padded, segments * together) * together);
}

// Of each of a long group's segments.
PORTABLE int64_t long_segment_length(int64_t padded, int tile, int64_t segments) {
    return divide_up(divide_up(padded, tile), segments) * tile;
}

// The entries of an array in memory. The odd number keeps like entries of different arrays out of
// the same cache set.
PORTABLE int64_t array_entries(int64_t length) {
    return (length + 2) | 1;
}

// What a GPU's thread takes of shared memory for so many arrays, of which some are bare; see
// operator.h. An odd number keeps the threads in different banks.
PORTABLE CONSTANT int shared_doubles(int arrays, int bare_arrays, int length) {
    return arrays > 0 ? (arrays * (length + 2) - 2 * bare_arrays) | 1 : 0;
}

// What a short group of so many threads takes of shared memory for its exchanges.
PORTABLE int exchange_doubles(int threads) {
    return threads > 32 ? 2 * threads : 0;
}

// The doubles in a node of linear/tree.h, for blocks of this order.
PORTABLE int tree_node_size(int order) {
    return 5 * order * order + 2 * order;
}

// Those that linear/tridiagonal.h keeps for a segment of a short group with so many levels.
PORTABLE CONSTANT int junction_factors_size(int order, int levels) {
    return (2 * levels + 1) * order * order;
}

PORTABLE CONSTANT int junction_matrix_size(int order) {
    return 5 * order * order;
}

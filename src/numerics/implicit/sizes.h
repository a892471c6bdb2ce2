// How the implicit kernel divides a chain, and the memory that it needs for that; see group.h.
#pragma once

#include "base/portable.h"
#include "numerics/implicit/scheme.h"

enum {
    LONGEST_SHORT_CHAIN = 4096, // In points.
    CPU_TILE = 128,
    GPU_TILE = 16,
    STEPPER_ARRAYS = 27 + MAX_STAGES - 1,
    TILE_BYTES_IN_TREE = 112
};

// A long chain always ends in some padding, so that a ring closes alike however it is divided.
PORTABLE int64_t long_chain_tiles(int64_t points, int tile) {
    return points / tile + 1;
}

// Of each of so many segments.
PORTABLE int64_t long_chain_length(int64_t points, int tile, int64_t segments) {
    return divide_up(long_chain_tiles(points, tile), segments) * tile;
}

// The entries of an array. The odd number keeps like entries of different arrays out of the same
// cache set.
PORTABLE int64_t array_entries(int64_t length) {
    return (length + 2) | 1;
}

PORTABLE int64_t long_chain_tree_bytes(int64_t points, int tile) {
    return (long_chain_tiles(points, tile) + 1) * TILE_BYTES_IN_TREE;
}

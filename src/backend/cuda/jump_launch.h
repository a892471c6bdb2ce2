// The kernels of a jump, and their argument. A thread takes one pole of one tile or branch.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/jump/ends.h"
#include "numerics/jump/uniform.h"

// A warp takes WARP_TILES tiles, and the branch that joins them.
enum { JUMP_THREADS = 64, WARP_TILES = WARP / POLES };

// The arrays, nodes and tables hold one member after another.
struct jump_launch {
    struct jump jump; // Its own tiles are those that have nodes here.
    struct records records;
    int members;
    struct jump_arrays arrays;
    int64_t pitch; // The points from one member to the next.
    struct chain_node *nodes;
    struct uniform_tables *tables;
    int64_t narrow, wide; // As in struct branch.
    int64_t items,
        apart; // A member has so many tiles or branches, which begin so many tiles apart.
};

enum tile_kind { PLAIN_TILES, TILES_WITH_SOURCE, UNIFORM_TILES };

#ifdef __cplusplus
extern "C" {
#endif

// Addresses for cudaLaunchKernel(). Those that do not `solve` reduce.
const void *jump_tables_kernel(void);
const void *jump_tiles_kernel(enum tile_kind kind, int real_bytes, bool solves);
const void *jump_branches_kernel(bool solves);
const void *jump_top_kernel(void);

#ifdef __cplusplus
}
#endif

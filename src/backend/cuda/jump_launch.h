// The kernels of a jump, and their argument. A thread takes one pole of one tile or branch.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/jump/ends.h"

enum { JUMP_THREADS = 128 };

// The arrays and the nodes hold one member after another.
struct jump_launch {
    struct jump jump; // Its own tiles are those that have nodes here.
    struct records records;
    int members;
    struct jump_arrays arrays;
    int64_t pitch; // The points from one member to the next.
    struct chain_node *nodes;
    struct shared_factors *shared; // NULL if no tiles share their factors.
    int64_t narrow, wide;          // As in struct branch.
};

// In the order in which they run. Each of the two passes has a form with sources after it.
enum jump_kernel {
    JUMP_SHARE,
    JUMP_REDUCE_TILES,
    JUMP_REDUCE_BRANCHES = JUMP_REDUCE_TILES + 2,
    JUMP_SOLVE_TOP,
    JUMP_SOLVE_BRANCHES,
    JUMP_SOLVE_TILES
};

#ifdef __cplusplus
extern "C" {
#endif

// An address for cudaLaunchKernel().
const void *jump_kernel(int which);

#ifdef __cplusplus
}
#endif

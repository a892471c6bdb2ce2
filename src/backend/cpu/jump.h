// The passes over a jump's tiles on one core, with the poles in the SIMD lanes.
#pragma once

#include "numerics/jump/jump.h"

// Each point of a pass waits for the one before, so a core takes several tiles in turn.
enum { TILES_TOGETHER = 2 };

// What passes between a tile and the tree.
struct tile_numbers {
    double level;
    struct for_poles link, ground[2], load[2]; // From the first pass.
    struct for_poles y[2];                     // For the second.
};

struct jump_job {
    const struct jump *jump;
    const struct stencil *stencil;
    struct jump_arrays arrays;
    struct uniform_tables *tables;
};

// Takes up to TILES_TOGETHER tiles, and a thread's workspace, which is aligned to 64 bytes.
typedef void tile_pass(const struct jump_job *job, struct span tiles, struct tile_numbers *numbers,
                       void *workspace);

// jump.simd.c defines one for each instruction set.
struct jump_engine {
    size_t workspace_bytes;
    tile_pass *reduce, *solve;
};

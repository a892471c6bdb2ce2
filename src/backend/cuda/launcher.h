// Picks the shape of kernel for some members, gets that kernel ready, and launches it.
#pragma once

#include "backend/cuda/compile.h"
#include "backend/cuda/kernels.h"

struct launcher {
    const struct workload *workload;
    const struct gpu *gpu;
    struct arena *arena;
    struct ready_kernel *ready; // A list.
};

struct layout {
    enum shape shape;
    int threads;
    int loaded;    // The points in a tile.
    int64_t depth; // The most steps that one launch should take.
    int per_warp;  // Members.
};

// For windows of so many points, of which the GPU works on `members` at once.
struct layout choose_layout(const struct launcher *launcher, const struct system *system,
                            int64_t points, int64_t members);

// Compiles or loads a kernel, the first time that it is asked for. NULL on failure.
const struct ready_kernel *launcher_kernel(struct launcher *launcher, const struct system *system,
                                           enum shape shape);
bool launcher_run(struct launcher *launcher, const struct system *system, struct layout layout,
                  struct launch *job, cudaStream_t stream);

// Gets the kernel of a shape ready, and launches it.
#pragma once

#include "backend/cuda/compile.h"
#include "backend/cuda/kernels.h"
#include "backend/gpu_layout.h"

struct launcher {
    const struct workload *workload;
    const struct gpu *gpu;
    struct arena *arena;
    struct ready_kernel *ready; // A list.
};

// Compiles or loads a kernel, the first time that it is asked for. NULL on failure.
const struct ready_kernel *launcher_kernel(struct launcher *launcher, const struct system *system,
                                           enum shape shape);
bool launcher_run(struct launcher *launcher, const struct system *system, struct layout layout,
                  struct launch *job, cudaStream_t stream);

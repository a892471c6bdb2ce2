// The kernel for a system with coefficient functions: printed from its formulas, compiled by NVRTC,
// cached on disk and loaded through the driver. Both libraries are opened only here, so diff1d
// starts without them.
#pragma once

#include <cuda.h>

#include "backend/cuda/calls.h"
#include "backend/gpu_plan.h"

// Calls a function of an opened library, with the type that its header declares.
#define CALL(library, function, ...)                                                               \
    ((__typeof__(&(function)))dlsym(library, #function))(__VA_ARGS__)

struct compiled_kernel {
    void *driver;
    CUmodule module;
    CUfunction function;
    __typeof__(&cuLaunchKernel) launch;
    bool is_cooperative; // Its blocks wait for each other, so all must run at once.
};

// The machine code for a GPU, or PTX for one that NVRTC does not know, in the arena. Needs no GPU.
// If `numbers_vary`, the formulas' numbers are read from each member's record, so the code serves
// every system with this one's signature.
const char *compile_kernel(const struct system *system, const struct gpu *gpu, int shape,
                           bool numbers_vary, struct arena *arena);

bool compiled_load(struct compiled_kernel *kernel, const char *code, int stage_bytes,
                   struct arena *arena);
bool compiled_launch(const struct compiled_kernel *kernel, dim3 grid, dim3 block, void **arguments,
                     size_t stage_bytes, cudaStream_t stream, struct error *error);

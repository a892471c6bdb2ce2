// Checked calls to the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include "base/arena.h"

bool cuda_succeeded(cudaError_t status, const char *call, struct error *error);

// CUDA(error, cudaMemcpy(...)) is true on success, and otherwise records what failed.
#define CUDA(error, call) cuda_succeeded(call, #call, error)

// These last until the arena is freed, and are NULL on failure. Waiting on such an event puts the
// thread to sleep; by default it would spin.
cudaEvent_t cuda_event(unsigned flags, struct arena *arena);
cudaStream_t cuda_stream(struct arena *arena);
void *cuda_pinned(size_t bytes, struct arena *arena);

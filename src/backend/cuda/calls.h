// Checked calls to the CUDA runtime.
#pragma once

#include <cuda_runtime_api.h>

#include "base/error.h"

bool cuda_succeeded(cudaError_t status, const char *call, struct error *error);

// CUDA(error, cudaMemcpy(...)) is true on success, and otherwise records what failed.
#define CUDA(error, call) cuda_succeeded(call, #call, error)

// Waiting on such an event puts the thread to sleep; by default it would spin.
bool cuda_event_create(cudaEvent_t *event, bool timed, struct error *error);
bool cuda_stream_create(cudaStream_t *stream, struct error *error);

// These accept one that was never created.
void cuda_event_destroy(cudaEvent_t event);
void cuda_stream_destroy(cudaStream_t stream);

#include "backend/cuda/calls.h"

#include <string.h>

bool cuda_succeeded(cudaError_t status, const char *call, struct error *error) {
    return status == cudaSuccess ||
           fail(error,
                "the GPU reported: %s (in %.*s). Run 'diff1d selftest', or use run.device = cpu",
                cudaGetErrorString(status), (int)strcspn(call, "("), call);
}

static void destroy_event(void *event) {
    cudaEventDestroy(event);
}

cudaEvent_t cuda_event(unsigned flags, struct arena *arena) {
    cudaEvent_t event = NULL;
    bool made = CUDA(arena->error, cudaEventCreateWithFlags(&event, flags | cudaEventBlockingSync));
    return made && arena_defer(arena, destroy_event, event) ? event : NULL;
}

static void destroy_stream(void *stream) {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
}

cudaStream_t cuda_stream(struct arena *arena) {
    cudaStream_t stream = NULL;
    bool made = CUDA(arena->error, cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    return made && arena_defer(arena, destroy_stream, stream) ? stream : NULL;
}

static void free_pinned(void *memory) {
    cudaFreeHost(memory);
}

void *cuda_pinned(size_t bytes, struct arena *arena) {
    void *memory = NULL;
    bool made = CUDA(arena->error, cudaMallocHost(&memory, bytes));
    return made && arena_defer(arena, free_pinned, memory) ? memory : NULL;
}

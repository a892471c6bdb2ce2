// Finds the GPU, and gets the memory for a back end on it.
#include <stdio.h>

#include "backend/cuda/engine.h"
#include "base/cache.h"
#include "base/text.h"

static int attribute(enum cudaDeviceAttr which, int index) {
    int value = 0;
    cudaDeviceGetAttribute(&value, which, index);
    return value;
}

static void describe(int index, const struct cudaDeviceProp *properties, struct gpu *gpu) {
    snprintf(gpu->name, sizeof gpu->name, "%s", properties->name);
    gpu->major = properties->major;
    gpu->minor = properties->minor;
    gpu->multiprocessors = properties->multiProcessorCount;
    gpu->shared_bytes = (int)properties->sharedMemPerBlockOptin;
    gpu->multiprocessor_shared_bytes = (int)properties->sharedMemPerMultiprocessor;
    gpu->identity = cache_hash(0, &properties->uuid, sizeof properties->uuid);
    gpu->copy_engines = properties->asyncEngineCount;
    int cores = 10 * gpu->major + gpu->minor <= 80 ? 64 : 128;
    gpu->single_rate = 1e3 * attribute(cudaDevAttrClockRate, index) * cores * gpu->multiprocessors;
    gpu->double_rate =
        gpu->single_rate / fmax(1, attribute(cudaDevAttrSingleToDoublePrecisionPerfRatio, index));
    gpu->bandwidth =
        2e3 * attribute(cudaDevAttrMemoryClockRate, index) * properties->memoryBusWidth / 8;
}

int gpu_count(void) {
    int count = 0;
    return cudaGetDeviceCount(&count) == cudaSuccess ? count : 0;
}

bool gpu_has_driver(void) {
    int driver = 0;
    return cudaDriverGetVersion(&driver) == cudaSuccess && driver > 0;
}

bool gpu_seems_present(void) {
    return gpu_has_driver() && cudaGetDeviceCount(&(int){0}) != cudaErrorNoDevice;
}

bool gpu_probe(int index, struct gpu *gpu, struct error *reason) {
    int count = 0;
    if (!gpu_has_driver())
        return fail(reason, "no NVIDIA driver is installed");
    struct cudaDeviceProp properties;
    struct cudaFuncAttributes kernel;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    cudaError_t status = cudaGetDeviceCount(&count);
    if (status == cudaSuccess && index >= count)
        return fail(reason, "there is no GPU %d", index);
    status = status ? status : cudaSetDevice(index);
    status = status ? status : cudaGetDeviceProperties(&properties, index);
    status = status ? status : cudaFuncGetAttributes(&kernel, vector_add_kernel());
    status = status ? status : cudaMemGetInfo(&free_bytes, &total_bytes);
    if (status != cudaSuccess)
        return fail(reason, "%s", cudaGetErrorString(status));
    *gpu = (struct gpu){
        .index = index, .free_bytes = (double)free_bytes, .total_bytes = (double)total_bytes};
    describe(index, &properties, gpu);
    return true;
}

static void free_allocation(void *allocation) {
    cudaFree(allocation);
}

struct backend *gpu_create(const struct workload *workload, const struct gpu *gpu,
                           struct gpu_plan *plan, struct arena *arena,
                           const struct messenger *messenger) {
    struct error *error = arena->error;
    void *allocation = NULL;
    cudaError_t status = cudaSetDevice(gpu->index);
    while (status == cudaSuccess) {
        double bytes = gpu_plan_bytes(plan, workload);
        status = cudaMalloc(&allocation, (size_t)bytes);
        if (status != cudaErrorMemoryAllocation)
            break;
        cudaGetLastError();
        warn(messenger, "the GPU could not give %s; planning for less", bytes_text(bytes).text);
        status = gpu_plan(workload, gpu, 0.6 * bytes, plan, error) ? cudaSuccess : status;
    }
    if (!cuda_succeeded(status, "cudaMalloc", error) ||
        !arena_defer(arena, free_allocation, allocation))
        return NULL;
    struct backend backend = {
        .workload = workload, .error = error, .capacity = plan->members, .slots = plan->slots};
    struct engine engine = {backend, *gpu, *plan, allocation, .arena = arena};
    return plan->streamed ? streamed_create(&engine, messenger) : resident_create(&engine);
}

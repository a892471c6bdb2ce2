// The simplest use of everything that the solver needs of a machine: memory, copies, a kernel,
// pinned buffers and streams.
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/calls.h"
#include "backend/cuda/kernels.h"
#include "backend/gpu.h"
#include "base/machine.h"

enum { THREADS = 256, BLOCKS = 8192, STREAMS = 4, CHUNKS = 32, A = 0, B, C, VECTORS };

struct bench {
    int64_t length;
    size_t bytes;       // Of one vector.
    int *host, *device; // a, b and c, end to end.
    cudaStream_t streams[STREAMS];
    struct error *error;
};

static bool copy(const struct bench *bench, int vector, struct span part, cudaStream_t stream) {
    int *host = bench->host + vector * bench->length + part.first;
    int *device = bench->device + vector * bench->length + part.first;
    return CUDA(bench->error,
                cudaMemcpyAsync(vector == C ? host : device, vector == C ? device : host,
                                (size_t)span_size(part) * sizeof(int), cudaMemcpyDefault, stream));
}

static bool add(const struct bench *bench, struct span part, cudaStream_t stream) {
    int *a = bench->device + part.first;
    int *b = a + bench->length;
    int *c = b + bench->length;
    int64_t length = span_size(part);
    void *arguments[] = {&a, &b, &c, &length};
    return CUDA(bench->error, cudaLaunchKernel(vector_add_kernel(), (dim3){BLOCKS, 1, 1},
                                               (dim3){THREADS, 1, 1}, arguments, 0, stream));
}

// Waits for the streams, and gives the rate at which so many vectors have passed since `began`.
static bool finish(const struct bench *bench, double began, double vectors, double *rate) {
    for (int i = 0; i < STREAMS; i++)
        if (!CUDA(bench->error, cudaStreamSynchronize(bench->streams[i])))
            return false;
    *rate = vectors * (double)bench->bytes / (clock_seconds() - began);
    return true;
}

// Also spoils every copy of the data but the host's inputs, so the next round proves itself.
static bool verify(const struct bench *bench, const char *form) {
    int *c = bench->host + C * bench->length;
    for (int64_t i = 0; i < bench->length; i++)
        if (c[i] != 3 * i)
            return fail(
                bench->error,
                "%s vector add is wrong: c[%lld] is %d, not %lld. The GPU or its driver is faulty",
                form, (long long)i, c[i], 3 * (long long)i);
    memset(c, 0xFF, bench->bytes);
    double unused = 0;
    return CUDA(bench->error,
                cudaMemsetAsync(bench->device, 0xFF, VECTORS * bench->bytes, bench->streams[0])) &&
           finish(bench, 0, 0, &unused);
}

static bool add_whole(const struct bench *bench, double *upload_rate, double *kernel_rate) {
    enum { REPEATS = 10 };
    struct span all = {0, bench->length};
    cudaStream_t stream = bench->streams[0];
    double unused = 0;
    double began = clock_seconds();
    if (!copy(bench, A, all, stream) || !copy(bench, B, all, stream) ||
        !finish(bench, began, 2, upload_rate) || !add(bench, all, stream) ||
        !finish(bench, 0, 0, &unused))
        return false;
    began = clock_seconds();
    for (int i = 0; i < REPEATS; i++)
        if (!add(bench, all, stream))
            return false;
    return finish(bench, began, VECTORS * REPEATS, kernel_rate) && copy(bench, C, all, stream) &&
           finish(bench, 0, 0, &unused) && verify(bench, "whole");
}

static bool add_streamed(const struct bench *bench, int streams, double *rate) {
    double began = clock_seconds();
    for (int i = 0; i < CHUNKS; i++) {
        struct span part =
            span_piece((struct span){0, bench->length}, divide_up(bench->length, CHUNKS), i);
        cudaStream_t stream = bench->streams[i % streams];
        if (!copy(bench, A, part, stream) || !copy(bench, B, part, stream) ||
            !add(bench, part, stream) || !copy(bench, C, part, stream))
            return false;
    }
    return finish(bench, began, VECTORS, rate) && verify(bench, "streamed");
}

static bool run_all(struct bench *bench, struct vector_add_rates *rates) {
    for (int64_t i = 0; i < bench->length; i++) {
        bench->host[i] = (int)i;
        bench->host[bench->length + i] = (int)(2 * i);
        bench->host[C * bench->length + i] = -1;
    }
    if (!CUDA(bench->error, cudaMalloc((void **)&bench->device, VECTORS * bench->bytes)) ||
        !add_whole(bench, &rates->pageable, &rates->kernel) ||
        !CUDA(bench->error,
              cudaHostRegister(bench->host, VECTORS * bench->bytes, cudaHostRegisterDefault)))
        return false;
    rates->streams = STREAMS;
    bool right = add_whole(bench, &rates->pinned, &rates->kernel) &&
                 add_streamed(bench, 1, &rates->one_stream) &&
                 add_streamed(bench, STREAMS, &rates->many_streams);
    cudaHostUnregister(bench->host);
    return right;
}

bool gpu_vector_add(int64_t length, struct vector_add_rates *rates, struct error *error) {
    struct arena arena = {.error = error};
    struct bench bench = {.length = length, .bytes = (size_t)length * sizeof(int), .error = error};
    bench.host = arena_array(&arena, VECTORS, bench.bytes);
    for (int i = 0; i < STREAMS; i++)
        bench.streams[i] = cuda_stream(&arena);
    bool right = !failed(error) && run_all(&bench, rates);
    cudaFree(bench.device);
    arena_free(&arena);
    return right;
}

#include "backend/cuda/kernels.h"

// A grid-stride loop: any grid covers any length.
static __global__ void add(const int *a, const int *b, int *c, int64_t length) {
    int64_t stride = (int64_t)gridDim.x * blockDim.x;
#pragma unroll 4
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; i < length; i += stride)
        c[i] = a[i] + b[i];
}

const void *vector_add_kernel(void) {
    return (const void *)add;
}

// The largest of a warp's values, which every thread of the warp gets.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/reciprocal.cuh"

#if __CUDA_ARCH__ >= 800
// The hardware finds the largest of 32-bit integers. So this takes the upper half of the bits, then
// the lower, with those of a negative number flipped to put them in order.
static __device__ __forceinline__ double warp_max(double value) {
    int flip = __double2hiint(value) >> 31;
    int upper = __double2hiint(value) ^ (flip & 0x7fffffff);
    int top = __reduce_max_sync(~0U, upper);
    unsigned lower = __reduce_max_sync(~0U, upper == top ? __double2loint(value) ^ flip : 0U);
    flip = top >> 31;
    return __hiloint2double(top ^ (flip & 0x7fffffff), (int)lower ^ flip);
}
#else
static __device__ __forceinline__ double warp_max(double value) {
    UNROLLED
    for (int distance = 1; distance < WARP; distance *= 2)
        value = fmax(value, __shfl_xor_sync(~0U, value, distance));
    return value;
}
#endif

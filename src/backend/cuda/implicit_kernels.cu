#include "backend/cuda/implicit_kernel.cuh"
#include "backend/cuda/kernels.h"

template <int SHAPE> static KERNEL(HAS_SOURCE, SHAPE) advance(const __grid_constant__ launch job) {
    advance_members<HAS_SOURCE, SHAPE>(job);
}

const void *implicit_kernel(int shape) {
    const void *const shapes[] = {
        (const void *)advance<SHAPE_CONSTANT_WARP>, (const void *)advance<SHAPE_CONSTANT_BLOCK>,
        (const void *)advance<SHAPE_GENERAL_WARP>, (const void *)advance<SHAPE_GENERAL_BLOCK>};
    return shapes[shape - SHAPE_CONSTANT_WARP];
}

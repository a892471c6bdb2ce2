#include "backend/cuda/kernels.h"
#include "backend/cuda/tile_kernel.cuh"

template <int VARIANT, int SHAPE>
static KERNEL(VARIANT, SHAPE) advance(const __grid_constant__ launch job) {
    advance_members<VARIANT, SHAPE>(job);
}

template <int VARIANT, int SHAPE = SHAPE_WIDE> static const void *of_shape(int shape) {
    if constexpr (shape_suits(SHAPE, VARIANT, sizeof(real)))
        if (shape == SHAPE)
            return (const void *)advance<VARIANT, SHAPE>;
    if constexpr (SHAPE > 0)
        return of_shape<VARIANT, SHAPE - 1>(shape);
    else
        return nullptr;
}

#define VARIANT_CASE(variant)                                                                      \
    case variant:                                                                                  \
        return of_shape<variant>(shape);

const void *PRECISE(stencil_kernel)(int variant, int shape) {
    switch (variant) {
        BUILT_IN_VARIANTS(VARIANT_CASE)
    default:
        return nullptr;
    }
}

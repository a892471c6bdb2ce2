#include "backend/cuda/implicit_kernel.cuh"
#include "backend/cuda/kernels.h"

template <int FORM, int SHAPE> static KERNEL(FORM, SHAPE) advance(const __grid_constant__ launch job) {
    advance_chain<FORM, SHAPE>(job);
}

template <int FORM> static const void *of_shape(int shape) {
    return shape == SHAPE_IMPLICIT_WARP ? (const void *)advance<FORM, SHAPE_IMPLICIT_WARP>
                                        : (const void *)advance<FORM, SHAPE_IMPLICIT_BLOCK>;
}

const void *implicit_kernel(int form, int shape) {
    return (form & FORM_SOURCE) ? of_shape<FORM_SOURCE>(shape) : of_shape<0>(shape);
}

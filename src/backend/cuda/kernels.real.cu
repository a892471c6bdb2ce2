#include "backend/cuda/snapshot_kernels.cuh"
#include "backend/cuda/tile_kernel.cuh"

template <int FORM, int SHAPE>
static KERNEL(FORM, SHAPE) advance(const __grid_constant__ launch job) {
    advance_chain<FORM, SHAPE>(job);
}

template <int FORM, int SHAPE = SHAPE_WIDE> static const void *of_shape(int shape) {
    if constexpr (shape_suits(SHAPE, FORM, sizeof(real)))
        if (shape == SHAPE)
            return (const void *)advance<FORM, SHAPE>;
    if constexpr (SHAPE > 0)
        return of_shape<FORM, SHAPE - 1>(shape);
    else
        return nullptr;
}

#define FORM_CASE(form)                                                                            \
    case form:                                                                                     \
        return of_shape<form>(shape);

static const void *tile(int form, int shape) {
    switch (form) {
        LAWLESS_FORMS(FORM_CASE)
    default:
        return nullptr;
    }
}

struct kernels PRECISE(kernels)(void) {
    return {tile, (const void *)summarise, (const void *)collect, (const void *)gather};
}

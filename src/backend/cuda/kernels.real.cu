#include "backend/cuda/snapshot_kernels.cuh"
#include "backend/cuda/tile_kernel.cuh"

template <int FORM, int SHAPE>
static KERNEL(FORM, SHAPE) advance(const __grid_constant__ launch job) {
    advance_chain<FORM, SHAPE>(job);
}

template <int FORM> static const void *of_shape(int shape) {
    const void *const shapes[] = {
        (const void *)advance<FORM, SHAPE_WARP_2>, (const void *)advance<FORM, SHAPE_WARP_4>,
        (const void *)advance<FORM, SHAPE_WARP_8>, (const void *)advance<FORM, SHAPE_NARROW>,
        (const void *)advance<FORM, SHAPE_WIDE>};
    return shapes[shape];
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

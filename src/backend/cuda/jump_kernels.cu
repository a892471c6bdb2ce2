// The kernels of a jump on the GPU. Those here work on its tree and its tables.
#include "backend/cuda/jump_tiles.cuh"
#include "backend/cuda/jump_uniform.cuh"
#include "numerics/jump/uniform_tables.h"

static __global__ void make_tables(const __grid_constant__ jump_launch job) {
    struct place place = place_in(job);
    if (!has_work(job, place))
        return;
    struct uniform_tables *tables = job.tables + place.member;
    uniform_factor(&job.jump, stencil_at(job, place), tables, place.pole);
    __syncwarp();
    for (int point = place.pole; point < SEGMENT; point += POLES)
        uniform_weigh(&job.jump, tables, point);
}

template <bool SOLVES>
static __global__ void pass_branches(const __grid_constant__ jump_launch job) {
    struct place place = place_in(job);
    struct branch branch = {place.stretch, job.narrow, job.wide};
    if (!has_work(job, place))
        return;
    if (SOLVES)
        chain_substitute(place.chain, branch);
    else
        chain_reduce(place.chain, branch);
}

static __global__ void solve_top(const __grid_constant__ jump_launch job) {
    struct place place = place_in(job);
    if (!has_work(job, place))
        return;
    struct device_member &record = *record_at(job.records, place.member);
    double inflows[2];
    jump_solve_top(&job.jump, record.stencil.boundaries, place.chain, job.narrow, place.pole,
                   inflows);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        double sum = 0;
        for (int pole = 0; pole < POLES; pole++)
            sum += __shfl_sync(~0U, inflows[side], pole, POLES);
        if (place.pole == 0)
            flux_integral_add(&record.state.inflows[side], sum);
    }
}

const void *jump_tables_kernel(void) {
    return (const void *)make_tables;
}

template <typename REAL, bool SOLVES> static const void *tiles_kernel(enum tile_kind kind) {
    const void *const kernels[] = {(const void *)pass_tiles<REAL, false, SOLVES>,
                                   (const void *)pass_tiles<REAL, true, SOLVES>,
                                   (const void *)pass_uniform_tiles<REAL, SOLVES>};
    return kernels[kind];
}

const void *jump_tiles_kernel(enum tile_kind kind, int real_bytes, bool solves) {
    if (real_bytes == sizeof(float))
        return solves ? tiles_kernel<float, true>(kind) : tiles_kernel<float, false>(kind);
    return solves ? tiles_kernel<double, true>(kind) : tiles_kernel<double, false>(kind);
}

const void *jump_branches_kernel(bool solves) {
    return solves ? (const void *)pass_branches<true> : (const void *)pass_branches<false>;
}

const void *jump_top_kernel(void) {
    return (const void *)solve_top;
}

// Moves a tile between global memory and the threads' registers, through shared memory. Global
// memory is fast when neighbouring threads touch neighbouring points, while each thread wants a
// run of points of its own; shared memory turns the one into the other.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/real.h"

// A block's tile and a thread's place in it.
struct place {
    struct span load, keep;
    struct strands strands;
    int strand; // A thread beyond the last strand shadows it, and keeps nothing.
    int start;  // Of the strand, within the tile.
    int owned;  // Its rows that are not copies.
    bool ring;  // The tile is a whole ring.
};

extern __shared__ __align__(16) unsigned char stage_bytes[];

static __device__ __forceinline__ struct place find_place(const launch &job, int rows) {
    struct place place;
    place.keep = span_piece(job.produce, job.kept, blockIdx.x);
    place.ring = job.wraps && job.loaded == job.chain.points && gridDim.x == 1;
    // A tile that would stick out of the window slides back in, so all tiles are full.
    int64_t first = place.keep.first - job.leg.sweeps;
    if (!job.wraps || place.ring)
        first = greatest(job.window.first, least(first, job.window.end - job.loaded));
    place.load = {first, first + job.loaded};
    place.strands = strands_deal(job.loaded, rows);
    place.strand = min((int)threadIdx.x, place.strands.count - 1);
    place.start = strand_start(place.strands, place.strand);
    place.owned =
        place.strand < (int)threadIdx.x ? 0 : rows - (place.strand < place.strands.shorts);
    return place;
}

static __device__ __forceinline__ int64_t chain_start(const launch &job) {
    return blockIdx.y * span_size(job.window);
}

// Where the tile's point `offset` lies in the window's arrays.
static __device__ __forceinline__ int64_t entry(const launch &job, const place &place, int offset) {
    return wrap_point(place.load.first + offset - job.window.first, span_size(job.window));
}

template <int THREADS>
static __device__ __forceinline__ void fetch(real *to, const real *from, int count, int threads) {
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += THREADS ? THREADS : threads) {
#if __CUDA_ARCH__ >= 800
        // Bypasses the registers, so that all of a thread's loads are in flight at once.
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(
                         (unsigned)__cvta_generic_to_shared(to + i)),
                     "l"(from + i), "n"(sizeof(real))
                     : "memory");
#else
        to[i] = from[i];
#endif
    }
}

// THREADS is the block's size if that is fixed, else 0. The tile stays in shared memory.
template <int ROWS, int THREADS>
static __device__ __forceinline__ void load_rows(const launch &job, const place &place,
                                                 const void *array, real *rows) {
    real *stage = (real *)stage_bytes;
    const real *from = (const real *)array + chain_start(job);
    int64_t first = entry(job, place, 0);
    int before_seam = (int)least(job.loaded, span_size(job.window) - first);
    __syncthreads();
    fetch<THREADS>(stage, from + first, before_seam, blockDim.x);
    fetch<THREADS>(stage + before_seam, from, job.loaded - before_seam, blockDim.x);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        rows[row] = stage[place.start + row];
}

template <int ROWS, int THREADS>
static __device__ __forceinline__ void store_rows(const launch &job, const place &place,
                                                  const real *rows, void *array) {
    real *stage = (real *)stage_bytes;
    __syncthreads();
    if (place.owned > 0) {
#pragma unroll
        for (int row = 0; row < ROWS - 1; row++)
            stage[place.start + row] = rows[row];
    }
    if (place.owned == ROWS)
        stage[place.start + ROWS - 1] = rows[ROWS - 1];
    __syncthreads();
    const real *from = stage + (place.keep.first - place.load.first);
    real *to = (real *)array + chain_start(job) + (place.keep.first - job.window.first);
    int count = (int)span_size(place.keep);
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += THREADS ? THREADS : blockDim.x)
        to[i] = from[i];
}

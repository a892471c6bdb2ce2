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
    int chain;  // The thread's, within the launch,
    int seat;   // and among the block's,
    int seats;  // which has so many.
};

extern __shared__ __align__(16) unsigned char stage_bytes[];

static __device__ __forceinline__ struct place find_place(const launch &job, int rows,
                                                          bool is_warp) {
    struct place place;
    place.keep = span_piece(job.produce, job.kept, blockIdx.x);
    place.ring = job.wraps && job.loaded == job.chain.points && gridDim.x == 1;
    // A tile that would stick out of the window slides back in, so all tiles are full.
    int64_t first = place.keep.first - job.leg.sweeps;
    if (!job.wraps || place.ring)
        first = greatest(job.window.first, least(first, job.window.end - job.loaded));
    place.load = {first, first + job.loaded};
    place.strands = strands_deal(job.loaded, rows);
    int first_chain = (int)blockIdx.y * (is_warp ? job.abreast : 1);
    place.seats = is_warp ? min(job.abreast, job.chains - first_chain) : 1;
    int thread = min((int)threadIdx.x, place.seats * place.strands.count - 1);
    place.seat = is_warp ? thread / place.strands.count : 0;
    place.chain = first_chain + place.seat;
    place.strand = thread - place.seat * place.strands.count;
    place.start = strand_start(place.strands, place.strand);
    place.owned = thread < (int)threadIdx.x ? 0 : rows - (place.strand < place.strands.shorts);
    return place;
}

// Chains that share a block are whole, and lie side by side in shared memory as in global.
static __device__ __forceinline__ real *own_stage(const launch &job, const place &place) {
    return (real *)stage_bytes + place.seat * job.loaded;
}

static __device__ __forceinline__ int64_t block_start(const launch &job, const place &place) {
    return (place.chain - place.seat) * span_size(job.window);
}

// Where the tile's point `offset` lies in its chain's part of the window's arrays.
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
    const real *from = (const real *)array + block_start(job, place);
    int64_t first = entry(job, place, 0);
    int count = place.seats * job.loaded;
    int before_seam = (int)least(count, place.seats * span_size(job.window) - first);
    __syncthreads();
    fetch<THREADS>(stage, from + first, before_seam, blockDim.x);
    fetch<THREADS>(stage + before_seam, from, count - before_seam, blockDim.x);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
#pragma unroll
    for (int row = 0; row < ROWS; row++)
        rows[row] = own_stage(job, place)[place.start + row];
}

template <int ROWS, int THREADS>
static __device__ __forceinline__ void store_rows(const launch &job, const place &place,
                                                  const real *rows, void *array) {
    real *stage = (real *)stage_bytes;
    __syncthreads();
    if (place.owned > 0) {
#pragma unroll
        for (int row = 0; row < ROWS - 1; row++)
            own_stage(job, place)[place.start + row] = rows[row];
    }
    if (place.owned == ROWS)
        own_stage(job, place)[place.start + ROWS - 1] = rows[ROWS - 1];
    __syncthreads();
    const real *from = stage + (place.keep.first - place.load.first);
    real *to = (real *)array + block_start(job, place) + (place.keep.first - job.window.first);
    int count = place.seats * (int)span_size(place.keep);
#pragma unroll 8
    for (int i = threadIdx.x; i < count; i += THREADS ? THREADS : blockDim.x)
        to[i] = from[i];
}

// Moves a tile between global memory and the threads' registers, through shared memory. Global
// memory is fast when neighbouring threads touch neighbouring points, while each thread wants a
// segment of its own; shared memory turns the one into the other.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/real.h"
#include "numerics/tiling.h"

// A block's tile and a thread's place in it.
struct place {
    struct span load, keep;
    struct segments segments;
    int segment;       // A thread beyond the last segment repeats it, and keeps nothing.
    int start;         // Of the segment, within the tile.
    int owned;         // The number of its entries that are not copies.
    bool wraps;        // The tile is a whole periodic domain.
    int member;        // The thread's member, counted within the launch.
    int local_member;  // The same, counted within the block.
    int local_members; // The number of members in the block.
};

extern __shared__ __align__(16) unsigned char stage_bytes[];

static __device__ __forceinline__ struct place find_place(const launch &job, int length,
                                                          bool is_warp) {
    struct place place;
    place.keep = span_piece(job.produce, job.kept, blockIdx.x);
    place.wraps = job.wraps && job.loaded == job.stencil.points && gridDim.x == 1;
    // A tile that would stick out of the window slides back in, so all tiles are full.
    int64_t first = place.keep.first - job.steps.count;
    if (!job.wraps || place.wraps)
        first = max64(job.window.first, min64(first, job.window.end - job.loaded));
    place.load = {first, first + job.loaded};
    place.segments = segments_divide(job.loaded, length);
    int first_member = (int)blockIdx.y * (is_warp ? job.per_block : 1);
    place.local_members = is_warp ? min(job.per_block, job.members - first_member) : 1;
    int thread = min((int)threadIdx.x, place.local_members * place.segments.count - 1);
    place.local_member = is_warp ? thread / place.segments.count : 0;
    place.member = first_member + place.local_member;
    place.segment = thread - place.local_member * place.segments.count;
    place.start = segment_start(place.segments, place.segment);
    place.owned = thread < (int)threadIdx.x ? 0 : length - (place.segment < place.segments.shorts);
    return place;
}

// Members that share a block are whole, and lie side by side in shared memory as in global.
static __device__ __forceinline__ real *own_stage(const launch &job, const place &place) {
    return (real *)stage_bytes + place.local_member * job.loaded;
}

static __device__ __forceinline__ int64_t block_start(const launch &job, const place &place) {
    return (place.member - place.local_member) * span_size(job.window);
}

// Where the tile's point `offset` lies in its member's part of the window's arrays.
static __device__ __forceinline__ int64_t entry(const launch &job, const place &place, int offset) {
    return wrap_point(place.load.first + offset - job.window.first, span_size(job.window));
}

template <int THREADS>
static __device__ __forceinline__ void fetch(real *to, const real *from, int count, int threads) {
#pragma unroll 8
    for (int k = threadIdx.x; k < count; k += THREADS ? THREADS : threads) {
#if __CUDA_ARCH__ >= 800
        // Bypasses the registers, so that all of a thread's loads are in flight at once.
        asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(
                         (unsigned)__cvta_generic_to_shared(to + k)),
                     "l"(from + k), "n"(sizeof(real))
                     : "memory");
#else
        to[k] = from[k];
#endif
    }
}

// THREADS is the block's size if that is fixed, else 0. The tile stays in shared memory.
template <int LENGTH, int THREADS>
static __device__ __forceinline__ void load_segments(const launch &job, const place &place,
                                                     const void *array, real *entries) {
    real *stage = (real *)stage_bytes;
    const real *from = (const real *)array + block_start(job, place);
    int64_t first = entry(job, place, 0);
    int count = place.local_members * job.loaded;
    int before_seam = (int)min64(count, place.local_members * span_size(job.window) - first);
    __syncthreads();
    fetch<THREADS>(stage, from + first, before_seam, blockDim.x);
    fetch<THREADS>(stage + before_seam, from, count - before_seam, blockDim.x);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
    __syncthreads();
#pragma unroll
    for (int i = 0; i < LENGTH; i++)
        entries[i] = own_stage(job, place)[place.start + i];
}

template <int LENGTH, int THREADS>
static __device__ __forceinline__ void store_segments(const launch &job, const place &place,
                                                      const real *entries, void *array) {
    real *stage = (real *)stage_bytes;
    __syncthreads();
    if (place.owned > 0) {
#pragma unroll
        for (int i = 0; i < LENGTH - 1; i++)
            own_stage(job, place)[place.start + i] = entries[i];
    }
    if (place.owned == LENGTH)
        own_stage(job, place)[place.start + LENGTH - 1] = entries[LENGTH - 1];
    __syncthreads();
    const real *from = stage + (place.keep.first - place.load.first);
    real *to = (real *)array + block_start(job, place) + (place.keep.first - job.window.first);
    int count = place.local_members * (int)span_size(place.keep);
#pragma unroll 8
    for (int k = threadIdx.x; k < count; k += THREADS ? THREADS : blockDim.x)
        to[k] = from[k];
}

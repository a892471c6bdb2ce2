// Before each step, every thread gives its edge values to its two neighbours. A thread with no
// neighbour on one side gets its own value back, so nothing flows there.
#pragma once

#include "backend/cuda/staging.cuh"

// Between the warps of a block, through shared memory. Two sets of slots take turns, so one barrier
// a step is enough.
template <int THREADS> struct block_exchange {
    int from_before, from_after;

    __device__ block_exchange(const place &place) {
        int last = place.segments.count - 1;
        from_before = THREADS + place.segment - 1;
        from_after = place.segment + 1;
        if (place.segment == 0)
            from_before = place.wraps ? THREADS + last : 0;
        if (place.segment == last)
            from_after = place.wraps ? 0 : THREADS + last;
    }

    __device__ __forceinline__ void exchange_edges(int turn, real first, real last, real &before,
                                                   real &after) const {
        __shared__ real slots[2][2 * THREADS];
        slots[turn][threadIdx.x] = first;
        slots[turn][THREADS + threadIdx.x] = last;
        __syncthreads();
        before = slots[turn][from_before];
        after = slots[turn][from_after];
    }
};

// Within one warp, by shuffles, which need no barrier.
struct warp_exchange {
    int from_before, from_after;
    bool none_before, none_after;

    __device__ warp_exchange(const place &place) {
        int last = place.segments.count - 1;
        int first_lane = place.local_member * place.segments.count;
        from_before = first_lane + (place.segment == 0 ? last : place.segment - 1);
        from_after = first_lane + (place.segment == last ? 0 : place.segment + 1);
        none_before = place.segment == 0 && !place.wraps;
        none_after = place.segment == last && !place.wraps;
    }

    __device__ __forceinline__ void exchange_edges(int, real first, real last, real &before,
                                                   real &after) const {
        before = __shfl_sync(~0U, last, from_before);
        after = __shfl_sync(~0U, first, from_after);
        before = none_before ? first : before;
        after = none_after ? last : after;
    }
};

template <int THREADS> struct exchange_for {
    typedef block_exchange<THREADS> type;
};

template <> struct exchange_for<WARP> {
    typedef warp_exchange type;
};

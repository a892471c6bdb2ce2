// Before each sweep, every thread gives its edge values to its two neighbours. A thread with no
// neighbour on one side gets its own value back, so nothing flows there.
#pragma once

#include "backend/cuda/staging.cuh"

// Between the warps of a block, through shared memory. Two sets of slots take turns, so one
// barrier a sweep is enough.
template <int THREADS> struct block_exchange {
    int from_before, from_after;

    __device__ block_exchange(const place &place) {
        int last = place.strands.count - 1;
        from_before = THREADS + place.strand - 1;
        from_after = place.strand + 1;
        if (place.strand == 0)
            from_before = place.ring ? THREADS + last : 0;
        if (place.strand == last)
            from_after = place.ring ? 0 : THREADS + last;
    }

    __device__ __forceinline__ void trade(int turn, real first, real last, real &before,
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
        int last = place.strands.count - 1;
        int first_lane = place.seat * place.strands.count;
        from_before = first_lane + (place.strand == 0 ? last : place.strand - 1);
        from_after = first_lane + (place.strand == last ? 0 : place.strand + 1);
        none_before = place.strand == 0 && !place.ring;
        none_after = place.strand == last && !place.ring;
    }

    __device__ __forceinline__ void trade(int, real first, real last, real &before,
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

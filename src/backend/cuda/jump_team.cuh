// What the kernels of a jump share. The POLES neighbouring threads that take one tile or branch are
// a *team*.
#pragma once

#include "backend/cuda/jump_launch.h"

#define DEVICE static __device__ __forceinline__

enum { TEAMS = JUMP_THREADS / POLES };

// A thread's place: a member, one of its tiles or the first tile of a branch, and a pole.
struct place {
    int member, pole;
    int64_t stretch; // Counted among the jump's own tiles.
    struct chain chain;
};

DEVICE struct place place_in(const jump_launch &job) {
    unsigned team = blockIdx.x * TEAMS + threadIdx.x / POLES;
    int member = (int)(team / (unsigned)job.items);
    int pole = (int)(threadIdx.x % POLES);
    int64_t count = span_size(job.jump.own);
    return {member, pole, team % (unsigned)job.items * job.apart,
            jump_chain(job.nodes + member * (count + 1) * POLES, count, pole)};
}

DEVICE bool has_work(const jump_launch &job, struct place place) {
    return place.member < job.members && place.stretch < place.chain.count;
}

DEVICE const struct stencil *stencil_at(const jump_launch &job, struct place place) {
    return &record_at(job.records, place.member)->stencil;
}

// The level of a tile, from each thread's part of its range of w.
DEVICE double team_level(double lowest, double highest) {
    unsigned team = ((1U << POLES) - 1) << (threadIdx.x % WARP / POLES * POLES);
    UNROLLED
    for (int distance = 1; distance < POLES; distance *= 2) {
        lowest = lesser(lowest, __shfl_xor_sync(team, lowest, distance));
        highest = greater(highest, __shfl_xor_sync(team, highest, distance));
    }
    return tile_level(lowest, highest);
}

// The tiles' kernels also take the lowest levels of the tree, while its nodes are in the cache.
template <bool SOLVES> DEVICE void pass_warp_branch(const jump_launch &job, struct place place) {
    int worker = (int)(place.stretch & (job.wide - 1));
    struct branch branch = {place.stretch - worker, 1, job.wide};
    for (int64_t level = 1; level < job.wide; level *= 2) {
        if (SOLVES)
            chain_substitute_level(place.chain, branch, job.wide / 2 / level, worker, WARP_TILES);
        __syncwarp();
        if (!SOLVES)
            chain_reduce_level(place.chain, branch, level, worker, WARP_TILES);
    }
}

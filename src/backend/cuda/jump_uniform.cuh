// The two passes over a uniform slab's inner tiles on the GPU.
#pragma once

#include "backend/cuda/jump_team.cuh"

// The padding keeps neighbouring teams in different banks of shared memory.
struct padded_tile {
    struct uniform_tile tile;
    double padding[POLES];
};

template <typename REAL, bool SOLVES>
static __global__ void __launch_bounds__(JUMP_THREADS, 6)
    pass_uniform_tiles(const __grid_constant__ jump_launch job) {
    enum { EACH = LONGEST_TILE / POLES };
    __shared__ padded_tile tiles[TEAMS];
    struct place place = place_in(job);
    if (!has_work(job, place))
        return;
    struct uniform_tile *tile = &tiles[threadIdx.x / POLES].tile;
    const struct uniform_tables *tables = job.tables + place.member;
    int64_t number = job.jump.own.first + place.stretch;
    bool is_inner = is_uniform_tile(&job.jump, 0, number);
    REAL *w = (REAL *)job.arrays.w + place.member * job.pitch + number * LONGEST_TILE -
              job.arrays.first + place.pole;

    // The first and last tile go through the motions, so that their warp stays together.
    double own[EACH];
    UNROLLED
    for (int i = 0; i < EACH; i++)
        own[i] = is_inner ? w[i * POLES] : 0;
    struct tile_junctions junctions;
    if (SOLVES) {
        pass_warp_branch<true>(job, place);
        junctions = tile_junctions(place.chain, place.stretch);
    } else {
        double lowest = INFINITY;
        double highest = -INFINITY;
        UNROLLED
        for (int i = 0; i < EACH; i++) {
            lowest = lesser(lowest, own[i]);
            highest = greater(highest, own[i]);
        }
        junctions.level = team_level(lowest, highest);
    }
    UNROLLED
    for (int i = 0; i < EACH; i++)
        tile->w[i * POLES + place.pole] = own[i] - junctions.level;
    __syncwarp();

    if (!SOLVES) {
        struct growing_port port = uniform_port(tables, tile, place.pole);
        if (is_inner)
            *chain_node(place.chain, place.stretch) = node_of(port, junctions.level);
        pass_warp_branch<false>(job, place);
        return;
    }
    uniform_junctions(tables, tile, junctions.y, place.pole);
    __syncwarp();
    double sums[SEGMENT][2];
    uniform_points(tables, tile, 0, SEGMENT, place.pole, sums);
    UNROLLED
    for (int i = 0; i < EACH; i++)
        if (is_inner)
            w[i * POLES] = (REAL)jumped_w(sums[i / 2][i % 2], junctions.level);
}

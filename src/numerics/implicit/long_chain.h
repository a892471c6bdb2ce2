// Solves for the last points of a long group's tiles, which are the junctions of two_port.h. It
// always treats the chain as a ring, since the couplings across two ends are simply 0.
#pragma once

#ifndef __CUDACC__
#include <assert.h>
#endif

#include "numerics/implicit/elimination.h"
#include "numerics/implicit/real_scalar.h"
#include "numerics/two_port.h"

// From eliminate(): the equations of a tile's first and last point.
struct tile_equations {
    double first_row_sum, first_ahead, last_row_sum, last_behind, last_ahead;
};

static_assert(sizeof(struct chain_node) + sizeof(struct tile_equations) <= TILE_BYTES_IN_TREE, "");

GROUP_CODE struct chain tree_chain(const struct tridiagonal *matrix) {
    struct chain chain = {(struct chain_node *)matrix->tree, 1, matrix->tiles};
    return chain;
}

GROUP_CODE struct tile_equations *tree_equations(const struct tridiagonal *matrix) {
    return (struct tile_equations *)(chain_node(tree_chain(matrix), matrix->tiles) + 1);
}

// The number of the tile that begins at an entry.
GROUP_CODE int64_t tile_at(struct group group, entry_index begin, int lane) {
    return ((group_first(group) + lane) * group_length(group) + begin - 1) / group_tile(group);
}

GROUP_CODE void long_chain_factor(struct group group, struct tridiagonal *matrix, lanes *mass) {
    EACH_TILE(group, begin) {
        struct reduced first;
        struct reduced last;
        eliminate(group, matrix, mass, begin, &first, &last);
        for (int lane = 0; lane < LANES; lane++) {
            struct tile_equations own = {first.row_sum[lane], first.ahead[lane], last.row_sum[lane],
                                         last.behind[lane], last.ahead[lane]};
            if (tile_at(group, begin, lane) < matrix->tiles)
                tree_equations(matrix)[tile_at(group, begin, lane)] = own;
        }
    }
    group_wait(group);
}

// The last point of the tile before is coupled to this tile's first, and so takes a share of that
// point's equation.
GROUP_CODE void put_in_tree(const struct tridiagonal *matrix, int64_t tile, double first_load,
                            double last_load) {
    struct tile_equations own = tree_equations(matrix)[tile];
    double share = tree_equations(matrix)[(tile > 0 ? tile : matrix->tiles) - 1].last_ahead;
    struct two_port port = {{share * own.first_row_sum, own.last_row_sum},
                            {share * own.first_ahead, own.last_behind},
                            {share * first_load, last_load}};
    struct chain_node *node = chain_node(tree_chain(matrix), tile);
    node->level[LEFT] = node->level[RIGHT] = 0;
    node->port = port;
}

// The threads of one part share each level of a branch.
GROUP_CODE void reduce_together(struct chain chain, struct branch branch) {
    ROLLED
    for (int64_t width = branch.narrow; width < branch.wide; width *= 2) {
        chain_reduce_level(chain, branch, width, part_rank(), part_size());
        part_wait();
    }
}

GROUP_CODE void substitute_together(struct chain chain, struct branch branch) {
    ROLLED
    for (int64_t width = branch.wide / 2; width >= branch.narrow; width /= 2) {
        chain_substitute_level(chain, branch, width, part_rank(), part_size());
        part_wait();
    }
}

// The parts take branches in turn, and the first of them solves the top.
GROUP_CODE void solve_tree(struct group group, struct chain chain) {
    int64_t wide = 2 * (int64_t)part_size();
    while (wide * wide < chain.count)
        wide *= 2;
    int64_t apart = wide * group_parts(group);
    group_wait(group);
    for (struct branch own = {wide * group_part(group), 1, wide}; own.first < chain.count;
         own.first += apart)
        reduce_together(chain, own);
    group_wait(group);
    if (group_part(group) == 0) {
        reduce_together(chain, chain_top(chain, wide));
        if (part_rank() == 0)
            chain_solve_ring(chain);
        part_wait();
        substitute_together(chain, chain_top(chain, wide));
    }
    group_wait(group);
    for (struct branch own = {wide * group_part(group), 1, wide}; own.first < chain.count;
         own.first += apart)
        substitute_together(chain, own);
    group_wait(group);
}

// It ends by waiting, so that no thread can overwrite a junction that another has yet to read.
GROUP_CODE void long_chain_solve(struct group group, const struct tridiagonal *matrix, lanes *d) {
    struct chain chain = tree_chain(matrix);
    entry_index last = group_tile(group) - 1;
    EACH_TILE(group, begin) {
        lanes first;
        eliminate_right_side(group, matrix, d, begin, first);
        for (int lane = 0; lane < LANES; lane++)
            if (tile_at(group, begin, lane) < chain.count)
                put_in_tree(matrix, tile_at(group, begin, lane), first[lane],
                            d[begin + last][lane]);
    }
    solve_tree(group, chain);
    EACH_TILE(group, begin) {
        for (int lane = 0; lane < LANES; lane++) {
            int64_t tile = tile_at(group, begin, lane);
            if (begin == 1)
                d[0][lane] = chain_node(chain, tile)->junction.value;
            d[begin + last][lane] = chain_node(chain, tile + 1)->junction.value;
        }
        substitute_back(group, matrix, d, begin);
    }
    group_wait(group);
}

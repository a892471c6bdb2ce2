// The loops of jump_tree.h, for each instruction set. In a plain build each fused multiply-add
// would be a call to the C library.
#define ONE_LANE

#include "backend/jump_tree.h"
#include "base/simd.h"
#include "numerics/jump/uniform_tables.h"

static void reduce(struct jump_nodes own, struct branch branch) {
    for (int pole = 0; pole < POLES; pole++)
        chain_reduce(jump_chain(own.nodes, own.count, pole), branch);
}

static void substitute(struct jump_nodes own, struct branch branch) {
    for (int pole = 0; pole < POLES; pole++)
        chain_substitute(jump_chain(own.nodes, own.count, pole), branch);
}

static void solve_top(const struct jump *jump, const struct boundary boundaries[2],
                      struct jump_nodes own, int64_t narrow, double inflows[2]) {
    inflows[LEFT] = inflows[RIGHT] = 0;
    for (int pole = 0; pole < POLES; pole++) {
        double part[2];
        jump_solve_top(jump, boundaries, jump_chain(own.nodes, own.count, pole), narrow, pole,
                       part);
        inflows[LEFT] += part[LEFT];
        inflows[RIGHT] += part[RIGHT];
    }
}

static void make_tables(const struct jump *jump, const struct stencil *stencil,
                        struct uniform_tables *tables) {
    for (int pole = 0; pole < POLES; pole++)
        uniform_factor(jump, stencil, tables, pole);
    for (int point = 0; point < SEGMENT; point++)
        uniform_weigh(jump, tables, point);
}

const struct jump_tree_loops SIMD_NAME(JUMP_TREE) = {reduce, substitute, solve_top, make_tables};

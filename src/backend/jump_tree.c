#include "backend/jump_tree.h"

#include "base/simd.h"

extern const struct jump_tree_loops SIMD_NAMES(JUMP_TREE);
static const struct jump_tree_loops *const LOOPS[] = {SIMD_NAMES(&JUMP_TREE)};

void jump_tree_reduce(struct jump_nodes own, struct branch branch) {
    LOOPS[own.simd]->reduce(own, branch);
}

void jump_tree_substitute(struct jump_nodes own, struct branch branch) {
    LOOPS[own.simd]->substitute(own, branch);
}

void jump_make_tables(const struct jump *jump, const struct stencil *stencil, enum simd simd,
                      struct uniform_tables *tables) {
    if (has_uniform_tiles(stencil->variant, jump->points))
        LOOPS[simd]->make_tables(jump, stencil, tables);
}

static bool solve_with_ranks(const struct jump *jump, struct jump_nodes own, int64_t narrow,
                             const struct jump_exchange *exchange, double inflows[2]) {
    int64_t wide = exchange->tiles_each / own.tiles_each;
    for (int64_t first = 0; first < own.count; first += wide)
        jump_tree_reduce(own, (struct branch){first, narrow, wide});
    if (!exchange->solve(exchange->context, jump, own, inflows))
        return false;
    for (int64_t first = 0; first < own.count; first += wide)
        jump_tree_substitute(own, (struct branch){first, narrow, wide});
    return true;
}

bool jump_tree_solve(const struct jump *jump, const struct boundary boundaries[2],
                     struct jump_nodes own, int64_t narrow, const struct jump_exchange *exchange,
                     double inflows[2]) {
    if (exchange)
        return solve_with_ranks(jump, own, narrow, exchange, inflows);
    LOOPS[own.simd]->solve_top(jump, boundaries, own, narrow, inflows);
    return true;
}

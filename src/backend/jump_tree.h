// The part of a jump's tree that the host solves: all of it for the CPU, and its top for a domain
// that is streamed or shared by ranks.
#pragma once

#include "backend/backend.h"
#include "numerics/jump/ends.h"
#include "numerics/jump/uniform.h"

// The nodes of a back end's own tiles, in host memory, and one more for the last junction.
struct jump_nodes {
    struct chain_node *nodes; // POLES for each stretch.
    int64_t count;            // Of stretches.
    int64_t tiles_each;       // A power of two.
    enum simd simd;           // The instruction set to work on them with.
};

static inline size_t jump_nodes_bytes(int64_t count) {
    return (size_t)(count + 1) * POLES * sizeof(struct chain_node);
}

// As chain_reduce() and chain_substitute(), for every pole.
void jump_tree_reduce(struct jump_nodes own, struct branch branch);
void jump_tree_substitute(struct jump_nodes own, struct branch branch);

// Makes the tables for a uniform slab's tiles, if it has such tiles.
void jump_make_tables(const struct jump *jump, const struct stencil *stencil, enum simd simd,
                      struct uniform_tables *tables);

// How ranks solve the top of the tree together.
struct jump_exchange {
    int64_t tiles_each; // They exchange two-ports of so many tiles.
    // Solves the junctions around those two-ports. False if any rank has failed.
    bool (*solve)(void *context, const struct jump *jump, struct jump_nodes own, double inflows[2]);
    void *context;
};

// The most tiles that may be joined into one two-port before jump_tree_solve().
static inline int64_t jump_widest_branch(const struct jump_exchange *exchange) {
    return exchange ? exchange->tiles_each : (int64_t)1 << 60;
}

// Solves the junctions around two-ports that each cover `narrow` stretches, and gives the jump's
// flux integrals. `exchange` is NULL if these are all of the domain's.
bool jump_tree_solve(const struct jump *jump, const struct boundary boundaries[2],
                     struct jump_nodes own, int64_t narrow, const struct jump_exchange *exchange,
                     double inflows[2]);

// jump_tree.simd.c defines these for each instruction set.
struct jump_tree_loops {
    void (*reduce)(struct jump_nodes own, struct branch branch);
    void (*substitute)(struct jump_nodes own, struct branch branch);
    void (*solve_top)(const struct jump *jump, const struct boundary boundaries[2],
                      struct jump_nodes own, int64_t narrow, double inflows[2]);
    void (*make_tables)(const struct jump *jump, const struct stencil *stencil,
                        struct uniform_tables *tables);
};

// Queues the kernels of a jump. They work on the jump's own tiles, which must lie in the window.
#pragma once

#include "backend/cuda/engine.h"
#include "backend/jump_tree.h"

// Makes the tables for a uniform slab's tiles. It comes before the others.
bool jump_prepare(const struct engine *engine, const struct window *window,
                  const struct jump *jump);

// A whole jump of members that lie on the GPU.
bool jump_whole(const struct engine *engine, const struct window *window, const struct jump *jump);

// Pinned memory for the top of the tree, above two-ports of `tiles_each` tiles. That number must be
// the same in every call.
bool jump_top_nodes(struct engine *engine, const struct jump *jump, int64_t tiles_each,
                    struct jump_nodes *top);

// These take one member's jump in parts, with the top of the tree on the host. `top` is pinned, and
// begins with the node of the jump's first own tile.
//
// jump_reduce() makes two-ports of top.tiles_each tiles, and jump_fetch() copies those to `top`.
// Once the host has solved their junctions, jump_finish() solves the rest.
bool jump_reduce(const struct engine *engine, const struct window *window, const struct jump *jump,
                 int64_t tiles_each);
bool jump_fetch(const struct engine *engine, const struct window *window, struct jump_nodes top);
bool jump_finish(const struct engine *engine, const struct window *window, const struct jump *jump,
                 struct jump_nodes top);

// Solves the top on the host, and adds the flux integrals to the member's record. Every stream must
// be idle.
bool jump_solve_on_host(const struct engine *engine, const struct jump *jump,
                        struct jump_nodes top);

#include "backend/jump_ranks.h"

#include <string.h>

struct message {
    struct span blocks;
    struct chain_node nodes[];
};

static void copy_stretch(struct chain_node *to, int64_t place, const struct chain_node *from,
                         int64_t stretch) {
    memcpy(to + place * POLES, from + stretch * POLES, POLES * sizeof *to);
}

static bool solve(void *context, const struct jump *jump, struct jump_nodes part,
                  double inflows[2]) {
    const struct jump_ranks *own = context;
    int64_t tiles_each = own->exchange.tiles_each;
    int64_t apart = tiles_each / part.tiles_each;
    struct span blocks = {jump->own.first / tiles_each, divide_up(jump->own.end, tiles_each)};
    struct message *sent = (struct message *)own->sent;
    sent->blocks = blocks;
    for (int64_t i = 0; i < span_size(blocks); i++)
        copy_stretch(sent->nodes, i, part.nodes, i * apart);
    if (!ranks_agree(own->ranks, own->error))
        return false;
    ranks_transport(own->ranks)->gather_all(sent, own->received, own->message_bytes);

    for (int rank = 0; rank < ranks_count(own->ranks); rank++) {
        const struct message *got = (struct message *)(own->received + rank * own->message_bytes);
        for (int64_t i = 0; i < span_size(got->blocks); i++)
            copy_stretch(own->blocks.nodes, got->blocks.first + i, got->nodes, i);
    }
    jump_tree_solve(jump, own->whole->stencil.boundaries, own->blocks, 1, NULL, inflows);
    for (int64_t i = 0; i <= span_size(blocks); i++)
        copy_stretch(part.nodes, min64(i * apart, part.count), own->blocks.nodes, blocks.first + i);
    return true;
}

bool jump_ranks_create(struct jump_ranks *own, const struct system *whole,
                       const struct subdomain *subdomain, struct ranks *ranks,
                       struct arena *arena) {
    struct jump jump;
    jump_cover(&jump, &whole->stencil);
    int64_t tiles_each = subdomain->jump_block / jump.length;
    int64_t count = divide_up(jump.tiles, tiles_each);
    int64_t most = divide_up(jump.points, ranks_count(ranks) * subdomain->jump_block) + 1;
    size_t bytes = sizeof(struct message) + jump_nodes_bytes(most);
    *own = (struct jump_ranks){
        {tiles_each, solve, own},
        whole,
        subdomain,
        ranks,
        arena->error,
        bytes,
        arena_array(arena, 1, bytes),
        arena_array(arena, (size_t)ranks_count(ranks), bytes),
        {arena_array(arena, 1, jump_nodes_bytes(count)), count, tiles_each, whole->formulas.simd}};
    return !failed(arena->error);
}

struct jump jump_ranks_share(const struct jump_ranks *own, struct jump jump) {
    struct span owned = own->whole->owned;
    int64_t block = own->subdomain->jump_block;
    int64_t tiles_each = own->exchange.tiles_each;
    jump_cover(&jump, &own->whole->stencil);
    jump.own.first = min64(owned.first / block, own->blocks.count - 1) * tiles_each;
    jump.own.end = min64(divide_up(owned.end, block) * tiles_each, jump.tiles);
    jump.origin = own->subdomain->window.first;
    return jump;
}

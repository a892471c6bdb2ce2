// A jump of a domain that ranks share. Each rank reduces its blocks of tiles to two-ports, and
// sends them to all the others. Then each solves the top of the tree for itself. A block on the
// border between two subdomains is computed by both ranks.
#pragma once

#include "backend/jump_tree.h"
#include "base/ranks.h"
#include "discretize/subdomain.h"

struct jump_ranks {
    struct jump_exchange exchange;
    const struct system *whole;
    const struct subdomain *subdomain;
    struct ranks *ranks;
    struct error *error;
    size_t message_bytes;
    char *sent, *received;
    struct jump_nodes blocks; // Of the whole domain.
};

bool jump_ranks_create(struct jump_ranks *own, const struct system *whole,
                       const struct subdomain *subdomain, struct ranks *ranks, struct arena *arena);

// The jump, with the tiles that this rank solves.
struct jump jump_ranks_share(const struct jump_ranks *own, struct jump jump);

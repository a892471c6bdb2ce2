// One domain on several ranks. Each advances its subdomain on a back end of its own, which knows
// nothing of the others, and exchanges halos with its neighbours between passes. Rank 0 gets the
// merged reductions.
#pragma once

#include "backend/backend.h"
#include "base/ranks.h"
#include "discretize/subdomain.h"

// `inner` is the back end for the subdomain's part.
struct backend *distributed_create(struct system *whole, struct subdomain *subdomain,
                                   struct backend *inner, struct ranks *ranks, struct arena *arena);

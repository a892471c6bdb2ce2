// The processes of one run. Every function also takes NULL, for a process that is alone.
//
// Ranks make the same collective calls in the same order, until one fails. That one returns to the
// top and calls ranks_conclude(). All collective calls look alike on the wire, so whichever the
// others have reached tells them of the failure, and they return too.
#pragma once

#include "base/arena.h"
#include "base/span.h"
#include "base/transport.h"

struct ranks;

// NULL if there is no memory.
struct ranks *ranks_create(const struct transport *transport, struct arena *arena);

// For a process that is alone, only `rank`, `count` and their local forms are set.
const struct transport *ranks_transport(const struct ranks *ranks);

static inline int ranks_count(const struct ranks *ranks) {
    return ranks_transport(ranks)->count;
}

// Whether this is rank 0, which writes the file and prints the messages.
static inline bool ranks_lead(const struct ranks *ranks) {
    return ranks_transport(ranks)->rank == 0;
}

// This rank's part of so many items, when they are divided evenly and in order.
struct span ranks_share(const struct ranks *ranks, int64_t items);

enum ranks_operation {
    RANKS_MIN,
    RANKS_MAX,
    RANKS_SUM,
    RANKS_ARGMIN // All the values of the first rank whose first value is smallest.
};

enum { MAX_REDUCED_VALUES = 8 };

// Collective, like MPI_Allreduce. If any rank has failed, it returns false on every rank, and gives
// each the error of the first that failed.
bool ranks_reduce(struct ranks *ranks, enum ranks_operation operation, double *values, int count,
                  struct error *error);

// Collective. True if no rank has failed.
static inline bool ranks_agree(struct ranks *ranks, struct error *error) {
    return ranks_reduce(ranks, RANKS_SUM, NULL, 0, error);
}

// Collective. The number of ranks, this one among them, that give the same hash.
int ranks_count_alike(struct ranks *ranks, uint64_t hash, struct error *error);

// Collective. Gives every rank the message of the first rank that has one.
bool ranks_first_message(struct ranks *ranks, struct error *message, struct error *error);

// Every rank's last call, however the run went. All end with the first rank's status.
void ranks_conclude(struct ranks *ranks, struct error *error);

// Between the writers' threads.
void ranks_send(const struct ranks *ranks, int to, const void *bytes, size_t size);
void ranks_receive(const struct ranks *ranks, int from, void *bytes, size_t size);

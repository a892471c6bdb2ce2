// The processes of one run. Every function also takes NULL, for a process that is alone.
//
// Ranks make the same collective calls in the same order, until one fails. That one returns to the
// top and calls ranks_conclude(). All collective calls look alike on the wire, so whichever the
// others have reached tells them of the failure, and they return too.
#pragma once

#include "base/arena.h"
#include "base/transport.h"

enum { COMBINED_VALUES = 8 };

struct ranks;

// NULL for want of memory, too.
struct ranks *ranks_create(const struct transport *transport, struct arena *arena);

// Its numbers alone may be used if there is no network.
const struct transport *ranks_transport(const struct ranks *ranks);

static inline int ranks_count(const struct ranks *ranks) {
    return ranks_transport(ranks)->count;
}

// The first rank writes the file, and speaks for all.
static inline bool ranks_lead(const struct ranks *ranks) {
    return ranks_transport(ranks)->rank == 0;
}

// Where a rank's even share of so many items begins.
int64_t ranks_share(const struct ranks *ranks, int64_t items, int rank);

// Collective. Replaces the first `minima` values by their least over the ranks, and the next `sums`
// by their sum. If any rank has failed, all get the error of the first such rank, and false.
bool ranks_combine(struct ranks *ranks, double *values, int minima, int sums, struct error *error);

static inline bool ranks_agree(struct ranks *ranks, struct error *error) {
    return ranks_combine(ranks, NULL, 0, 0, error);
}

// Every rank's last call, however the run went. All end with the first rank's status.
void ranks_conclude(struct ranks *ranks, struct error *error);

// Between the writers' threads.
void ranks_send(const struct ranks *ranks, int to, const void *bytes, size_t size);
void ranks_receive(const struct ranks *ranks, int from, void *bytes, size_t size);

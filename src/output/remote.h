// How the other ranks' results reach the sink of rank 0. For each snapshot, each of their writer
// threads sends its writes and then an end mark, and rank 0's writer receives them rank by rank.
#pragma once

#include "base/ranks.h"
#include "output/sink.h"

enum { REMOTE_MESSAGE_BYTES = 4 << 20 };

struct remote_sink {
    struct sink sink;
    const struct ranks *ranks;
};

void remote_sink_open(struct remote_sink *remote, const struct datasets *datasets,
                      const struct ranks *ranks);

// Every rank's writer calls this after each snapshot. On rank 0 it passes the others' writes to
// `sink`, or drops them if that is NULL, and takes on their errors. `buffer` has
// REMOTE_MESSAGE_BYTES.
void remote_gather(const struct ranks *ranks, struct sink *sink, void *buffer, struct error *error);

#include "output/remote.h"

// Precedes each write's values. An empty block is the end mark, and the rank's error follows it.
struct heading {
    int id, value_bytes;
    struct block block;
};

static bool send_block(struct sink *sink, int id, struct block block, int value_bytes,
                       const void *values, struct error *error) {
    (void)error;
    const struct ranks *ranks = ((struct remote_sink *)sink)->ranks;
    for (int64_t index = 0;; index++) {
        struct heading heading = {id, value_bytes,
                                  block_piece(block, REMOTE_MESSAGE_BYTES / value_bytes, index)};
        if (block_size(heading.block) == 0)
            return true;
        ranks_send(ranks, 0, &heading, sizeof heading);
        ranks_send(ranks, 0,
                   (const char *)values + block_offset(block, heading.block) * value_bytes,
                   (size_t)(block_size(heading.block) * value_bytes));
    }
}

void remote_sink_open(struct remote_sink *remote, const struct datasets *datasets,
                      const struct ranks *ranks) {
    *remote = (struct remote_sink){{datasets, .write = send_block}, ranks};
}

static void receive_from(const struct ranks *ranks, int rank, struct sink *sink, void *buffer,
                         struct error *error) {
    for (;;) {
        struct heading heading;
        ranks_receive(ranks, rank, &heading, sizeof heading);
        if (block_size(heading.block) == 0)
            break;
        ranks_receive(ranks, rank, buffer,
                      (size_t)(block_size(heading.block) * heading.value_bytes));
        if (sink && !failed(error))
            sink->write(sink, heading.id, heading.block, heading.value_bytes, buffer, error);
    }
    struct error theirs;
    ranks_receive(ranks, rank, &theirs, sizeof theirs);
    if (!failed(error))
        *error = theirs;
}

void remote_gather(const struct ranks *ranks, struct sink *sink, void *buffer,
                   struct error *error) {
    if (!ranks_lead(ranks)) {
        ranks_send(ranks, 0, &(struct heading){0}, sizeof(struct heading));
        ranks_send(ranks, 0, error, sizeof *error);
        return;
    }
    for (int rank = 1; rank < ranks_count(ranks); rank++)
        receive_from(ranks, rank, sink, buffer, error);
}

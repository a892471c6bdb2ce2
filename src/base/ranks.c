#include "base/ranks.h"

#include <math.h>

struct ballot {
    diff1d_status status;
    double values[COMBINED_VALUES];
};

struct ranks {
    const struct transport *transport;
    struct ballot *ballots;
    struct error *errors;
    bool parted; // All know of a failure, and make no more collective calls.
};

struct ranks *ranks_create(const struct transport *transport, struct arena *arena) {
    struct ranks *ranks = arena_array(arena, 1, sizeof *ranks);
    if (!ranks)
        return NULL;
    *ranks = (struct ranks){
        transport, arena_array(arena, (size_t)transport->count, sizeof *ranks->ballots),
        arena_array(arena, (size_t)transport->count, sizeof *ranks->errors), false};
    return ranks->ballots && ranks->errors ? ranks : NULL;
}

const struct transport *ranks_transport(const struct ranks *ranks) {
    static const struct transport ALONE = {.count = 1, .local_count = 1};
    return ranks ? ranks->transport : &ALONE;
}

int64_t ranks_share(const struct ranks *ranks, int64_t items, int rank) {
    int count = ranks_count(ranks);
    return items / count * rank + items % count * rank / count;
}

// A failure says more than a stop does. NO_RANK if all are well.
static int first_to_fail(const struct ranks *ranks) {
    int first = NO_RANK;
    for (int rank = ranks->transport->count - 1; rank >= 0; rank--) {
        diff1d_status status = ranks->ballots[rank].status;
        if (status != DIFF1D_OK && (status != DIFF1D_STOPPED || first == NO_RANK))
            first = rank;
    }
    return first;
}

static void adopt_error(struct ranks *ranks, int rank, struct error *error) {
    ranks->transport->gather_all(error, ranks->errors, sizeof *error);
    *error = ranks->errors[rank];
}

bool ranks_combine(struct ranks *ranks, double *values, int minima, int sums, struct error *error) {
    if (!ranks || ranks->parted)
        return !failed(error);
    struct ballot own = {.status = error->status};
    for (int i = 0; i < minima + sums; i++)
        own.values[i] = values[i];
    ranks->transport->gather_all(&own, ranks->ballots, sizeof own);
    ranks->parted = first_to_fail(ranks) != NO_RANK;
    if (ranks->parted)
        adopt_error(ranks, first_to_fail(ranks), error);
    for (int i = 0; i < minima + sums; i++) {
        values[i] = ranks->ballots->values[i];
        for (int rank = 1; rank < ranks->transport->count; rank++) {
            double other = ranks->ballots[rank].values[i];
            values[i] = i < minima ? fmin(values[i], other) : values[i] + other;
        }
    }
    return !ranks->parted;
}

void ranks_conclude(struct ranks *ranks, struct error *error) {
    if (!ranks_agree(ranks, error) && ranks)
        adopt_error(ranks, 0, error);
}

void ranks_send(const struct ranks *ranks, int to, const void *bytes, size_t size) {
    ranks->transport->swap(CHANNEL_WRITER, (struct transfer){to, (void *)bytes, size},
                           (struct transfer){.rank = NO_RANK});
}

void ranks_receive(const struct ranks *ranks, int from, void *bytes, size_t size) {
    ranks->transport->swap(CHANNEL_WRITER, (struct transfer){.rank = NO_RANK},
                           (struct transfer){from, bytes, size});
}

#include "base/ranks.h"

#include <string.h>

struct contribution {
    diff1d_status status;
    double values[MAX_REDUCED_VALUES];
};

struct ranks {
    const struct transport *transport;
    struct contribution *contributions;
    struct error *errors;
    bool aborted; // All know of a failure, and make no more collective calls.
};

struct ranks *ranks_create(const struct transport *transport, struct arena *arena) {
    struct ranks *ranks = arena_array(arena, 1, sizeof *ranks);
    if (!ranks)
        return NULL;
    *ranks = (struct ranks){
        transport, arena_array(arena, (size_t)transport->count, sizeof *ranks->contributions),
        arena_array(arena, (size_t)transport->count, sizeof *ranks->errors), false};
    return ranks->contributions && ranks->errors ? ranks : NULL;
}

const struct transport *ranks_transport(const struct ranks *ranks) {
    static const struct transport ALONE = {.count = 1, .local_count = 1, .core_sharers = 1};
    return ranks ? ranks->transport : &ALONE;
}

struct span ranks_share(const struct ranks *ranks, int64_t items) {
    int64_t count = ranks_count(ranks);
    int64_t rank = ranks_transport(ranks)->rank;
    return (struct span){items / count * rank + items % count * rank / count,
                         items / count * (rank + 1) + items % count * (rank + 1) / count};
}

// A rank that failed comes before one that was only stopped. NO_RANK if there is neither.
static int first_to_fail(const struct ranks *ranks) {
    int first = NO_RANK;
    for (int rank = ranks->transport->count - 1; rank >= 0; rank--) {
        diff1d_status status = ranks->contributions[rank].status;
        if (status != DIFF1D_OK && (status != DIFF1D_STOPPED || first == NO_RANK))
            first = rank;
    }
    return first;
}

static void adopt_error(struct ranks *ranks, int rank, struct error *error) {
    ranks->transport->gather_all(error, ranks->errors, sizeof *error);
    *error = ranks->errors[rank];
}

static void combine(enum ranks_operation operation, double *values, const double *other,
                    int count) {
    if (operation == RANKS_ARGMIN && other[0] < values[0])
        memcpy(values, other, (size_t)count * sizeof *values);
    for (int i = 0; operation != RANKS_ARGMIN && i < count; i++)
        values[i] = operation == RANKS_SUM
                        ? values[i] + other[i]
                        : (operation == RANKS_MIN ? fmin : fmax)(values[i], other[i]);
}

bool ranks_reduce(struct ranks *ranks, enum ranks_operation operation, double *values, int count,
                  struct error *error) {
    if (!ranks || ranks->aborted)
        return !failed(error);
    struct contribution own = {.status = error->status};
    for (int i = 0; i < count; i++)
        own.values[i] = values[i];
    ranks->transport->gather_all(&own, ranks->contributions, sizeof own);
    ranks->aborted = first_to_fail(ranks) != NO_RANK;
    if (ranks->aborted)
        adopt_error(ranks, first_to_fail(ranks), error);
    for (int i = 0; i < count; i++)
        values[i] = ranks->contributions->values[i];
    for (int rank = 1; rank < ranks->transport->count; rank++)
        combine(operation, values, ranks->contributions[rank].values, count);
    return !ranks->aborted;
}

int ranks_count_alike(struct ranks *ranks, uint64_t hash, struct error *error) {
    double own = (double)(hash >> 11);
    int count = 0;
    if (!ranks || !ranks_reduce(ranks, RANKS_MAX, &(double){own}, 1, error))
        return 1;
    for (int rank = 0; rank < ranks->transport->count; rank++)
        count += ranks->contributions[rank].values[0] == own;
    return count;
}

bool ranks_first_message(struct ranks *ranks, struct error *message, struct error *error) {
    double first = failed(message) ? (double)ranks_transport(ranks)->rank : INFINITY;
    bool agreed = ranks_reduce(ranks, RANKS_MIN, &first, 1, error);
    if (ranks && agreed && isfinite(first))
        adopt_error(ranks, (int)first, message);
    return agreed;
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

#include "backend/zero_copy.h"

#include "backend/host.h"
#include "base/threads.h"

enum { PIECE_VALUES = 1 << 20 };

void zero_copy_create(struct zero_copy *snapshot, const struct system *system,
                      struct arena *arena) {
    *snapshot = (struct zero_copy){.system = system,
                                   .mutex = PTHREAD_MUTEX_INITIALIZER,
                                   .first_needed = NO_INDEX,
                                   .buffer = arena_array(arena, PIECE_VALUES, sizeof(double))};
    condition_create(&snapshot->released);
}

static void need_from(struct zero_copy *snapshot, int64_t point) {
    pthread_mutex_lock(&snapshot->mutex);
    snapshot->first_needed = point;
    pthread_cond_signal(&snapshot->released);
    pthread_mutex_unlock(&snapshot->mutex);
}

void zero_copy_begin(struct zero_copy *snapshot) {
    need_from(snapshot, 0);
}

bool zero_copy_wait(struct zero_copy *snapshot, int64_t end) {
    double deadline = clock_seconds() + 0.1;
    pthread_mutex_lock(&snapshot->mutex);
    while (snapshot->first_needed < end &&
           condition_wait_until(&snapshot->released, &snapshot->mutex, deadline))
        continue;
    bool released = snapshot->first_needed >= end;
    pthread_mutex_unlock(&snapshot->mutex);
    return released;
}

// `needed_later` is the first point that a later slice reads.
static bool deliver_slice(struct zero_copy *snapshot, struct slice slice, int64_t needed_later,
                          const struct receiver *receiver) {
    const struct system *system = snapshot->system;
    bool as_it_is =
        slice.stride == 1 && slice.scale == 1 && system->sampling.value_bytes == system->real_bytes;
    for (int64_t index = 0; index * PIECE_VALUES < slice.count; index++) {
        struct span part = span_piece((struct span){0, slice.count}, PIECE_VALUES, index);
        struct piece piece = {
            slice.stored, {{0, 1}, {0, 1}, span_shift(part, slice.offset)}, snapshot->buffer};
        if (as_it_is)
            piece.values =
                (char *)snapshot->field + (slice.first + part.first) * system->real_bytes;
        else
            host_gather(system, snapshot->field, slice, part, snapshot->buffer);
        if (!receiver->take(receiver->context, &piece))
            return false;
        need_from(snapshot, min64(needed_later, slice.first + part.end * slice.stride));
    }
    return true;
}

void zero_copy_deliver(struct zero_copy *snapshot, const struct receiver *receiver) {
    const struct sampling *sampling = &snapshot->system->sampling;
    for (int i = 0; i < sampling->slice_count; i++) {
        int64_t needed_later = NO_INDEX;
        for (int later = i + 1; later < sampling->slice_count; later++)
            needed_later = min64(needed_later, sampling->slices[later].first);
        if (!deliver_slice(snapshot, sampling->slices[i], needed_later, receiver))
            break;
    }
    need_from(snapshot, NO_INDEX);
}

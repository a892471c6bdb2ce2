// A snapshot with no copy: the writer reads the host's only field while the solver waits to
// overwrite it. The writer goes from left to right and releases points as it goes, and the next
// pass follows behind it.
#pragma once

#include <pthread.h>

#include "backend/backend.h"

struct zero_copy {
    const struct system *system;
    void *field;
    pthread_mutex_t mutex;
    pthread_cond_t released;
    int64_t first_needed; // By the writer; NO_INDEX if it needs no point.
    void *buffer;         // For values that are strided or converted.
};

// Set `field` before the first snapshot.
void zero_copy_create(struct zero_copy *snapshot, const struct system *system, struct arena *arena);

// On the solver's thread. zero_copy_wait() returns true once the points before `end` are released,
// and false if that takes over a tenth of a second.
void zero_copy_begin(struct zero_copy *snapshot);
bool zero_copy_wait(struct zero_copy *snapshot, int64_t end);

// On the writer's thread: gives the row to the receiver, and releases all points.
void zero_copy_deliver(struct zero_copy *snapshot, const struct receiver *receiver);

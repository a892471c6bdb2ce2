// The writer thread, and the ring of slots between it and the solver.
//
// The solver reserves a slot, has the back end capture into it, and publishes it. The writer takes
// all the published slots at once, so rows go out singly when they are slow in coming and by the
// thousand when they are fast. With no free slot the solver waits: no snapshot is ever dropped.
#pragma once

#include <stdatomic.h>

#include "base/threads.h"
#include "model/readings.h"
#include "output/claim.h"
#include "output/result.h"

struct snapshot_source {
    bool (*deliver)(void *context, int slot, int rows, const struct sink *sink,
                    struct error *error);
    void *context;
    int slots;
};

struct writer {
    // Set before writer_start():
    const struct problem *problem;
    struct result *result; // NULL on a rank whose source delivers to another's writer.
    struct claim *claim;
    struct snapshot_source source;
    struct history history;
    int64_t committed;       // Rows that the file holds; read it again after writer_stop().
    const atomic_int *stops; // From 2 on, snapshots that wait are dropped.

    // Read after writer_stop():
    struct error error;
    double busy_seconds;
    double lowest, highest; // Of u.

    atomic_bool failed; // Read at any time.

    struct thread thread;
    pthread_mutex_t mutex;
    pthread_cond_t published_more, freed_more;
    int64_t published, freed; // Rows, under the mutex.
    bool closing;

    // The thread's own:
    int64_t written;
    double last_commit, delivery_began;
    bool dropping;
    void *measurements;
    double *row, *columns;
};

bool writer_start(struct writer *writer, struct arena *arena);

// Waits for the slot of the next row.
int writer_reserve(struct writer *writer);
void writer_publish(struct writer *writer);

// Waits until all that is published has been written, or has failed.
void writer_catch_up(struct writer *writer);

// Writes and commits all that is published, and ends the thread.
void writer_stop(struct writer *writer);

// The writer thread, and the ring of slots between it and the solver. It takes snapshots from the
// back end, has the diagnostics computed, and writes both to the sink, while the solver goes on.
//
// The solver reserves a slot, has the back end capture into it, and publishes it. The writer takes
// all the published slots at once, so rows go out singly when they are slow in coming and by the
// thousand when they are fast. With no free slot the solver waits: no snapshot is ever dropped.
#pragma once

#include "backend/backend.h"
#include "base/threads.h"
#include "diagnostics/failure.h"
#include "driver/environment.h"
#include "output/sink.h"

// What a slot holds.
struct snapshot {
    const struct batch *batch;
    int64_t row;
    bool completes_row; // The batch is the last.
};

struct writer {
    // Set these before writer_create():
    struct environment *environment;
    struct backend *backend;
    struct state *state;
    const struct schedule *schedule;
    bool shows_endings;  // As in struct output_options.
    int64_t stored_rows; // The sink has these from an earlier run, so they are passed over.

    // Read these after writer_finish():
    struct error error;
    int64_t committed;      // The rows that count.
    struct failure failure; // Of the first member, by number, that has failed.
    double busy_seconds;

    // Read these at any time:
    atomic_bool failed;
    _Atomic double until;     // A row later than this is taken then instead.
    _Atomic int64_t last_row; // That of the event that has ended a single run; otherwise NO_INDEX.

    struct thread thread;
    pthread_mutex_t mutex;
    pthread_cond_t published_more, freed_more;
    struct snapshot *snapshots; // For each slot.
    int64_t published;          // Counts of snapshots. These and `closing` change under the mutex.
    _Atomic int64_t freed;
    bool closing;

    // The thread's own:
    struct sink *sink;
    int64_t first_row, written;
    double last_commit;
    double *series; // The values of the snapshots in hand, series after series.
    void *message;  // For remote_gather().
};

bool writer_create(struct writer *writer, struct arena *arena);

// Begins with the state's next row.
bool writer_start(struct writer *writer, struct sink *sink, double until);

static inline double writer_time(const struct writer *writer, int64_t row) {
    return fmin(schedule_time(writer->schedule, row), writer->until);
}

// The most snapshots that can be reserved together next.
int writer_room(const struct writer *writer);

// Waits for consecutive slots for the next snapshots, and returns the first.
int writer_reserve(struct writer *writer, int count);

// Publishes the next snapshots. They are of consecutive rows, from that of `first` on.
void writer_publish(struct writer *writer, struct snapshot first, int count);

// Waits until so many snapshots have been written, or have failed. Any thread may call it.
void writer_wait(struct writer *writer, int64_t snapshots);

// Writes and commits all that is published, and ends the thread.
void writer_finish(struct writer *writer);

// Divides a rank's members into batches, and builds each batch's systems when its turn comes.
// Between turns a member is only its field and its struct member_state, so a million members need
// little more than their fields. For a GPU, the next batch is built on another thread while this
// one is computed.
#pragma once

#include "driver/plan.h"
#include "driver/writer.h"

struct batches {
    // Set these before batches_create():
    struct plan *plan;
    struct state *state;
    struct backend *backend;
    struct writer *writer;

    int64_t size, count; // The same on all ranks, so a rank's last batches may be empty.
    int64_t *next_rows;  // For each batch, the first row that it has not reached. The loop sets it.

    struct batch_buffer {
        struct batch batch;
        char *memory;      // For the systems' arenas.
        int64_t index;     // Of the batch that it holds, or -1.
        int64_t snapshots; // The writer needs it until it has written so many.
        double seconds;    // That it took to build and load.
    } buffers[2], *loaded, *spare;
    struct thread builder;
    struct error error; // The builder's.
};

bool batches_create(struct batches *batches, struct arena *arena);

// The host memory that batches of so many members take.
double batches_bytes(const struct workload *workload, int capacity);

// Loads a batch into the back end, unless it is there. NULL on failure.
const struct batch *batches_load(struct batches *batches, int64_t index);

// Moves batches onto the GPU, and keeps the fields of those that will come again.
#pragma once

#include "backend/cuda/engine.h"

struct loader {
    const struct engine *engine;
    char *staging;        // Pinned.
    cudaEvent_t uploaded; // The staging memory is free again.

    struct span members;    // Of the batch that is loaded.
    int *order;             // The index in the batch of the member at each place.
    struct window *windows; // One for each kernel that the batch needs, which is nearly always one.
    int window_count;
    int64_t parked_end; // The members before this one have their fields parked on the GPU.

    // Two pinned buffers for the arrays of one long member, or NULL; and when each was last sent.
    char *pieces;
    cudaEvent_t sent[2];
};

void loader_create(struct loader *loader, const struct engine *engine);

// The `load` operation of backend.h.
bool loader_load(struct loader *loader, const struct batch *batch, const struct state *state,
                 bool revisits);

// And its `unload`.
bool loader_unload(const struct loader *loader, const struct state *state);

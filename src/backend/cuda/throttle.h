// Keeps the solver's thread a little ahead of a stream: far enough that the GPU never idles, near
// enough that a stop is prompt and CUDA's queue never fills (a launch into a full queue spins).
// Launches go in groups, each between two events, which also time it.
#pragma once

#include "backend/cuda/engine.h"

enum { GROUPS = 8 };

struct throttle {
    struct engine *engine;
    cudaEvent_t began[GROUPS], ended[GROUPS];
    double expected[GROUPS]; // Seconds.
    struct fault *faults;    // Pinned; the ledger's as each group left it.
    int64_t opened, retired; // Counts of groups.
    double busy_seconds;
};

bool throttle_create(struct throttle *throttle, struct engine *engine);
void throttle_destroy(struct throttle *throttle);

// Waits for room, then begins a group. False also if an earlier group met a fault.
bool throttle_begin(struct throttle *throttle);
bool throttle_end(struct throttle *throttle, double expected_seconds);
bool throttle_drain(struct throttle *throttle);

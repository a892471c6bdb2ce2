// Keeps the solver's thread a little ahead of a stream: far enough that the GPU never idles, near
// enough that a stop is prompt and CUDA's queue never fills (a launch into a full queue spins).
// Launches go in groups, each between two events, which also time it.
#pragma once

#include "backend/cuda/engine.h"

enum { GROUPS = 8 };

struct throttle {
    const struct engine *engine;
    cudaEvent_t began[GROUPS], ended[GROUPS];
    double expected[GROUPS]; // Seconds.
    struct group_report {
        struct launch_status status;
        struct fault fault;  // Of a member that is alone in its batch.
    } *reports;              // Pinned; as each group left them.
    int64_t opened, retired; // Counts of groups.
    double busy_seconds;
    struct group_report latest; // Of the groups that have finished.
};

void throttle_create(struct throttle *throttle, const struct engine *engine);

// Waits for room, then begins a group.
bool throttle_begin(struct throttle *throttle);
bool throttle_end(struct throttle *throttle, double expected_seconds);
bool throttle_drain(struct throttle *throttle);

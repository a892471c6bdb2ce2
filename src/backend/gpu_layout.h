// Picks the shape of kernel for some members, and the steps in a launch. This is plain C, so it can
// be tested with the figures of any card.
#pragma once

#include "backend/gpu_plan.h"

struct layout {
    enum shape shape;
    int threads;
    int loaded;    // The points in a tile.
    int64_t depth; // The most steps that one launch should take.
    int per_block; // Members.
};

// For windows of so many points, of which the GPU works on `members` at once.
struct layout choose_layout(const struct workload *workload, const struct gpu *gpu,
                            const struct system *system, int64_t points, int64_t members);

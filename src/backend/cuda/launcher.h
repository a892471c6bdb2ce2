// Picks the shape of kernel for some chains, gets that kernel ready, and launches it.
#pragma once

#include <pthread.h>

#include "backend/cuda/compile.h"
#include "backend/cuda/kernels.h"

// A stream with the buffers for one window: the whole chain, one chunk after another, or a batch of
// members.
struct lane {
    cudaStream_t stream;
    struct span window;
    void *fields[2][FIELD_COUNT]; // Each launch of tiles reads one set and writes the other.
    int current;
    void *columns[COLUMN_COUNT];
    struct summary *partials;
};

struct layout {
    enum shape shape;
    int threads;
    int loaded;    // Points in a tile.
    int64_t depth; // The most sweeps, or implicit steps, that one launch should take.
    int abreast;   // Chains in a block.
};

// For chains of so many points, of which the GPU works on so many at once.
struct layout choose_layout(const struct problem *problem, const struct gpu *gpu, int64_t points,
                            int64_t chains);

struct kernels kernels_for(const struct problem *problem);

// Holds the kernels that are ready. Any thread may use it.
struct launcher {
    struct gpu gpu;
    pthread_mutex_t mutex;
    struct ready_kernel *ready;
};

void launcher_open(struct launcher *launcher, const struct gpu *gpu);
void launcher_close(struct launcher *launcher);

// Compiles or loads a kernel now, which launcher_run() would do when it first needs it.
bool launcher_prepare(struct launcher *launcher, const struct problem *problem, enum shape shape,
                      struct error *error);

// Completes `job` from the problem, the layout and the lane, and launches it.
bool launcher_run(struct launcher *launcher, const struct problem *problem, struct layout layout,
                  struct lane *lane, int chains, struct launch *job, struct error *error);

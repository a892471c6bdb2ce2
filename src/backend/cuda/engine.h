// What the resident and the streamed back end share: device memory, and launching the kernels on
// a window of the chain.
#pragma once

#include "backend/cuda/launcher.h"
#include "backend/gpu.h"

struct engine {
    struct backend backend;
    struct gpu gpu;
    struct gpu_plan plan;
    struct kernels kernels;
    struct launcher launcher;
    char *memory; // One allocation of plan.bytes, dealt out by engine_take().
    size_t taken;
    struct ledger *ledger;
    double *tables, *weights;
    int64_t *watched;
    struct lane lanes[GPU_LANES];
};

// Takes over `memory`, even on failure.
bool engine_open(struct engine *engine, struct problem *problem, const struct gpu *gpu,
                 const struct gpu_plan *plan, void *memory);
void engine_close(struct engine *engine);
void *engine_take(struct engine *engine, size_t bytes);

// The leg with its weights on the device. They are there for any stream once this returns.
bool engine_upload_leg(struct engine *engine, const struct leg *leg, struct leg *on_device);

// The sweeps that one launch should take on a window of this size.
int64_t engine_depth(const struct engine *engine, int64_t points);

// One launch, of at most engine_depth() sweeps.
bool engine_sweep(struct engine *engine, struct lane *lane, const struct leg *part,
                  struct span produce, struct span own);

// Adds the lane's points `own` to a measurement on the device.
bool engine_measure(struct engine *engine, const struct lane *lane, struct span own, bool begins,
                    struct measurement *measurement);

// For a kernel of one argument.
bool engine_launch(struct engine *engine, const struct lane *lane, const void *kernel,
                   int64_t blocks, void *job);

struct backend *resident_create(struct problem *problem, const struct gpu *gpu,
                                const struct gpu_plan *plan, void *memory);
struct backend *streamed_create(struct problem *problem, const struct gpu *gpu,
                                const struct gpu_plan *plan, void *memory);

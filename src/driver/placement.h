// Which device a run takes, and whether it fits there.
#pragma once

#include "base/threads.h"
#include "driver/plan.h"

static inline struct venue plan_venue(const struct plan *plan) {
    return (struct venue){plan->config->options.device, plan->config->model.sweep.members,
                          domain_ranks(plan) != NULL, isfinite(plan->config->options.gpu_memory)};
}

// Adds to the host memory that the plan needs, and refuses it if there is not that much.
bool placement_check_memory(struct plan *plan, double more_bytes);

// Sets the device, the workload's host kernel, and any plan for the GPU's memory.
bool placement_choose(struct plan *plan);

// NULL on failure.
struct backend *placement_create_backend(struct plan *plan, struct arena *arena);

// Starting CUDA takes as long as checking 100,000 members, and compiling a kernel far longer. So if
// the run is likely to take the GPU, a thread does both while the members are checked.
struct head_start {
    struct plan *plan;
    struct workload workload; // As far as it is known by then. It may have no system.
    bool compiles;
    struct thread thread; // Join it before placement_choose().
};

bool placement_start_gpu(struct head_start *start);

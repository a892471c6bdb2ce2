// Which device a run takes, and whether it fits there.
#pragma once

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

// Starts CUDA, which takes as long as checking 100,000 members. It is for a thread of its own.
void placement_wake_gpu(void *plan);

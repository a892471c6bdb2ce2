// The table of methods: which one a run takes, and where each can run.
#pragma once

#include "methods/method.h"

extern const struct method *const METHODS[]; // Ends in NULL.

// Sets the method that the config names, or NULL for auto. Refuses any other name.
bool method_find(const struct quantity *name, const struct method **method, struct error *error);

// The choice of a grid uses time.tolerance with any method.
static inline bool method_uses_tolerance(const struct method *method, const struct model *model) {
    return method->control || event_count(model) > 0 || model_chooses_grid(model);
}

// Gives a coupled problem implicit steps. Refuses any other method.
bool method_couple(struct stepping *stepping, const char *reason, bool splits_domain,
                   struct error *error);

// Where a run is asked to be.
struct venue {
    enum device device;
    int64_t sweep_members; // 0 for a single run.
    bool splits_domain;    // Several ranks share it.
    bool caps_gpu_memory;
};

bool method_runs_on_gpu(const struct stepping *stepping, struct venue venue);

// Chooses implicit steps, if one member's stencil already shows that nothing else will be chosen.
// That spares checking all members twice.
void method_choose_early(struct stepping *stepping, struct system *system, struct venue venue);

// Chooses the method if there is none yet, checks that it can run there, and sets its unit step.
bool method_prepare(struct stepping *stepping, struct system *system, struct venue venue,
                    struct error *error);

// Its parts in limits.c. The first chooses the step, if the config does not fix it.
bool method_limit_step(struct stepping *stepping, const struct system *system, struct error *error);
bool method_refuse_nonlinear(const struct stepping *stepping, struct system *system,
                             struct error *error);

// Sets what a workload says of the method, with its CPU kernel.
void method_describe(const struct stepping *stepping, struct workload *workload);

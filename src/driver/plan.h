// Everything that is decided before the first step: the method and its step, the device, and what
// the result holds. Cheap checks come before costly work, so that bad input is refused at once.
// Planning writes no file.
#pragma once

#include "backend/gpu_plan.h"
#include "config/config.h"
#include "discretize/remap.h"
#include "discretize/subdomain.h"
#include "driver/environment.h"
#include "methods/methods.h"
#include "output/saved.h"

struct plan {
    // Set these first:
    struct environment *environment;
    const struct config *config;
    const double *parameters;  // As for system_bind().
    const struct saved *saved; // The run to resume, or NULL.
    struct arena *arena;
    const char *checkpoint_path; // If the result is a file: see struct lock. Otherwise NULL.

    // If it is set, a field with a profile here starts from that, and initial.file is not read.
    const struct profile *starts;

    // Set by plan_outline(), though the method and the datasets may still change:
    struct system first; // Member 0. In a sweep it has had only system_bind().
    struct stepping stepping;
    struct datasets datasets;
    // The time of the last row: the end, or for a steady state the start. The loop lowers it when
    // it meets the event that ends the run.
    double until;
    int threads;
    double free_bytes; // The host memory that this rank may use. NaN until a large run asks.
    double host_bytes; // The host memory that it will use.

    // Set by plan_complete():
    struct system deciding;     // Of a sweep: the member that decided the method.
    struct subdomain subdomain; // If ranks share one domain.
    bool has_checkpoints;       // A row is not enough to resume from; see output/checkpoints.h.
    struct system_settings settings;
    struct workload workload;
    enum device device; // Never DEVICE_AUTO.
    double seconds;     // An estimate of the time that solving takes there.
    struct gpu gpu;
    struct gpu_plan gpu_plan;
};

// The quick part. It sets the state's members and time, and refuses fields too large for the host.
bool plan_outline(struct plan *plan, struct state *state);

// Checks every member, and decides the rest. It also sets the initial fields, except for a single
// run whose plan does not depend on its field, and for a sweep that will not run.
bool plan_complete(struct plan *plan, struct state *state, bool will_run);

// Whether a sweep's systems can do without their formulas' trees once they are built; see struct
// system. A buffer of so many bytes holds those of most problems.
enum { TREE_BYTES = 96 << 10 };
static inline bool plan_drops_trees(const struct plan *plan) {
    return plan->first.is_implicit && !method_searches(plan->stepping.method);
}

// Builds a sweep's member, ready for a back end. The system needs its arena and its threads.
bool plan_build(const struct plan *plan, const struct state *state, struct system *system,
                int64_t member);

// If an event ends the run, its rows are not known beforehand. The datasets then begin with room
// for some, and get this many when that is used up.
static inline int64_t plan_more_rows(const struct plan *plan) {
    return min64(4 * plan->datasets.rows, plan->stepping.schedule.rows);
}

// plan_outline() and plan_complete(), for a run that will be solved.
static inline bool plan_make(struct plan *plan, struct state *state) {
    return plan_outline(plan, state) && plan_complete(plan, state, true);
}

// The ranks if they share one domain; NULL if they share a sweep's members, or there is only one.
static inline struct ranks *domain_ranks(const struct plan *plan) {
    return model_is_sweep(&plan->config->model) ? NULL : plan->environment->ranks;
}

// What a back end must know of a run before it has seen the members, in order to plan its memory.
#pragma once

#include "discretize/system.h"

enum gpu_kernel { NO_GPU_KERNEL, GPU_STENCIL, GPU_IMPLICIT };

// The most that any member needs.
struct member_needs {
    unsigned arrays; // As from coefficients_needed().
    int registers;   // Of a coefficient function.
    int constants;   // In all its coefficient functions.
    int narrow_cells;
    int arrays_each, numbers; // Those of its operator.
    int links;
    size_t member_bytes; // Of its struct member.
    size_t bytes;        // Of its system's arena.
    bool on_time;        // A function depends on t.
};

// Those of one member, all but its `bytes`.
struct member_needs member_needs_of(const struct system *system);

void member_needs_merge(struct member_needs *all, struct member_needs some);

struct workload {
    const struct system *system; // One member, which stands for all in sizes and estimates.
    struct member_needs needs;
    int64_t members; // The most that any rank has.
    bool is_sweep;
    bool is_team;        // The members after the first are its twins; see cpu/twin_stages.h.
    bool searches_alone; // It has events, which its members look for one by one.
    bool numbers_vary;   // So a compiled formula should read its numbers from memory.
    int threads;
    enum simd simd;

    const struct host_kernel *host_kernel;
    enum gpu_kernel gpu_kernel;
    int variant; // The flags that the method adds.
    bool jumps;  // Some of its steps are jumps. Unless it IS_CHEBYSHEV too, all are.
    struct step_control control;
    int64_t rows;
    double steps;  // Of a member in the whole run; an estimate.
    int64_t depth; // About the most steps in one advance, up to MAX_DEPTH.
};

// A chosen step has five stages, and counts as so many fixed ones, which have two.
#define CHOSEN_STEP_COST 2.5

static inline bool workload_chooses_steps(const struct workload *workload) {
    return workload->gpu_kernel == GPU_IMPLICIT && !workload->control.fixed;
}

static inline bool workload_only_jumps(const struct workload *workload) {
    return workload->jumps && !(workload->variant & IS_CHEBYSHEV);
}

// The most slots that are of use. Implicit steps fill half of them in one go, and each go loads the
// members again. So in a sweep, one half should hold all the rows.
static inline int64_t workload_useful_slots(const struct workload *workload) {
    return workload->rows * (workload->is_sweep && workload->system->op ? 2 : 1);
}

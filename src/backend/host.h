// The back end for fields in host memory. It shares a batch's members among the threads, and has a
// host kernel advance each. A few long members take turns instead, each on all the threads.
#pragma once

#include "backend/backend.h"

// One call of a host kernel.
struct host_task {
    const struct workload *workload;
    const struct system *system;
    const struct steps *steps;          // Either these,
    const struct row_request *request;  // or implicit steps for this,
    const struct step_control *control; // under this,
    int index;                          // as this member of the batch,
    double seconds;                     // for about so long.
    struct kernel_state *state;
    void *field;                 // The member's own array for w, in the run's precision.
    void *vectors[VECTOR_COUNT]; // Where they are now. A kernel may move them into its workspace.
    void *workspace; // Aligned to 64 and zeroed at first. It keeps its contents between calls.
    int threads;
    const struct jump_exchange *exchange; // The back end's.
    struct host *host;
    int twins; // The tasks of so many follow this one; see cpu/twin_stages.h.
};

struct host_kernel {
    size_t (*workspace_bytes)(const struct workload *workload, int threads);
    // Takes the steps on vectors[VECTOR_W]. It adds each boundary's inflow to state->inflows, with
    // the weights of its stages, and leaves Dirichlet points at their values for the steps' end. A
    // fault goes into the state. It returns false if task_report() said to stop.
    // Implicit steps work on the checkpoint in `field`.
    bool (*advance)(struct host_task *task);
    bool is_threaded;      // It can use several threads for one member.
    bool fills_workspace;  // So its pages are worth touching beforehand.
    double cost, overhead; // A step takes `cost` explicit updates a point, plus `overhead` seconds.
};

extern const struct host_kernel TILE_KERNEL, EXPONENTIAL_KERNEL, IMPLICIT_KERNEL;
extern const struct host_kernel REFERENCE_STENCIL_KERNEL, REFERENCE_EXPONENTIAL_KERNEL,
    REFERENCE_IMPLICIT_KERNEL;

// A kernel calls this several times a second and at its end, with the steps since the last call.
bool task_report(const struct host_task *task, double time, int64_t steps);

// The members in a batch, and the memory that the back end allocates.
int host_capacity(const struct workload *workload);
double host_bytes(const struct workload *workload);

struct backend *host_create(const struct workload *workload, struct arena *arena);

// The reductions of a field in host memory. It clears the state's flux integrals.
void host_reduce(const struct system *system, const void *field, struct kernel_state *state,
                 int threads, struct reductions *reductions);

// Stores some of a slice's entries, of which `values` is to hold the first.
void host_gather(const struct system *system, const void *field, struct slice slice,
                 struct span entries, void *values);

// The `copy` operation, for a vector in host memory.
void host_copy(const struct system *system, void *vector, struct span points, void *values,
               bool in);

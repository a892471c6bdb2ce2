// A method of time stepping. Each is one file in this folder, and one row of the table in
// methods.c. It turns an interval of time into runs of steps, and has the back end take them with
// the kernels that it names.
#pragma once

#include "backend/host.h"
#include "discretize/stability.h"

// How a run goes through time. All members share it.
struct stepping {
    const struct method *method;
    struct schedule schedule; // The options', with the step if the method has chosen one.
    double tolerance;
    bool has_velocity;
    bool times_vary;            // As in the model.
    const char *step_origin;    // Where the config fixes dt, for messages.
    struct stability stability; // Of the stiffest member.
    bool on_time;               // Some member has a function of t.
    double breakpoints;         // About how many those have, if they are linear between them.
    double shortest_gap;        // From schedule_shortest_gap().
    double earlier_step;        // The unit step of a run that is being resumed; otherwise 0.
    double unit_step;           // The time that a step with a scale of 1 stands for.
};

struct method {
    const char *name;
    const char *summary;    // For --help.
    const char *steps_name; // What its steps are called in messages.

    const struct host_kernel *cpu, *reference; // They may be the same.
    enum gpu_kernel gpu;
    double step_limit; // The longest stable step, over that of forward Euler. 0 for no limit.
    bool is_local;     // Ranks can share a domain.
    bool needs_linear; // See first_nonlinear(). Nor may a source or an inflow grow with u.
    bool is_exact;     // It has no error in time.
    bool settles;      // Its steps only lead to the steady state; see driver/steady.h.
    bool repeats;      // It first looks for the periodic state; see driver/periodic.h.

    // NULL unless it is implicit. It then works on the operator, and its kernels write the rows
    // themselves; see numerics/integrate. So it has no `advance`.
    struct step_control (*control)(const struct stepping *stepping);

    // NULL unless its kernels need more than method_describe() gives them.
    void (*describe)(const struct stepping *stepping, struct workload *workload);

    // About how many steps a member takes in `duration`, from one snapshot to the next.
    double (*count_steps)(const struct stepping *stepping, double duration);

    // Advances the back end's batch from one time to a later one.
    enum outcome (*advance)(const struct stepping *stepping, struct backend *backend, double from,
                            double to);
};

// Whether each member looks for its start by itself, before the first row.
static inline bool method_searches(const struct method *method) {
    return method->settles || method->repeats;
}

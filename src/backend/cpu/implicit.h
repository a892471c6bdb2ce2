// The implicit solver on the CPU, beside its struct host_kernel.
#pragma once

#include "backend/cpu/linearisation.h"
#include "backend/host.h"
#include "base/simd.h"
#include "numerics/group/mailbox.h"

// What solver_begin() takes and gives. The host does that for every device.
struct beginning {
    struct bounds time;
    double first_snapshot;
    struct fault fault;
    double shortest_time;
};

// Completes the first checkpoint in `vector`. False if there is no memory.
bool implicit_begin(const struct system *system, const struct step_control *control, double *vector,
                    struct beginning *beginning);

// One thread's part of the work on a member. It has a task, a beginning or a user.
struct solver_job {
    const struct system *system;
    const struct step_control *control;
    double *vector;
    const struct host_task *task;
    struct beginning *beginning;
    linearisation_user *use;
    void *context;

    int part, parts;
    int64_t length; // Of its segments.
    struct mailbox *mailboxes;
    double *nodes;
    double *arrays, *junctions, *numbers, *scratch;
    void *places, *borrowed_places; // Each is room for two pointers to each array.
};

// implicit.simd.c defines one for each instruction set. False if the task was stopped.
typedef bool solver_runner(const struct solver_job *job);
solver_runner SIMD_NAMES(run_solver);

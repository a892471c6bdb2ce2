// The coupled kernel on the CPU, beside its struct host_kernel.
#pragma once

#include "backend/host.h"
#include "base/simd.h"
#include "discretize/coupled/coupling.h"

// The first snapshot of a member, which is taken on the host whatever the device.
struct beginning {
    const struct system *system;
    double *vector; // From coupling_start(). It receives the snapshot.
    const struct step_control *control;
    struct bounds time; // Of the start; and a moment later, if a formula may be singular there.

    struct fault fault;
    double shortest_time; // In which any point can change.
};

// False if there is no memory.
bool coupled_begin(struct beginning *beginning);

// coupled.simd.c defines these for each instruction set.
typedef bool coupled_advance_with(struct host_task *task, double *memory, double *scratch);
typedef void coupled_begin_with(struct beginning *beginning, double *memory, double *scratch);
coupled_advance_with SIMD_NAMES(coupled_advance);
coupled_begin_with SIMD_NAMES(coupled_begin);

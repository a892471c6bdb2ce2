// What the host's kernels for jumps share. Where the forcing depends on t, this cuts the interval
// at its breakpoints, between which it is linear, and takes a jump for each piece.
#pragma once

#include "backend/host.h"
#include "numerics/jump/jump.h"

// Takes one jump in place, and gives its flux integrals. False if the run must stop.
typedef bool jump_solver(void *context, const struct jump *jump, const struct stencil *stencil,
                         const struct jump_arrays *arrays, double inflows[2]);

size_t host_jump_bytes(const struct workload *workload);

// As a host kernel's `advance`. `memory` has host_jump_bytes().
bool host_jump(struct host_task *task, void *memory, jump_solver *solve, void *context);

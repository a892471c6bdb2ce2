#pragma once

#include "backend/host.h"
#include "base/simd.h"
#include "numerics/implicit/stepper.h"

// implicit.simd.c defines one for each instruction set. Each thread of the group calls it with a
// stepper of its own, whose arrays must be laid out. `is_new` says that they hold nothing yet.
typedef bool implicit_advance(const struct host_task *task, struct stepper *stepper, bool is_new);
implicit_advance SIMD_NAMES(implicit_advance);

#pragma once

#include "backend/host.h"
#include "base/simd.h"
#include "numerics/implicit/stepper.h"

// implicit.simd.c defines one for each instruction set. The stepper's arrays must be laid out.
typedef bool implicit_advance(struct host_task *task, struct stepper *stepper);
implicit_advance SIMD_NAMES(implicit_advance);

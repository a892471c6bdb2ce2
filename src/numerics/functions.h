// Coefficient functions: the formulas of x, w and t that are evaluated during a run. The CPU
// interprets them. For the GPU, backend/cuda/compile.c prints them as CUDA and compiles them into
// the kernel.
#pragma once

#include "formula/bounds.h"

// Derivatives are by w.
enum function {
    DERIVATIVE_CONDUCTIVITY,
    FUNCTION_CONDUCTIVITY,
    FUNCTION_SOURCE,
    DERIVATIVE_SOURCE,
    FUNCTION_LEFT, // w at a Dirichlet boundary, or else the flux into the domain per area.
    FUNCTION_RIGHT,
    DERIVATIVE_LEFT,
    DERIVATIVE_RIGHT,
    FUNCTION_COUNT
};

#ifdef __CUDACC__
struct functions {
    const double *tables;    // The user's, one after another.
    const double *constants; // Of one member, if they are not compiled in.
};
#else
#include "formula/breakpoints.h"

struct functions {
    const struct program *programs; // By enum function.
    double *scratch;                // The calling thread's, for program_block().
};
#endif

// Each branch defines function_value(), and functions_may_break(), which is a breakpoint_test.
#if defined(__CUDACC_RTC__)
#include "generated_functions.cuh"
#elif defined(__CUDACC__) // No variant that nvcc compiles has a function.
PORTABLE double function_value(const struct functions *, int, double, double, double) {
    return 0;
}

PORTABLE bool functions_may_break(const void *, double, struct bounds) {
    return false;
}
#else
PORTABLE double function_value(const struct functions *functions, int which, double x, double w,
                               double t) {
    return program_value(&functions->programs[which], x, w, t);
}

static inline bool functions_may_break(const void *functions, double x, struct bounds time) {
    for (int which = FUNCTION_CONDUCTIVITY; which < FUNCTION_COUNT; which++)
        if (program_may_break(&((const struct functions *)functions)->programs[which], x, time))
            return true;
    return false;
}
#endif

// Coefficient functions: the formulas of x, w and t that are evaluated during a run. The CPU
// interprets them. For the GPU, backend/cuda/compile.c prints them as CUDA for NVRTC to compile.
#pragma once

#include "formula/enclosure.h"

enum function {
    FUNCTION_CONDUCTIVITY,
    FUNCTION_SOURCE,
    FUNCTION_LEFT, // w at a Dirichlet boundary, or else the flux into the domain per area.
    FUNCTION_RIGHT,
    FUNCTION_COUNT
};

// A control volume in which the source has a feature that a sample would miss.
struct narrow_cell {
    int64_t point;
    double x;                // Its entry of ARRAY_POSITION, which is where that feature peaks.
    struct bounds halves[2]; // On each side of its point; empty beyond a boundary.
    double volume;           // The integral of x^m over them.
    struct bounds time;      // Outside it the feature is elsewhere, and a sample will do.
};

struct narrow_cells {
    const struct narrow_cell *list; // In the order of x.
    int count;
    int geometry; // The m of x^m.
};

#ifdef __CUDACC__
struct functions {
    const double *tables;    // The user's, one after another.
    const double *constants; // Of one member, if they are not compiled in.
    const struct narrow_cells *narrow;
    struct inputs inputs;
    int first; // The number that function 0 has among all those of the system.
};
#else
#include "formula/program.h"

struct functions {
    const struct program *programs; // By enum function.
    double *scratch;                // The calling thread's, for program_points().
    const struct narrow_cells *narrow;
    struct inputs inputs;
};
#endif

// Each branch defines the same few things. On the GPU the last two are known when it is compiled.
#if defined(__CUDACC_RTC__)
#include "formula/enclose_operations.h"
#include "formula/enclose_table.h"

#include "generated_functions.cuh"
#elif defined(__CUDACC__) // No variant that nvcc compiles has a function.
PORTABLE struct term function_at(const struct functions *, int, double, double, double) {
    return {};
}

PORTABLE struct enclosure function_enclose(const struct functions *, int, const struct box *,
                                           struct singularities *) {
    return {};
}

PORTABLE int function_variables(const struct functions *, int) {
    return 0;
}

PORTABLE bool has_narrow_cells(const struct functions *) {
    return false;
}
#else
PORTABLE struct term function_at(const struct functions *functions, int which, double x, double w,
                                 double t) {
    return program_term(&functions->programs[which], (double[]){x, w, t}, functions->inputs, true);
}

// As program_enclose().
PORTABLE struct enclosure function_enclose(const struct functions *functions, int which,
                                           const struct box *box, struct singularities found[2]) {
    return program_enclose(&functions->programs[which], box, functions->inputs, found);
}

PORTABLE int function_variables(const struct functions *functions, int which) {
    return functions->programs[which].variables;
}

PORTABLE bool has_narrow_cells(const struct functions *functions) {
    return functions->narrow->count > 0;
}
#endif

// On the GPU the compiler drops the work for the derivative.
PORTABLE double function_value(const struct functions *functions, int which, double x, double w,
                               double t) {
#ifdef __CUDACC__
    return function_at(functions, which, x, w, t).value;
#else
    return program_term(&functions->programs[which], (double[]){x, w, t}, functions->inputs, false)
        .value;
#endif
}

// Those from number `first` on.
PORTABLE struct functions functions_from(struct functions functions, int first) {
#ifdef __CUDACC__
    functions.first += first;
#else
    functions.programs += first;
#endif
    return functions;
}

#ifndef __CUDACC__
// For many points, in SIMD blocks. `derivatives` may be NULL.
PORTABLE void function_at_points(const struct functions *functions, int which, int64_t count,
                                 const double *x, const double *w, double t, double *values,
                                 double *derivatives) {
    program_points(
        &functions->programs[which], functions->scratch,
        &(struct points){count, x, w, t, values, derivatives, .events = functions->inputs.events});
}
#endif

// All that a box shows of a function.
struct function_bounds {
    struct enclosure value;
    double breakpoint, breakpoint_in_time; // Of any operation, and of one on t alone.
    bool pole;
};

OUT_OF_LINE struct function_bounds bound_function(const struct functions *functions, int which,
                                                  const struct box *box) {
    struct singularities found[2] = {{INFINITY, false}, {INFINITY, false}};
    struct enclosure value = function_enclose(functions, which, box, found);
    struct function_bounds shown = {value, lesser(found[0].breakpoint, found[1].breakpoint),
                                    found[1].breakpoint, found[0].pole || found[1].pole};
    return shown;
}

PORTABLE struct box box_at(double x, double w, double t) {
    struct box box = {{{x, x}, {w, w}, {t, t}}, {0, 0, 0}};
    return box;
}

// A few rounding errors of the numbers in a range.
PORTABLE double rounding_margin(double from, double to) {
    return 4 * DBL_EPSILON * greater(fabs(from), fabs(to));
}

// Moves a variable from one value to a larger one. The range stops just short of both, so that a
// path which begins or ends on a breakpoint sees only its own side.
PORTABLE void box_move(struct box *box, int variable, double from, double to) {
    double margin = lesser(rounding_margin(from, to), 0.5 * (to - from));
    box->ranges[variable] = bounds_between(from + margin, to - margin);
    box->changes[variable] = to - from;
}

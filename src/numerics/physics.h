// How coefficients and boundary conditions enter the stencil. Every kernel, the stability limit and
// the diagnostics apply them through these functions.
#pragma once

#include "numerics/functions.h"
#include "numerics/stencil.h"

// A term at some w, with its derivative by w.
struct term {
    double value, derivative;
};

// The w at which an interval's conductivity is evaluated. A harmonic mean of two conductivities
// would freeze any front ahead of which the conductivity is zero.
PORTABLE double interval_w(double behind, double ahead) {
    return 0.5 * (behind + ahead);
}

// A conductance or a source, or its derivative: a function times ARRAY_GEOMETRY or ARRAY_VOLUME.
PORTABLE double coefficient_at(const struct functions *functions, int which, double factor,
                               double x, double w, double t) {
    return factor * function_value(functions, which, x, w, t);
}

// The same for many points, which the CPU evaluates in SIMD blocks. `results` may be `w`.
PORTABLE void coefficients_at(const struct functions *functions, int which, int64_t count,
                              const double *factors, const double *x, const double *w, double t,
                              double *results) {
#ifdef __CUDACC__
    UNROLLED
    for (int i = 0; i < count; i++)
        results[i] = coefficient_at(functions, which, factors[i], x[i], w[i], t);
#else
    for (int64_t first = 0; first < count; first += BLOCK) {
        int size = (int)min64(BLOCK, count - first);
        const double *values = program_block(&functions->programs[which], functions->scratch, size,
                                             x + first, w + first, t);
        for (int i = 0; i < size; i++)
            results[first + i] = factors[first + i] * values[i];
    }
#endif
}

PORTABLE struct term source_at(const struct functions *functions, double volume, double x, double w,
                               double t) {
    struct term source = {coefficient_at(functions, FUNCTION_SOURCE, volume, x, w, t),
                          coefficient_at(functions, DERIVATIVE_SOURCE, volume, x, w, t)};
    return source;
}

// Tests the variant first, so that a specialised kernel can drop the code.
PORTABLE bool boundary_has_function(int variant, const struct boundary *boundary) {
    return (variant & HAS_BOUNDARY_FUNCTION) && boundary->has_function;
}

PORTABLE double dirichlet_w(const struct functions *functions, int side, double t) {
    return function_value(functions, FUNCTION_LEFT + side, 0, 0, t);
}

PORTABLE struct term boundary_function_at(const struct functions *functions, int side, double w,
                                          double t) {
    struct term term = {function_value(functions, FUNCTION_LEFT + side, 0, w, t),
                        function_value(functions, DERIVATIVE_LEFT + side, 0, w, t)};
    return term;
}

// The flow into the domain through a Robin boundary.
PORTABLE struct term robin_inflow(int variant, const struct functions *functions,
                                  const struct boundary *boundary, int side, double w, double t) {
    struct term flux = {boundary->flux + boundary->h * (boundary->ambient - w), -boundary->h};
    if (boundary_has_function(variant, boundary))
        flux = boundary_function_at(functions, side, w, t);
    struct term inflow = {boundary->area * flux.value, boundary->area * flux.derivative};
    return inflow;
}

// An explicit step makes no new extreme while dt * diagonal / mass is at most 1 (the CFL
// condition). The diagonal is the sum of a point's conductances, plus this for its source and its
// inflow: a sink adds to it, and growth does not limit the step.
PORTABLE double sink_diagonal(double derivative) {
    return derivative < 0 ? -derivative : 0;
}

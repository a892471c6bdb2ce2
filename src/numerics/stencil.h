// The discrete operator, as the kernels see it. Vertex-centred finite volumes turn
//
//     capacity du/dt = x^-m d/dx (x^m conductivity du/dx) + source
//
// into a three-point stencil for w = u / partition:
//
//     mass[i] dw[i]/dt = flow[i] - flow[i-1] + source[i]
//     flow[i] = conductance[i] (w[i+1] - w[i])
//
// Kernels count time in unit steps, and flows in a unit that keeps their numbers near 1 whatever
// the user's units are. On a uniform slab the conductance is 1, and dt_over_mass is D dt / dx^2.
#pragma once

#include "base/span.h"

// Flags that say what a kernel has to compute. Kernels are specialised on them, so a problem pays
// only for what it uses. A "function" is a coefficient that depends on u or t; see functions.h.
enum variant {
    HAS_ARRAYS = 1,                // Conductance and mass differ from point to point.
    HAS_SOURCE = 2,                // Implies HAS_ARRAYS.
    IS_CHEBYSHEV = 4,              // Each step is a term of the exponential method's expansion.
    HAS_CONDUCTIVITY_FUNCTION = 8, // Implies HAS_ARRAYS.
    HAS_SOURCE_FUNCTION = 16,      // Implies HAS_SOURCE.
    HAS_BOUNDARY_FUNCTION = 32,
    INTERIOR_FUNCTIONS = HAS_CONDUCTIVITY_FUNCTION | HAS_SOURCE_FUNCTION,
    ANY_FUNCTION = INTERIOR_FUNCTIONS | HAS_BOUNDARY_FUNCTION,
};

// The variants with no function, which are compiled ahead of time.
#define BUILT_IN_VARIANTS(ENTRY)                                                                   \
    ENTRY(0)                                                                                       \
    ENTRY(HAS_ARRAYS)                                                                              \
    ENTRY(HAS_ARRAYS | HAS_SOURCE)                                                                 \
    ENTRY(IS_CHEBYSHEV)                                                                            \
    ENTRY(IS_CHEBYSHEV | HAS_ARRAYS)                                                               \
    ENTRY(IS_CHEBYSHEV | HAS_ARRAYS | HAS_SOURCE)

// The coefficient arrays, with an entry per point. For those that describe intervals, entry i lies
// between points i and i + 1. A problem has only the arrays that its variant needs.
enum coefficient {
    // In the kernel's precision:
    ARRAY_CONDUCTANCE,
    ARRAY_DT_OVER_MASS, // 0 at a Dirichlet boundary, whose point the stencil does not move.
    ARRAY_SOURCE,
    // Always double:
    ARRAY_MIDPOINT, // x of an interval.
    ARRAY_GEOMETRY, // Conductance per unit of the conductivity function.
    ARRAY_POSITION, // x of a point.
    ARRAY_VOLUME,   // Source per unit of the source function.
    // For jumps, a source function as ARRAY_SOURCE_AT_ZERO - ARRAY_SINK * w:
    ARRAY_SOURCE_AT_ZERO,
    ARRAY_SINK,
    // Only for the diagnostics:
    ARRAY_MASS,        // The weight of w in the total.
    ARRAY_MEAN_WEIGHT, // The weight of w in the mean.
    ARRAY_COUNT,
    FIRST_DOUBLE_ARRAY = ARRAY_MIDPOINT,
    FIRST_DIAGNOSTIC_ARRAY = ARRAY_MASS
};

enum side { LEFT, RIGHT };
enum boundary_kind { ZERO_FLUX, DIRICHLET, ROBIN }; // A Neumann condition is ROBIN with h = 0.

struct boundary {
    enum boundary_kind kind;
    bool has_function;       // It depends on u or t. Only jumps then use the constants below.
    double dt_over_mass;     // Of the boundary point.
    double area;             // Converts a flux per area into flow units.
    double flux, h, ambient; // ROBIN: the flux into the domain is flux + h * (ambient - w).
    double rise; // How much the flux grows during a jump. DIRICHLET: w is `ambient`, and so grows.
};

struct stencil {
    int64_t points;
    bool periodic;
    int variant;
    double dt_over_mass; // Of every interior point, without HAS_ARRAYS.
    struct boundary boundaries[2];
};

PORTABLE int64_t boundary_point(const struct stencil *stencil, int side) {
    return side == LEFT ? 0 : stencil->points - 1;
}

// `array` is ARRAY_DT_OVER_MASS, or NULL without HAS_ARRAYS.
PORTABLE double stencil_dt_over_mass(const struct stencil *stencil, const double *array,
                                     int64_t point) {
    if (array)
        return array[point];
    if (stencil->periodic || (point > 0 && point < stencil->points - 1))
        return stencil->dt_over_mass;
    return stencil->boundaries[point == 0 ? LEFT : RIGHT].dt_over_mass;
}

// On a periodic domain, brings back a point that lies less than one period outside it.
PORTABLE int64_t wrap_point(int64_t point, int64_t points) {
    if (point < 0)
        return point + points;
    return point >= points ? point - points : point;
}

// The vectors that a stencil kernel updates: w alone, or for IS_CHEBYSHEV also its last change and
// the expansion's partial sum.
enum vector { VECTOR_W, VECTOR_CHANGE, VECTOR_SUM, VECTOR_COUNT };

PORTABLE int vector_count(int variant) {
    return (variant & IS_CHEBYSHEV) ? VECTOR_COUNT : 1;
}

// The number of arrays that a step reads at every point.
PORTABLE CONSTANT int variant_arrays(int variant) {
    return ((variant & IS_CHEBYSHEV) ? 3 : 1) + ((variant & HAS_ARRAYS) ? 2 : 0) +
           ((variant & HAS_SOURCE) ? 1 : 0);
}

// Kernels check stability at every step only if a function can change the limit during the run.
PORTABLE CONSTANT bool variant_checks_stability(int variant) {
    return (variant & ANY_FUNCTION) && !(variant & IS_CHEBYSHEV);
}

// Entry i of an array of floats or doubles, for code that is not compiled once per precision.
PORTABLE double load_value(const void *array, int bytes, int64_t i) {
    return bytes == sizeof(float) ? ((const float *)array)[i] : ((const double *)array)[i];
}

PORTABLE void store_value(void *array, int bytes, int64_t i, double value) {
    if (bytes == sizeof(float))
        ((float *)array)[i] = (float)value;
    else
        ((double *)array)[i] = value;
}

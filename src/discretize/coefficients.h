// Turns geometry, layers and the formulas of x into the stencil's coefficient arrays, by
// vertex-centred finite volumes (Patankar, Numerical Heat Transfer and Fluid Flow, 1980, ch. 4):
//
//     conductance[i] = area * conductivity / width       at the midpoint of interval i
//     mass[i] = capacity * volume                        of the half intervals beside point i
//     source[i] = source * volume
//
// An interval lies in one layer, so materials are never averaged.
#pragma once

#include "discretize/system.h"
#include "numerics/physics.h"

// A bit for each enum coefficient that a variant needs.
unsigned coefficients_needed(int variant);

// Of an entry of kernel_arrays[which].
static inline int coefficient_bytes(const struct system *system, int which) {
    return which < FIRST_DOUBLE_ARRAY ? system->kernel_bytes : (int)sizeof(double);
}

// The host memory that the arrays will take.
double coefficients_memory(const struct system *system);

// Fills the arrays in the user's units, and refuses values that a material cannot have.
bool coefficients_fill(struct system *system);

// Over the owned points.
double coefficients_largest_mass(const struct system *system);

// For system_finish(): chooses the flow unit, and sets dt_over_mass and the kernel's arrays.
bool coefficients_scale(struct system *system, double largest_mass);

// The terms of one point's balance, in the user's units, for the stability limit and the
// diagnostics. The conductance is that of the interval after the point, and is 0 beyond a boundary.
// The flux is per area, into the body, at a boundary that is not Dirichlet.
double mass_at(const struct system *system, int64_t point);
double conductance_at(const struct system *system, int64_t point, double w, double w_ahead,
                      double t);
struct term source_term_at(const struct system *system, int64_t point, double w, double t);
struct term boundary_flux_at(const struct system *system, int side, double w, double t);

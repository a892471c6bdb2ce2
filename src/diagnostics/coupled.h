// What diagnostics.h and failure.h do, for a coupled problem. Its kernel finds the series itself. A
// fault's point counts through the points of each unknown in turn, and its function through their
// tables.
#pragma once

#include "diagnostics/failure.h"
#include "discretize/state.h"

struct fault coupled_diagnostics(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch);

// Whether a vector's fields are those that gave the series in it.
bool coupled_vector_matches(const struct system *system, const double *vector);

// Both return false.
bool coupled_explain(const struct system *system, const struct failure *failure,
                     struct error *error);
bool coupled_refuse_start(const struct system *system, const struct fault *fault,
                          struct error *error);

// Linear problems: which ones are, and their functions as the numbers that a jump needs.
#pragma once

#include "discretize/system.h"

// The first quantity that keeps the problem from being linear in u, with a constant matrix and
// forcing that is linear in t between breakpoints. NULL if there is none.
const struct quantity *first_nonlinear(struct system *system);

// About how many breakpoints the functions have during the run.
double count_breakpoints(const struct system *system);

// For system_finish(): sets the boundaries' constants, ARRAY_SOURCE_AT_ZERO and ARRAY_SINK.
bool linearise(struct system *system);

// The memory of those two arrays.
size_t linear_source_bytes(const struct system *system);

// The source function where w is 0, and minus its slope. `sinks` may be NULL.
void sources_at_zero(const struct system *system, struct span points, double t, double *sources,
                     double *sinks);

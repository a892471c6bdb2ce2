// Works out what depends on x, u and t, and so the stencil's variant. What depends on u or t is
// joined, across the layers, into one coefficient function of x, w and t. Kernels thus know nothing
// of layers.
#pragma once

#include "discretize/system.h"

// Sets the stencil's variant and boundaries, and compiles the functions.
bool functions_build(struct system *system);

// All the layers' sources as one formula of x, w and t.
formula source_function(struct system *system);

// Whether a quantity must be evaluated during the run.
bool is_function(const struct system *system, struct quantity quantity);

bool functions_depend_on(const struct system *system, int variables);

// An operator's functions are all its programs.
int function_count(const struct system *system);
const struct program *function_program(const struct system *system, int which);

// Whether kernels evaluate it. They have a constant boundary's numbers in the stencil.
bool function_is_run(const struct system *system, int which);

uint64_t functions_signature(const struct system *system);

// As program_constants(), for the functions that are run, up to but not including number `end`.
int functions_constants(const struct system *system, int end, double *constants);

// Rough running times, from which diff1d picks a method and a device, and sizes its batches of
// work. They are right to within a factor of two or three, and never change a result's bits.
#pragma once

#include "model/problem.h"

// Floating-point instructions in one update of a point, for a form of this problem.
double cost_instructions(const struct problem *problem, int form);

// Seconds for that on one core.
double cost_cpu_update(const struct problem *problem, int form);

// Sweeps that a method takes over the whole run; for the implicit one, steps.
double cost_sweeps(const struct problem *problem, enum method method);

// An implicit step takes about as long as so many explicit ones.
enum { IMPLICIT_SWEEPS = 50 };

// Seconds for the whole run, with all its members, on so many cores.
double cost_cpu_run(const struct problem *problem, enum method method, int cores);

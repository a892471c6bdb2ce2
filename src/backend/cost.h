// Rough running times, from which diff1d picks a method and a device, and sizes its pieces of work.
// They are right to within a factor of two or three.
#pragma once

#include "backend/workload.h"

// An implicit step takes about as long as so many explicit ones.
enum { IMPLICIT_COST = 50 };

// The floating-point instructions in one update of a point.
double cost_instructions(const struct system *system, int variant);

// The same for one term of a jump.
double cost_jump_instructions(const struct system *system);

// Seconds for one step of one member, by the workload's host kernel on so many threads.
double cost_step_seconds(const struct workload *workload, double threads);

// How many of those steps one of the implicit solver's trials is worth.
double cost_trial_weight(const struct workload *workload);

// What a member's chosen steps are worth in those steps. `trials` is the number that a comparison
// run has taken, or 0.
double cost_chosen_steps(const struct workload *workload, double trials);

// Seconds for all members and all steps.
double cost_cpu_seconds(const struct workload *workload);

// Works out what depends on x, u and t, and so the form of the problem. What depends on u or t is
// joined, across the layers, into one law of x, w and t. Back ends thus know nothing of layers.
#pragma once

#include "model/problem.h"

// Sets the chain's form and ends, and compiles the laws.
bool laws_build(struct problem *problem);

// Whether a quantity must be evaluated during the run.
bool is_law(const struct problem *problem, struct quantity quantity);

// The first formula that makes the problem nonlinear or change in time, or NULL.
const struct quantity *laws_obstacle(const struct problem *problem);

bool laws_depend_on(const struct problem *problem, int variables);

struct implicit_rules laws_implicit_rules(const struct problem *problem);

// Whether the back ends evaluate it.
bool law_is_run(const struct problem *problem, int law);

// Problems with one signature have one form, and laws that differ only in their constants.
uint64_t laws_signature(const struct problem *problem);

// As program_constants(), for all the laws that are run, up to but not including one.
int laws_constants(const struct problem *problem, int before_law, double *constants);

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

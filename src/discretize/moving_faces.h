// Faces that move: where they are at the start, and the equations of the states that follow them.
// config/hidden_states.c has declared those states.
#pragma once

#include "discretize/system.h"

// Returns the origin and then each layer's thickness at the start, or NULL. `copies` is from
// formula_bind(), and the system's states must be bound.
const double *extents_at_start(struct system *system, const formula *copies);

// Gives the states that diff1d has added their equations, and their values at the start.
bool complete_hidden_states(struct system *system, const formula *copies);

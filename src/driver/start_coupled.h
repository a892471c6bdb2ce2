// Starts a coupled member: its vector, its first snapshot, and the length of its first step.
#pragma once

#include "discretize/initial.h"
#include "methods/method.h"

// Refuses a start at which a term is out of range. There is a source for each field.
bool start_coupled(const struct stepping *stepping, struct system *system,
                   const struct initial_source *sources, double *vector,
                   struct member_state *member);

// Chosen steps keep an unknown's error below a part of its range, so one that has decayed further
// than that is noise. That does harm if it grows again, or if the user asks for its logarithm or
// for the time at which it is nearly gone. Such an unknown is followed down; see struct history.
#pragma once

#include "discretize/system.h"

// Whether an event, or a series that is not linear, uses the unknown.
bool decay_is_watched(const struct system *system, int unknown);

// Sets `onset` and `depth` in each unknown's history, for steps with this tolerance.
void decay_plan(const struct system *system, double tolerance, struct history *histories);

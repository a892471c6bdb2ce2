// The steady state: where a member's start leads, with its formulas of t held at their first
// values.
//
// A scout follows the member in time by implicit steps, so it arrives at the state that this start
// leads to, and a closed body keeps its total. The steps are L-stable and grow without limit, so
// each of the last ones is a step of Newton's method on the steady equations. This is known as
// pseudo-transient continuation.
#pragma once

#include "driver/simulation.h"

// Replaces each member's start by its steady state. A single run fails if it has none, and a member
// of a sweep gets the status FAULT_UNSETTLED.
bool steady_find(struct simulation *simulation);

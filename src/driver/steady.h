// The steady state: where a member's start leads, with its formulas of t held at their first
// values.
//
// Implicit steps follow the member in time, so it arrives at the state that this start leads to,
// and a closed body keeps its total. The steps are L-stable and grow without limit, which is known
// as pseudo-transient continuation. Newton's method on the steady equations then ends it.
#pragma once

#include "driver/simulation.h"

// The memory that it needs for one member at a time.
size_t steady_work_bytes(const struct system *system);

// For simulation_search(). Its context is the simulation.
member_visitor steady_find;

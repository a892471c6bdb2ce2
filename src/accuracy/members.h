// The few members of a sweep that stand for all in comparison runs.
#pragma once

#include "model/sweep.h"

enum { MOST_PICKED = 16 };

// Picks the members in which the swept parameters are at their ends, and then others that are
// spread between, until there are as many as wanted. A single run has member 0. Returns their
// number.
int pick_members(const struct sweep *sweep, int wanted, int64_t members[MOST_PICKED]);

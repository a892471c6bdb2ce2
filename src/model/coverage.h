// Warns where a run is known to leave a table, whose first or last value then holds.
#pragma once

#include "model/problem.h"

// Only an argument of x alone or of t alone is known beforehand. True if it warned. With `once` a
// table is then no longer watched, so only one thread may ask that.
bool coverage_check(struct problem *problem, bool once);

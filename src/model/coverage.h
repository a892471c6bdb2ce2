// Warns where a run is known to leave a table, whose first or last value then holds.
#pragma once

#include "model/problem.h"

// Only an argument of x alone or of t alone is known beforehand.
void coverage_check(struct problem *problem, int table);

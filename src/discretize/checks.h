// Looks at a member's formulas over the whole time of the run, before it starts.
#pragma once

#include "discretize/system.h"

// Refuses a negative h. It drives u away from the ambient value, and is nearly always a slip of
// sign.
bool check_exchange(struct system *system, const struct schedule *schedule);

// Finds where the run reads beyond the first or last row of a table that warns of that. Only an
// argument of x alone or of t alone is known beforehand. It calls `found` with the table's number
// and the argument.
void check_tables(struct system *system, const struct schedule *schedule,
                  void (*found)(void *context, int table, double at), void *context);

// Looks at a member's formulas over the whole time of the run, before it starts.
#pragma once

#include "discretize/system.h"

// Refuses a negative h, which drives u away from the ambient value and is nearly always a slip.
bool check_exchange(struct system *system, const struct schedule *schedule);

// Refuses a formula of t that does not have a periodic run's period. `copies` is from model_bind().
bool check_period(struct system *system, const formula *copies);

// Calls `found`, with the table's number and the argument, where the run will read beyond a table's
// rows. Only an argument of x alone or of t alone is known beforehand.
void check_tables(struct system *system, const struct schedule *schedule,
                  void (*found)(void *context, int table, double at), void *context);

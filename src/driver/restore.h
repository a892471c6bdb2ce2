// The state of an earlier run, from the last complete row of its file. That row is its checkpoint.
#pragma once

#include "driver/plan.h"

// Reads this rank's members into a state that has room for them, and gives their stored means.
bool restore_state(const struct plan *plan, struct state *state, const double **means);

// Refuses a restored field that is not the one which gave the stored figures.
bool restore_check(const struct plan *plan, const struct system *system, const void *field,
                   struct member_state *member, double mean);

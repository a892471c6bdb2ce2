// The field at the start.
#pragma once

#include "base/messenger.h"
#include "discretize/state.h"
#include "discretize/system.h"

// Gives `count` values of u, from stored point `first` on, in place of the layers' formulas.
struct initial_source {
    bool (*read)(const void *context, int64_t first, int64_t count,
                 double *values); // NULL for none.
    const void *context;
    const char *name; // For messages.
};

// Looks for bad values of the formulas without making a field, at few enough points to take a
// moment.
bool initial_spot_check(struct system *system);

// Fills the field's local points for the start time t. Sets the member's range of u and its
// boundary_w.
bool initial_fill(struct system *system, const struct initial_source *source, double t, void *field,
                  struct member_state *member);

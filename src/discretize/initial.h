// The field at the start.
#pragma once

#include "base/messenger.h"
#include "discretize/state.h"
#include "discretize/system.h"

// Unless it is NULL, `read` gives u from stored point `first` on, in place of the formulas.
struct initial_source {
    bool (*read)(const void *context, int64_t first, int64_t count, double *values);
    const void *context;
    const char *name; // For messages.
};

// Checks the formulas at a sample of the points, which is quick even for a huge field.
bool initial_spot_check(struct system *system);

// Fills the field's local points for the start time t. Sets the member's range and boundary_w.
bool initial_fill(struct system *system, const struct initial_source *source, double t, void *field,
                  struct member_state *member);

// One field of a mesh with joints, at all its points.
bool initial_values(struct system *system, const struct initial_source *source, int field,
                    double *u);

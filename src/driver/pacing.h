// How far a scout may go between two looks, so that it passes nothing that happens to the solution.
//
// Steps that an implicit method chooses already follow the solution and the formulas, so its looks
// are a few steps apart. For other methods the looks land on the breakpoints of the formulas of t,
// follow their pulses, and let the field change only by a part of its range.
#pragma once

#include "driver/scout.h"

struct pacer {
    struct scout *scout;
    double shortest, longest; // The length of the first look, and of any.
    double dt;                // The checkpoint lies on whole steps of this length, unless it is 0.
    double sizes[FUNCTION_COUNT]; // Of each formula of t in the run.
};

// Call it again whenever the scout's system changes.
void pacer_open(struct pacer *pacer, struct scout *scout);

// The end of a look that should go from one time to another, or less far.
double pacer_limit(const struct pacer *pacer, double from, double to);

// Judges the scout's last look.
bool pacer_went_too_far(const struct pacer *pacer, double length);

// Moves the checkpoint to the last look, unless that splits a fixed step, and limits the `length`
// of the next. Returns whether a formula jumps there.
bool pacer_accept(const struct pacer *pacer, double *length);

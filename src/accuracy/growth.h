// Chosen steps keep the error below a part of the field's range. A field that has decayed further
// than that is noise, which does no harm unless a source makes it grow again.
#pragma once

#include "accuracy/record.h"

// Returns whether a source can multiply an error a thousand times. If a field that has decayed can
// regrow so, it also sets the problem's `longest_step`.
bool growth_assess(struct problem *problem, const struct record *record);

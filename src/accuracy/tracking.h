// Finds the features that t, a state or a field moves about, such as a growing film or a reaction
// zone. A solution tells what range each of those has at each place. So each coefficient can be
// enclosed over the cells of its grid, and is searched where it is rough there.
#pragma once

#include "accuracy/record.h"

// Adds them to the problem's features, and notes its events. It sets `has_front` as below, and also
// if a discontinuity moves. False only for lack of memory.
bool tracking_follow(struct problem *problem, const struct record *record);

// Sets the problem's `has_front` if a formula bends, jumps or has no value within a field's range
// or just beyond it, or if a conductivity nearly vanishes there. Without a record the ranges are
// those of the start and of the held ends.
void tracking_find_fronts(struct problem *problem, const struct record *record);

// A front that a source keeps up, as in a phase field, comes to a false rest where the grid is too
// coarse for it. This is *pinning* (Keener, SIAM J. Appl. Math. 47, 1987). Refining only where it
// rests would move it on by a few cells in each pass. So the fine part of the grid grows ahead of
// it, by a part of what it covers already.
#pragma once

#include "accuracy/record.h"

// Adds a feature for each front that the record may have pinned. Returns whether there is any.
bool pinning_find(struct problem *problem, const struct record *record);

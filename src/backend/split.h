// One chain on several ranks. Each advances its stretch on a back end of its own, which knows
// nothing of the others, and trades halos with its neighbours between passes. Snapshots reach the
// first rank's writer piece by piece, from the other ranks' writer threads.
#pragma once

#include "backend/backend.h"
#include "model/stretch.h"

// Takes over `inner`, the back end of the stretch's part, even on failure.
struct backend *split_create(struct problem *whole, const struct stretch *stretch,
                             struct backend *inner);

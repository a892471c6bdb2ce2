#pragma once

#include "backend/host.h"

// stencil.real.c defines both. The workspace has REFERENCE_ARRAYS arrays of one more than the
// points.
enum { REFERENCE_ARRAYS = 5 };
bool reference_advance_single(struct host_task *task);
bool reference_advance_double(struct host_task *task);

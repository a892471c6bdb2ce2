// A short jump of the exponential method, as a Chebyshev series.
#pragma once

#include "methods/method.h"

// At least as many terms as a jump takes, and nearly exactly.
double chebyshev_terms(const struct stepping *stepping, double duration);

// The terms must be no more than the workload's depth.
enum outcome chebyshev_advance(const struct stepping *stepping, struct backend *backend,
                               double from, double to);

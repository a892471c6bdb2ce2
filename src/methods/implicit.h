// The implicit method's tables, for the tests of their order.
#pragma once

#include "methods/method.h"

extern const struct tableau TR_BDF2, ESDIRK4;

// For an L-stable method whose last stage is its result.
struct scheme scheme_of(const struct tableau *tableau);

// The time.tolerance that lets a chosen step err by so much.
double implicit_tolerance_for(double step_error);

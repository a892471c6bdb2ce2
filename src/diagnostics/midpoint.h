// Explicit steps take the conductivity at the middle of an interval's range of u, since its mean
// over that range would cost over a tenth more. This finds where the two differ enough to matter.
#pragma once

#include "discretize/system.h"

// For a bound system whose u has covered this range by time t. If it matters, `warning` says why.
bool midpoint_misleads(const struct system *system, struct bounds u, double t,
                       struct error *warning);

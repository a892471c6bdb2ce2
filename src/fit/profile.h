// A profile as an instrument sees it.
#pragma once

#include "discretize/remap.h"

// The profile is linear between its points. With a `blur` above 0 it is smoothed by a Gaussian of
// that standard deviation, for which it is mirrored at the ends, or on a ring continued.
double profile_seen_at(struct profile profile, bool periodic, double blur, double x);

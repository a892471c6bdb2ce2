// A field that starts flat has no range by which to measure errors. Measured by the little that it
// has so far, the first whisper of a pulse, or the rounding in 1 - exp(-t / 600), would take
// thousands of steps.
#pragma once

#include "discretize/system.h"

// A low estimate of the change of u that the formulas of t will have made by the first snapshot at
// which they have clearly set in. It does not depend on how far the run goes on after that.
double forcing_reach(const struct system *system, const struct schedule *schedule, double u);

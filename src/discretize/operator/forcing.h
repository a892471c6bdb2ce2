// A field that starts flat has no range by which to measure errors. Measured by the little that it
// has so far, the first trace of a pulse, or the rounding in 1 - exp(-t / 600), would take
// thousands of steps.
#pragma once

#include "discretize/operator/assembly.h"

// For a problem with one unknown: a low estimate of the change of u that the formulas of t will
// have made by the first snapshot at which they have clearly set in. So it hardly ever depends on
// how far the run goes on after that. If errors can grow, it is only enough of that to rise above
// rounding.
double forcing_range(const struct system *system, const struct schedule *schedule, double u);

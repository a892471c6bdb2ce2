// Finds the times at which a formula jumps or bends: a comparison flips, a table passes a row, or
// abs, min, max, floor or mod changes branch. It bounds each operation over a span of time
// (interval arithmetic), so even a pulse far shorter than the span cannot hide in it.
#pragma once

#include "formula/program.h"

// The first such time of any of the programs within [from, to], at most `resolution` late; else
// infinity. Only switches that depend on t alone are seen.
double first_switch(const struct program *programs, int count, double from, double to,
                    double resolution);

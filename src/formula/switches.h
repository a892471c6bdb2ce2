// Finds the times at which a formula jumps or bends: a comparison flips, a table passes a row, or
// abs, min, max, floor or mod changes branch. The centres of smooth pulses count too. It bounds
// each operation over a span of time (interval arithmetic), so even a pulse far shorter than the
// span cannot hide in it.
#pragma once

#include "formula/program.h"

// The first such time at x within [from, to], at most `resolution` late; else infinity. Switches
// that depend on u are not seen.
double first_switch(const struct program *program, double x, double from, double to,
                    double resolution);

// Whether those times may differ from one x to another.
bool switches_move(const struct program *program);

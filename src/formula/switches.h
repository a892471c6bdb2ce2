// Where programs switch in time; see numerics/switches.h.
#pragma once

#include "formula/program.h"
#include "numerics/switches.h"

// The switch_test of a struct program. Switches that depend on u are not seen.
bool program_may_switch(const void *formulas, double x, struct bounds time);

// Whether the times of its switches may differ from one x to another.
bool switches_move(const struct program *program);

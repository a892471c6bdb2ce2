// Finds the breakpoints of programs on the CPU; formula/bounds.h has the method.
#pragma once

#include "formula/bounds.h"
#include "formula/program.h"

// The breakpoint_test of a struct program. Breakpoints that depend on u are not seen.
bool program_may_break(const void *formulas, double x, struct bounds time);

// Whether the times of its breakpoints may differ from one x to another.
bool breakpoints_move(const struct program *program);

// Splits a long formula of t into shorter ones for parts of the time. In a sum of n pulses most are
// exactly 0 at any time, so evaluating it then costs about log n rather than n.
#pragma once

#include "formula/program.h"

// Gives the compiled program of `root` its halves, and those theirs, as long as that shortens them.
// The splits lie within `time`. No value changes. `program->registers` then covers all the halves.
bool program_split(const struct forest *forest, formula root, struct bounds time,
                   struct program *program);

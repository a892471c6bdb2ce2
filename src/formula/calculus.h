// New formulas from old.
#pragma once

#include "formula/tree.h"

// The formula with `replacement` wherever it had the variable.
formula formula_substitute(struct forest *forest, formula root, enum variable variable,
                           formula replacement);

// Jumps (comparisons, floor, stepped tables) count as having derivative 0.
formula formula_derivative(struct forest *forest, formula root, enum variable variable);

// Whether it is a + b * variable by its structure, with a and b free of the variable.
bool formula_is_linear(const struct forest *forest, formula root, enum variable variable);

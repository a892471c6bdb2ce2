// New formulas from old. A variable is given by its number.
#pragma once

#include "formula/tree.h"

// The formula with `replacement` wherever it had the variable.
formula formula_substitute(struct forest *forest, formula root, int variable, formula replacement);

// Puts what `stand_in` gives in the place of each largest part that depends on just these
// variables. NO_FORMULA leaves a part as it is.
typedef formula part_replacer(void *context, formula part);
formula formula_abstract(struct forest *forest, formula root, int variables,
                         part_replacer *stand_in, void *context);

// As formula_substitute(), for the first `count` variables at once. Those with NO_FORMULA stay as
// they are.
formula formula_replace(struct forest *forest, formula root, const formula *replacements,
                        int count);

// Jumps (comparisons, floor, stepped tables) count as having derivative 0.
formula formula_derivative(struct forest *forest, formula root, int variable);

// The derivative along x, through the fields too, in a problem with so many fields.
formula formula_gradient(struct forest *forest, formula root, int fields);

// A formula as factor * variable + rest. A part that vanishes is NO_FORMULA.
struct linear_parts {
    formula factor, rest;
};

// False unless by its structure the formula is linear in that variable.
bool formula_split(struct forest *forest, formula root, int variable, struct linear_parts *parts);

// Whether it is a square root, or a power whose exponent is a positive number but no whole one.
bool node_is_root(const struct forest *forest, const struct node *node);

// The formula with each such root of a variable continued below 0: as an odd function if its slope
// at 0 is infinite, and otherwise as 0.
formula formula_mirror_roots(struct forest *forest, formula root, int variable);

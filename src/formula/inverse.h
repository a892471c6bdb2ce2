// Solves formula = target for a variable, by undoing its operations one after another.
#pragma once

#include "formula/tree.h"

struct inverse {
    // NO_FORMULA if the variable stands in several places, or under another function.
    formula value;
    // Apart from scaling, the first thing done to the variable is a power or a root.
    bool is_of_power;
};

// Of an even power it takes the positive root.
struct inverse formula_inverse(struct forest *forest, formula root, int variable, formula target);

// Solves formula = target for a variable, by undoing its operations one after another.
#pragma once

#include "formula/tree.h"

struct inverse {
    formula
        value; // NO_FORMULA if the variable stands in several places, or under another function.
    bool
        is_of_power; // The first thing done to the variable, but for scaling, is a power or a root.
};

// Of an even power it takes the positive root.
struct inverse formula_inverse(struct forest *forest, formula root, int variable, formula target);

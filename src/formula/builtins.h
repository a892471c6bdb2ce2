// The functions that formulas can call.
#pragma once

#include "formula/tree.h"

enum { ANY_COUNT = -1 };

// Either one operation, or a formula that `compose` makes of several.
struct builtin {
    const char *name;
    enum operation operation;
    int operands;
    formula (*compose)(struct forest *forest, formula a, formula b);
};

extern const struct builtin BUILTINS[]; // The last has no name.

// hypot() and atan2().
formula formula_hypotenuse(struct forest *forest, formula a, formula b);
formula formula_angle(struct forest *forest, formula y, formula x);

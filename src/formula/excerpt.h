// A copy of only those nodes that some formulas reach. Work on a small formula in a large forest
// would otherwise take as long as the forest is large, and on all of them quadratic time.
#pragma once

#include "formula/tree.h"

enum { MAX_CUTS = 64 };

// Where the copy stops. Such a node becomes the variable `first_variable`, the next one the
// variable after that, and so on.
struct cuts {
    const int *labels; // By node: 0 to go on, or any other number.
    int first_variable;
    int count;
    int met[MAX_CUTS]; // The labels of those that were met.
};

// Replaces the roots by their copies. `cuts` may be NULL, and never cuts a root. The excerpt shares
// all but its nodes with the forest, and cannot grow. free() those. False if there is no memory.
bool forest_excerpt(struct forest *excerpt, const struct forest *forest, formula *roots, int count,
                    struct cuts *cuts);

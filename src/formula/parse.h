// Text to tree.
#pragma once

#include "formula/tree.h"

enum { DEEPEST_NESTING = 200, LONGEST_FORMULA = 1 << 20 };

struct parameter {
    const char *name;
    double value;
    const char *swept; // A swept parameter that it is or depends on, or NULL.
    bool used;
};

// The names that a formula may use, beside the forest's tables and the built-in ones.
struct scope {
    struct parameter *parameters;
    struct names names; // Of those.
    int variables;
    const char **swept; // Set on meeting such a parameter.
};

// On bad text returns NO_FORMULA, with a message that says what is wrong but not in which key.
formula formula_parse(struct forest *forest, struct scope scope, const char *text,
                      struct error *error);

// Parses one item of a list, and moves *text to the next item, or to the end.
formula formula_parse_item(struct forest *forest, struct scope scope, const char **text,
                           struct error *error);

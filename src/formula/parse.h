// Text to tree.
#pragma once

#include "formula/tree.h"
#include "numerics/series.h"

enum { DEEPEST_NESTING = 200, LONGEST_NAME = 127, LONGEST_FORMULA = 1 << 20 };

// A formula of the user's, with its place in the config for messages. An absent one has NO_FORMULA.
struct quantity {
    formula formula;
    bool swept;         // It depends on a swept parameter.
    double value;       // If it depends on no variable.
    const char *origin; // As in "wall.ini:12: time.dt".
    const char *text;
};

struct parameter {
    const char *name;
    struct quantity slot; // Its formula is the parameter's OP_PARAMETER node.
    const char *swept;    // A swept parameter that it is or depends on, or NULL.
    int variables;        // Those that its definition depends on.
    bool used;
    bool in_options; // Its value went into a key that has no slots, such as a list or a tolerance.
};

// An event is no variable, but a formula of t. So this is the kind only of a symbol.
enum { OF_EVENT = 2 * OF_SERIES };

// A field, a state, a series or an event.
struct symbol {
    const char *name;
    int kind;   // OF_FIELD, OF_STATE, OF_SERIES or OF_EVENT.
    int number; // Among those of its kind.
};

static inline const char *symbol_noun(const struct symbol *symbol) {
    if (symbol->kind == OF_FIELD || symbol->kind == OF_STATE)
        return symbol->kind == OF_FIELD ? "field" : "state";
    return symbol->kind == OF_SERIES ? "series" : "event";
}

struct symbols {
    struct symbol *list;
    struct names names;
    int field_count, state_count;

    // The series that formulas use, in the order of their variables. The parser adds to them.
    int watched[MAX_WATCHED];
    int watched_count;
    bool uses_events; // Some formula does. The parser sets this too.
};

// The names that a formula may use, beside the forest's tables and the built-in ones.
struct scope {
    struct parameter *parameters;
    struct names names; // Of the parameters.
    int variables;      // The set of those that are allowed.
    bool for_options;   // A parameter stands for its present value, and not for its slot.
    const char **swept; // Receives the name of any swept parameter that the formula depends on.
    struct symbols *symbols; // NULL if there is only the field u.
};

// On bad text returns NO_FORMULA, with a message that says what is wrong but not in which key.
formula formula_parse(struct forest *forest, struct scope scope, const char *text,
                      struct error *error);

// Parses one item of a list, and moves *text to the next item, or to the end.
formula formula_parse_item(struct forest *forest, struct scope scope, const char **text,
                           struct error *error);

// The next name in a formula's text that is not called as a function. Its length is 0 at the end.
const char *formula_next_name(const char *text, size_t *length);

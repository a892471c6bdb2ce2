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
    bool is_result;
    bool in_options; // Its value went into a key that has no slots, such as a list or a tolerance.
};

// An event or a stage is no variable, but a formula of t. So these are kinds only of symbols. A key
// that may use OF_RESULT is one for the end of the run.
enum { OF_EVENT = 2 * OF_SERIES, OF_STAGE = 2 * OF_EVENT, OF_RESULT = 2 * OF_STAGE };

// These two names are symbols of the kind OF_STAGE too, with these numbers.
enum { STAGE_TIME_SYMBOL = -1, CYCLE_SYMBOL = -2 };

// A field, a state, a series, an event, a stage or a result.
struct symbol {
    const char *name;
    int kind;   // OF_FIELD, OF_STATE, OF_SERIES, OF_EVENT, OF_STAGE or OF_RESULT.
    int number; // Among those of its kind.
};

static inline const char *symbol_noun(const struct symbol *symbol) {
    if (symbol->kind == OF_FIELD || symbol->kind == OF_STATE)
        return symbol->kind == OF_FIELD ? "field" : "state";
    if (symbol->kind == OF_EVENT || symbol->kind == OF_RESULT)
        return symbol->kind == OF_EVENT ? "event" : "result";
    return symbol->kind == OF_STAGE && symbol->number >= 0 ? "stage" : "series";
}

struct measure {
    enum measure_kind kind;
    formula formulas[2];
    const char *call; // As it was written, so that the same call gives the same measure.
};

struct symbols {
    struct symbol *list;
    struct names names;
    int field_count, state_count;
    int protocol; // The first of its slots among the events'; see numerics/series.h.

    // The series that formulas use, in the order of their variables. The parser adds to them.
    int watched[MAX_WATCHED];
    int watched_count;
    bool uses_events;                     // Some formula does. The parser sets this too,
    struct measure measures[MAX_WATCHED]; // and adds to these.
    int measure_count;

    bool is_steady;
    formula period; // Of a periodic run.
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

// What a symbol of the kind OF_STAGE with this number stands for.
formula stage_formula(struct forest *forest, const struct symbols *symbols, int number);

// The variable of a series, which it adds to the watched ones. NO_FORMULA if those are too many.
formula watch_series(struct forest *forest, struct symbols *symbols, int series);

// On bad text returns NO_FORMULA, with a message that says what is wrong but not in which key.
formula formula_parse(struct forest *forest, struct scope scope, const char *text,
                      struct error *error);

// Parses one item of a list, and moves *text to the next item, or to the end.
formula formula_parse_item(struct forest *forest, struct scope scope, const char **text,
                           struct error *error);

// The next name in a formula's text that is not called as a function. Its length is 0 at the end.
const char *formula_next_name(const char *text, size_t *length);

// What parse.c and parse_measures.c share.
#pragma once

#include "formula/parse.h"

struct parser {
    struct forest *forest;
    struct scope scope;
    const char *start, *at;
    int depth;
    struct error *error;
};

#define reject(parser, ...) (error_set((parser)->error, DIFF1D_BAD_INPUT, __VA_ARGS__), NO_FORMULA)

// Passes over the token, if it comes next.
bool parser_take(struct parser *parser, const char *token);

formula parse_or(struct parser *parser); // A whole formula.
formula close_bracket(struct parser *parser, formula inside);

// The functions that give measures, such as integral(). The list ends with a name of NULL.
extern const struct measure_function {
    const char *name;
    enum measure_kind kind;
    int arguments;
    double sign; // Of the formula whose peak is wanted.
    // NULL, or what it makes of the two Fourier coefficients of the first harmonic.
    formula (*of_harmonic)(struct forest *forest, formula period, formula cosine, formula sine);
} MEASURE_FUNCTIONS[];

// After its opening bracket.
formula parse_measure(struct parser *parser, const struct measure_function *function);

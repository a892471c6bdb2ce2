// The functions over x and over t. Each call becomes a watched series, which the solver measures.
#include <string.h>

#include "formula/builtins.h"
#include "formula/parser.h"

static formula amplitude_of(struct forest *forest, formula period, formula cosine, formula sine) {
    (void)period;
    return formula_hypotenuse(forest, cosine, sine);
}

// A lag that is below 0 only by the solver's errors would come out as nearly a whole period.
static formula delay_of(struct forest *forest, formula period, formula cosine, formula sine) {
    static const double SLIGHT_LEAD = 1e-7; // In periods.
    formula turns = formula_scale(forest, 0.5 / M_PI, formula_angle(forest, sine, cosine));
    formula leads = formula_binary(forest, OP_LESS, turns, formula_constant(forest, -SLIGHT_LEAD));
    formula lag = formula_binary(forest, OP_MAX, formula_binary(forest, OP_ADD, turns, leads),
                                 formula_constant(forest, 0));
    return formula_binary(forest, OP_MULTIPLY, lag, period);
}

const struct measure_function MEASURE_FUNCTIONS[] = {
    {"integral", MEASURE_INTEGRAL, 1, 1, NULL},
    {"crossing", MEASURE_CROSSING, 1, 1, NULL},
    {"last_crossing", MEASURE_LAST_CROSSING, 1, 1, NULL},
    {"highest", MEASURE_AT_PEAK, 1, 1, NULL},
    {"lowest", MEASURE_AT_PEAK, 1, -1, NULL},
    {"at_highest", MEASURE_AT_PEAK, 2, 1, NULL},
    {"at_lowest", MEASURE_AT_PEAK, 2, -1, NULL},
    {"average", MEASURE_AVERAGE, 1, 1, NULL},
    {"amplitude", MEASURE_AVERAGE, 1, 1, amplitude_of},
    {"delay", MEASURE_AVERAGE, 1, 1, delay_of},
    {.name = NULL}};

// `label` and the text of the arguments tell it from the others.
static formula add_measure(struct parser *parser, struct measure measure, const char *label,
                           const char *arguments) {
    struct symbols *symbols = parser->scope.symbols;
    int number = 0;
    measure.call = arena_print(parser->forest->arena, "%s(%.*s", label,
                               (int)(parser->at - arguments), arguments);
    if (!measure.call || failed(parser->error))
        return NO_FORMULA;
    while (number < symbols->measure_count &&
           strcmp(symbols->measures[number].call, measure.call) != 0)
        number++;
    formula series = watch_series(parser->forest, symbols, -1 - number);
    if (!series)
        return reject(parser,
                      "formulas may use at most %d different series. Each call of a function such "
                      "as integral() or highest() counts as one, and amplitude() as two",
                      MAX_WATCHED);
    if (number == symbols->measure_count)
        symbols->measures[symbols->measure_count++] = measure;
    return series;
}

static formula harmonic_of(struct parser *parser, const struct measure_function *function,
                           formula series, const char *arguments) {
    struct forest *forest = parser->forest;
    formula period = parser->scope.symbols->period;
    formula phase = formula_binary(
        forest, OP_MULTIPLY, formula_variable(forest, VARIABLE_T),
        formula_binary(forest, OP_DIVIDE, formula_constant(forest, 2 * M_PI), period));
    formula parts[2];
    for (int n = 0; n < 2; n++) {
        formula wave = formula_unary(forest, n ? OP_SIN : OP_COS, phase);
        struct measure part = {MEASURE_AVERAGE,
                               .formulas = {formula_binary(forest, OP_MULTIPLY, series, wave)}};
        parts[n] =
            formula_scale(forest, 2, add_measure(parser, part, n ? "sin" : "cos", arguments));
    }
    return function->of_harmonic(forest, period, parts[0], parts[1]);
}

static bool is_allowed(struct parser *parser, const struct measure_function *function) {
    const struct symbols *symbols = parser->scope.symbols;
    int variables = parser->scope.variables;
    if (!is_over_time(function->kind))
        return (symbols && (variables & OF_SERIES)) ||
               reject(parser,
                      "%s() is a series, which this key cannot use. It belongs in [series], "
                      "[events] or [results]",
                      function->name);
    if (!symbols || !(variables & OF_RESULT))
        return reject(
            parser,
            "%s() is of the whole run, so it belongs in [results], and not within another "
            "function of that kind",
            function->name);
    if (function->of_harmonic && !symbols->period)
        return reject(parser,
                      "%s() needs a periodic run. Give time.method = periodic and time.period, or "
                      "use highest() and lowest()",
                      function->name);
    return !symbols->is_steady ||
           reject(parser,
                  "a steady state has no times for %s() to go through. Use the series itself, or "
                  "max, min or integral() for the body",
                  function->name);
}

static bool is_comparison(const struct node *node) {
    return node->operation == OP_LESS || node->operation == OP_AT_MOST ||
           node->operation == OP_EQUAL;
}

formula parse_measure(struct parser *parser, const struct measure_function *function) {
    struct forest *forest = parser->forest;
    const char *arguments = parser->at;
    int outer = parser->scope.variables;
    if (!is_allowed(parser, function))
        return NO_FORMULA;
    parser->scope.variables =
        OF_T | OF_STATE | OF_SERIES | (is_over_time(function->kind) ? 0 : OF_PLACE);
    formula first = parse_or(parser);
    formula second = first;
    int count = 1;
    for (; parser_take(parser, ","); count++)
        second = parse_or(parser);
    parser->scope.variables = outer;
    close_bracket(parser, NO_FORMULA);
    if (count != function->arguments)
        return reject(parser, "%s() takes %d argument%s, not %d", function->name,
                      function->arguments, function->arguments > 1 ? "s" : "", count);
    if ((function->kind == MEASURE_CROSSING || function->kind == MEASURE_LAST_CROSSING) &&
        is_comparison(&forest->nodes[first]))
        return reject(parser, "%s() finds where a formula changes sign, as in '%s(u - 0.5)'",
                      function->name, function->name);
    if (function->of_harmonic)
        return harmonic_of(parser, function, first, arguments);
    struct measure measure = {
        function->kind, .formulas = {formula_scale(forest, function->sign, first),
                                     function->kind == MEASURE_AT_PEAK ? second : NO_FORMULA}};
    return add_measure(parser, measure, function->name, arguments);
}

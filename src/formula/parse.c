#include "formula/parse.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formula/builtins.h"
#include "formula/hints.h"
#include "formula/parser.h"

static const char *const VARIABLES[] = {"x", "u", "t"};

static const char RESULT_COMES_LAST[] =
    "a result is known only at the end of the run. So only other results may use it, and not "
    "within a function such as highest(). For a formula of t, use [series]";

static formula parse_signed(struct parser *parser);

static char peek(struct parser *parser) {
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    return *parser->at;
}

bool parser_take(struct parser *parser, const char *token) {
    peek(parser);
    if (failed(parser->error) || strncmp(parser->at, token, strlen(token)) != 0)
        return false;
    parser->at += strlen(token);
    return true;
}

// Explains what stands where an operator, or else `wanted`, should.
static formula reject_leftover(struct parser *parser, const char *wanted) {
    char next = peek(parser);
    const char *at = parser->at;
    bool between_digits = at > parser->start && isdigit((unsigned char)at[-1]) && next &&
                          isdigit((unsigned char)at[1]);
    if (next == ',' && between_digits)
        return reject(parser, "a comma inside a number is ambiguous. Write decimals with a point "
                              "(0.2), and thousands with no separator");
    if (hint_for_syntax(at))
        return reject(parser, "%s", hint_for_syntax(at));
    if (next == '=')
        return reject(parser, "'=' cannot stand in a formula. Compare with '=='");
    if (isdigit((unsigned char)next) || next == '(' || next == '.')
        return reject(parser, "an operator is missing before '%.12s'. Write products with '*'", at);
    if (is_name_character(next) || next == '%')
        return reject(parser,
                      "'%.12s' follows a value. Numbers take no units: convert to one consistent "
                      "set, which [units] can name. For a product, write '*'",
                      at);
    if (!next)
        return reject(parser, "%s is missing at the end", wanted);
    return reject(parser, "expected %s at '%.12s'", wanted, at);
}

formula close_bracket(struct parser *parser, formula inside) {
    return parser_take(parser, ")") ? inside : reject_leftover(parser, "')'");
}

static formula parse_number(struct parser *parser) {
    char *end = NULL;
    double value = strtod(parser->at, &end);
    if (end == parser->at || strncasecmp(parser->at, "0x", 2) == 0)
        return reject(parser, "'%.12s' is not a decimal number", parser->at);
    parser->at = end;
    return formula_constant(parser->forest, value);
}

static formula reject_name(struct parser *parser, const char *name, bool called) {
    struct guess guess = {.word = name};
    for (size_t i = 0; i < parser->scope.names.count; i++)
        guess_offer(&guess, parser->scope.parameters[i].name);
    for (int i = 0; i < parser->forest->table_count; i++)
        guess_offer(&guess, parser->forest->tables[i].name);
    const struct symbols *symbols = parser->scope.symbols;
    for (size_t i = 0; symbols && i < symbols->names.count; i++)
        if ((symbols->list[i].kind >= OF_EVENT ? OF_T : symbols->list[i].kind) &
            parser->scope.variables)
            guess_offer(&guess, symbols->list[i].name);
    bool is_own_name = guess.best && guess.distance == 0;
    const char *hint = is_own_name ? NULL : hint_for_name(name, called);
    if (hint)
        return reject(parser, "unknown %s '%s'. %s", called ? "function" : "name", name, hint);
    for (int i = 0; !called && i < VARIABLE_COUNT; i++)
        guess_offer(&guess, VARIABLES[i]);
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        guess_offer(&guess, builtin->name);
    for (const struct measure_function *each = MEASURE_FUNCTIONS; called && each->name; each++)
        guess_offer(&guess, each->name);
    if (guess.best && strcmp(guess.best, name) == 0)
        return reject(parser,
                      called ? "'%s' is a number, not a function. For a product, write '*'"
                             : "'%s' is a function. Give its argument in brackets",
                      name);
    bool may_be_field = !called && (parser->scope.variables & OF_U);
    if (guess.best)
        return reject(parser, "unknown name '%s'. Did you mean '%s'?%s", name, guess.best,
                      may_be_field ? " If it is a field, declare it with [material.NAME]" : "");
    if (called)
        return reject(parser, "unknown function '%s'. A [table.NAME] section defines one", name);
    return reject(parser, "unknown name '%s'. Define it in [parameters]%s", name,
                  may_be_field ? ", or declare a field with [material.NAME]" : "");
}

static const struct symbol *find_symbol(const struct parser *parser, const char *name) {
    const struct symbols *symbols = parser->scope.symbols;
    int number = symbols ? names_find(&symbols->names, name) : NO_NAME;
    return number == NO_NAME ? NULL : &symbols->list[number];
}

static bool take_name(struct parser *parser, char name[LONGEST_NAME + 1]) {
    int length = 0;
    for (peek(parser); is_name_character(*parser->at); length++) {
        if (length == LONGEST_NAME)
            return reject(parser, "a name may have at most %d characters", LONGEST_NAME);
        name[length] = *parser->at++;
    }
    name[length] = '\0';
    return true;
}

// What a key may use, for a message about one of these kinds of variable that it may not.
static const char *allowance(const struct parser *parser, int refused) {
    static const char *const SETS[] = {"this key may use none of x, u and t",
                                       "this key may use only x",
                                       "this key may use only u",
                                       "this key may use only x and u",
                                       "this key may use only t",
                                       "this key may use only x and t",
                                       "this key may use only u and t"};
    if (refused & OF_GRADIENT)
        return "only the keys of a material may use grad(). At an end, use the inflow, as in "
               "inflow_left";
    if (refused & OF_SERIES)
        return "only a key that may use t may use a series. If a number is meant, define it in "
               "[parameters]";
    if (!(parser->scope.variables & OF_PLACE) && (parser->scope.variables & OF_SERIES))
        return "this key may use only t, the states, and series such as a field's mean, its "
               "inflow or its value at a probe";
    return SETS[parser->scope.variables & (OF_X | OF_U | OF_T)];
}

static formula parse_input(struct parser *parser, const char *name, int number, int kind) {
    if (parser->scope.variables & kind)
        return formula_input(parser->forest, number, kind);
    return reject(parser, "it cannot depend on %s: %s", name, allowance(parser, kind));
}

static formula parse_gradient(struct parser *parser) {
    if (!(parser->scope.variables & OF_GRADIENT))
        return reject(parser, "it cannot depend on a gradient: %s", allowance(parser, OF_GRADIENT));
    formula inside = close_bracket(parser, parse_or(parser));
    if (formula_variables(parser->forest, inside) & OF_GRADIENT)
        return reject(parser,
                      "grad() cannot hold another grad(). Give the inner one a field of its "
                      "own, with 'storage = 0'");
    return formula_pending_gradient(parser->forest, inside, parser->scope.symbols->field_count);
}

formula stage_formula(struct forest *forest, const struct symbols *symbols, int number) {
    if (number == CYCLE_SYMBOL)
        return formula_event_slot(forest, symbols->protocol + PROTOCOL_CYCLE);
    if (number == STAGE_TIME_SYMBOL)
        return formula_binary(forest, OP_SUBTRACT, formula_variable(forest, VARIABLE_T),
                              formula_event_slot(forest, symbols->protocol + PROTOCOL_BEGAN));
    return formula_binary(forest, OP_EQUAL,
                          formula_event_slot(forest, symbols->protocol + PROTOCOL_STAGE),
                          formula_constant(forest, number));
}

formula watch_series(struct forest *forest, struct symbols *symbols, int series) {
    int place = 0;
    while (place < symbols->watched_count && symbols->watched[place] != series)
        place++;
    if (place == MAX_WATCHED)
        return NO_FORMULA;
    symbols->watched[place] = series;
    symbols->watched_count += place == symbols->watched_count;
    return formula_input(forest, series_variable(symbols->field_count, symbols->state_count, place),
                         OF_SERIES);
}

// The field u is the variable u, as in a problem that has no other.
static formula parse_symbol(struct parser *parser, const struct symbol *symbol) {
    struct symbols *symbols = parser->scope.symbols;
    if (strcmp(symbol->name, "u") == 0)
        return parse_input(parser, "u", VARIABLE_U, OF_U);
    if (symbol->kind == OF_RESULT)
        return reject(parser, "%s", RESULT_COMES_LAST);
    if (symbol->kind == OF_EVENT) {
        symbols->uses_events = true;
        return parse_input(parser, symbol->name, VARIABLE_T, OF_T)
                   ? formula_event(parser->forest, symbol->number)
                   : NO_FORMULA;
    }
    if (symbol->kind == OF_STAGE)
        return parse_input(parser, symbol->name, VARIABLE_T, OF_T)
                   ? stage_formula(parser->forest, symbols, symbol->number)
                   : NO_FORMULA;
    if (symbol->kind != OF_SERIES)
        return parse_input(parser, symbol->name,
                           symbol->kind == OF_FIELD
                               ? field_variable(symbol->number)
                               : state_variable(symbols->field_count, symbol->number),
                           symbol->kind);
    if (!(parser->scope.variables & OF_SERIES))
        return reject(parser, "it cannot depend on %s: %s", symbol->name,
                      allowance(parser, OF_SERIES));
    formula series = watch_series(parser->forest, symbols, symbol->number);
    return series ? series
                  : reject(parser, "formulas may use at most %d different series", MAX_WATCHED);
}

// An event's name is a time, which is never 0, so as a condition it would always hold.
static formula as_condition(struct parser *parser, formula condition) {
    if (formula_is_event(parser->forest, condition))
        return reject(parser, "%s", EVENT_IS_NO_CONDITION);
    return condition;
}

static formula parse_arguments(struct parser *parser, const struct builtin *builtin) {
    formula operands[3] = {parse_or(parser)};
    int count = 1;
    if (builtin->operation == OP_IF)
        operands[0] = as_condition(parser, operands[0]);
    for (; parser_take(parser, ","); count++) {
        formula next = parse_or(parser);
        if (builtin->operands == ANY_COUNT)
            operands[0] = formula_binary(parser->forest, builtin->operation, operands[0], next);
        else if (count < 3)
            operands[count] = next;
    }
    close_bracket(parser, NO_FORMULA);
    if (builtin->operands == ANY_COUNT)
        return count > 1 ? operands[0]
                         : reject(parser, "%s() takes two or more arguments", builtin->name);
    if (count != builtin->operands)
        return reject(parser, "%s() takes %d argument%s, not %d", builtin->name, builtin->operands,
                      builtin->operands > 1 ? "s" : "", count);
    if (builtin->compose)
        return builtin->compose(parser->forest, operands[0], operands[1]);
    return formula_apply(parser->forest, builtin->operation, operands[0], operands[1], operands[2]);
}

static formula parse_parameter(struct parser *parser, struct parameter *parameter);

// A call of a fitted curve must not be worked out until its values are bound. So its argument gets
// a term that is 0 times one of them.
static formula await_values(struct parser *parser, const struct table *table, formula argument) {
    if ((size_t)table->first_slot >= parser->scope.names.count)
        return reject(parser, "it cannot use the curve '%s', which is fitted", table->name);
    formula value = parse_parameter(parser, &parser->scope.parameters[table->first_slot]);
    return formula_binary(parser->forest, OP_ADD, argument,
                          formula_scale(parser->forest, 0, value));
}

// The user's names come first, so a function added later cannot change an old config's meaning.
static formula parse_call(struct parser *parser, const char *name) {
    int table = names_find(&parser->forest->table_names, name);
    if (table != NO_NAME) {
        parser->forest->tables[table].used = true;
        formula argument = close_bracket(parser, parse_or(parser));
        if (parser->forest->tables[table].is_fitted)
            argument = await_values(parser, &parser->forest->tables[table], argument);
        return formula_table(parser->forest, OP_TABLE, table, argument);
    }
    for (const struct builtin *builtin = BUILTINS; builtin->name; builtin++)
        if (strcasecmp(name, builtin->name) == 0)
            return parse_arguments(parser, builtin);
    for (const struct measure_function *each = MEASURE_FUNCTIONS; each->name; each++)
        if (strcasecmp(name, each->name) == 0)
            return parse_measure(parser, each);
    return strcasecmp(name, "grad") == 0 ? parse_gradient(parser) : reject_name(parser, name, true);
}

static formula parse_parameter(struct parser *parser, struct parameter *parameter) {
    static const char *const KINDS[] = {"x",          "u",       "t",       "a field",
                                        "a gradient", "a state", "a series"};
    for (int kind = 0; kind < (int)(sizeof KINDS / sizeof *KINDS); kind++)
        if (parameter->variables & ~parser->scope.variables & (1 << kind))
            return reject(parser, "it cannot use '%s', which depends on %s: %s", parameter->name,
                          KINDS[kind], allowance(parser, 1 << kind));
    if (parameter->is_result && parameter->variables && !(parser->scope.variables & OF_RESULT))
        return reject(parser, "%s", RESULT_COMES_LAST);
    parameter->used = true;
    if (parameter->swept)
        *parser->scope.swept = parameter->swept;
    parameter->in_options |= parser->scope.for_options;
    return parser->scope.for_options ? formula_constant(parser->forest, parameter->slot.value)
                                     : parameter->slot.formula;
}

static formula parse_name(struct parser *parser) {
    char name[LONGEST_NAME + 1];
    if (!take_name(parser, name))
        return NO_FORMULA;
    if (parser_take(parser, "("))
        return parse_call(parser, name);
    int number = names_find(&parser->scope.names, name);
    if (number != NO_NAME)
        return parse_parameter(parser, &parser->scope.parameters[number]);
    if (find_symbol(parser, name))
        return parse_symbol(parser, find_symbol(parser, name));
    if (parser->scope.symbols && strcmp(name, "u") == 0)
        return reject(parser, "there is no field u. Use a field's name, or declare u by giving "
                              "[material] a diffusivity");
    for (int variable = VARIABLE_X; variable < VARIABLE_COUNT; variable++)
        if (strcmp(name, VARIABLES[variable]) == 0)
            return parse_input(parser, name, variable, 1 << variable);
    if (strcasecmp(name, "pi") == 0)
        return formula_constant(parser->forest, M_PI);
    return reject_name(parser, name, false);
}

static formula parse_operand(struct parser *parser) {
    char next = peek(parser);
    if (parser_take(parser, "("))
        return close_bracket(parser, parse_or(parser));
    if (isdigit((unsigned char)next) || next == '.')
        return parse_number(parser);
    if (is_name_character(next))
        return parse_name(parser);
    if (!next)
        return reject(parser, "a value is missing at the end");
    if (hint_for_syntax(parser->at))
        return reject(parser, "%s", hint_for_syntax(parser->at));
    return reject(parser, "expected a value at '%.12s'", parser->at);
}

static formula parse_power(struct parser *parser) {
    formula base = parse_operand(parser);
    if (parser_take(parser, "^") || parser_take(parser, "**"))
        return formula_binary(parser->forest, OP_POWER, base, parse_signed(parser));
    return base;
}

static formula logical_not(struct forest *forest, formula a) {
    return formula_binary(forest, OP_EQUAL, a, formula_constant(forest, 0));
}

// Every way of nesting passes through here, so here its depth is bounded.
static formula parse_signed(struct parser *parser) {
    if (parser->depth == DEEPEST_NESTING)
        return reject(parser, "the formula is nested more than %d deep. Flatten it, or use a table",
                      DEEPEST_NESTING);
    parser->depth++;
    formula result = NO_FORMULA;
    if (parser_take(parser, "-"))
        result = formula_unary(parser->forest, OP_NEGATE, parse_signed(parser));
    else if (parser_take(parser, "+"))
        result = parse_signed(parser);
    else if (parser_take(parser, "!"))
        result = logical_not(parser->forest, as_condition(parser, parse_signed(parser)));
    else
        result = parse_power(parser);
    parser->depth--;
    return result;
}

static formula parse_product(struct parser *parser) {
    formula result = parse_signed(parser);
    for (;;) {
        if (parser_take(parser, "*"))
            result = formula_binary(parser->forest, OP_MULTIPLY, result, parse_signed(parser));
        else if (parser_take(parser, "/"))
            result = formula_binary(parser->forest, OP_DIVIDE, result, parse_signed(parser));
        else
            return result;
    }
}

static formula parse_sum(struct parser *parser) {
    formula result = parse_product(parser);
    for (;;) {
        if (parser_take(parser, "+"))
            result = formula_binary(parser->forest, OP_ADD, result, parse_product(parser));
        else if (parser_take(parser, "-"))
            result = formula_binary(parser->forest, OP_SUBTRACT, result, parse_product(parser));
        else
            return result;
    }
}

static const struct comparison {
    const char *token;
    enum operation operation;
    bool swapped, negated;
} *take_comparison(struct parser *parser) {
    static const struct comparison COMPARISONS[] = {
        {"<=", OP_AT_MOST, false, false}, {">=", OP_AT_MOST, true, false},
        {"<", OP_LESS, false, false},     {">", OP_LESS, true, false},
        {"==", OP_EQUAL, false, false},   {"!=", OP_EQUAL, false, true}};
    for (size_t i = 0; i < sizeof COMPARISONS / sizeof *COMPARISONS; i++)
        if (parser_take(parser, COMPARISONS[i].token))
            return &COMPARISONS[i];
    return NULL;
}

static formula parse_comparison(struct parser *parser) {
    formula a = parse_sum(parser);
    const struct comparison *comparison = take_comparison(parser);
    if (!comparison)
        return a;
    formula b = parse_sum(parser);
    if (take_comparison(parser))
        return reject(parser, "comparisons cannot be chained. Write 'a < x && x < b'");
    formula result = formula_binary(parser->forest, comparison->operation,
                                    comparison->swapped ? b : a, comparison->swapped ? a : b);
    return comparison->negated ? logical_not(parser->forest, result) : result;
}

// && and || are choices, so the left side can guard the right: x > 0 && log(x) < 1.
static formula parse_and(struct parser *parser) {
    struct forest *forest = parser->forest;
    formula result = parse_comparison(parser);
    while (parser_take(parser, "&&")) {
        formula right = logical_not(
            forest, logical_not(forest, as_condition(parser, parse_comparison(parser))));
        result = formula_apply(forest, OP_IF, as_condition(parser, result), right,
                               formula_constant(forest, 0));
    }
    return result;
}

formula parse_or(struct parser *parser) {
    struct forest *forest = parser->forest;
    formula result = parse_and(parser);
    while (parser_take(parser, "||")) {
        formula right =
            logical_not(forest, logical_not(forest, as_condition(parser, parse_and(parser))));
        result = formula_apply(forest, OP_IF, as_condition(parser, result),
                               formula_constant(forest, 1), right);
    }
    return result;
}

formula formula_parse_item(struct forest *forest, struct scope scope, const char **text,
                           struct error *error) {
    struct parser parser = {forest, scope, *text, *text, 0, error};
    formula result = parse_or(&parser);
    if (!parser_take(&parser, ",") && peek(&parser))
        reject_leftover(&parser, "a comma");
    *text = parser.at;
    return failed(error) ? NO_FORMULA : result;
}

formula formula_parse(struct forest *forest, struct scope scope, const char *text,
                      struct error *error) {
    struct parser parser = {forest, scope, text, text, 0, error};
    if (strlen(text) > LONGEST_FORMULA)
        return reject(&parser, "the formula is longer than %d characters. Put the data in a table",
                      LONGEST_FORMULA);
    formula result = parse_or(&parser);
    if (peek(&parser))
        reject_leftover(&parser, "an operator");
    return failed(error) ? NO_FORMULA : result;
}

const char *formula_next_name(const char *text, size_t *length) {
    for (;; text += *length > 0 ? *length : 1) {
        bool is_number = isdigit((unsigned char)*text) || *text == '.';
        for (*length = 0; is_name_character(text[*length]) || (is_number && text[*length] == '.');)
            ++*length;
        bool is_called = text[*length + strspn(text + *length, " \t")] == '(';
        if (!*text || (*length > 0 && !is_number && !is_called))
            return text;
    }
}

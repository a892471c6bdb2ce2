#include "formula/fuse.h"

// Patterns are matched no deeper than this, which bounds the stack and the time for any formula.
enum { MATCH_DEPTH = 8 };

// Swept numbers that are equal by chance count too, since the result is right for this member.
static bool are_equal(const struct forest *forest, formula a, formula b, int depth) {
    const struct node *one = &forest->nodes[a];
    const struct node *other = &forest->nodes[b];
    if (a == b || !a || !b || depth == MATCH_DEPTH)
        return a == b;
    bool equal = one->operation == other->operation && one->index == other->index &&
                 (one->variables || one->value == other->value);
    for (int i = 0; equal && i < 3; i++)
        equal = are_equal(forest, one->operands[i], other->operands[i], depth + 1);
    return equal;
}

static bool is_positive_number(const struct forest *forest, formula a) {
    return !formula_variables(forest, a) && formula_value(forest, a) > 0 &&
           formula_value(forest, a) < INFINITY;
}

// A positive number times a core. Either is NO_FORMULA where it is 1.
struct scaled {
    formula number, core;
};

static struct scaled as_scaled(const struct forest *forest, formula a) {
    const struct node *node = &forest->nodes[a];
    if (is_positive_number(forest, a))
        return (struct scaled){a, NO_FORMULA};
    for (int i = 0; i < 2 && node->operation == OP_MULTIPLY; i++)
        if (is_positive_number(forest, node->operands[i]))
            return (struct scaled){node->operands[i], node->operands[1 - i]};
    return (struct scaled){NO_FORMULA, a};
}

// Splits a sum into two terms. If one is a number, it comes first.
static bool as_sum(const struct forest *forest, formula a, struct scaled terms[2]) {
    const struct node *node = &forest->nodes[a];
    if (node->operation != OP_ADD)
        return false;
    bool swaps = !formula_variables(forest, node->operands[1]);
    for (int i = 0; i < 2; i++)
        terms[i] = as_scaled(forest, node->operands[i != swaps]);
    return terms[1].core != NO_FORMULA;
}

static bool is_exponential(const struct forest *forest, formula a) {
    const struct node *node = &forest->nodes[a];
    return node->operation == OP_EXP ||
           (node->operation == OP_POWER && is_positive_number(forest, node->operands[0]));
}

static bool as_exponentials(const struct forest *forest, formula a, struct scaled terms[2]) {
    return as_sum(forest, a, terms) && is_exponential(forest, terms[1].core) &&
           (!terms[0].core || is_exponential(forest, terms[0].core));
}

// In a logarithm NO_FORMULA is zero.
static formula plus(struct forest *forest, formula a, formula b) {
    return a && b ? formula_binary(forest, OP_ADD, a, b) : a + b;
}

static formula logarithm(struct forest *forest, struct scaled term) {
    struct node core = forest->nodes[term.core];
    formula exponent = core.operands[0];
    if (core.operation == OP_POWER)
        exponent = formula_binary(forest, OP_MULTIPLY, formula_unary(forest, OP_LOG, exponent),
                                  core.operands[1]);
    if (!term.number || (formula_is(forest, term.number, 1) && !forest->nodes[term.number].swept))
        return exponent;
    return plus(forest, exponent, formula_unary(forest, OP_LOG, term.number));
}

// log(a / b)
static formula log_ratio(struct forest *forest, struct scaled a, struct scaled b) {
    formula above = logarithm(forest, a);
    formula below = logarithm(forest, b);
    return plus(forest, above, below ? formula_unary(forest, OP_NEGATE, below) : NO_FORMULA);
}

static formula fuse_logarithm(struct forest *forest, formula a) {
    struct scaled terms[2] = {as_scaled(forest, a)};
    struct node core = forest->nodes[terms[0].core];
    if (core.operation == OP_COSH) {
        formula offset = logarithm(forest, (struct scaled){terms[0].number, NO_FORMULA});
        return plus(forest, offset, formula_unary(forest, OP_LOG_COSH, core.operands[0]));
    }
    if (!as_exponentials(forest, a, terms))
        return NO_FORMULA;
    formula ramp = formula_unary(forest, OP_SOFTPLUS, log_ratio(forest, terms[1], terms[0]));
    return plus(forest, logarithm(forest, terms[0]), ramp);
}

// The core of one of two terms, divided by their sum.
static formula share_of(struct forest *forest, const struct scaled terms[2], int which) {
    formula share =
        formula_unary(forest, OP_LOGISTIC, log_ratio(forest, terms[which], terms[1 - which]));
    return terms[which].number ? formula_binary(forest, OP_DIVIDE, share, terms[which].number)
                               : share;
}

// `a` divided by a sum whose first term is a number.
static formula times_share(struct forest *forest, formula a, const struct scaled terms[2]) {
    return terms[0].core ? NO_FORMULA
                         : formula_binary(forest, OP_MULTIPLY, a, share_of(forest, terms, 0));
}

// `a` divided by the sum, if it has one of the sum's exponentials as a factor or in a term.
static formula cancel(struct forest *forest, formula a, const struct scaled terms[2], int depth) {
    struct node node = forest->nodes[a];
    for (int i = 0; i < 2; i++)
        if (are_equal(forest, a, terms[i].core, 0))
            return share_of(forest, terms, i);
    bool is_sum = node.operation == OP_ADD || node.operation == OP_SUBTRACT;
    if (depth == MATCH_DEPTH || !(is_sum || node.operation == OP_MULTIPLY ||
                                  node.operation == OP_DIVIDE || node.operation == OP_NEGATE))
        return NO_FORMULA;
    formula first = cancel(forest, node.operands[0], terms, depth + 1);
    formula second = is_sum || (node.operation == OP_MULTIPLY && !first)
                         ? cancel(forest, node.operands[1], terms, depth + 1)
                         : NO_FORMULA;
    if (!first && !second)
        return NO_FORMULA;
    if (!is_sum)
        return formula_binary(forest, node.operation, first ? first : node.operands[0],
                              second ? second : node.operands[1]);
    first = first ? first : times_share(forest, node.operands[0], terms);
    second = second ? second : times_share(forest, node.operands[1], terms);
    return first && second ? formula_binary(forest, node.operation, first, second) : NO_FORMULA;
}

static formula divide_by_sum(struct forest *forest, formula a, formula b) {
    struct scaled terms[2];
    if (!as_exponentials(forest, b, terms))
        return NO_FORMULA;
    formula quotient = cancel(forest, a, terms, 0);
    return quotient ? quotient : times_share(forest, a, terms);
}

// The sum may also be one of two factors, as in exp(a) / (1 + exp(a))^2.
static formula fuse_quotient(struct forest *forest, formula a, formula b) {
    struct node divisor = forest->nodes[b];
    for (int i = 0; i < 2 && divisor.operation == OP_MULTIPLY; i++) {
        formula rest = divisor.operands[1 - i];
        formula part = forest->nodes[rest].operation == OP_MULTIPLY
                           ? NO_FORMULA
                           : divide_by_sum(forest, a, divisor.operands[i]);
        if (part)
            return formula_binary(forest, OP_DIVIDE, part, rest);
    }
    return divide_by_sum(forest, a, b);
}

static formula fuse_root(struct forest *forest, formula a) {
    struct scaled terms[2];
    if (!as_sum(forest, a, terms) || terms[0].core)
        return NO_FORMULA;
    struct node square = forest->nodes[terms[1].core];
    formula base = square.operands[0];
    if (square.operation != OP_MULTIPLY || !are_equal(forest, base, square.operands[1], 0))
        return NO_FORMULA;
    if (terms[1].number)
        base = formula_binary(forest, OP_MULTIPLY, formula_unary(forest, OP_SQRT, terms[1].number),
                              base);
    return formula_binary(forest, OP_HYPERBOLA, base, terms[0].number);
}

formula formula_fuse(struct forest *forest, enum operation operation, formula a, formula b) {
    switch (operation) {
    case OP_LOG:
        return fuse_logarithm(forest, a);
    case OP_LOG10: {
        formula natural = fuse_logarithm(forest, a);
        return natural ? formula_scale(forest, M_LOG10E, natural) : NO_FORMULA;
    }
    case OP_DIVIDE:
        return fuse_quotient(forest, a, b);
    case OP_SQRT:
        return fuse_root(forest, a);
    case OP_POWER:
        return formula_is(forest, b, 0.5) && !forest->nodes[b].swept ? fuse_root(forest, a)
                                                                     : NO_FORMULA;
    default:
        return NO_FORMULA;
    }
}

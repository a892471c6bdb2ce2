#include "formula/calculus.h"

#include <stdlib.h>

// Gives an operation its image, from the images of its operands. An operand that depends on none
// of the variables in question has the image NO_FORMULA.
typedef formula rule(struct forest *forest, formula at, const formula images[3]);

// The images of the variables `first` to `first + count - 1`.
struct leaves {
    const formula *images;
    int first, count;
};

static formula rewrite(struct forest *forest, formula root, struct leaves leaves, rule *image_of) {
    bool *reached = formula_reach(forest, root);
    formula *images = calloc((size_t)root + 1, sizeof *images);
    formula result = NO_FORMULA;
    if ((reached && images) || out_of_memory(forest->arena->error)) {
        for (formula at = 1; at <= root; at++) {
            const struct node *node = &forest->nodes[at];
            const formula *operands = node->operands;
            if (!reached[at])
                continue;
            formula known[3] = {images[operands[0]], images[operands[1]], images[operands[2]]};
            int leaf = node->index - leaves.first;
            if (node->operation == OP_VARIABLE && leaf >= 0 && leaf < leaves.count)
                images[at] = leaves.images[leaf];
            else if (known[0] || known[1] || known[2])
                images[at] = image_of(forest, at, known);
        }
        result = images[root];
    }
    free(images);
    free(reached);
    return result;
}

static formula substitute_node(struct forest *forest, formula at, const formula images[3]) {
    struct node node = forest->nodes[at];
    formula operands[3];
    for (int i = 0; i < 3; i++)
        operands[i] = images[i] ? images[i] : node.operands[i];
    if (node.operation == OP_TABLE || node.operation == OP_TABLE_DERIVATIVE)
        return formula_table(forest, node.operation, node.index, operands[0]);
    return formula_apply(forest, node.operation, operands[0], operands[1], operands[2]);
}

formula formula_substitute(struct forest *forest, formula root, int variable, formula replacement) {
    formula result =
        formula_variables(forest, root) & variable_kinds(variable)
            ? rewrite(forest, root, (struct leaves){&replacement, variable, 1}, substitute_node)
            : NO_FORMULA;
    return result ? result : root;
}

formula formula_replace(struct forest *forest, formula root, const formula *replacements,
                        int count) {
    formula result =
        formula_variables(forest, root)
            ? rewrite(forest, root, (struct leaves){replacements, 0, count}, substitute_node)
            : NO_FORMULA;
    return result ? result : root;
}

formula formula_abstract(struct forest *forest, formula root, int variables,
                         part_replacer *stand_in, void *context) {
    if (formula_variables(forest, root) == variables) {
        formula image = stand_in(context, root);
        return image ? image : root;
    }
    if ((formula_variables(forest, root) & variables) != variables)
        return root;
    bool *reached = formula_reach(forest, root);
    formula *images = calloc((size_t)root + 1, sizeof *images);
    bool has_room = (reached && images) || out_of_memory(forest->arena->error);
    for (formula at = 1; has_room && at <= root; at++) {
        if (!reached[at] || formula_variables(forest, at) == variables)
            continue;
        formula known[3];
        for (int i = 0; i < 3; i++) {
            formula operand = forest->nodes[at].operands[i];
            known[i] = formula_variables(forest, operand) == variables ? stand_in(context, operand)
                                                                       : images[operand];
        }
        if (known[0] || known[1] || known[2])
            images[at] = substitute_node(forest, at, known);
    }
    formula result = has_room && images[root] ? images[root] : root;
    free(images);
    free(reached);
    return result;
}

// In a derivative NO_FORMULA is zero, which keeps terms that vanish out of the tree.
static formula times(struct forest *forest, formula a, formula b) {
    return a && b ? formula_binary(forest, OP_MULTIPLY, a, b) : NO_FORMULA;
}

static formula plus(struct forest *forest, formula a, formula b) {
    return a && b ? formula_binary(forest, OP_ADD, a, b) : a + b;
}

static formula minus(struct forest *forest, formula a, formula b) {
    return plus(forest, a, b ? formula_unary(forest, OP_NEGATE, b) : NO_FORMULA);
}

static formula choose(struct forest *forest, formula condition, formula a, formula b) {
    formula zero = formula_constant(forest, 0);
    return a || b ? formula_apply(forest, OP_IF, condition, a ? a : zero, b ? b : zero)
                  : NO_FORMULA;
}

// The derivative of a function of one operand, by that operand.
static formula outer_derivative(struct forest *forest, formula at) {
    struct node node = forest->nodes[at];
    formula a = node.operands[0];
    formula one = formula_constant(forest, 1);
    switch (node.operation) {
    case OP_NEGATE:
        return formula_constant(forest, -1);
    case OP_SIN:
        return formula_unary(forest, OP_COS, a);
    case OP_COS:
        return formula_unary(forest, OP_NEGATE, formula_unary(forest, OP_SIN, a));
    case OP_TAN:
        return plus(forest, one, times(forest, at, at));
    case OP_SINH:
        return formula_unary(forest, OP_COSH, a);
    case OP_COSH:
        return formula_unary(forest, OP_SINH, a);
    case OP_TANH:
        return minus(forest, one, times(forest, at, at));
    case OP_ASIN:
    case OP_ACOS:
        return formula_binary(
            forest, OP_DIVIDE, formula_constant(forest, node.operation == OP_ASIN ? 1 : -1),
            formula_unary(forest, OP_SQRT, minus(forest, one, times(forest, a, a))));
    case OP_ASINH:
    case OP_ACOSH:
        return formula_binary(
            forest, OP_DIVIDE, one,
            formula_unary(forest, OP_SQRT,
                          plus(forest, times(forest, a, a),
                               formula_constant(forest, node.operation == OP_ASINH ? 1 : -1))));
    case OP_ATAN:
        return formula_binary(forest, OP_DIVIDE, one, plus(forest, one, times(forest, a, a)));
    case OP_ATANH:
        return formula_binary(forest, OP_DIVIDE, one, minus(forest, one, times(forest, a, a)));
    case OP_EXP:
        return at;
    case OP_LOG:
        return formula_binary(forest, OP_DIVIDE, one, a);
    case OP_LOG10:
        return formula_binary(forest, OP_DIVIDE, formula_constant(forest, M_LOG10E), a);
    case OP_SQRT:
        return formula_binary(forest, OP_DIVIDE, formula_constant(forest, 0.5), at);
    case OP_ABS:
        return choose(forest, formula_binary(forest, OP_LESS, a, formula_constant(forest, 0)),
                      formula_constant(forest, -1), one);
    case OP_ERF:
    case OP_ERFC:
        return formula_scale(
            forest, node.operation == OP_ERF ? M_2_SQRTPI : -M_2_SQRTPI,
            formula_unary(forest, OP_EXP, formula_unary(forest, OP_NEGATE, times(forest, a, a))));
    case OP_LOGISTIC:
        return times(forest, at,
                     formula_unary(forest, OP_LOGISTIC, formula_unary(forest, OP_NEGATE, a)));
    case OP_SOFTPLUS:
        return formula_unary(forest, OP_LOGISTIC, a);
    case OP_LOG_COSH:
        return formula_unary(forest, OP_TANH, a);
    case OP_HYPERBOLA:
        return formula_binary(forest, OP_DIVIDE, a, at);
    case OP_TABLE:
        return formula_table(forest, OP_TABLE_DERIVATIVE, node.index, a);
    default:
        return NO_FORMULA;
    }
}

static formula power_derivative(struct forest *forest, formula at, const formula derivatives[3]) {
    formula a = forest->nodes[at].operands[0];
    formula b = forest->nodes[at].operands[1];
    formula lower = formula_binary(forest, forest->nodes[at].operation, a,
                                   minus(forest, b, formula_constant(forest, 1)));
    formula by_exponent = times(forest, at, formula_unary(forest, OP_LOG, a));
    return plus(forest, times(forest, times(forest, b, lower), derivatives[0]),
                times(forest, by_exponent, derivatives[1]));
}

static formula differentiate_node(struct forest *forest, formula at, const formula derivatives[3]) {
    formula a = forest->nodes[at].operands[0];
    formula b = forest->nodes[at].operands[1];
    switch (forest->nodes[at].operation) {
    case OP_ADD:
        return plus(forest, derivatives[0], derivatives[1]);
    case OP_SUBTRACT:
        return minus(forest, derivatives[0], derivatives[1]);
    case OP_MULTIPLY:
        return plus(forest, times(forest, derivatives[0], b), times(forest, a, derivatives[1]));
    case OP_DIVIDE:
        return times(forest, minus(forest, derivatives[0], times(forest, at, derivatives[1])),
                     formula_binary(forest, OP_DIVIDE, formula_constant(forest, 1), b));
    case OP_POWER:
    case OP_SWEPT_POWER:
        return power_derivative(forest, at, derivatives);
    case OP_IF:
        return choose(forest, a, derivatives[1], derivatives[2]);
    case OP_MIN:
        return choose(forest, formula_binary(forest, OP_LESS, a, b), derivatives[0],
                      derivatives[1]);
    case OP_MAX:
        return choose(forest, formula_binary(forest, OP_LESS, b, a), derivatives[0],
                      derivatives[1]);
    case OP_MOD:
        return minus(
            forest, derivatives[0],
            times(forest, derivatives[1],
                  formula_unary(forest, OP_FLOOR, formula_binary(forest, OP_DIVIDE, a, b))));
    default:
        return times(forest, outer_derivative(forest, at), derivatives[0]);
    }
}

formula formula_derivative(struct forest *forest, formula root, int variable) {
    formula one = formula_constant(forest, 1);
    formula slope =
        formula_variables(forest, root) & variable_kinds(variable)
            ? rewrite(forest, root, (struct leaves){&one, variable, 1}, differentiate_node)
            : NO_FORMULA;
    return slope ? slope : formula_constant(forest, 0);
}

formula formula_gradient(struct forest *forest, formula root, int fields) {
    int count = field_variable(fields);
    formula *slopes = arena_array(forest->arena, (size_t)count, sizeof *slopes);
    if (!slopes)
        return NO_FORMULA;
    slopes[VARIABLE_X] = formula_constant(forest, 1);
    for (int f = 0; f < fields; f++)
        slopes[field_variable(f)] =
            formula_input(forest, gradient_variable(fields, f), OF_GRADIENT);
    slopes[VARIABLE_U] = slopes[field_variable(0)];
    formula slope = rewrite(forest, root, (struct leaves){slopes, 0, count}, differentiate_node);
    return slope ? slope : formula_constant(forest, 0);
}

static formula over(struct forest *forest, formula a, formula b) {
    return a ? formula_binary(forest, OP_DIVIDE, a, b) : NO_FORMULA;
}

// An operation on operands of which at least one has a factor. It has none if it is not linear.
static struct linear_parts split_node(struct forest *forest, struct node node,
                                      const struct linear_parts *known) {
    struct linear_parts a = known[node.operands[0]];
    struct linear_parts b = known[node.operands[1]];
    struct linear_parts c = known[node.operands[2]];
    if (node.operation == OP_ADD)
        return (struct linear_parts){plus(forest, a.factor, b.factor),
                                     plus(forest, a.rest, b.rest)};
    if (node.operation == OP_SUBTRACT)
        return (struct linear_parts){minus(forest, a.factor, b.factor),
                                     minus(forest, a.rest, b.rest)};
    if (node.operation == OP_NEGATE)
        return (struct linear_parts){minus(forest, NO_FORMULA, a.factor),
                                     minus(forest, NO_FORMULA, a.rest)};
    if (node.operation == OP_MULTIPLY && !(a.factor && b.factor))
        return (struct linear_parts){a.factor ? times(forest, a.factor, b.rest)
                                              : times(forest, a.rest, b.factor),
                                     times(forest, a.rest, b.rest)};
    if (node.operation == OP_DIVIDE && !b.factor)
        return (struct linear_parts){over(forest, a.factor, b.rest), over(forest, a.rest, b.rest)};
    if (node.operation == OP_IF && !a.factor)
        return (struct linear_parts){choose(forest, a.rest, b.factor, c.factor),
                                     choose(forest, a.rest, b.rest, c.rest)};
    return (struct linear_parts){NO_FORMULA, NO_FORMULA};
}

bool formula_split(struct forest *forest, formula root, int variable, struct linear_parts *parts) {
    bool *reached = formula_reach(forest, root);
    struct linear_parts *known = calloc((size_t)root + 1, sizeof *known);
    bool is_linear = (reached && known) || out_of_memory(forest->arena->error);
    for (formula at = 1; is_linear && at <= root; at++) {
        struct node node = forest->nodes[at];
        known[at].rest = at;
        if (!reached[at])
            continue;
        if (node.operation == OP_VARIABLE && node.index == variable) {
            known[at] = (struct linear_parts){formula_constant(forest, 1), NO_FORMULA};
        } else if (known[node.operands[0]].factor || known[node.operands[1]].factor ||
                   known[node.operands[2]].factor) {
            known[at] = split_node(forest, node, known);
            is_linear = known[at].factor != NO_FORMULA;
        }
    }
    if (is_linear)
        *parts = known[root];
    free(known);
    free(reached);
    return is_linear;
}

bool node_is_root(const struct forest *forest, const struct node *node) {
    const struct node *exponent = &forest->nodes[node->operands[1]];
    return node->operation == OP_SQRT ||
           ((node->operation == OP_POWER || node->operation == OP_SWEPT_POWER) &&
            !exponent->variables && exponent->value > 0 && !is_whole_exponent(exponent->value));
}

// a (|a| + tiny)^(p - 1) is a^p, but it is odd, and its slope at 0 is finite.
static formula mirror_node(struct forest *forest, formula at, const formula images[3]) {
    static const double TINY = 1e-100; // Its power of -2 is still finite.
    struct node node = forest->nodes[at];
    formula copy = substitute_node(forest, at, images);
    if (!images[0] || !node_is_root(forest, &node))
        return copy;
    formula zero = formula_constant(forest, 0);
    formula guarded =
        formula_apply(forest, OP_IF, formula_binary(forest, OP_LESS, zero, images[0]), copy, zero);
    formula one = formula_constant(forest, 1);
    formula power = node.operation == OP_SQRT ? formula_constant(forest, 0.5) : node.operands[1];
    formula size = formula_binary(forest, OP_ADD, formula_unary(forest, OP_ABS, images[0]),
                                  formula_constant(forest, TINY));
    formula mirrored = formula_binary(
        forest, OP_MULTIPLY, images[0],
        formula_binary(forest, OP_POWER, size, formula_binary(forest, OP_SUBTRACT, power, one)));
    return formula_apply(forest, OP_IF, formula_binary(forest, OP_LESS, power, one), mirrored,
                         guarded);
}

formula formula_mirror_roots(struct forest *forest, formula root, int variable) {
    formula same = formula_input(forest, variable, variable == VARIABLE_U ? OF_U : OF_FIELD);
    formula result = rewrite(forest, root, (struct leaves){&same, variable, 1}, mirror_node);
    return result ? result : root;
}

#include "formula/inverse.h"

// A whole power has become a tree of products; see formula_apply().
struct power {
    formula base;
    double exponent;
};

static struct power as_power(const struct forest *forest, formula root) {
    struct node node = forest->nodes[root];
    if (node.operation != OP_MULTIPLY)
        return (struct power){root, 1};
    struct power a = as_power(forest, node.operands[0]);
    struct power b = node.operands[0] == node.operands[1] ? a : as_power(forest, node.operands[1]);
    return a.base == b.base ? (struct power){a.base, a.exponent + b.exponent}
                            : (struct power){root, 1};
}

static formula root_of(struct forest *forest, formula value, formula exponent) {
    return formula_binary(forest, OP_POWER, value,
                          formula_binary(forest, OP_DIVIDE, formula_constant(forest, 1), exponent));
}

// What an operation's operand number `unknown` is if the operation gives `target`.
static formula undo(struct forest *forest, struct node node, int unknown, formula target) {
    formula other = node.operands[!unknown];
    switch (node.operation) {
    case OP_NEGATE:
        return formula_unary(forest, OP_NEGATE, target);
    case OP_ADD:
        return formula_binary(forest, OP_SUBTRACT, target, other);
    case OP_SUBTRACT:
        return unknown ? formula_binary(forest, OP_SUBTRACT, other, target)
                       : formula_binary(forest, OP_ADD, target, other);
    case OP_MULTIPLY:
        return formula_binary(forest, OP_DIVIDE, target, other);
    case OP_DIVIDE:
        return formula_binary(forest, unknown ? OP_DIVIDE : OP_MULTIPLY, other, target);
    case OP_EXP:
        return formula_unary(forest, OP_LOG, target);
    case OP_LOG:
        return formula_unary(forest, OP_EXP, target);
    case OP_LOG10:
        return formula_binary(forest, OP_POWER, formula_constant(forest, 10), target);
    case OP_SQRT:
        return formula_binary(forest, OP_MULTIPLY, target, target);
    case OP_POWER:
    case OP_SWEPT_POWER:
        return unknown ? NO_FORMULA : root_of(forest, target, other);
    default:
        return NO_FORMULA;
    }
}

struct inverse formula_inverse(struct forest *forest, formula root, int variable, formula target) {
    struct inverse inverse = {target, false};
    while (inverse.value && forest->nodes[root].operation != OP_VARIABLE) {
        struct node node = forest->nodes[root];
        bool in_second = formula_uses(forest, node.operands[1], variable);
        if (in_second && formula_uses(forest, node.operands[0], variable)) {
            struct power power = as_power(forest, root);
            if (power.base == root)
                return (struct inverse){NO_FORMULA, false};
            inverse = (struct inverse){
                root_of(forest, inverse.value, formula_constant(forest, power.exponent)), true};
            root = power.base;
            continue;
        }
        bool scales = node.operation == OP_MULTIPLY || (node.operation == OP_DIVIDE && !in_second);
        bool raises = node.operation == OP_SQRT || node.operation == OP_POWER ||
                      node.operation == OP_SWEPT_POWER;
        inverse.value = undo(forest, node, in_second, inverse.value);
        inverse.is_of_power = inverse.value && (scales ? inverse.is_of_power : raises);
        root = node.operands[in_second];
    }
    return inverse;
}

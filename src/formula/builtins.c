#include "formula/builtins.h"

static formula sign_of(struct forest *forest, formula a, formula unused) {
    (void)unused;
    formula zero = formula_constant(forest, 0);
    formula above = formula_binary(forest, OP_LESS, zero, a);
    return formula_binary(forest, OP_SUBTRACT, above, formula_binary(forest, OP_LESS, a, zero));
}

static formula ceiling(struct forest *forest, formula a, formula unused) {
    (void)unused;
    formula below = formula_unary(forest, OP_FLOOR, formula_unary(forest, OP_NEGATE, a));
    return formula_binary(forest, OP_SUBTRACT, formula_constant(forest, 0), below);
}

// Halves go away from 0. Adding the number just below a half keeps smaller ones from rounding up.
static formula rounded(struct forest *forest, formula a, formula unused) {
    formula size = formula_unary(forest, OP_ABS, a);
    formula raised =
        formula_binary(forest, OP_ADD, size, formula_constant(forest, nextafter(0.5, 0)));
    formula whole = formula_unary(forest, OP_FLOOR, raised);
    return formula_binary(forest, OP_MULTIPLY, sign_of(forest, a, unused), whole);
}

static formula binary_logarithm(struct forest *forest, formula a, formula unused) {
    (void)unused;
    formula natural = formula_unary(forest, OP_LOG, a);
    return formula_binary(forest, OP_DIVIDE, natural, formula_constant(forest, M_LN2));
}

formula formula_hypotenuse(struct forest *forest, formula a, formula b) {
    formula first = formula_binary(forest, OP_MULTIPLY, a, a);
    formula second = formula_binary(forest, OP_MULTIPLY, b, b);
    return formula_unary(forest, OP_SQRT, formula_binary(forest, OP_ADD, first, second));
}

// The angle of the point (x, y). Left of the y axis it is atan(y / x) plus or minus pi.
formula formula_angle(struct forest *forest, formula y, formula x) {
    formula zero = formula_constant(forest, 0);
    formula slope = formula_unary(forest, OP_ATAN, formula_binary(forest, OP_DIVIDE, y, x));
    formula is_below = formula_binary(forest, OP_LESS, y, zero);
    formula pi = formula_constant(forest, M_PI);
    formula turn = formula_apply(forest, OP_IF, is_below, formula_constant(forest, -M_PI), pi);
    formula is_left = formula_binary(forest, OP_LESS, x, zero);
    formula added = formula_apply(forest, OP_IF, is_left, turn, zero);
    formula on_axis = formula_scale(forest, M_PI / 2, sign_of(forest, y, NO_FORMULA));
    return formula_apply(forest, OP_IF, x, formula_binary(forest, OP_ADD, slope, added), on_axis);
}

const struct builtin BUILTINS[] = {
    {"if", OP_IF, 3, NULL},
    {"sin", OP_SIN, 1, NULL},
    {"cos", OP_COS, 1, NULL},
    {"tan", OP_TAN, 1, NULL},
    {"asin", OP_ASIN, 1, NULL},
    {"acos", OP_ACOS, 1, NULL},
    {"atan", OP_ATAN, 1, NULL},
    {"sinh", OP_SINH, 1, NULL},
    {"cosh", OP_COSH, 1, NULL},
    {"tanh", OP_TANH, 1, NULL},
    {"asinh", OP_ASINH, 1, NULL},
    {"acosh", OP_ACOSH, 1, NULL},
    {"atanh", OP_ATANH, 1, NULL},
    {"exp", OP_EXP, 1, NULL},
    {"log", OP_LOG, 1, NULL},
    {"log10", OP_LOG10, 1, NULL},
    {"sqrt", OP_SQRT, 1, NULL},
    {"abs", OP_ABS, 1, NULL},
    {"erf", OP_ERF, 1, NULL},
    {"erfc", OP_ERFC, 1, NULL},
    {"floor", OP_FLOOR, 1, NULL},
    {"mod", OP_MOD, 2, NULL},
    {"min", OP_MIN, ANY_COUNT, NULL},
    {"max", OP_MAX, ANY_COUNT, NULL},
    {"sign", .operands = 1, .compose = sign_of},
    {"ceil", .operands = 1, .compose = ceiling},
    {"round", .operands = 1, .compose = rounded},
    {"log2", .operands = 1, .compose = binary_logarithm},
    {"hypot", .operands = 2, .compose = formula_hypotenuse},
    {"atan2", .operands = 2, .compose = formula_angle},
    {.name = NULL},
};

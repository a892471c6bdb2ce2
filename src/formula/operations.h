// What each operation of a formula means, for the CPU's interpreter and the code that is generated
// for the GPU. Formulas are always evaluated in double precision.
#pragma once

#include "base/portable.h"

enum variable { VARIABLE_X, VARIABLE_U, VARIABLE_T, VARIABLE_COUNT };

// Sets of variables. A coupled problem has other variables too, which are numbered from
// VARIABLE_COUNT on. All those of one kind share a flag.
enum {
    OF_X = 1 << VARIABLE_X,
    OF_U = 1 << VARIABLE_U,
    OF_T = 1 << VARIABLE_T,
    OF_FIELD = 8,
    OF_GRADIENT = 16,
    OF_STATE = 32,
    OF_SERIES = 64,
    OF_OTHERS = OF_FIELD | OF_GRADIENT | OF_STATE | OF_SERIES,
    OF_PLACE = OF_X | OF_U | OF_FIELD | OF_GRADIENT // These differ from point to point.
};

// The numbers of the other variables, in a problem with so many fields and states.
PORTABLE int field_variable(int field) {
    return VARIABLE_COUNT + field;
}

PORTABLE int gradient_variable(int fields, int field) {
    return field_variable(fields + field);
}

PORTABLE int state_variable(int fields, int state) {
    return gradient_variable(fields, fields + state);
}

PORTABLE int series_variable(int fields, int states, int series) {
    return state_variable(fields, states + series);
}

// A value with its derivative by u.
struct term {
    double value, derivative;
};

// Each entry: the operation, and its value from the operands a, b and c. The last four have no
// name in a formula; see fuse.h.
#define OPERATIONS(ENTRY)                                                                          \
    ENTRY(OP_ADD, a + b)                                                                           \
    ENTRY(OP_SUBTRACT, a - b)                                                                      \
    ENTRY(OP_MULTIPLY, (a) * (b))                                                                  \
    ENTRY(OP_DIVIDE, a / b)                                                                        \
    ENTRY(OP_POWER, pow(a, b))                                                                     \
    ENTRY(OP_SWEPT_POWER, swept_power(a, b))                                                       \
    ENTRY(OP_NEGATE, -a)                                                                           \
    ENTRY(OP_LESS, truth(a < b, a, b))                                                             \
    ENTRY(OP_AT_MOST, truth(a <= b, a, b))                                                         \
    ENTRY(OP_EQUAL, truth(a == b, a, b))                                                           \
    ENTRY(OP_IF, a != a ? a : (a != 0 ? b : c))                                                    \
    ENTRY(OP_SIN, sin(a))                                                                          \
    ENTRY(OP_COS, cos(a))                                                                          \
    ENTRY(OP_TAN, tan(a))                                                                          \
    ENTRY(OP_SINH, sinh(a))                                                                        \
    ENTRY(OP_COSH, cosh(a))                                                                        \
    ENTRY(OP_TANH, tanh(a))                                                                        \
    ENTRY(OP_ASIN, asin(a))                                                                        \
    ENTRY(OP_ACOS, acos(a))                                                                        \
    ENTRY(OP_ATAN, atan(a))                                                                        \
    ENTRY(OP_ASINH, asinh(a))                                                                      \
    ENTRY(OP_ACOSH, acosh(a))                                                                      \
    ENTRY(OP_ATANH, atanh(a))                                                                      \
    ENTRY(OP_EXP, exp(a))                                                                          \
    ENTRY(OP_LOG, log(a))                                                                          \
    ENTRY(OP_LOG10, log10(a))                                                                      \
    ENTRY(OP_SQRT, sqrt(a))                                                                        \
    ENTRY(OP_ABS, fabs(a))                                                                         \
    ENTRY(OP_ERF, erf(a))                                                                          \
    ENTRY(OP_ERFC, erfc(a))                                                                        \
    ENTRY(OP_FLOOR, floor(a))                                                                      \
    ENTRY(OP_MOD, floored_remainder(a, b))                                                         \
    ENTRY(OP_MIN, ((a < b) | (a != a)) ? a : b)                                                    \
    ENTRY(OP_MAX, ((a > b) | (a != a)) ? a : b)                                                    \
    ENTRY(OP_LOGISTIC, 1 / (1 + exp(-a)))                                                          \
    ENTRY(OP_SOFTPLUS, greater(a, 0) + log(1 + exp(-fabs(a))))                                     \
    ENTRY(OP_LOG_COSH, log_cosh(a))                                                                \
    ENTRY(OP_HYPERBOLA, sqrt((a) * (a) + b))

#define OPERATION_NAME(name, value) name,

enum operation {
    OP_CONSTANT,
    OP_PARAMETER,
    OP_VARIABLE,
    OP_EVENT, // The time of an event, which is found during the run. It counts as a formula of t.
    OP_GRADIENT, // grad() of a formula, until formula_bind() differentiates that.
    OP_TABLE,
    OP_TABLE_DERIVATIVE,
    OPERATIONS(OPERATION_NAME)
};

// NaN passes through comparisons, `if`, min and max, so that no formula can hide one.
PORTABLE double truth(bool holds, double a, double b) {
    if ((a != a) | (b != b))
        return a + b;
    return holds ? 1 : 0;
}

// Has the sign of b, so that mod(t, period) repeats below zero too.
PORTABLE double floored_remainder(double a, double b) {
    // Where this lies between 0 and b it is what fmod() would lead to, in far less time.
    double remainder = fma(-floor(a / b), b, a);
    if (remainder > 0 && remainder < b)
        return remainder;
    remainder = fmod(a, b);
    return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

// Such powers are taken by multiplying, which rounds alike on every device.
PORTABLE bool is_whole_exponent(double exponent) {
    return exponent == floor(exponent) && fabs(exponent) <= 1e6;
}

// A power whose exponent is swept. A whole exponent gives the same products, and so the same bits,
// as when it is written out as a number.
PORTABLE double swept_power(double base, double exponent) {
    if (!is_whole_exponent(exponent))
        return pow(base, exponent);
    double product = 1;
    for (int rest = (int)fabs(exponent); rest > 0; rest /= 2) {
        product *= rest % 2 ? base : 1;
        base *= base;
    }
    return exponent < 0 ? 1 / product : product;
}

PORTABLE double log_cosh(double a) {
    const double STRAIGHT = 20; // From here on the slope is 1 to the last bit.
    return log(cosh(lesser(fabs(a), STRAIGHT))) + greater(fabs(a) - STRAIGHT, 0);
}

#define OPERATION_CASE(name, value)                                                                \
    case name:                                                                                     \
        return value;

PORTABLE double operate(int operation, double a, double b, double c) {
    switch (operation) {
        OPERATIONS(OPERATION_CASE)
    default:
        return a;
    }
}

// A user's table: `rows` increasing arguments, then as many values, then its struct table_shape.
struct lookup {
    int64_t offset; // Within the array of all tables.
    int64_t rows;
    bool steps;   // Holds each value until the next row; else linear.
    bool repeats; // Beyond its span; else the first and last value hold.
};

// The last row whose argument is at most `at`, or row 0.
PORTABLE int64_t lookup_row(const double *arguments, int64_t rows, double at) {
    int64_t low = 0;
    for (int64_t high = rows; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        if (arguments[middle] <= at)
            low = middle;
        else
            high = middle;
    }
    return low;
}

// The value for OP_TABLE; its derivative for OP_TABLE_DERIVATIVE.
PORTABLE double look_up(int operation, const double *tables, struct lookup table, double at) {
    const double *arguments = tables + table.offset;
    const double *values = arguments + table.rows;
    if (table.repeats)
        at = arguments[0] +
             floored_remainder(at - arguments[0], arguments[table.rows - 1] - arguments[0]);
    if (at != at)
        return at;
    int64_t row = lookup_row(arguments, table.rows, at);
    if (table.steps || at < arguments[0] || row == table.rows - 1)
        return operation == OP_TABLE ? values[row] : 0;
    double slope = (values[row + 1] - values[row]) / (arguments[row + 1] - arguments[row]);
    return operation == OP_TABLE ? values[row] + slope * (at - arguments[row]) : slope;
}

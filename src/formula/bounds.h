// Finds breakpoints, which are the times at which a formula jumps or bends: a comparison flips, a
// table passes a row, or abs, min, max, floor or mod changes branch. The centres of smooth pulses
// count too. It bounds each operation over a span of time (interval arithmetic), so even a pulse
// far shorter than the span cannot hide in it.
#pragma once

#include "formula/operations.h"

struct bounds {
    double low, high;
};

PORTABLE struct bounds bounds_between(double a, double b) {
    struct bounds bounds = {fmin(a, b), fmax(a, b)};
    return bounds;
}

// Right wherever the operation is monotonic in each operand.
PORTABLE struct bounds corners(int operation, struct bounds a, struct bounds b) {
    struct bounds bounds = {NAN, NAN};
    for (int corner = 0; corner < 4; corner++) {
        double value =
            operate(operation, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low, 0);
        bounds.low = fmin(bounds.low, value);
        bounds.high = fmax(bounds.high, value);
    }
    return bounds;
}

// A zero on the border between two intervals counts for exactly one of them.
PORTABLE bool straddles_zero(struct bounds a) {
    return a.low < 0 && a.high >= 0;
}

PORTABLE bool passes(struct bounds a, double phase, double period) {
    return floor((a.low - phase) / period) != floor((a.high - phase) / period);
}

// The number of the table's row at an argument, which keeps counting if the table repeats. It is -1
// before the first row.
PORTABLE double table_place(const double *tables, struct lookup table, double at) {
    const double *arguments = tables + table.offset;
    double period = arguments[table.rows - 1] - arguments[0];
    double turn = table.repeats ? floor((at - arguments[0]) / period) : 0;
    if (table.repeats)
        at = arguments[0] + floored_remainder(at - arguments[0], period);
    return at < arguments[0]
               ? -1
               : turn * (double)table.rows + (double)lookup_row(arguments, table.rows, at);
}

PORTABLE bool may_break(int operation, struct bounds a, struct bounds b) {
    struct bounds range = {0, 0};
    switch (operation) {
    case OP_MIN:
    case OP_MAX:
        return straddles_zero(corners(OP_SUBTRACT, a, b));
    case OP_MOD:
        range = corners(OP_DIVIDE, a, b);
        return floor(range.low) < floor(range.high);
    case OP_LESS:
    case OP_AT_MOST:
    case OP_FLOOR:
        range = corners(operation, a, b);
        return range.low < range.high;
    // Smooth pulses and steps, such as exp(-t^2), 1 / cosh(t), sin(t)^100 and tanh(t):
    case OP_MULTIPLY:
        return a.low < a.high && b.low < b.high && (straddles_zero(a) || straddles_zero(b));
    case OP_SIN:
    case OP_COS:
        return passes(a, operation == OP_SIN ? M_PI / 2 : 0, M_PI);
    case OP_ABS:
    case OP_SWEPT_POWER:
    case OP_COSH:
    case OP_TANH:
    case OP_ERF:
    case OP_ERFC:
        return straddles_zero(a);
    default:
        return false;
    }
}

// These two return true if the operation may have a breakpoint within its operands' bounds.
// Otherwise it is monotonic there, and they bound its value.
PORTABLE bool bound_operation(int operation, struct bounds a, struct bounds b, struct bounds c,
                              struct bounds *value) {
    if (operation == OP_IF)
        *value = a.low != 0 || a.high != 0 ? b : c;
    else if ((operation == OP_TAN && passes(a, M_PI / 2, M_PI)) ||
             (operation == OP_DIVIDE && straddles_zero(b)))
        *value = bounds_between(-INFINITY, INFINITY);
    else
        *value = corners(operation, a, b);
    return may_break(operation, a, b);
}

PORTABLE bool bound_table(int operation, const double *tables, struct lookup table, struct bounds a,
                          struct bounds *value) {
    *value = bounds_between(look_up(operation, tables, table, a.low),
                            look_up(operation, tables, table, a.high));
    return table_place(tables, table, a.low) < table_place(tables, table, a.high);
}

typedef bool breakpoint_test(const void *formulas, double x, struct bounds time);

// The first breakpoint at x within [from, to], at most `resolution` late; else infinity.
PORTABLE double first_breakpoint(breakpoint_test *test, const void *formulas, double x, double from,
                                 double to, double resolution) {
    // Bounds are loose where t cancels itself, as in max(t, t). The search must end even so.
    enum { MAX_TRIALS = 1000 };
    double width = to - from;
    for (int trial = 0; from < to; trial++) {
        struct bounds time = {from, fmin(from + width, to)};
        bool suspect = test(formulas, x, time);
        if (suspect && (width <= resolution || trial >= MAX_TRIALS))
            return time.high;
        from = suspect ? from : time.high;
        width *= suspect ? 0.5 : 2;
    }
    return INFINITY;
}

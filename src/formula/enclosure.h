// Interval arithmetic with derivatives. It tells where samples of a formula can be trusted, so that
// one mechanism finds narrow sources, steep coefficients, pulses and poles, whatever their shape.
//
// The variables move along a short straight path, s from 0 to 1, that may lie anywhere in a box. An
// enclosure bounds a value over that box, and splits it into a smooth part, with bounds on its
// Taylor coefficients in s, and a rough part, with a bound on its size. It is a simple kind of
// Taylor model (Makino and Berz, Int. J. Pure Appl. Math. 4, 2003). Rounding is not directed.
#pragma once

#include "formula/operations.h"

struct bounds {
    double low, high;
};

// By enum variable. A variable that does not move along the path has a change of 0.
struct box {
    struct bounds ranges[VARIABLE_COUNT];
    double changes[VARIABLE_COUNT];
};

// The same for one of the other variables. Where a single value is needed, it is range.low.
struct variation {
    struct bounds range;
    double change;
};

// What a formula may use beside x, u and t. Either may be NULL if it uses none of those.
struct inputs {
    const struct variation *others; // The variables from VARIABLE_COUNT on.
    const double *events;           // Their times; infinite for those that are still to come.
};

enum { TAYLOR_TERMS = 4 };

// A part of a value that is linear in one variable. It accounts for |width| of the value's range
// and |change| of its first Taylor term, so opposite trends cancel in a sum. This is affine
// arithmetic with a single term.
struct trend {
    const struct bounds *variable; // A variable is known by the address of its range.
    double width, change;          // Both are negative if the part falls.
};

struct enclosure {
    double low, high;
    double taylor[TAYLOR_TERMS]; // Entry k bounds the smooth part's |derivative k + 1| / (k + 1)!.
    double rough;
    double slope; // The derivative if the value is linear in s; otherwise NaN.
    struct trend trend;
};

// What the operations of a formula meet along the path.
struct singularities {
    // The first s at which one jumps or bends, or infinity. It is exact if the path spans the box
    // and the operation's argument is linear. Otherwise it is 0.5, for bisection.
    double breakpoint;
    bool pole; // A number that is not 0 is divided by one that may be.
};

// A value counts as smooth while its higher Taylor terms stay within this multiple of its range.
// That is about 3 e-folds of exp(), or 4 radians of sin(), which five samples can still follow.
#define MAX_CURVING 16

PORTABLE struct bounds bounds_between(double a, double b) {
    struct bounds bounds = {lesser(a, b), greater(a, b)};
    return bounds;
}

PORTABLE struct bounds bounds_with(struct bounds a, struct bounds b) {
    struct bounds both = {lesser(a.low, b.low), greater(a.high, b.high)};
    return both;
}

PORTABLE struct enclosure enclose_variable(const struct bounds *range, double change) {
    struct trend trend = {range, range->high - range->low, change};
    struct enclosure line = {range->low, range->high, {change, 0, 0, 0}, 0, change, trend};
    return line;
}

// `range` must be the variable's own, in its box or its variation, and not a copy.
#define enclose_line(range, change) enclose_variable(&(range), change)

PORTABLE struct trend trend_times(struct trend trend, double factor) {
    struct trend product = {trend.variable, factor * trend.width, factor * trend.change};
    return product;
}

// A value of which only the range is known. If it `moves` along the path, all of it is rough.
PORTABLE struct enclosure enclose_range(double a, double b, bool moves) {
    struct enclosure value = {lesser(a, b), greater(a, b), {0, 0, 0, 0}, 0, 0, {0, 0, 0}};
    value.rough = moves && a != b ? value.high - value.low : 0;
    value.slope = value.rough == 0 ? 0 : NAN;
    return value;
}

PORTABLE struct enclosure enclose_number(double number) {
    return enclose_range(number, number, false);
}

PORTABLE bool varies(const struct enclosure *a) {
    return a->taylor[0] + a->taylor[1] + a->rough != 0;
}

PORTABLE double largest_size(const struct enclosure *a) {
    return greater(-a->low, a->high);
}

PORTABLE double smallest_size(const struct enclosure *a) {
    return greater(0, greater(a->low, -a->high));
}

// A product of bounds, in which 0 times infinity is 0.
PORTABLE double bound_product(double a, double b) {
    return a == 0 || b == 0 ? 0 : a * b;
}

// Follows every nonlinear operation. Each is judged alone, so a small pulse cannot hide beside a
// large smooth term.
PORTABLE struct enclosure judged(struct enclosure value) {
    double width = value.high - value.low;
    if (!(value.taylor[1] + value.taylor[2] + value.taylor[3] < MAX_CURVING * width))
        return enclose_range(value.low, value.high, true);
    value.rough = lesser(width, value.rough);
    value.slope = NAN;
    return value;
}

// An operation breaks where `a` passes this level. If `a` is rough, its own breakpoints come first.
PORTABLE void note_breakpoint(struct singularities *found, const struct enclosure *a,
                              double level) {
    double s = (a->slope > 0 ? level - a->low : a->high - level) / (a->high - a->low);
    if (varies(a) && a->rough == 0 && a->slope != 0)
        found->breakpoint = lesser(found->breakpoint, a->slope == a->slope && s == s ? s : 0.5);
}

// How much of each of two numbers cancels in their sum.
PORTABLE double cancelled(double a, double b) {
    return a * b < 0 ? lesser(fabs(a), fabs(b)) : 0;
}

// a + sign * b
PORTABLE struct enclosure enclose_sum(const struct enclosure *a, int sign,
                                      const struct enclosure *b) {
    struct enclosure sum = *a;
    sum.low += sign > 0 ? b->low : -b->high;
    sum.high += sign > 0 ? b->high : -b->low;
    for (int k = 0; k < TAYLOR_TERMS; k++)
        sum.taylor[k] += b->taylor[k];
    sum.rough += b->rough;
    sum.slope += sign * b->slope;

    struct trend added = trend_times(b->trend, sign);
    if (added.variable != a->trend.variable) {
        sum.trend = fabs(added.width) > fabs(a->trend.width) ? added : sum.trend;
        return sum;
    }
    // The terms' rounding errors do not cancel.
    double rounding = 4 * DBL_EPSILON * (largest_size(a) + largest_size(b));
    double excess = greater(0, cancelled(a->trend.width, added.width) - rounding);
    sum.low += excess;
    sum.high -= excess;
    sum.trend.width += added.width;
    sum.trend.change += added.change;
    sum.taylor[0] -= lesser(sum.taylor[0], 2 * cancelled(a->trend.change, added.change));
    return sum;
}

// Leibniz's rule. This and by_chain_rule() take copies, which a GPU passes in registers.
OUT_OF_LINE struct enclosure by_leibniz(struct enclosure first, struct enclosure second,
                                        bool is_square) {
    const struct enclosure *a = &first;
    const struct enclosure *b = &second;
    struct bounds by_low =
        bounds_between(bound_product(a->low, b->low), bound_product(a->low, b->high));
    struct bounds by_high =
        bounds_between(bound_product(a->high, b->low), bound_product(a->high, b->high));
    struct enclosure product =
        enclose_range(lesser(by_low.low, by_high.low), greater(by_low.high, by_high.high), false);
    product.low = is_square ? smallest_size(a) * smallest_size(a) : product.low;
    product.rough =
        bound_product(largest_size(a), b->rough) + bound_product(largest_size(b), a->rough);
    for (int k = 0; k < TAYLOR_TERMS; k++) {
        product.taylor[k] = bound_product(largest_size(a), b->taylor[k]) +
                            bound_product(largest_size(b), a->taylor[k]);
        for (int i = 0; i < k; i++)
            product.taylor[k] += a->taylor[i] * b->taylor[k - 1 - i];
    }
    product.slope = varies(a) ? a->slope * b->low : b->slope * a->low;
    if (a->low == a->high || b->low == b->high)
        product.trend =
            a->low == a->high ? trend_times(b->trend, a->low) : trend_times(a->trend, b->low);
    return varies(a) && varies(b) ? judged(product) : product;
}

// What by_leibniz() gives for a finite factor that is not 0, in a fifth of its time.
PORTABLE struct enclosure enclose_multiple(const struct enclosure *a, double factor) {
    struct enclosure product = enclose_range(factor * a->low, factor * a->high, false);
    for (int k = 0; k < TAYLOR_TERMS; k++)
        product.taylor[k] = fabs(factor) * a->taylor[k];
    product.rough = fabs(factor) * a->rough;
    product.slope = factor * a->slope;
    product.trend = trend_times(a->trend, factor);
    return product;
}

PORTABLE bool is_plain_factor(const struct enclosure *a) {
    return a->low == a->high && a->low != 0 && fabs(a->low) < INFINITY && !varies(a);
}

// `a` and `b` are one object for a square, which is never negative.
PORTABLE struct enclosure enclose_product(const struct enclosure *a, const struct enclosure *b) {
#ifndef __CUDACC__ // There it would mostly lengthen the compilation.
    if (is_plain_factor(a) || is_plain_factor(b))
        return is_plain_factor(a) ? enclose_multiple(b, a->low) : enclose_multiple(a, b->low);
#endif
    return by_leibniz(*a, *b, a == b);
}

// Bounds on the derivatives of a function f over its argument's range. |f'| is at most `slope`, and
// derivative k + 1 at most size * |rate - decay| * ... * |rate - k * decay|.
struct growth {
    double slope, size, rate, decay;
};

// f(a), with the range from one value to another, by Faa di Bruno's formula.
OUT_OF_LINE struct enclosure by_chain_rule(struct enclosure argument, double one, double other,
                                           struct growth f) {
    const struct enclosure *a = &argument;
    struct enclosure value = enclose_range(one, other, false);
    if (!varies(a))
        return value;
    const double *c = a->taylor;
    // The ratios of f's successive Taylor coefficients. Each meets one factor of c at once, since
    // powers of c alone overflow where the argument is huge, as in log(1 + t + exp(t)).
    double second = fabs(f.rate - f.decay) / 2;
    double third = fabs(f.rate - 2 * f.decay) / 3;
    double fourth = fabs(f.rate - 3 * f.decay) / 4;
    double linear = f.size * c[0];
    double quadratic = linear * (second * c[0]);
    value.taylor[0] = f.slope * c[0];
    value.taylor[1] = f.slope * c[1] + quadratic;
    value.taylor[2] = f.slope * c[2] + 2 * linear * (second * c[1]) + quadratic * (third * c[0]);
    value.taylor[3] = f.slope * c[3] + 2 * linear * (second * c[2]) +
                      f.size * c[1] * (second * c[1]) +
                      quadratic * (3 * third * c[1] + third * c[0] * (fourth * c[0]));
    value.rough = bound_product(f.slope, a->rough);
    return judged(value);
}

PORTABLE struct enclosure enclose_function(const struct enclosure *a, double one, double other,
                                           struct growth f) {
    return by_chain_rule(*a, one, other, f);
}

// The enclosure of each operation of a formula; see enclosure.h. Where part of an argument's range
// lies outside a function's domain, that part is left out: evaluating it would give NaN anyway.
#pragma once

#include "formula/enclosure.h"

PORTABLE struct enclosure enclose_exp(const struct enclosure *a) {
    double high = exp(a->high);
    struct growth growth = {high, high, 1, 0};
    return enclose_function(a, exp(a->low), high, growth);
}

PORTABLE struct enclosure enclose_log(const struct enclosure *a, double factor) {
    double low = greater(a->low, DBL_MIN);
    struct growth growth = {factor / low, factor / low, 0, 1 / low};
    return enclose_function(a, factor * log(low), factor * log(greater(a->high, low)), growth);
}

// a^p for an `a` of one sign, from its values where |a| is smallest and where it is largest.
PORTABLE struct enclosure enclose_monomial(const struct enclosure *a, double p, double near,
                                           double far) {
    double distance = smallest_size(a);
    double slope = p > 1 ? p * fabs(far) / largest_size(a) : fabs(p * near) / distance;
    struct growth growth = {slope, slope, p / distance, 1 / distance};
    return enclose_function(a, near, far, growth);
}

PORTABLE struct enclosure enclose_quotient(const struct enclosure *a, const struct enclosure *b,
                                           struct singularities *found) {
    if (b->low < 0 && b->high >= 0) {
        found->pole |= smallest_size(a) > 0 && varies(b);
        return enclose_range(-INFINITY, INFINITY, varies(b) || a->rough != 0);
    }
    double low = b->low + 0.0; // Adding 0 turns -0 into 0.
    struct enclosure inverse =
        enclose_monomial(b, -1, 1 / (low < 0 ? b->high : low), 1 / (low < 0 ? low : b->high));
    struct enclosure quotient = enclose_product(a, &inverse);
    if (low == b->high && low != 0) { // Rounded as the formula's own division is.
        quotient.low = lesser(a->low / low, a->high / low);
        quotient.high = greater(a->low / low, a->high / low);
    }
    return quotient;
}

OUT_OF_LINE struct enclosure enclose_power(const struct enclosure *a, const struct enclosure *b,
                                           struct singularities *found) {
    if (b->low != b->high) {
        struct enclosure logarithm = enclose_log(a, 1);
        struct enclosure exponent = enclose_product(b, &logarithm);
        return enclose_exp(&exponent);
    }
    double p = b->low;
    struct enclosure base = *a;
    if (!is_whole_exponent(p)) {
        base.low = greater(0, base.low);
        base.high = greater(0, base.high);
    }
    double at_low = pow(base.low, p);
    double at_high = pow(base.high, p);
    if (base.low >= 0 || base.high <= 0)
        return enclose_monomial(&base, p, base.low >= 0 ? at_low : at_high,
                                base.low >= 0 ? at_high : at_low);
    found->pole |= p < 0 && varies(a);
    if (p < 0)
        return enclose_range(-INFINITY, INFINITY, varies(a));
    return enclose_range(lesser(0, at_low), greater(at_low, at_high), varies(a));
}

PORTABLE bool passes(const struct enclosure *a, double phase, double period) {
    return !(a->high - a->low < period) ||
           floor((a->low - phase) / period) != floor((a->high - phase) / period);
}

// sin() or cos(), from its values at the two ends and the place of a maximum.
PORTABLE struct enclosure enclose_wave(const struct enclosure *a, double one, double other,
                                       double crest) {
    struct enclosure range =
        enclose_range(passes(a, crest + M_PI, 2 * M_PI) ? -1 : lesser(one, other),
                      passes(a, crest, 2 * M_PI) ? 1 : greater(one, other), false);
    struct growth growth = {sqrt(1 - smallest_size(&range) * smallest_size(&range)), 1, 1, 0};
    return enclose_function(a, range.low, range.high, growth);
}

PORTABLE struct enclosure enclose_tan(const struct enclosure *a, struct singularities *found) {
    if (passes(a, M_PI / 2, M_PI)) {
        found->pole |= varies(a);
        return enclose_range(-INFINITY, INFINITY, varies(a));
    }
    struct enclosure range = enclose_range(tan(a->low), tan(a->high), false);
    double slope = 1 + largest_size(&range) * largest_size(&range);
    struct growth growth = {slope, slope, -sqrt(slope), sqrt(slope)};
    return enclose_function(a, range.low, range.high, growth);
}

PORTABLE struct enclosure enclose_hyperbolic(int operation, const struct enclosure *a) {
    double size = cosh(largest_size(a));
    struct growth growth = {operation == OP_SINH ? size : sinh(largest_size(a)), size, 1, 0};
    return operation == OP_SINH ? enclose_function(a, sinh(a->low), sinh(a->high), growth)
                                : enclose_function(a, cosh(smallest_size(a)), size, growth);
}

// tanh(), erf(), erfc() or the logistic function, whose slopes fade on both sides of 0.
PORTABLE struct enclosure enclose_sigmoid(int operation, const struct enclosure *a) {
    double distance = smallest_size(a);
    bool is_erf = operation == OP_ERF || operation == OP_ERFC;
    double rate = is_erf ? 2 + 2 * distance : operation == OP_TANH ? 2 : 1;
    double slope = is_erf ? 1.13 * exp(-distance * distance)
                          : rate * rate * lesser(0.25, exp(-rate * distance));
    struct growth growth = {slope, slope, rate, 0};
    return enclose_function(a, operate(operation, a->low, 0, 0), operate(operation, a->high, 0, 0),
                            growth);
}

// Softplus, log(cosh()) or sqrt(a^2 + b) with a positive number b. Each is convex, and straightens
// away from 0. So its slopes at the two ends bound all others, and the least of them is a trend.
OUT_OF_LINE struct enclosure enclose_ramp(int operation, struct enclosure a, double b) {
    double distance = smallest_size(&a);
    bool is_even = operation != OP_SOFTPLUS;
    double near = is_even ? distance : a.low;
    double far = is_even ? largest_size(&a) : a.high;
    double lowest = operate(operation, near, b, 0);
    double highest = operate(operation, far, b, 0);
    double least = 0;
    struct growth growth;
    if (operation == OP_HYPERBOLA) {
        struct growth algebraic = {lesser(1, far / highest), 0.5 * b / (lowest * lowest),
                                   -1 / lowest, 1 / lowest};
        growth = algebraic;
        least = near / lowest;
    } else {
        int sigmoid = is_even ? OP_TANH : OP_LOGISTIC;
        double rate = is_even ? 2 : 1;
        struct growth exponential = {operate(sigmoid, far, 0, 0),
                                     rate * lesser(0.25, exp(-rate * distance)), rate, 0};
        growth = exponential;
        least = operate(sigmoid, near, 0, 0);
    }
    struct enclosure value = enclose_function(&a, lowest, highest, growth);
    if (value.rough == 0)
        value.trend = trend_times(a.trend, is_even && a.low < 0 ? -least : least);
    return value;
}

// The inverse functions are monotonic. Their derivatives grow as k! / distance^k, with the distance
// to the nearest singularity: that is at i for atan() and asinh(), and at 1 or -1 for the others.
PORTABLE struct enclosure enclose_inverse(int operation, const struct enclosure *a) {
    double low = a->low;
    double high = a->high;
    double distance = sqrt(1 + smallest_size(a) * smallest_size(a));
    double slope = operation == OP_ATAN ? 1 / (distance * distance) : 1 / distance;
    double size = slope;
    if (operation != OP_ATAN && operation != OP_ASINH) {
        double edge = operation == OP_ATANH ? 1 - DBL_EPSILON : 1;
        low = operation == OP_ACOSH ? greater(1, low) : greater(-edge, lesser(edge, low));
        high = operation == OP_ACOSH ? greater(1, high) : greater(-edge, lesser(edge, high));
        double nearest = operation == OP_ACOSH ? low : greater(-low, high);
        distance = greater(DBL_EPSILON, fabs(1 - nearest));
        slope = 1 / (distance * (1 + nearest));
        size = slope = operation == OP_ATANH ? slope : sqrt(slope);
    }
    // Far from 0, each derivative of atan() is smaller than that by another factor of the distance.
    struct growth growth = {slope, size, operation == OP_ATAN ? -1 / distance : 0, 1 / distance};
    return enclose_function(a, operate(operation, low, 0, 0), operate(operation, high, 0, 0),
                            growth);
}

// One of two values, whichever that may be, with this range.
PORTABLE struct enclosure enclose_either(const struct enclosure *a, const struct enclosure *b,
                                         double low, double high) {
    struct enclosure value = enclose_range(low, high, false);
    for (int k = 0; k < TAYLOR_TERMS; k++)
        value.taylor[k] = greater(a->taylor[k], b->taylor[k]);
    value.rough = greater(a->rough, b->rough);
    value.slope = varies(&value) ? NAN : 0;
    return value;
}

// The larger of two values, or with a `sign` of -1 the smaller. A kink is as rough as the error
// that it leaves in a smooth rule, which is about a sixteenth of the change of slope.
OUT_OF_LINE struct enclosure enclose_extreme(const struct enclosure *a, int sign,
                                             const struct enclosure *b,
                                             struct singularities *found) {
    struct enclosure gap = enclose_sum(a, -1, b);
    if (gap.low >= 0 || gap.high <= 0)
        return (gap.low >= 0) == (sign > 0) ? *a : *b;
    note_breakpoint(found, &gap, 0);
    struct enclosure value =
        sign > 0 ? enclose_either(a, b, greater(a->low, b->low), greater(a->high, b->high))
                 : enclose_either(a, b, lesser(a->low, b->low), lesser(a->high, b->high));
    value.rough =
        lesser(value.high - value.low, value.rough + (gap.slope == 0 ? 0 : gap.taylor[0] / 16));
    return value;
}

PORTABLE struct enclosure enclose_comparison(int operation, const struct enclosure *a,
                                             const struct enclosure *b,
                                             struct singularities *found) {
    struct enclosure gap = enclose_sum(a, -1, b);
    bool may_hold = operation == OP_LESS
                        ? gap.low < 0
                        : gap.low <= 0 && (operation == OP_AT_MOST || gap.high >= 0);
    bool may_fail = operation == OP_LESS ? gap.high >= 0
                                         : gap.high > 0 || (operation == OP_EQUAL && gap.low < 0);
    if (operation == OP_EQUAL && fabs(gap.slope) > 0) // At one place, which only a sample can meet.
        return enclose_number(0);
    if (may_hold != may_fail)
        return enclose_number(may_hold);
    note_breakpoint(found, &gap, 0);
    return enclose_range(0, 1, varies(&gap));
}

PORTABLE struct enclosure enclose_choice(const struct enclosure *condition,
                                         const struct enclosure *b, const struct enclosure *c) {
    if (smallest_size(condition) > 0 || largest_size(condition) == 0)
        return smallest_size(condition) > 0 ? *b : *c;
    double low = lesser(b->low, c->low);
    double high = greater(b->high, c->high);
    return varies(condition) ? enclose_range(low, high, true) : enclose_either(b, c, low, high);
}

PORTABLE struct enclosure enclose_floor(const struct enclosure *a, struct singularities *found) {
    struct enclosure value = enclose_range(floor(a->low), floor(a->high), varies(a));
    if (value.low < value.high)
        note_breakpoint(found, a, a->slope > 0 ? value.low + 1 : value.high);
    return value;
}

OUT_OF_LINE struct enclosure enclose_mod(const struct enclosure *a, const struct enclosure *b,
                                         struct singularities *found) {
    struct enclosure quotient = enclose_quotient(a, b, found);
    struct enclosure turns = enclose_floor(&quotient, found);
    struct enclosure whole = enclose_product(&turns, b);
    struct enclosure value = enclose_sum(a, -1, &whole);
    if (turns.low != turns.high) {
        value.low = lesser(0, b->low);
        value.high = greater(0, b->high);
        value.trend = trend_times(value.trend, 0);
    }
    return value;
}

PORTABLE struct enclosure enclose_operation(int operation, const struct enclosure *a,
                                            const struct enclosure *b, const struct enclosure *c,
                                            struct singularities *found) {
    struct enclosure zero = enclose_number(0);
    switch (operation) {
    case OP_ADD:
    case OP_SUBTRACT:
        return enclose_sum(a, operation == OP_ADD ? 1 : -1, b);
    case OP_NEGATE:
        return enclose_sum(&zero, -1, a);
    case OP_MULTIPLY:
        return enclose_product(a, b);
    case OP_DIVIDE:
        return enclose_quotient(a, b, found);
    case OP_POWER:
    case OP_SWEPT_POWER:
        return enclose_power(a, b, found);
    case OP_SQRT:
        return enclose_monomial(a, 0.5, sqrt(greater(0, a->low)), sqrt(greater(0, a->high)));
    case OP_EXP:
        return enclose_exp(a);
    case OP_LOG:
    case OP_LOG10:
        return enclose_log(a, operation == OP_LOG ? 1 : 0.4342944819032518);
    case OP_SIN:
    case OP_COS:
        return enclose_wave(a, operate(operation, a->low, 0, 0), operate(operation, a->high, 0, 0),
                            operation == OP_SIN ? M_PI / 2 : 0);
    case OP_TAN:
        return enclose_tan(a, found);
    case OP_SINH:
    case OP_COSH:
        return enclose_hyperbolic(operation, a);
    case OP_TANH:
    case OP_ERF:
    case OP_ERFC:
    case OP_LOGISTIC:
        return enclose_sigmoid(operation, a);
    case OP_SOFTPLUS:
    case OP_LOG_COSH:
    case OP_HYPERBOLA:
        return enclose_ramp(operation, *a, b->low);
    case OP_ASIN:
    case OP_ACOS:
    case OP_ATAN:
    case OP_ASINH:
    case OP_ACOSH:
    case OP_ATANH:
        return enclose_inverse(operation, a);
    case OP_MIN:
    case OP_MAX:
        return enclose_extreme(a, operation == OP_MAX ? 1 : -1, b, found);
    case OP_ABS: {
        struct enclosure negative = enclose_sum(&zero, -1, a);
        struct enclosure value = enclose_extreme(a, 1, &negative, found);
        value.low = greater(0, value.low);
        return value;
    }
    case OP_IF:
        return enclose_choice(a, b, c);
    case OP_FLOOR:
        return enclose_floor(a, found);
    case OP_MOD:
        return enclose_mod(a, b, found);
    default:
        return enclose_comparison(operation, a, b, found);
    }
}

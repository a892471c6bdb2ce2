// One field on one element (element_rule.h), between its nodes.
#pragma once

#include "numerics/operator/member.h"

// At the instant of a discontinuity no polynomial fits, and one through the nodes swings beyond
// them. Its last Chebyshev coefficient is then over this part of their range: a step at an edge
// gives 0.03 with MAX_DEGREE. Such a polynomial is kept between the two nearest nodes.
#define UNRESOLVED_PART 0.02

// Of a resolved polynomial, as a part of the nodes' range.
#define MOST_OVERSHOOT 0.25

// Calls a function with a degree. On the CPU the usual one is a constant, in a copy of its own.
#ifdef __CUDACC__
#define FOR_DEGREE(degree, function, ...) function(degree, __VA_ARGS__)
#else
#define FOR_DEGREE(degree, function, ...)                                                          \
    ((degree) == USUAL_DEGREE ? function(USUAL_DEGREE, __VA_ARGS__) : function(degree, __VA_ARGS__))
#endif

struct polynomial {
    const struct element_rule *rule;
    int degree;
    double nodal[DEGREE_ROOM + 1];
    // Set by polynomial_fit():
    double of_power[DEGREE_ROOM + 1]; // Of y, which runs from -1 to 1.
    bool is_resolved;
};

// The last Chebyshev coefficient of a polynomial, over that of its last power.
PORTABLE double last_chebyshev_part(int degree) {
    return 2 / (double)(1U << (unsigned)degree);
}

// The sums count from the first node, so a constant keeps its bits.
PORTABLE void fit_in_degree(int degree, struct polynomial *polynomial) {
    const double *u = polynomial->nodal;
    struct bounds range = {u[0], u[0]};
    EACH_OF(k, degree + 1) {
        double sum = 0;
        EACH_OF(j, degree)
            sum = fma(*polynomial->rule->powers[k][j + 1], u[j + 1] - u[0], sum);
        polynomial->of_power[k] = k == 0 ? u[0] + sum : sum;
        range.low = lesser(range.low, u[k]);
        range.high = greater(range.high, u[k]);
    }
    polynomial->is_resolved = last_chebyshev_part(degree) * fabs(polynomial->of_power[degree]) <=
                              UNRESOLVED_PART * (range.high - range.low);
}

PORTABLE void polynomial_fit(struct polynomial *polynomial) {
    FOR_DEGREE(polynomial->degree, fit_in_degree, polynomial);
}

PORTABLE double value_in_degree(int degree, const struct polynomial *polynomial, double part) {
    double y = 2 * part - 1;
    double value = polynomial->of_power[degree];
    EACH_OF(k, degree)
        value = fma(value, y, polynomial->of_power[degree - 1 - k]);
    if (part == 0 || part == 1)
        return part == 0 ? polynomial->nodal[0] : polynomial->nodal[degree];
    if (polynomial->is_resolved)
        return value;
    int before = 0;
    while (*polynomial->rule->nodes[before + 1] < part)
        before++;
    const double *u = polynomial->nodal + before;
    return greater(lesser(u[0], u[1]), lesser(greater(u[0], u[1]), value));
}

// At a part of the element's width.
PORTABLE double polynomial_at(const struct polynomial *polynomial, double part) {
    return FOR_DEGREE(polynomial->degree, value_in_degree, polynomial, part);
}

// The derivatives by y of the orders 1 and 2.
PORTABLE void polynomial_bend(const struct polynomial *polynomial, double y, double found[2]) {
    found[0] = found[1] = 0;
    EACH_OF(n, polynomial->degree) {
        int k = polynomial->degree - n;
        found[1] = fma(found[1], y, found[0]);
        found[0] = fma(found[0], y, k * polynomial->of_power[k]);
    }
}

// The largest of sign * u on the element, or `known` if that is larger. Newton's method starts from
// the best node. It fits the polynomial itself.
OUT_OF_LINE double polynomial_peak(struct polynomial *polynomial, double sign, double known) {
    enum { ITERATIONS = 3 };
    int best = 0;
    ROLLED
    for (int j = 1; j <= polynomial->degree; j++)
        best = sign * polynomial->nodal[j] > sign * polynomial->nodal[best] ? j : best;
    double peak = sign * polynomial->nodal[best];
    polynomial_fit(polynomial);
    double y = 2 * *polynomial->rule->nodes[best] - 1;
    ROLLED
    for (int iteration = 0; iteration < ITERATIONS && polynomial->is_resolved; iteration++) {
        double bend[2];
        polynomial_bend(polynomial, y, bend);
        if (!(sign * bend[1] < 0) || (fabs(y) == 1 && sign * bend[0] * y >= 0))
            break;
        y = greater(-1, lesser(1, y - bend[0] / bend[1]));
    }
    return greater(known, greater(peak, sign * polynomial_at(polynomial, 0.5 * (1 + y))));
}

// Writes the stored points of the element that begins at a point. One that two elements share comes
// from the second.
OUT_OF_LINE void polynomial_store(struct polynomial *polynomial, const struct member *member,
                                  int64_t point, void *values, int value_bytes) {
    int64_t last = point + polynomial->degree;
    int64_t first_stored = (int64_t)given_at(member, GIVEN_STORED, point);
    int64_t last_stored = (int64_t)given_at(member, GIVEN_STORED, last);
    bool is_shared = last + 1 < member->points &&
                     given_at(member, GIVEN_STORED, last + 1) == (double)last_stored;
    double pitch = 1 / (double)(last_stored - first_stored);
    polynomial_fit(polynomial);
    ROLLED
    for (int64_t stored = first_stored; stored <= last_stored - is_shared; stored++) {
        int64_t place = row_entry(member, stored);
        double part = stored == last_stored ? 1 : (double)(stored - first_stored) * pitch;
        if (place >= 0)
            store_value(values, value_bytes, place, polynomial_at(polynomial, part));
    }
}

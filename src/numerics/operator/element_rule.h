// An *element* of degree p is a stretch of x on which each field is a polynomial, known by its
// values at p + 1 *nodes*. This is the spectral element method with a diagonal mass (Deville,
// Fischer and Mund, High-Order Methods for Incompressible Fluid Flow, 2002, chapter 2).
//
// The nodes are those of the Gauss-Lobatto rule, whose weights give their volumes. The flux is
// sampled at the p points of Gauss's rule, one in each interval between the nodes. The weak form is
// then a flow along each interval, which is a weighted sum of those samples (Fisher and Carpenter,
// J. Comput. Phys. 252, 2013). So each node has the balance of operator.h, and totals are conserved
// in the same way. For p = 1 all this is the three-point scheme.
#pragma once

#include "base/portable.h"
#include "numerics/group/sizes.h"

// Below LEAST_DEGREE an element gains too little over the three-point scheme. Above MAX_DEGREE,
// powers of x would lose too many digits.
enum { LEAST_DEGREE = 4, MAX_DEGREE = 10 };

// That of a chosen grid. The CPU has code for it alone, beside that for any degree.
enum { USUAL_DEGREE = 6 };

// On the CPU each number of a rule stands once for each of a thread's segments, so that the SIMD
// lanes can have different rules.
#ifdef KNOWN_DEGREE
enum { DEGREE_ROOM = KNOWN_DEGREE > 1 ? KNOWN_DEGREE : 2, RULE_COPIES = 1 };
#else
enum { DEGREE_ROOM = MAX_DEGREE, RULE_COPIES = CPU_SEGMENTS };
#endif
typedef double rule_number[RULE_COPIES];

// Places are parts of the element's width, from 0 to 1. `q` counts Gauss's points or the intervals,
// and `j` the nodes.
struct element_rule {
    rule_number nodes[DEGREE_ROOM + 1], node_weights[DEGREE_ROOM + 1];
    rule_number gauss[DEGREE_ROOM], gauss_weights[DEGREE_ROOM];

    rule_number value[DEGREE_ROOM][DEGREE_ROOM + 1];     // [q][j]: node j's part of u at point q.
    rule_number rise[DEGREE_ROOM][DEGREE_ROOM + 1];      // Likewise of the slope times q's weight.
    rule_number flow[DEGREE_ROOM][DEGREE_ROOM];          // [i][q]: point q's part of flow i.
    rule_number slope[DEGREE_ROOM + 1][DEGREE_ROOM + 1]; // [i][j]: node j's part of that at node i.
    // [k][j]: node j's part of the coefficient of y^k, where y runs from -1 to 1.
    rule_number powers[DEGREE_ROOM + 1][DEGREE_ROOM + 1];
};

// The area is 0 at the centre of a cylinder or a sphere, so a node there would have no volume. The
// element at the centre therefore has the Gauss-Lobatto-Jacobi rule for the weight x^m. In
// RULE_FIRST only the first copy of each number is from that rule.
enum { RULE_PLAIN, RULE_FIRST, RULE_COUNT };

// The value at x of the polynomial that is 1 at place `n`, and 0 at the others.
PORTABLE double lagrange_weight(const rule_number *places, int count, int n, double x) {
    double weight = 1;
    for (int other = 0; other < count; other++)
        weight *= other == n ? 1 : (x - *places[other]) / (*places[n] - *places[other]);
    return weight;
}

// Flow i's part of the sample at Gauss's point q, which inverts `flow`. It is the integral over the
// interval of the polynomial that is 1 at q, over q's weight.
PORTABLE double sample_weight(const struct element_rule *rule, int degree, int q, int i) {
    double width = *rule->nodes[i + 1] - *rule->nodes[i];
    double sum = 0;
    for (int n = 0; n < degree; n++)
        sum += *rule->gauss_weights[n] *
               lagrange_weight(rule->gauss, degree, q, *rule->nodes[i] + width * *rule->gauss[n]);
    return width * sum / *rule->gauss_weights[q];
}

// Computes the rules of numerics/operator/element_rule.h.
#pragma once

#include "numerics/geometry.h"
#include "numerics/operator/element_rule.h"

// Gives RULE_COUNT of them, which last as long as the process. `centre` is the body's geometry if
// the body reaches its centre, and otherwise SLAB.
const struct element_rule *element_rules(int degree, enum geometry centre);

// The part that a polynomial's value at place `n` has in its value at x. `places` has `count`.
double lagrange_weight(const rule_number *places, int count, int n, double x);

// The part that the flow along interval `i` has in the sample at Gauss's point `q`.
double sample_weight(const struct element_rule *rule, int degree, int q, int i);

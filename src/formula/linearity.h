// What the structure of a formula says of its degree.
#pragma once

#include "formula/tree.h"

// Whether by its structure it is linear in all variables of these kinds together.
bool formula_is_linear(const struct forest *forest, formula root, int kinds);

// The degree of a polynomial in the other variables and u, whose coefficients are sums and products
// of parts that depend on x alone or on t alone. Any other formula gives NO_DEGREE.
enum { NO_DEGREE = 1 << 10 };
int formula_degree(const struct forest *forest, formula root);

// Whether by its structure it is a constant plus sines and cosines of frequency * t + a phase.
// Their factors must not depend on variables of these kinds.
bool formula_is_harmonic(const struct forest *forest, formula root, double frequency, int kinds);

// Whether by its structure it is linear in t between breakpoints that depend on nothing else, as a
// table of t is.
bool formula_is_piecewise_linear(const struct forest *forest, formula root);

// The exponential method: exp(t A) as a Chebyshev series, each term of which is one sweep.
//
// With the spectrum of A within [-B, 0], let X = 1 + 2 A / B and z = t B / 2. The polynomials of
// the third kind, V(k+1) = 2 X V(k) - V(k-1) with V(-1) = V(0) = 1, give
//
//     exp(t A) = sum over k of exp(-z) (I(k, z) + I(k+1, z)) V(k)
//
// with I the modified Bessel functions. A sweep updates the *change* V(k+1) - V(k) by the same net
// flow as an explicit step, so a constant field and the total survive rounding, and constant
// sources and ends need nothing extra. The third kind makes the first sweep like all the others.
#pragma once

#include "model/problem.h"

// Longer jumps are cut into several. This bounds the rounding, and a streamed chunk's halo.
enum { MOST_TERMS = 32768 };

// How many equal jumps a stretch of time takes.
int64_t series_jumps(const struct problem *problem, double duration);

// At least as many sweeps as one jump takes, and nearly exactly.
int64_t series_terms(const struct problem *problem, double duration);

// The leg of one jump. `weights` has room for twice its terms.
struct leg series_leg(const struct problem *problem, double duration, double *weights);

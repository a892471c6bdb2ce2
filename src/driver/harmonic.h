// The periodic state of a linear problem whose forcing is a constant plus a sinusoid. It is a mean
// plus the real part of A exp(i w t), and the complex amplitude A solves
//
//     (i w mass - J) A = the amplitude of the forcing
//
// With the resolvent S for the weight 1 / w, that is (1 - (1 - i) S) A = g, where g is a backward
// Euler step from 0. Diffusion puts the eigenvalues of S between 0 and 1, and there the inverse has
// a Chebyshev series whose terms fall by 0.41 each. So some twenty solves with one real
// factorisation give A, for any fields, states and elements.
#pragma once

#include "driver/periodic.h"

enum { HARMONIC_VECTORS = 7 };

// False, with the member as it was, if the series does not converge, if the mean drifts, or if the
// state may be unstable.
bool harmonic_find(struct cycle_search *search);

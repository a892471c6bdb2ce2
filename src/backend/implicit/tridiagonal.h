// The linear system of one implicit stage, in the form in which diffusion poses it.
//
// Interval i carries forward[i] * d[i] - backward[i] * d[i + 1] from point i to the next, and
// point i keeps excess[i] * d[i]. The diagonal is never formed: with long steps the excess would
// vanish in it by rounding, and with it the conservation of the total.
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct tridiagonal {
    int64_t points;
    bool cyclic; // The last interval leads to point 0; otherwise it is ignored.
    double *forward, *backward, *excess;
    double *inverse_pivot, *border; // Made by tridiagonal_factor(); the border only if cyclic.
    double border_weight;
};

void tridiagonal_factor(struct tridiagonal *system);

// Replaces the right-hand side by the solution.
void tridiagonal_solve(const struct tridiagonal *system, double *values);

// The exact solution in time of a linear problem dw/dt = A w + b, by a Chebyshev expansion of exp(t
// A) (Tal-Ezer and Kosloff, J. Chem. Phys. 81, 1984). Each term is one application of the stencil.
//
// With the spectrum of A within [-B, 0], let X = 1 + 2 A / B and z = t B / 2. The polynomials of
// the third kind, V(k+1) = 2 X V(k) - V(k-1) with V(-1) = V(0) = 1, give
//
//     exp(t A) = sum over k of exp(-z) (I(k, z) + I(k+1, z)) V(k)
//
// with I the modified Bessel functions. A step updates the *change* V(k+1) - V(k) by the same net
// flow as an explicit step, so a constant field and the total survive rounding, and constant
// sources and boundary conditions need nothing extra. The third kind makes the first step like all
// the others.
#include "methods/chebyshev.h"

#include <stdlib.h>

// The terms fall like exp(-k^2 / 2z), to below rounding at this multiple of sqrt(z).
static const double TERMS_PER_ROOT = 8.4;
enum { SPARE_TERMS = 12 };

// B. By Gershgorin's theorem the spectrum lies within 2 / (the stable step). V(k) grows with k at
// -1, so a margin keeps the spectrum away from there.
static double spectral_bound(const struct stepping *stepping) {
    double span = stepping->schedule.end - stepping->schedule.start;
    return 1.01 * 2 / (isfinite(stepping->stability.step) ? stepping->stability.step : span);
}

static double argument(const struct stepping *stepping, double duration) {
    return 0.5 * duration * spectral_bound(stepping);
}

double chebyshev_terms(const struct stepping *stepping, double duration) {
    return floor(TERMS_PER_ROOT * sqrt(argument(stepping, duration))) + SPARE_TERMS;
}

// I(k, z) / I(0, z) for k below `count`, by Miller's downward recurrence, which is stable.
static void bessel_ratios(double z, int64_t count, double *values) {
    double ratio = 0;
    for (int64_t k = count - 1; k > 0; k--) {
        ratio = z / (2 * (double)k + z * ratio);
        values[k] = ratio;
    }
    values[0] = 1;
    for (int64_t k = 1; k < count; k++)
        values[k] *= values[k - 1];
}

// The weight of the change that step k makes is the sum of all later coefficients. `weights` has
// room for twice the terms. Returns the number of weights that matter.
static int64_t find_weights(double z, int64_t terms, double *weights) {
    int64_t count = terms + terms / 2;
    bessel_ratios(z, count, weights);
    double tail = 0;
    double above = 0;
    for (int64_t k = count - 1; k >= 0; k--) {
        double here = weights[k];
        weights[k] = tail;
        tail += here + above;
        above = here;
    }
    for (int64_t k = 0; k < terms; k++)
        weights[k] /= tail;
    while (terms > 1 && weights[terms - 1] < 1e-16 * weights[0])
        terms--;
    return terms;
}

enum outcome chebyshev_advance(const struct stepping *stepping, struct backend *backend,
                               double from, double to) {
    double duration = to - from;
    int64_t terms = (int64_t)chebyshev_terms(stepping, duration);
    double *weights = calloc(2 * (size_t)terms, sizeof *weights);
    if (!weights) {
        (void)out_of_memory(backend->error);
        return FAILED;
    }
    terms = find_weights(argument(stepping, duration), terms, weights);

    // No coefficient depends on t, so the terms' times serve only to show progress.
    struct steps series = {.count = terms,
                           .scale = 4 / (spectral_bound(stepping) * stepping->unit_step),
                           .origin = from,
                           .dt = duration / (double)terms,
                           .weights = weights,
                           .begins = true,
                           .finishes = true};
    enum outcome outcome = backend->operations->advance(backend, &series, true);
    free(weights);
    return outcome;
}

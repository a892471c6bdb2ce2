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
#include <stdlib.h>

#include "methods/method.h"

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

// A long interval takes equal jumps of at most MAX_DEPTH terms, to bound rounding and halos.
static int64_t count_jumps(const struct stepping *stepping, double duration) {
    double root = (MAX_DEPTH - SPARE_TERMS - 1) / TERMS_PER_ROOT;
    return (int64_t)fmin(fmax(1, ceil(argument(stepping, duration) / (root * root))),
                         LARGEST_COUNT);
}

// At least as many as one jump takes, and nearly exactly.
static int64_t count_terms(const struct stepping *stepping, double duration) {
    return (int64_t)(TERMS_PER_ROOT * sqrt(argument(stepping, duration))) + SPARE_TERMS;
}

static double count_steps(const struct stepping *stepping, double duration) {
    double jumps = (double)count_jumps(stepping, duration);
    return jumps * (double)count_terms(stepping, duration / jumps);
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

static enum outcome advance(const struct stepping *stepping, struct backend *backend, double from,
                            double to) {
    int64_t jumps = count_jumps(stepping, to - from);
    double duration = (to - from) / (double)jumps;
    int64_t terms = count_terms(stepping, duration);
    double *weights = calloc(2 * (size_t)terms, sizeof *weights);
    if (!weights) {
        (void)out_of_memory(backend->error);
        return FAILED;
    }
    terms = find_weights(argument(stepping, duration), terms, weights);

    // No coefficient depends on t, so the terms' times serve only to show progress.
    struct steps jump = {.count = terms,
                         .scale = 4 / (spectral_bound(stepping) * stepping->unit_step),
                         .dt = duration / (double)terms,
                         .weights = weights,
                         .begins = true,
                         .finishes = true};
    enum outcome outcome = REACHED;
    for (int64_t i = 0; i < jumps && outcome == REACHED; i++) {
        jump.origin = from + (double)i * duration;
        outcome = backend->operations->advance(backend, &jump, i == jumps - 1);
    }
    free(weights);
    return outcome;
}

const struct method EXPONENTIAL = {
    .name = "exponential",
    .summary = "exact in time, for problems that are linear and constant in time",
    .steps_name = "terms",
    .cpu = &TILE_KERNEL,
    .reference = &REFERENCE_STENCIL_KERNEL,
    .gpu = GPU_STENCIL,
    .variant = IS_CHEBYSHEV,
    .is_local = true,
    .needs_linear = true,
    .is_exact = true,
    .count_steps = count_steps,
    .advance = advance,
};

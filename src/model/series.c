#include "model/series.h"

// The terms fall like exp(-k^2 / 2z), below rounding once k passes this multiple of sqrt(z).
static const double TERMS_PER_ROOT = 8.4;
enum { SPARE_TERMS = 12 };

// By Gershgorin's theorem the spectrum lies within twice the fastest point's drain. V(k) grows
// with k at -1, so a margin keeps the spectrum away from there.
static double spectral_bound(const struct problem *problem) {
    double span = problem->schedule.end - problem->schedule.start;
    return 1.01 * 2 / (isfinite(problem->stable_step) ? problem->stable_step : span);
}

static double argument(const struct problem *problem, double duration) {
    return 0.5 * duration * spectral_bound(problem);
}

int64_t series_jumps(const struct problem *problem, double duration) {
    double root = (MOST_TERMS - SPARE_TERMS - 1) / TERMS_PER_ROOT;
    return (int64_t)fmin(fmax(1, ceil(argument(problem, duration) / (root * root))), LARGEST_COUNT);
}

int64_t series_terms(const struct problem *problem, double duration) {
    return (int64_t)(TERMS_PER_ROOT * sqrt(argument(problem, duration))) + SPARE_TERMS;
}

// I(k, z) / I(0, z) for k below `count`. The ratios of neighbours are stable going down (Miller).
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

struct leg series_leg(const struct problem *problem, double duration, double *weights) {
    int64_t terms = series_terms(problem, duration);
    int64_t count = terms + terms / 2;
    bessel_ratios(argument(problem, duration), count, weights);
    // The weight of the change that sweep k makes is the sum of all later coefficients.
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
    return (struct leg){.sweeps = terms,
                        .scale = 4 / (spectral_bound(problem) * problem->whole_step),
                        .weights = weights,
                        .begins = true,
                        .finishes = true};
}

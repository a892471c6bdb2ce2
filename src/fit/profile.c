#include "fit/profile.h"

#include "base/sorting.h"

// Beyond so many standard deviations a Gaussian is below 1e-10 of its peak.
static const double CUTOFF = 7;

static int64_t interval_at(struct profile profile, double x) {
    return max64(0, min64(count_below(profile.x, profile.count, x) - 1, profile.count - 2));
}

static double interpolate(struct profile profile, double x) {
    int64_t i = interval_at(profile, x);
    double part = fmin(1, fmax(0, (x - profile.x[i]) / (profile.x[i + 1] - profile.x[i])));
    return profile.u[i] + part * (profile.u[i + 1] - profile.u[i]);
}

// The integral of the profile times a Gaussian about x, and that of the Gaussian alone.
struct weighed {
    double sum, weight;
};

static void add_gaussian(struct profile profile, double blur, double x, struct weighed *all) {
    for (int64_t i = interval_at(profile, x - CUTOFF * blur);
         i + 1 < profile.count && profile.x[i] < x + CUTOFF * blur; i++) {
        double a = (profile.x[i] - x) / blur;
        double b = (profile.x[i + 1] - x) / blur;
        double weight = 0.5 * (erf(b / M_SQRT2) - erf(a / M_SQRT2));
        double moment = (exp(-0.5 * a * a) - exp(-0.5 * b * b)) / sqrt(2 * M_PI);
        // In a very narrow interval the exact form would cancel, and the midpoint is as good.
        double rise = b - a > 1e-4 ? (moment - a * weight) / (b - a) : 0.5 * weight;
        all->sum += profile.u[i] * weight + (profile.u[i + 1] - profile.u[i]) * rise;
        all->weight += weight;
    }
}

double profile_seen_at(struct profile profile, bool periodic, double blur, double x) {
    enum { MOST_IMAGES = 8 };
    double left = profile.x[0];
    double length = profile.x[profile.count - 1] - left;
    if (!(blur > 1e-12 * length))
        return interpolate(profile, x);
    struct weighed all = {0, 0};
    int images = (int)fmin(MOST_IMAGES, ceil(CUTOFF * blur / length));
    for (int n = -images; n <= images; n++)
        add_gaussian(profile, blur,
                     periodic || n % 2 == 0 ? x + n * length : 2 * left + (n + 1) * length - x,
                     &all);
    return all.weight > 0 ? all.sum / all.weight : interpolate(profile, x);
}

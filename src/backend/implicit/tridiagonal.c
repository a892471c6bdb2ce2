#include "backend/implicit/tridiagonal.h"

#include <string.h>

// A ring's last point is set aside, which leaves a plain chain.
static int64_t chain_points(const struct tridiagonal *system) {
    return system->points - system->cyclic;
}

static void substitute(const struct tridiagonal *system, double *values) {
    int64_t last = chain_points(system) - 1;
    const double *inverse = system->inverse_pivot;
    double carried = values[0];
    for (int64_t i = 1; i <= last; i++)
        values[i] = carried = values[i] + (system->forward[i - 1] * inverse[i - 1]) * carried;
    values[last] = carried = carried * inverse[last];
    for (int64_t i = last - 1; i >= 0; i--)
        values[i] = carried = values[i] * inverse[i] + (system->backward[i] * inverse[i]) * carried;
}

static double kept_total(const struct tridiagonal *system, const double *values) {
    double total = 0;
    for (int64_t i = 0; i < chain_points(system); i++)
        total += system->excess[i] * values[i];
    return total;
}

void tridiagonal_factor(struct tridiagonal *system) {
    int64_t last = chain_points(system) - 1;
    double inherited = system->cyclic ? system->backward[last + 1] : 0;
    for (int64_t i = 0; i <= last; i++) {
        double kept = system->excess[i] + inherited;
        system->inverse_pivot[i] =
            1 / (kept + (i < last || system->cyclic ? system->forward[i] : 0));
        inherited = system->backward[i] * kept * system->inverse_pivot[i];
    }
    if (!system->cyclic)
        return;
    // How the chain answers a unit value at the point set aside.
    memset(system->border, 0, (size_t)(last + 1) * sizeof(double));
    system->border[0] += system->forward[last + 1];
    system->border[last] += system->backward[last];
    substitute(system, system->border);
    system->border_weight = system->excess[last + 1] + kept_total(system, system->border);
}

void tridiagonal_solve(const struct tridiagonal *system, double *values) {
    double given = 0;
    for (int64_t i = 0; system->cyclic && i < system->points; i++)
        given += values[i];
    substitute(system, values);
    if (!system->cyclic)
        return;
    // The sum of all equations, in which the intervals cancel, gives the last unknown.
    double aside = (given - kept_total(system, values)) / system->border_weight;
    values[system->points - 1] = aside;
    for (int64_t i = 0; i < system->points - 1; i++)
        values[i] += system->border[i] * aside;
}

#include "diagnostics/midpoint.h"

#include "numerics/physics.h"

enum { CELLS = 512 };
static const double MAX_ERROR = 0.01;

// A steady flux across the range gives each interval an equal part of the integral of the
// conductivity. This cuts the range so, starting at `from`, and returns the midpoint rule's
// relative error, averaged over the intervals. It is infinite if one of them would block the flux.
static double steady_error(const struct functions *functions, const struct layer *layer,
                           double from, double to, double t) {
    double x = interval_midpoint(layer, layer->intervals / 2);
    double width = (to - from) / CELLS;
    double means[CELLS];
    double total = 0;
    for (int i = 0; i < CELLS; i++)
        total += means[i] =
            fmax(0, mean_conductivity(functions, x, from + i * width, from + (i + 1) * width, t));

    double intervals = (double)layer->intervals;
    double error = 0;
    double sum = 0;
    for (int first = 0, end = 1; end <= CELLS && total > 0; end++) {
        sum += means[end - 1];
        if (sum < total / intervals)
            continue;
        double middle = function_value(functions, FUNCTION_CONDUCTIVITY, x,
                                       from + 0.5 * (first + end) * width, t);
        error += fabs(sum / (end - first) / middle - 1) / intervals;
        first = end;
        sum = 0;
    }
    return error;
}

bool midpoint_misleads(const struct system *system, struct bounds u, double t,
                       struct error *warning) {
    const struct functions functions = system_functions(system, NULL);
    for (int i = 0; i < system->mesh.layer_count && u.low < u.high; i++) {
        const struct layer *layer = &system->mesh.layers[i];
        double low = u.low / layer->partition;
        double high = u.high / layer->partition;
        if ((formula_variables(&system->formulas, layer->material.conductivity.formula) & OF_U) &&
            (steady_error(&functions, layer, low, high, t) > MAX_ERROR ||
             steady_error(&functions, layer, high, low, t) > MAX_ERROR))
            return !fail(
                warning,
                "%s changes too sharply between u = %g and %g for explicit steps on this grid. "
                "They "
                "take it at one u in each interval, so fluxes may be wrong and a front may "
                "stick. Use time.method = implicit, which takes its mean",
                layer->material.conductivity.origin, u.low, u.high);
    }
    return false;
}

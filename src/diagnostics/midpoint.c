#include "diagnostics/midpoint.h"

#include "numerics/physics.h"

enum { CELLS = 512 };
static const double MAX_ERROR = 0.01;

// One layer's conductivity over a range of w, as its means in equal cells.
struct cells {
    const struct functions *functions;
    double x, t;
    double low, width; // Of the first cell.
    double means[CELLS];
    double total;
};

// A steady flux across the range gives each interval an equal part of the integral of the
// conductivity. This cuts the range so, from its low end or else its high end. It returns the
// midpoint rule's relative error, averaged over the intervals, which is infinite if one of them
// would block the flux.
static double steady_error(const struct cells *cells, double intervals, bool from_low) {
    double error = 0;
    double sum = 0;
    for (int first = 0, end = 1; end <= CELLS && cells->total > 0; end++) {
        sum += cells->means[from_low ? end - 1 : CELLS - end];
        if (sum < cells->total / intervals)
            continue;
        double place = from_low ? 0.5 * (first + end) : CELLS - 0.5 * (first + end);
        double middle = function_value(cells->functions, FUNCTION_CONDUCTIVITY, cells->x,
                                       cells->low + place * cells->width, cells->t);
        error += fabs(sum / (end - first) / middle - 1) / intervals;
        first = end;
        sum = 0;
    }
    return error;
}

static bool misleads_in(const struct functions *functions, const struct layer *layer,
                        struct bounds u, double t) {
    struct cells cells = {functions, interval_midpoint(layer, layer->intervals / 2), t,
                          u.low / layer->partition,
                          .width = (u.high - u.low) / layer->partition / CELLS};
    for (int i = 0; i < CELLS; i++) {
        double mean = mean_conductivity(functions, cells.x, cells.low + i * cells.width,
                                        cells.low + (i + 1) * cells.width, t);
        cells.total += cells.means[i] = fmax(0, mean);
    }
    return steady_error(&cells, (double)layer->intervals, true) > MAX_ERROR ||
           steady_error(&cells, (double)layer->intervals, false) > MAX_ERROR;
}

bool midpoint_misleads(const struct system *system, struct bounds u, double t,
                       struct error *warning) {
    const struct functions functions = system_functions(system, NULL);
    for (int i = 0; i < system->mesh.layer_count && u.low < u.high; i++) {
        const struct layer *layer = &system->mesh.layers[i];
        if ((formula_variables(&system->formulas, layer->materials->conductivity.formula) & OF_U) &&
            misleads_in(&functions, layer, u, t))
            return !fail(warning,
                         "%s changes too sharply between u = %g and %g for explicit steps on this "
                         "grid. They take it at one u in each interval, so fluxes may be wrong and "
                         "a front may stick. Use time.method = implicit, which takes its mean",
                         layer->materials->conductivity.origin, u.low, u.high);
    }
    return false;
}

#include "model/balance.h"

double balance_capacity(const struct problem *problem, int64_t point) {
    if (problem->columns[COLUMN_CAPACITY])
        return problem->columns[COLUMN_CAPACITY][point];
    const struct layer *layer = problem->body.layers;
    bool is_end = !problem->body.periodic && (point == 0 || point == problem->body.points - 1);
    return formula_value(&problem->forest, layer->capacity.formula) * layer->spacing *
           (is_end ? 0.5 : 1);
}

double balance_conductance(const struct problem *problem, int64_t point, double w, double w_ahead,
                           double t) {
    double *const *columns = problem->columns;
    if (!problem->body.periodic && point == problem->body.points - 1)
        return 0;
    if (columns[COLUMN_CONDUCTANCE])
        return problem->flow_unit * columns[COLUMN_CONDUCTANCE][point];
    if (columns[COLUMN_GEOMETRY])
        return problem->flow_unit * columns[COLUMN_GEOMETRY][point] *
               program_value(&problem->laws[LAW_CONDUCTIVITY], columns[COLUMN_MIDDLE][point],
                             0.5 * (w + w_ahead), t);
    const struct layer *layer = problem->body.layers;
    return formula_value(&problem->forest, layer->conductivity.formula) / layer->spacing;
}

double balance_source(const struct problem *problem, enum law law, int64_t point, double w,
                      double t) {
    double *const *columns = problem->columns;
    if (columns[COLUMN_VOLUME])
        return problem->flow_unit * columns[COLUMN_VOLUME][point] *
               program_value(&problem->laws[law], columns[COLUMN_POSITION][point], w, t);
    return columns[COLUMN_SOURCE] && law == LAW_SOURCE
               ? problem->flow_unit * columns[COLUMN_SOURCE][point]
               : 0;
}

double balance_end(const struct problem *problem, int law, double w, double t) {
    return program_value(&problem->laws[law], 0, w, t);
}

#include "accuracy/defined_scales.h"

#include "accuracy/scales.h"
#include "discretize/definitions.h"
#include "numerics/physics.h"

double defined_response(const struct problem *problem, const struct record *record, int series,
                        int64_t row, const double changes[MAX_STATES + MAX_WATCHED]) {
    const struct model *model = record->model;
    const struct program *program = &problem->system.definitions[series - model->first_defined];
    struct variation others[DEFINITION_INPUTS];
    const struct inputs inputs = {others, record_series(record, row) + model->first_event};
    double variables[] = {0, 0, record->times[row]};
    model_show_series(model, record_series(record, row), 1, others);
    definition_show_reads(&problem->system, series, record_series(record, row), 1, others);
    double value = program_term(program, variables, inputs, false).value;
    double largest = 0;
    for (int i = 0; i < input_count(model); i++) {
        double *input = &model_inputs(model, others)[i].range.low;
        double kept = *input;
        *input += changes[i];
        double change = fabs(program_term(program, variables, inputs, false).value - value);
        largest = fmax(largest, isfinite(change) ? change : 0);
        *input = kept;
    }
    return largest;
}

double defined_reach(const struct problem *problem, const struct record *record, int series,
                     const double *scales) {
    static const double NUDGE = 1e-6;
    double changes[MAX_STATES + MAX_WATCHED];
    double largest = 0;
    for (int i = 0; i < input_count(record->model); i++)
        changes[i] = NUDGE * scales[input_series(record->model, i)];
    for (int64_t row = quantity_is_result(record->model, series) ? record->rows - 1 : 1;
         row < record->rows; row++)
        if (row_counts(problem, series, row))
            largest =
                fmax(largest, defined_response(problem, record, series, row, changes) / NUDGE);
    return largest;
}

double measure_size(const struct problem *problem, const struct record *record, int series,
                    int64_t row) {
    const struct mesh *mesh = &problem->system.mesh;
    int measure = series - first_measure(record->model);
    const struct program *program = &problem->measured[measure];
    enum measure_kind kind = record->model->symbols.measures[measure].kind;
    double value = record_series(record, row)[series];
    struct bounds body = system_body(&problem->system);
    if (kind == MEASURE_CROSSING || kind == MEASURE_LAST_CROSSING)
        return finite_or_zero(fmin(fabs(value - body.low), fabs(body.high - value)));
    double size = 0;
    if (is_over_time(kind))
        size = fabs(
            record_evaluate(record, program, (struct record_point){row, .t = record->times[row]}));
    for (int64_t i = 0; kind == MEASURE_INTEGRAL && i + 1 < record->points; i++) {
        double width = record->x[i + 1] - record->x[i];
        struct record_point middle = {row, i, record->x[i] + 0.5 * width, record->times[row], 0.5};
        size += fabs(record_evaluate(record, program, middle)) *
                shell_volume(mesh->geometry, record->x[i], width);
    }
    return fmax(finite_or_zero(size), finite_or_zero(fabs(value)));
}

// An integral takes long, so its size comes from a few rows.
double measure_scale(const struct problem *problem, const struct record *record, int series) {
    enum { FEW_ROWS = 8 };
    int measure = series - first_measure(record->model);
    bool is_integral = record->model->symbols.measures[measure].kind == MEASURE_INTEGRAL;
    double largest = 0;
    for (int64_t row = record->rows - 1; row > 0;
         row -= is_integral ? divide_up(record->rows, FEW_ROWS) : 1)
        if (row == record->rows - 1 || problem->rows[row].counts_flux)
            largest = fmax(largest, measure_size(problem, record, series, row));
    return largest;
}

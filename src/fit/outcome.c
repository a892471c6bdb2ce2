// What a fit has found, with the errors. Those of the results are propagated through their
// derivatives.
#include "fit/fit.h"

// Beyond this inflation of its variance, a parameter's derivative is a mix of the others' to within
// the error of the finite differences, and it has no finite error.
static const double SINGULAR = 1e8;

static const char *const REASONS[] = {
    [AT_MINIMUM] = "one more step would change no parameter by 1% of its error",
    [AT_NOISE] = "no step lowers chi-square any further",
    [OUT_OF_ITERATIONS] = "chi-square was still falling after the most iterations that are allowed",
    [BLOCKED] = "chi-square falls toward parameters at which the solver fails",
    [FLAT] = "no parameter changes the model at this point",
    [UNMET] = "the goals cannot be met from this guess, within the bounds",
    [INTERRUPTED] = "it was interrupted"};

// A prior or a smoothing is exact, so with those any inflation may be real.
static bool is_undetermined(const struct fit *fit, int j) {
    return fit->normal.inflation[j] >
           (fit->data.count > fit->data.observed ? 1e4 * SINGULAR : SINGULAR);
}

static bool has_errors(const struct fit *fit) {
    return fit->log.ending != INTERRUPTED && !fit_has_goals(fit->data.definition);
}

double fit_error(const struct fit *fit, int j) {
    if (!has_errors(fit))
        return NAN;
    return is_undetermined(fit, j)
               ? INFINITY
               : fit->scatter * sqrt(normal_row(&fit->normal, j)[j]) * fabs(fit_slope(fit, j));
}

static void conclude_parameters(struct fit *fit) {
    struct fit_outcome *outcome = &fit->outcome;
    int count = outcome->count = fit->data.definition->named_count;
    for (int i = 0; i < count; i++) {
        double error = fit_error(fit, i);
        outcome->parameters[i] = (struct found_number){fit->data.definition->parameters[i].name,
                                                       fit->best.point.values[i], error};
        for (int j = 0; j < count; j++)
            outcome->covariance[i * count + j] = i == j || isnan(error)
                                                     ? error * error
                                                     : fit->scatter * fit->scatter *
                                                           normal_row(&fit->normal, i)[j] *
                                                           fit_slope(fit, i) * fit_slope(fit, j);
    }
}

static bool conclude_curves(struct fit *fit, struct arena *arena) {
    const struct fit_definition *definition = fit->data.definition;
    fit->outcome.curve_count = definition->curve_count;
    for (int c = 0; c < definition->curve_count; c++) {
        const struct fitted_curve *curve = &definition->curves[c];
        double *errors = arena_array(arena, (size_t)curve->count, sizeof *errors);
        for (int k = 0; errors && k < curve->count; k++)
            errors[k] = fit_error(fit, curve->first + k);
        fit->outcome.curves[c] = (struct found_curve){
            curve->name,
            curve->count,
            {(double *)curve->knots, fit->best.point.values + curve->first, errors},
            fit->smoothings[c]};
    }
    return !failed(arena->error);
}

static bool conclude_sets(struct fit *fit, struct arena *arena) {
    struct fit_outcome *outcome = &fit->outcome;
    outcome->set_count = fit_has_goals(fit->data.definition) ? 0 : fit->data.definition->set_count;
    for (int s = 0; s < outcome->set_count; s++) {
        double **columns = outcome->sets[s].columns;
        columns[DATA_FITTED] = fit->best.values + fit->data.rows[s].first;
        columns[DATA_RESIDUAL] = arena_array(arena, (size_t)outcome->sets[s].count, sizeof(double));
        for (int64_t i = 0; columns[DATA_RESIDUAL] && i < outcome->sets[s].count; i++)
            columns[DATA_RESIDUAL][i] = columns[DATA_MEASURED][i] - columns[DATA_FITTED][i];
    }
    return !failed(arena->error);
}

// The results are predicted as data are, from runs to the end with the config's own parameters.
struct result_predictor {
    struct fit_definition definition;
    struct data_definition sets[MAX_DATA_SETS];
    struct measurements data;
    struct predictor predictor;
    struct jacobian jacobian;
    double values[1 + MAX_DATA_SETS];
};

// The results need a grid of their own. It is as precise as the parameters are known, down to this.
static const double LEAST_GRID_TOLERANCE = 1e-6;

static double tolerance_for_results(const struct fit *fit) {
    double least = INFINITY;
    for (int j = 0; j < fit->outcome.count; j++)
        least = fmin(least, LARGEST_SHIFT * fit_error(fit, j) / fabs(fit_slope(fit, j)));
    return fmin(fit->config->options.grid_tolerance, fmax(LEAST_GRID_TOLERANCE, least));
}

static bool open_results(struct result_predictor *self, const struct fit *fit, struct span series) {
    static const struct messenger SILENCE = {0};
    const struct model *model = &fit->config->model;
    self->definition = *fit->data.definition;
    self->definition.sets = self->sets;
    self->definition.set_count = (int)span_size(series);
    for (int s = 0; s < self->definition.set_count; s++)
        self->sets[s] = (struct data_definition){model->series[series.first + s].name, SET_OUTCOME,
                                                 (int)series.first + s, .argument = NO_NAME};
    if (!measurements_of_outcomes(&self->data, &self->definition, fit->predictor.arena) ||
        !predictor_open(&self->predictor, fit->config, &self->data, fit->predictor.environment,
                        fit->predictor.arena))
        return false;
    if (fit->keeps_grid) {
        self->predictor.experiments->config.options.grids =
            fit->predictor.experiments->config.options.grids;
        return true;
    }
    self->predictor.experiments->config.options.grid_tolerance = tolerance_for_results(fit);
    return predictor_choose_grids(&self->predictor, &fit->best.point, &SILENCE);
}

// One that depends on a parameter which has no effect on the data has no finite error either.
static double result_error(const struct fit *fit, const struct jacobian *jacobian, int64_t row) {
    for (int j = 0; j < jacobian->count; j++)
        if (isinf(fit->normal.inflation[j]) && jacobian_column(jacobian, j)[row] != 0)
            return INFINITY;
    double form = normal_form(&fit->normal, jacobian, row);
    return fit->scatter * sqrt(form < 0 ? 0 : form);
}

static bool find_results(struct fit *fit, struct span series, struct found_number *results) {
    struct arena *arena = fit->predictor.arena;
    struct result_predictor *self = arena_array(arena, 1, sizeof *self);
    if (!self || !open_results(self, fit, series) ||
        !predict(&self->predictor, &fit->best.point, 1, self->values))
        return false;
    bool has_values = !isnan(self->values[0]);
    for (int64_t row = 1; has_values && row < self->data.count; row++) {
        results[row - 1].value = self->values[row];
        self->data.given_weights[row] =
            isnormal(self->values[row]) ? 1 / fabs(self->values[row]) : 0;
    }
    if (!has_values || !has_errors(fit))
        return true;
    if (!jacobian_open(&self->jacobian, &self->predictor, arena))
        return false;
    for (int j = 0; j < self->jacobian.count; j++)
        self->jacobian.coordinates[j] = fit->jacobian.coordinates[j];
    if (!jacobian_find(&self->jacobian, &(struct position){fit->best.point, self->values, 0}))
        return false;
    for (int64_t row = 1; row < self->data.count; row++)
        results[row - 1].error = result_error(fit, &self->jacobian, row);
    fit->predictor.solves += self->predictor.solves;
    return true;
}

static bool conclude_results(struct fit *fit, struct arena *arena) {
    const struct model *model = &fit->config->model;
    struct span all = {model->first_result, model->first_event};
    struct found_number *results = fit->outcome.results =
        arena_array(arena, (size_t)span_size(all), sizeof *results);
    fit->outcome.result_count = results ? (int)span_size(all) : 0;
    for (int i = 0; i < fit->outcome.result_count; i++)
        results[i] = (struct found_number){model->series[all.first + i].name, NAN, NAN};
    for (int64_t n = 0;
         results && fit->log.ending != INTERRUPTED && n * MAX_DATA_SETS < span_size(all); n++)
        if (!find_results(fit, span_piece(all, MAX_DATA_SETS, n), results + n * MAX_DATA_SETS))
            return false;
    return results != NULL;
}

bool fit_conclude(struct fit *fit) {
    struct fit_outcome *outcome = &fit->outcome;
    struct arena *arena = fit->predictor.arena;
    bool has_goals = fit_has_goals(fit->data.definition);
    outcome->converged = fit->log.ending < FIRST_FAILURE;
    outcome->reason =
        has_goals && outcome->converged ? "the goals are met" : REASONS[fit->log.ending];
    outcome->reduced_chi_square =
        has_errors(fit)
            ? fit->scatter * fit->scatter
            : fit->best.chi_square / (double)max64(1, fit->data.count - fit->jacobian.count);
    conclude_parameters(fit);
    return conclude_curves(fit, arena) && conclude_sets(fit, arena) && conclude_results(fit, arena);
}

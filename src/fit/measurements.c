#include "fit/measurements.h"

#include <stdlib.h>
#include <string.h>

#include "base/sorting.h"
#include "config/table_rows.h"
#include "discretize/system.h"
#include "fit/arguments.h"

struct point point_of_guesses(const struct fit_definition *fit) {
    struct point point = {{0}};
    for (int j = 0; j < fit->count; j++)
        point.values[j] = fit->parameters[j].guess;
    return point;
}

double *point_parameters(const struct point *point, const struct model *model,
                         const struct data_definition *set, struct arena *arena) {
    double *values = arena_array(arena, model->parameter_names.count, sizeof *values);
    for (int i = 0; values && i < (int)model->parameter_names.count; i++)
        values[i] = i < model->fit.count ? point->values[i] : NAN;
    if (!values || !set || set->condition_count == 0)
        return values;
    struct arena scratch = {.error = arena->error};
    struct forest forest;
    const formula *copies =
        model_bind(model, (struct binding_values){values, .time = NAN}, &forest, &scratch);
    for (int i = 0; copies && i < set->condition_count; i++) {
        struct quantity value = set->conditions[i].value;
        value.value = values[set->conditions[i].slot] =
            formula_value(&forest, copies[value.formula]);
        quantity_is_finite(&value, arena->error);
    }
    arena_free(&scratch);
    return failed(arena->error) ? NULL : values;
}

bool depends_on_fitted(const struct model *model, const struct data_definition *set, formula root) {
    const struct forest *forest = &model->formulas;
    bool *reached = formula_reach(forest, root);
    bool depends = !reached;
    for (formula at = 1; reached && at <= root; at++) {
        const struct node *node = &forest->nodes[at];
        if (!reached[at] || node->operation != OP_PARAMETER)
            continue;
        depends |= node->index < model->fit.count; // So is an event's time.
        for (int i = 0; set && i < set->condition_count; i++)
            depends |= set->conditions[i].slot == node->index &&
                       depends_on_fitted(model, NULL, set->conditions[i].value.formula);
    }
    free(reached);
    return depends;
}

struct set_reader {
    const struct data_definition *definition;
    struct table_columns table;
    struct system system; // At the guesses.
    struct forest forest;
    const formula *copies;
    struct arena *arena;
};

static bool check_rows(const struct set_reader *reader, struct bounds allowed) {
    static const char *const REMEDIES[] = {"time.start and time.end", "grid.origin and the length"};
    const struct table_columns *table = &reader->table;
    const struct data_definition *definition = reader->definition;
    const char *path = definition->table.path;
    double slack = 1e-12 * (fabs(allowed.low) + fabs(allowed.high));
    bool is_profile = definition->kind == SET_PROFILE;
    const char *name = definition->argument != NO_NAME ? "the argument" : (is_profile ? "x" : "t");
    for (int64_t row = 0; row < table->rows; row++) {
        double argument = table->columns[0][row];
        if (argument < allowed.low - slack || argument > allowed.high + slack)
            return refuse(reader->arena->error,
                          "%s:%d: %s = %.12g lies outside the %s, from %.12g to %.12g. Check its "
                          "unit, %s, or leave the row out with `range`",
                          path, table->lines[row], name, argument, is_profile ? "body" : "run",
                          allowed.low, allowed.high, REMEDIES[is_profile]);
        if (table->count > 2 &&
            !(table->columns[2][row] > 0 && isfinite(1 / table->columns[2][row])))
            return refuse(
                reader->arena->error,
                "%s:%d: a standard deviation of %g is not above 0. Correct it, or remove the row",
                path, table->lines[row], table->columns[2][row]);
    }
    return true;
}

// The rows that follow one another with one time.
static int64_t repeats_from(const double *times, int64_t count, int64_t row) {
    int64_t end = row;
    while (end < count && times[end] == times[row])
        end++;
    return end - row;
}

// As in a table, a time that comes twice marks a jump: the first row is from just before it, and
// the second from just after. If readings are usually repeated, it takes more rows than usual.
// Where the model does not jump, so small a shift changes nothing.
static bool part_jumps(double *times, int64_t count, struct bounds run, struct arena *arena) {
    const double SHIFT = 1e-12; // Of the times' size. A schedule can just tell such times apart.
    double *repeats = arena_array(arena, (size_t)count, sizeof *repeats);
    int64_t runs = 0;
    for (int64_t row = 0; repeats && row < count; row += (int64_t)repeats[runs++])
        repeats[runs] = (double)repeats_from(times, count, row);
    double usual = repeats ? quantile_of(repeats, runs, 0.25) : INFINITY;
    for (int64_t row = 0, alike = 0; row < count; row += alike) {
        alike = repeats_from(times, count, row);
        double shift = SHIFT * (fabs(run.low) + fabs(times[row]));
        for (int64_t i = 0; (double)alike > usual && i < alike; i++)
            times[row + i] =
                fmin(run.high, fmax(run.low, times[row + i] + (2 * i < alike ? -shift : shift)));
    }
    arena_release(arena, repeats);
    return repeats != NULL;
}

static bool find_times(struct set_reader *reader, const struct config *config,
                       const double **found) {
    const struct data_definition *definition = reader->definition;
    const struct quantity *end = &config->options.timing.end;
    struct bounds run = reader->system.time;
    run.high = config->options.is_steady ? run.low
               : end->swept ? formula_value(&reader->forest, reader->copies[end->formula])
                            : run.high;
    const struct quantity *argument = definition->argument == NO_NAME
                                          ? NULL
                                          : &config->model.series[definition->argument].definition;
    if (argument && ((formula_variables(&config->model.formulas, argument->formula) & ~OF_T) ||
                     depends_on_fitted(&config->model, definition, argument->formula)))
        return check_rows(reader, (struct bounds){-INFINITY, INFINITY});

    struct bounds allowed =
        config->options.is_periodic ? (struct bounds){-INFINITY, INFINITY} : run;
    int64_t count = reader->table.rows;
    double *times = arena_array(reader->arena, (size_t)count, sizeof *times);
    struct program program;
    struct course course;
    if (!times ||
        (argument &&
         !(program_compile(&reader->forest, reader->copies[argument->formula], NO_FORMULA,
                           &program) &&
           course_of_formula(&course, &program, run, argument, &reader->system.arena))) ||
        !check_rows(reader, argument ? course_range(&course) : allowed))
        return false;
    for (int64_t row = 0; row < count; row++)
        times[row] = argument ? course_invert(&course, &program, reader->table.columns[0][row])
                              : reader->table.columns[0][row];
    *found = times;
    return part_jumps(times, count,
                      config->options.is_periodic ? (struct bounds){run.low, INFINITY} : run,
                      reader->arena);
}

static bool read_set(struct measurements *data, int s, const struct config *config,
                     const struct messenger *messenger, struct arena *arena) {
    const struct model *model = &config->model;
    const struct data_definition *definition = &data->definition->sets[s];
    struct set_reader reader = {definition, .system = {.arena.error = arena->error, .threads = 1},
                                .arena = arena};
    const struct table_columns *table = &reader.table;
    const struct point guesses = point_of_guesses(data->definition);
    const double *values = point_parameters(&guesses, model, definition, &reader.system.arena);
    if (values && system_bind(&reader.system, model, &config->options, values, 0))
        reader.copies = model_bind(model, (struct binding_values){values, .time = NAN},
                                   &reader.forest, &reader.system.arena);
    if (reader.copies && table_file_read(definition->table, arena, &reader.table)) {
        table_warn(table, definition->table, messenger);
        warn_of_other_origin(definition->name, table, definition->table.date_origin,
                             &model->formulas, messenger);
        if (definition->kind == SET_PROFILE)
            check_rows(&reader, system_body(&reader.system));
        else
            find_times(&reader, config, &data->times[s]);
    }
    arena_free(&reader.system.arena);
    data->lines[s] = table->lines;
    data->sets[s] = (struct data_set){definition->name,
                                      table->rows,
                                      {[DATA_ARGUMENT] = table->columns[0],
                                       [DATA_MEASURED] = table->columns[1],
                                       [DATA_DEVIATION] = table->columns[2]}};
    return !failed(arena->error);
}

static bool make_vectors(struct measurements *data, struct arena *arena) {
    data->measured = arena_array(arena, (size_t)data->count, sizeof(double));
    data->given_weights = arena_array(arena, (size_t)data->count, sizeof(double));
    data->weights = arena_array(arena, (size_t)data->count, sizeof(double));
    return !failed(arena->error);
}

// A smooth curve has at least a level and a slope to determine.
static bool add_other_rows(struct measurements *data, struct error *error) {
    const struct fit_definition *fit = data->definition;
    int unknown = fit->named_count;
    data->priors = (struct span){data->observed, data->observed};
    for (int j = 0; j < fit->named_count; j++)
        data->priors.end += fit->parameters[j].prior_deviation > 0;
    unknown -= (int)span_size(data->priors);
    data->count = data->priors.end;
    for (int c = 0; c < fit->curve_count; c++) {
        data->curvatures[c] = (struct span){data->count, data->count + fit->curves[c].count - 2};
        data->count = data->curvatures[c].end;
        unknown += fit->curves[c].smoothing == 0 ? fit->curves[c].count : 2;
    }
    if ((double)data->count * fit->count > 32.0 * MAX_MEASUREMENTS)
        return refuse(
            error,
            "%lld measurements are too many for %d parameters and knots. Average or thin them",
            (long long)data->observed, fit->count);
    return data->observed > unknown ||
           refuse(
               error,
               "%lld measurement%s cannot determine %d parameter%s with an error. Give more data, "
               "or fit fewer parameters",
               (long long)data->observed, data->observed > 1 ? "s" : "", unknown,
               unknown > 1 ? "s" : "");
}

bool measurements_read(struct measurements *data, struct data_set *sets,
                       const struct config *config, const struct messenger *messenger,
                       struct arena *arena) {
    const struct fit_definition *fit = &config->model.fit;
    *data = (struct measurements){fit, .sets = sets};
    for (int s = 0; s < fit->set_count; s++) {
        if (!read_set(data, s, config, messenger, arena))
            return false;
        data->rows[s] = (struct span){data->observed, data->observed + sets[s].count};
        data->observed = data->rows[s].end;
        if (data->observed > MAX_MEASUREMENTS)
            return refuse(arena->error,
                          "%s: a fit takes at most %d measurements. Average or thin them",
                          fit->sets[s].table.path, MAX_MEASUREMENTS);
    }
    if (!add_other_rows(data, arena->error) || !make_vectors(data, arena))
        return false;
    for (int s = 0; s < fit->set_count; s++) {
        const double *deviations = sets[s].columns[DATA_DEVIATION];
        for (int64_t i = 0; i < sets[s].count; i++) {
            data->measured[data->rows[s].first + i] = sets[s].columns[DATA_MEASURED][i];
            data->given_weights[data->rows[s].first + i] = deviations ? 1 / deviations[i] : 1;
        }
    }
    for (int64_t j = 0, row = data->priors.first; j < fit->named_count; j++)
        if (fit->parameters[j].prior_deviation > 0) {
            data->measured[row] = fit->parameters[j].prior_mean;
            data->given_weights[row++] = 1 / fit->parameters[j].prior_deviation;
        }
    memcpy(data->weights, data->given_weights, (size_t)data->count * sizeof *data->weights);
    data->spread = measurements_spread(data, data->measured);
    return true;
}

bool measurements_of_outcomes(struct measurements *data, const struct fit_definition *definition,
                              struct arena *arena) {
    int64_t count = 1 + definition->set_count;
    *data = (struct measurements){definition, .priors = {count, count}, .observed = count,
                                  .count = count};
    for (int s = 0; s < definition->set_count; s++)
        data->rows[s] = (struct span){1 + s, 2 + s};
    return make_vectors(data, arena);
}

// The sum of the squares of a curve's rows is about the integral of its second derivative squared.
void measurements_complete(const struct measurements *data, const struct point *point,
                           double *values) {
    const struct fit_definition *fit = data->definition;
    for (int64_t j = 0, row = data->priors.first; row < data->priors.end; j++)
        if (fit->parameters[j].prior_deviation > 0)
            values[row++] = point->values[j];
    for (int c = 0; c < fit->curve_count; c++)
        for (int64_t k = 0; k < span_size(data->curvatures[c]); k++) {
            const double *x = fit->curves[c].knots + k;
            const double *y = point->values + fit->curves[c].first + k;
            values[data->curvatures[c].first + k] =
                ((y[2] - y[1]) / (x[2] - x[1]) - (y[1] - y[0]) / (x[1] - x[0])) /
                sqrt(0.5 * (x[2] - x[0]));
        }
}

double measurements_spread(const struct measurements *data, const double *values) {
    double about_means = 0;
    double about_zero = 0;
    for (int s = 0; s < data->definition->set_count; s++) {
        struct span rows = data->rows[s];
        double sum = 0;
        double weights = 0;
        for (int64_t i = rows.first; i < rows.end; i++) {
            double weight = data->given_weights[i];
            sum += weight != 0 ? weight * weight * values[i] : 0;
            weights += weight * weight;
        }
        double mean = sum / weights;
        for (int64_t i = rows.first; i < rows.end; i++) {
            double weight = data->given_weights[i];
            if (weight == 0)
                continue;
            about_means += weight * (values[i] - mean) * weight * (values[i] - mean);
            about_zero += weight * values[i] * weight * values[i];
        }
    }
    return sqrt(about_means > 1e-20 * about_zero ? about_means : about_zero);
}

double measurements_precision(const struct measurements *data) {
    double precision = INFINITY;
    for (int s = 0; data->sets && s < data->definition->set_count; s++) {
        const struct data_set *set = &data->sets[s];
        struct bounds range = {INFINITY, -INFINITY};
        double least = INFINITY;
        for (int64_t i = 0; set->columns[DATA_DEVIATION] && i < set->count; i++) {
            double value = set->columns[DATA_MEASURED][i];
            range = bounds_with(range, (struct bounds){value, value});
            least = fmin(least, set->columns[DATA_DEVIATION][i]);
        }
        if (range.high > range.low)
            precision = fmin(precision, least / (range.high - range.low));
    }
    return precision;
}

double measurements_chi_square(const struct measurements *data, const double *values) {
    double sum = 0;
    for (int64_t i = 0; i < data->count; i++) {
        double residual = data->weights[i] * (values[i] - data->measured[i]);
        sum += residual * residual;
    }
    return sum;
}

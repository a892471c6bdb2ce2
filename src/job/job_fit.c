// diff1d_fit() and diff1d_solve_fit(): a fit, and then the best run, into a file or into memory.
#include "base/text.h"
#include "fit/fit.h"
#include "job/job.h"
#include "job/run.h"
#include "model/fit_columns.h"

static struct phrase bound_text(double bound) {
    if (isinf(bound))
        return bound < 0 ? (struct phrase){"-inf"} : (struct phrase){"inf"};
    return number_text(bound);
}

static const char *assignment_of(const struct fitted *parameter, double value,
                                 struct arena *arena) {
    struct text_buffer text = {0};
    text_add(&text, "fit.%s=", parameter->name);
    if (parameter->prior_deviation > 0)
        text_add(&text, "normal(%s, %s), ", number_text(parameter->prior_mean).text,
                 number_text(parameter->prior_deviation).text);
    text_add(&text, "%s", number_text(value).text);
    if (isfinite(parameter->low) || isfinite(parameter->high))
        text_add(&text, ", %s, %s", bound_text(parameter->low).text,
                 bound_text(parameter->high).text);
    return arena_print(arena, "%s", text.text);
}

static const char *assignment_of_curve(const struct found_curve *curve, struct arena *arena) {
    struct text text;
    if (!text_open(&text, arena->error))
        return NULL;
    fprintf(text.stream, "fit.%s.guess=", curve->name);
    for (int64_t k = 0; k < curve->count; k++)
        fprintf(text.stream, "%s%s", k > 0 ? ", " : "",
                number_text(curve->columns[CURVE_VALUE][k]).text);
    return text_close(&text, arena);
}

// The config is read again with the fitted values as its guesses, since its end may depend on them.
// The run chooses its own grid if it can, since its snapshots are not the measured times. Otherwise
// it takes one of the fit's, which lies in the first config's memory, and is not checked.
static bool adopt_outcome(diff1d_job *job, const struct fit *fit) {
    static const struct messenger SILENCE = {0};
    struct arena *arena = &job->config_arena;
    const struct fit_outcome *outcome = &fit->outcome;
    if (!job_make_document(job))
        return false;
    for (int i = 0; i < outcome->count + outcome->curve_count && !failed(arena->error); i++) {
        const char *assignment =
            i < outcome->count ? assignment_of(&fit->data.definition->parameters[i],
                                               outcome->parameters[i].value, arena)
                               : assignment_of_curve(&outcome->curves[i - outcome->count], arena);
        if (assignment)
            document_override(&job->document, assignment);
    }
    job->config = arena_array(arena, 1, sizeof *job->config);
    if (failed(arena->error) || !config_read(&job->document, NULL, &SILENCE, job->config))
        return false;
    if (!fit->keeps_grid)
        return job_create_simulation(job);
    struct options *options = &job->config->options;
    const struct options *fitted = &fit->predictor.experiments->config.options;
    options->grids = fitted->grids;
    options->tolerance = fitted->tolerance;
    options->method = fitted->method;
    options->verifies = false;
    job->estimate.error = NAN;
    job->simulation = simulation_create(&job->environment, job->config, NULL, NULL);
    return job->simulation != NULL;
}

// Leaves the job with a simulation of the best point. NULL on failure.
static const struct fit *find(diff1d_job *job) {
    struct fit *fit = arena_array(&job->config_arena, 1, sizeof *fit);
    if (!fit || !fit_find(fit, job->config, &job->environment, &job->config_arena))
        return NULL;
    fit_report(fit);
    fit_caution(fit);
    if (fit->log.ending == INTERRUPTED)
        tell(&job->environment.messenger, DIFF1D_NEWS,
             "the fit is stopped. Keeping its best point so far takes one more run; stop again to "
             "do without");
    return !failed(&job->environment.error) && adopt_outcome(job, fit) ? fit : NULL;
}

// `file` is NULL for a fit in memory.
static bool check_converged(const struct fit *fit, const char *file, struct error *error) {
    if (fit->outcome.converged)
        return true;
    error_set(error, fit->log.ending == INTERRUPTED ? DIFF1D_STOPPED : DIFF1D_FAILED,
              "%s%s. %s has the %s%s",
              fit->log.ending == UNMET ? "" : "the fit did not converge, since ",
              fit->outcome.reason, file ? file : "The result",
              fit->log.ending == UNMET ? "nearest point" : "best point so far",
              file ? ", and its config would go on from there" : "");
    if (fit->log.ending == BLOCKED)
        error_append(error, ". The last failure: %s", fit->predictor.failure.message);
    return false;
}

static bool fit_to_file(diff1d_job *job, const void *unused) {
    (void)unused;
    struct error *error = &job->environment.error;
    if (job->resumption)
        return refuse(error, "a result cannot be fitted again. Load its config");
    if (!job_name_file(job))
        return false;
    bool overwrite = job->config->options.output.overwrite;
    if (!lock_check_free(&job->lock, overwrite, overwrite, error) ||
        !lock_check_room(&job->lock, 0, error) || !lock_take(&job->lock, error))
        return false;
    const struct fit *fit = find(job);
    if (!fit)
        return false;
    struct file_run run = job_file_run(job);
    run.fit = &fit->outcome;
    bool written = run_to_file(&run);
    simulation_close(job->simulation);
    return written && check_converged(fit, job->lock.final, error);
}

diff1d_status diff1d_fit(diff1d_job *job) {
    return job_perform(job, FINAL, fit_to_file, NULL);
}

// Each of its `rank` axes has `size` entries.
static struct fit_dataset *add_dataset(diff1d_job *job, const char *name, const char *axes,
                                       int rank, int64_t size, const double *values) {
    diff1d_array array = {
        values, rank == 2 ? size * size : size, rank, {rank > 0 ? size : 0, rank > 1 ? size : 0}};
    struct fit_dataset *added = &job->fit_datasets[job->fit_dataset_count++];
    added->listed = (diff1d_dataset){.name = name, .axes = axes, .type = "float64", .array = array};
    return added;
}

static void add_column(diff1d_job *job, const char *group, const char *column, int64_t count,
                       const double *values, const char *text) {
    const char *name = arena_print(&job->simulation->arena, "fit/%s/%s", group, column);
    if (values)
        add_dataset(job, name, "argument", 1, count, values)->formula = text;
}

static void add_curve(diff1d_job *job, const struct found_curve *curve) {
    const char *const formulas[CURVE_COLUMNS] = {
        [CURVE_ARGUMENT] = curve_argument(&job->config->model, curve->name)};
    for (int i = 0; i < CURVE_COLUMNS; i++)
        add_column(job, curve->name, CURVE_COLUMN_NAMES[i], curve->count, curve->columns[i],
                   formulas[i]);
}

static void add_set(diff1d_job *job, const struct data_set *set,
                    const struct data_definition *definition) {
    const struct model *model = &job->config->model;
    const char *const formulas[DATA_COLUMNS] = {
        [DATA_ARGUMENT] = set_argument(model, definition),
        [DATA_MEASURED] = set_measured(model, definition),
        [DATA_FITTED] = set_follows_run(definition) ? set_measured(model, definition) : NULL};
    for (int i = 0; i < DATA_COLUMNS; i++)
        add_column(job, set->name, DATA_COLUMN_NAMES[i], set->count, set->columns[i], formulas[i]);
}

static void add_numbers(diff1d_job *job, const struct found_number *numbers, int count) {
    struct arena *arena = &job->simulation->arena;
    for (int i = 0; i < count; i++) {
        add_dataset(job, arena_print(arena, "fit/%s", numbers[i].name), "", 0, 1,
                    &numbers[i].value);
        add_dataset(job, arena_print(arena, "fit/%s_error", numbers[i].name), "", 0, 1,
                    &numbers[i].error);
    }
}

// The parameters come first, in the order of the covariance.
static bool list_outcome(diff1d_job *job, const struct fit_outcome *fit) {
    struct arena *arena = &job->simulation->arena;
    int most = 2 * (fit->count + fit->result_count) + DATA_COLUMNS * fit->set_count +
               CURVE_COLUMNS * fit->curve_count + 1;
    job->fit_datasets = arena_array(arena, (size_t)most, sizeof *job->fit_datasets);
    if (!job->fit_datasets)
        return false;
    add_numbers(job, fit->parameters, fit->count);
    add_numbers(job, fit->results, fit->result_count);
    if (fit->count > 0)
        add_dataset(job, "fit/covariance", "parameter other-parameter", 2, fit->count,
                    fit->covariance);
    for (int i = 0; i < fit->curve_count; i++)
        add_curve(job, &fit->curves[i]);
    for (int i = 0; i < fit->set_count; i++)
        add_set(job, &fit->sets[i], &job->config->model.fit.sets[i]);
    if (failed(arena->error))
        job->fit_dataset_count = 0;
    return !failed(arena->error);
}

static bool fit_in_memory(diff1d_job *job, const void *unused) {
    (void)unused;
    if (job->resumption)
        return job_refuse_resumed(job);
    const struct fit *fit = job_parse(job) && job_read(job) ? find(job) : NULL;
    job->has_verified = false;
    return fit && plan_make(&job->simulation->plan, &job->simulation->state) && job_solve(job) &&
           list_outcome(job, &fit->outcome) && check_converged(fit, NULL, &job->environment.error);
}

diff1d_status diff1d_solve_fit(diff1d_job *job) {
    job_rewind(job);
    return job_perform(job, SOLVING, fit_in_memory, NULL);
}

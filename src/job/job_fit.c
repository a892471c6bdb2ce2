// diff1d_fit() and diff1d_solve_fit(): a fit, and then the best run, into a file or into memory.
#include "base/text.h"
#include "fit/fit.h"
#include "job/job.h"
#include "job/run.h"

static const char *bound_text(double bound, struct arena *arena) {
    return arena_print(arena, "%s",
                       isinf(bound) ? (bound < 0 ? "-inf" : "inf") : number_text(bound).text);
}

// The config is read again with the fitted values as its guesses, since its end may depend on them.
// It keeps the fit's grid, which lies in the first config's memory.
static bool adopt_outcome(diff1d_job *job, const struct fit *fit) {
    static const struct messenger SILENCE = {0};
    struct arena *arena = &job->config_arena;
    const struct options *used = &fit->predictor.config.options;
    if (!job_make_document(job))
        return false;
    for (int i = 0; i < fit->outcome.count && !failed(arena->error); i++) {
        const struct fitted *parameter = &fit->data.definition->parameters[i];
        bool has_bounds = isfinite(parameter->low) || isfinite(parameter->high);
        const char *assignment =
            arena_print(arena, has_bounds ? "fit.%s=%s, %s, %s" : "fit.%s=%s%.0s%.0s",
                        parameter->name, number_text(fit->outcome.values[i]).text,
                        bound_text(parameter->low, arena), bound_text(parameter->high, arena));
        if (assignment)
            document_override(&job->document, assignment);
    }
    job->config = arena_array(arena, 1, sizeof *job->config);
    if (failed(arena->error) || !config_read(&job->document, NULL, &SILENCE, job->config))
        return false;
    job->config->options.grids = used->grids;
    job->config->options.tolerance = used->tolerance;
    job->config->options.method = used->method;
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
    return !failed(&job->environment.error) && adopt_outcome(job, fit) ? fit : NULL;
}

// `file` is NULL for a fit in memory.
static bool check_converged(const struct fit *fit, const char *file, struct error *error) {
    if (fit->outcome.converged)
        return true;
    error_set(error, fit->log.ending == INTERRUPTED ? DIFF1D_STOPPED : DIFF1D_FAILED,
              "the fit did not converge, since %s. %s has the best point so far%s",
              fit->outcome.reason, file ? file : "The result",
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
static void add_dataset(diff1d_job *job, const char *name, const char *axes, int rank, int64_t size,
                        const double *values) {
    diff1d_array array = {
        values, rank == 2 ? size * size : size, rank, {rank > 0 ? size : 0, rank > 1 ? size : 0}};
    job->fit_datasets[job->fit_dataset_count++] =
        (diff1d_dataset){.name = name, .axes = axes, .type = "float64", .array = array};
}

static bool list_outcome(diff1d_job *job, const struct fit_outcome *fit) {
    struct arena *arena = &job->simulation->arena;
    job->fit_datasets =
        arena_array(arena, 2 * (size_t)fit->count + DATA_COLUMNS * (size_t)fit->set_count + 1,
                    sizeof *job->fit_datasets);
    if (!job->fit_datasets)
        return false;
    for (int i = 0; i < fit->count; i++) {
        add_dataset(job, arena_print(arena, "fit/%s", fit->names[i]), "", 0, 1, &fit->values[i]);
        add_dataset(job, arena_print(arena, "fit/%s_error", fit->names[i]), "", 0, 1,
                    &fit->errors[i]);
    }
    add_dataset(job, "fit/covariance", "parameter parameter", 2, fit->count, fit->covariance);
    for (const struct data_set *set = fit->sets; set < fit->sets + fit->set_count; set++)
        for (int i = 0; i < DATA_COLUMNS; i++)
            if (set->columns[i])
                add_dataset(job, arena_print(arena, "fit/%s/%s", set->name, DATA_COLUMN_NAMES[i]),
                            "argument", 1, set->count, set->columns[i]);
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

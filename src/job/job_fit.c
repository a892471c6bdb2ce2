// diff1d_fit(): a fit, and then the best run into a file.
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

static bool fit_to_file(diff1d_job *job, const void *unused) {
    (void)unused;
    struct error *error = &job->environment.error;
    if (job->resumption)
        return refuse(error, "a result cannot be fitted again. Load its config");
    if (!job_name_file(job))
        return false;
    bool overwrite = job->config->options.output.overwrite;
    struct fit *fit = arena_array(&job->config_arena, 1, sizeof *fit);
    if (!fit || !lock_check_free(&job->lock, overwrite, overwrite, error) ||
        !lock_check_room(&job->lock, 0, error) ||
        !fit_find(fit, job->config, &job->environment, &job->config_arena))
        return false;
    fit_report(fit);
    fit_caution(fit);
    if (failed(error) || !adopt_outcome(job, fit))
        return false;
    struct file_run run = job_file_run(job);
    run.fit = &fit->outcome;
    bool written = run_to_file(&run);
    simulation_close(job->simulation);
    if (!written || fit->outcome.converged)
        return written;
    error_set(error, fit->log.ending == INTERRUPTED ? DIFF1D_STOPPED : DIFF1D_FAILED,
              "the fit did not converge, since %s. %s has the best point so far, and its config "
              "would go on "
              "from there",
              fit->outcome.reason, job->lock.final);
    if (fit->log.ending == BLOCKED)
        error_append(error, ". The last failure: %s", fit->predictor.failure.message);
    return false;
}

diff1d_status diff1d_fit(diff1d_job *job) {
    return job_perform(job, FINAL, fit_to_file, NULL);
}

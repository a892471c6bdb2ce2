#include "job/job.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "accuracy/choose.h"
#include "base/files.h"
#include "base/parallel.h"
#include "config/decode.h"
#include "job/result_name.h"
#include "job/run.h"
#include "job/same_input.h"

const char *diff1d_version(void) {
    return DIFF1D_VERSION;
}

diff1d_job *diff1d_create(void) {
    diff1d_job *job = calloc(1, sizeof *job);
    if (job)
        job->arena.error = job->config_arena.error = job->input.arena.error =
            &job->environment.error;
    return job;
}

void diff1d_destroy(diff1d_job *job) {
    if (!job)
        return;
    simulation_destroy(job->simulation);
    lock_release(&job->lock);
    arena_free(&job->config_arena);
    arena_free(&job->schedule_arena);
    arena_free(&job->input.arena);
    arena_free(&job->arena);
    free(job);
}

bool job_join(diff1d_job *job, const struct transport *transport) {
    job->environment.ranks = ranks_create(transport, &job->arena);
    return job->environment.ranks != NULL;
}

diff1d_status job_perform(diff1d_job *job, enum job_stage stage, job_action *act,
                          const void *argument) {
    struct error *error = &job->environment.error;
    if (job->busy) {
        (void)refuse(error, "a handler cannot change its job. Use diff1d_advance_to() in a loop");
        return DIFF1D_BAD_INPUT;
    }
    if (job->error_lasts == UNTIL_NEXT_CALL)
        *error = (struct error){0};
    if (!failed(error))
        job->error_lasts = stage == SOLVING ? UNTIL_RESET : FOR_GOOD;
    if (job->spent || (stage == LOADING ? job->loaded : !job->loaded)) {
        (void)refuse(error,
                     "a job is loaded once, then overridden, then checked, run or finished once");
        job->error_lasts = FOR_GOOD;
    }
    locale_t c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    const struct thread_modes before = modes_enter(c_locale);
    job->loaded = true;
    job->spent |= stage == FINAL;
    job->busy = true;
    if (!failed(error))
        act(job, argument);
    job->busy = false;
    modes_leave(&before);
    if (c_locale)
        freelocale(c_locale);

    if (stage == FINAL) {
        lock_release(&job->lock);
        ranks_conclude(job->environment.ranks, error);
    }
    return error->status;
}

void job_forget_simulation(diff1d_job *job) {
    simulation_destroy(job->simulation);
    job->simulation = NULL;
    job->results.arrays = job->callback.row.arrays = NULL;
    job->fit_dataset_count = 0;
}

bool job_parse(diff1d_job *job) {
    job_forget_simulation(job);
    arena_free(&job->config_arena);
    job->config = NULL;
    job->parameters = NULL;
    return job_make_document(job);
}

bool job_make_document(diff1d_job *job) {
    char *text = arena_copy(&job->config_arena, job->input.text, strlen(job->input.text));
    bool parsed = text && document_parse(&job->document, job->input.path, text, &job->config_arena);
    job->document.folder = job->input.folder;
    job->document.given = job->input.given;
    for (size_t i = 0; parsed && i < job->input.override_count; i++)
        parsed = document_override(&job->document, job->input.overrides[i]);
    return parsed;
}

bool job_read(diff1d_job *job) {
    const struct messenger *messenger = &job->environment.messenger;
    if (job->config)
        return true;
    job->config = arena_array(&job->config_arena, 1, sizeof *job->config);
    if (job->config && job->resumption)
        return resume_read_config(job->resumption, &job->document, messenger, &job->lock,
                                  job->config);
    return job->config && config_read(&job->document, NULL, messenger, job->config);
}

bool job_create_simulation(diff1d_job *job) {
    job->estimate.error = NAN;
    job->config->options.grids = NULL;
    job->simulation = simulation_create(&job->environment, job->config, job->parameters,
                                        job->resumption ? &job->resumption->saved : NULL);
    return job->simulation && (!model_chooses_grid(&job->config->model) ||
                               choose_grid(job->config, job->parameters, &job->environment,
                                           &job->simulation->arena, &job->estimate));
}

struct source {
    const char *path, *text; // With no text, the file is read.
};

static bool load_config(diff1d_job *job, const void *argument) {
    const struct source *source = argument;
    job->input.path = arena_print(&job->arena, "%s", source->path);
    job->input.folder = arena_print(&job->arena, "%s", path_absolute_folder(source->path).text);
    if (failed(job->arena.error))
        return false;
    job->input.text =
        source->text ? decode_bytes(source->text, strlen(source->text), source->path, &job->arena)
                     : decode_file(source->path, "the config", LARGEST_CONFIG, &job->arena);
    return job->input.text && job_parse(job);
}

static bool load_result(diff1d_job *job, const void *path) {
    job->resumption = arena_array(&job->arena, 1, sizeof *job->resumption);
    if (!job->resumption || !resume_load(job->resumption, path, &job->environment, &job->lock,
                                         &job->document, &job->arena))
        return false;
    // A .part file may have been moved since its run was allowed to replace a file.
    if (job->resumption->is_part && is_other_than_result(job->lock.final))
        job->lock.overwrite = job->resumption->saved.provenance.replaces = false;
    return true;
}

// After a solve in memory the config is read afresh, so the file gets the present parameters.
bool job_name_file(diff1d_job *job) {
    if (job->input.given)
        return refuse(&job->environment.error,
                      "a file cannot record the numbers of diff1d_give(). Solve in memory, or call "
                      "diff1d_clear() and use overrides");
    return (!job->config || job_parse(job)) && job_read(job) &&
           (job->resumption || name_new_result(&job->lock, job->config->options.output.path,
                                               &job->document, &job->arena));
}

struct file_run job_file_run(diff1d_job *job) {
    return (struct file_run){job->simulation,          &job->document,        &job->lock,
                             job->resumption,          job->callback.handler, job->callback.context,
                             .expected = job->estimate};
}

static bool act_on_file(diff1d_job *job, bool (*act)(const struct file_run *run)) {
    if (!job_name_file(job) || !check_same_input(job) || !job_create_simulation(job))
        return false;
    struct file_run run = job_file_run(job);
    return act(&run);
}

static bool check(diff1d_job *job, const void *unused) {
    (void)unused;
    return act_on_file(job, run_check);
}

static bool run(diff1d_job *job, const void *unused) {
    (void)unused;
    bool done = act_on_file(job, run_to_file);
    if (job->simulation)
        simulation_close(job->simulation);
    return done;
}

static bool finish(diff1d_job *job, const void *unused) {
    (void)unused;
    const struct resumption *resumption = job->resumption;
    const struct messenger *messenger = &job->environment.messenger;
    struct config config;
    if (!resumption || !resumption->is_part || resumption->new_end || resumption->new_steps)
        return refuse(
            &job->environment.error,
            "only an unfinished result can be finished. Name a .part file, and no new end");
    return config_read(&job->document, &resumption->saved.inputs, messenger, &config) &&
           run_finish(&resumption->saved, &config, &job->lock, messenger, &job->arena);
}

diff1d_status diff1d_load_file(diff1d_job *job, const char *path) {
    return job_perform(job, LOADING, load_config, &(struct source){path, NULL});
}

diff1d_status diff1d_load_text(diff1d_job *job, const char *config) {
    return diff1d_load_text_as(job, config, "config");
}

diff1d_status diff1d_load_text_as(diff1d_job *job, const char *config, const char *path) {
    return job_perform(job, LOADING, load_config, &(struct source){path, config});
}

const char *diff1d_config_text(const diff1d_job *job) {
    return job->input.text;
}

diff1d_status diff1d_load_result(diff1d_job *job, const char *path) {
    return job_perform(job, LOADING, load_result, path);
}

diff1d_status diff1d_check(diff1d_job *job) {
    return job_perform(job, FINAL, check, NULL);
}

diff1d_status diff1d_run(diff1d_job *job) {
    return job_perform(job, FINAL, run, NULL);
}

diff1d_status diff1d_finish(diff1d_job *job) {
    return job_perform(job, FINAL, finish, NULL);
}

void diff1d_on_message(diff1d_job *job, diff1d_message_handler *handler, void *context) {
    job->environment.messenger = (struct messenger){handler, context, NULL};
}

void diff1d_on_progress(diff1d_job *job, diff1d_progress_handler *handler, void *context) {
    job->environment.progress = handler;
    job->environment.progress_context = context;
}

void diff1d_on_snapshot(diff1d_job *job, diff1d_snapshot_handler *handler, void *context) {
    job->callback.handler = handler;
    job->callback.context = context;
}

void diff1d_stop(diff1d_job *job) {
    atomic_fetch_add(&job->environment.stops, 1);
}

const char *diff1d_error(const diff1d_job *job) {
    return job->environment.error.message;
}

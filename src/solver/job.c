// The public interface.
#include "solver/job.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "config/decode.h"

diff1d_job *diff1d_create(void) {
    diff1d_job *job = calloc(1, sizeof *job);
    if (!job)
        return NULL;
    job->arena.error = &job->error;
    job->problem.arena = &job->arena;
    job->problem.messenger = &job->messenger;
    return job;
}

void diff1d_destroy(diff1d_job *job) {
    if (!job)
        return;
    claim_release(&job->claim);
    arena_free(&job->arena);
    free(job);
}

bool job_join(diff1d_job *job, const struct transport *transport) {
    job->problem.ranks = job->ranks = ranks_create(transport, &job->arena);
    return job->ranks != NULL;
}

enum stage { LOADING, SETTING, ACTING };

typedef bool action(diff1d_job *job, const char *argument);

// Every call passes through here. Numbers are read and written the same in any locale.
static diff1d_status perform(diff1d_job *job, enum stage stage, action *act, const char *argument) {
    if (job->spent || job->loaded == (stage == LOADING))
        (void)refuse(&job->error,
                     "a job is loaded once, then overridden, then checked, run or finished once");
    locale_t plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    locale_t before = uselocale(plain_locale);
    job->loaded = true;
    job->spent = stage == ACTING;
    if (!failed(&job->error))
        act(job, argument);
    uselocale(before);
    if (plain_locale)
        freelocale(plain_locale);
    if (job->spent) {
        claim_release(&job->claim);
        ranks_conclude(job->ranks, &job->error);
    }
    return job->error.status;
}

static bool load_file(diff1d_job *job, const char *path) {
    path = arena_print(&job->arena, "%s", path);
    char *text = path ? decode_file(path, "the config", LARGEST_CONFIG, &job->arena) : NULL;
    return text && document_parse(&job->document, path, text, &job->arena);
}

static bool load_text(diff1d_job *job, const char *config) {
    char *text = decode_bytes(config, strlen(config), "config", &job->arena);
    return text && document_parse(&job->document, "config", text, &job->arena);
}

static bool override(diff1d_job *job, const char *assignment) {
    return job->resumes ? resume_override(job, assignment)
                        : document_override(&job->document, assignment);
}

static bool check(diff1d_job *job, const char *unused) {
    (void)unused;
    if (!job_prepare(job) ||
        (job->problem.initial_file && !job_is_sweep(job) && !job_fill_field(job)) ||
        !ranks_agree(job->ranks, &job->error))
        return false;
    report_check(job);
    return true;
}

static bool run(diff1d_job *job, const char *unused) {
    (void)unused;
    return job_prepare(job) && job_run(job);
}

static bool finish(diff1d_job *job, const char *unused) {
    (void)unused;
    return job_finish(job);
}

diff1d_status diff1d_load_file(diff1d_job *job, const char *path) {
    return perform(job, LOADING, load_file, path);
}

diff1d_status diff1d_load_text(diff1d_job *job, const char *config) {
    return perform(job, LOADING, load_text, config);
}

diff1d_status diff1d_load_result(diff1d_job *job, const char *path) {
    return perform(job, LOADING, resume_load, path);
}

diff1d_status diff1d_override(diff1d_job *job, const char *assignment) {
    return perform(job, SETTING, override, assignment);
}

diff1d_status diff1d_check(diff1d_job *job) {
    return perform(job, ACTING, check, NULL);
}

diff1d_status diff1d_run(diff1d_job *job) {
    return perform(job, ACTING, run, NULL);
}

diff1d_status diff1d_finish(diff1d_job *job) {
    return perform(job, ACTING, finish, NULL);
}

void diff1d_on_message(diff1d_job *job, diff1d_message_handler *handler, void *context) {
    job->messenger = (struct messenger){handler, context};
}

void diff1d_on_progress(diff1d_job *job, diff1d_progress_handler *handler, void *context) {
    job->progress = handler;
    job->progress_context = context;
}

void diff1d_on_snapshot(diff1d_job *job, diff1d_snapshot_handler *handler, void *context) {
    job->on_snapshot = handler;
    job->snapshot_context = context;
}

void diff1d_stop(diff1d_job *job) {
    atomic_fetch_add(&job->stops, 1);
}

const char *diff1d_error(const diff1d_job *job) {
    return job->error.message;
}

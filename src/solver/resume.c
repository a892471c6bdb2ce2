// Takes up an earlier run from its file: to the end that it had planned, or to a new one.
#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/text.h"
#include "solver/job.h"

static bool parse_saved(diff1d_job *job, struct document *document, const char *config) {
    char *text = arena_print(&job->arena, "%s", config);
    return text && document_parse(document, job->saved.path, text, &job->arena);
}

bool resume_load(diff1d_job *job, const char *path) {
    bool unfinished = path_ends_with(path, ".part");
    const char *final =
        arena_copy(&job->arena, path, strlen(path) - (unfinished ? strlen(".part") : 0));
    if (!final || !claim_name(&job->claim, final, &job->arena))
        return false;
    unfinished = unfinished || (!path_exists(final) && path_exists(job->claim.part));
    path = unfinished ? job->claim.part : job->claim.final;
    if (!path_exists(path))
        return refuse(&job->error, "there is no file %s. Check the path", path);
    job->resumes = true;
    // The lock comes first: while another run lives, the rows are still changing.
    if ((ranks_lead(job->ranks) && !claim_take(&job->claim, &job->error)) ||
        !ranks_agree(job->ranks, &job->error) || !saved_read(&job->saved, path, &job->arena))
        return false;
    job->credits.replaces = !unfinished || job->saved.credits.replaces;
    return parse_saved(job, &job->document, job->saved.credits.config);
}

static const char *value_for(const char *assignment, const char *key) {
    const char *rest =
        strncasecmp(assignment, key, strlen(key)) == 0 ? assignment + strlen(key) : "";
    rest += strspn(rest, " ");
    return *rest == '=' ? rest + 1 : NULL;
}

bool resume_override(diff1d_job *job, const char *assignment) {
    static const char *const FREE_KEYS[] = {"run.device", "run.threads", "run.gpu_memory",
                                            "output.overwrite", NULL};
    for (const char *const *key = FREE_KEYS; *key; key++)
        if (value_for(assignment, *key))
            return document_override(&job->document, assignment);
    const char *end = value_for(assignment, "time.end");
    const char *steps = value_for(assignment, "time.steps");
    if ((!end && !steps) || job->new_end || job->new_steps)
        return refuse(&job->error,
                      "'%.60s' cannot be changed on resuming. Give one of time.end and time.steps, "
                      "or run.device, "
                      "run.threads or run.gpu_memory. To go on with other physics, use "
                      "initial.file in a new run",
                      assignment);
    *(end ? &job->new_end : &job->new_steps) = arena_print(&job->arena, "%s", assignment);
    return !failed(&job->error);
}

static bool set_key(diff1d_job *job, enum section_kind section, const char *name,
                    const char *value) {
    struct entry *entry = section_set(&job->document, job->document.plain[section], name,
                                      value ? arena_print(&job->arena, "%s", value) : NULL);
    if (entry)
        entry->used = true;
    return !failed(&job->error);
}

static bool clear_cadence(diff1d_job *job) {
    static const char *const KEYS[] = {"every", "interval", "snapshots", "times", "spacing", NULL};
    for (const char *const *key = KEYS; *key; key++)
        set_key(job, SECTION_OUTPUT, *key, NULL);
    return !failed(&job->error);
}

// Gives the config its new end. The step stays as it was, however the first run came by it.
static bool rewrite_span(diff1d_job *job, const struct problem *first) {
    bool has_step = first->schedule.fixed || first->method == METHOD_EXPLICIT;
    if (job->new_steps && !has_step)
        return refuse(&job->error, "%s was not run with a fixed step. Give time.end",
                      job->saved.path);
    if (has_step && !(set_key(job, SECTION_TIME, "dt", number_text(job->saved.whole_step).text) &&
                      set_key(job, SECTION_TIME, "tolerance", NULL)))
        return false;
    return set_key(job, SECTION_TIME, "steps", NULL) && set_key(job, SECTION_TIME, "end", NULL) &&
           clear_cadence(job) &&
           document_override(&job->document, job->new_end ? job->new_end : job->new_steps);
}

static bool agrees_with_saved(const struct schedule *schedule, const struct saved *saved) {
    for (int64_t row = 0; row < saved->rows; row++) {
        double time = row < schedule->rows ? schedule_moment(schedule, row).time : INFINITY;
        if (isinf(time) || schedule_separates(schedule, time, saved->times[row]) ||
            schedule_separates(schedule, saved->times[row], time))
            return false;
    }
    return true;
}

// The saved times, and after them the first run's cadence.
static bool list_times(diff1d_job *job, const struct schedule *first, struct schedule *schedule) {
    const struct saved *saved = &job->saved;
    *schedule = (struct schedule){schedule->start, schedule->end, schedule->dt, schedule->fixed,
                                  .cadence = CADENCE_TIMES};
    for (int64_t row = 1; row < saved->rows + MOST_LISTED_TIMES; row++) {
        int64_t beyond = row - saved->rows + 1;
        double time = beyond < 1 ? saved->times[row] : schedule_continue(first, beyond);
        if (beyond >= 1 && first->cadence == CADENCE_TIMES && beyond < first->rows)
            time = schedule_moment(first, beyond).time;
        if (time >= schedule->end)
            return schedule_complete(schedule, &job->arena);
        if (beyond >= 1 && time <= saved->times[saved->rows - 1])
            continue;
        schedule->times =
            arena_grow(&job->arena, schedule->times, (size_t)schedule->time_count, sizeof(double));
        if (!schedule->times)
            return false;
        schedule->times[schedule->time_count++] = time;
    }
    return refuse(&job->error,
                  "keeping this file's spacing would take over %d snapshots. Give an earlier end",
                  MOST_LISTED_TIMES);
}

static bool write_cadence(diff1d_job *job, const struct schedule *schedule) {
    if (!clear_cadence(job))
        return false;
    if (schedule->cadence == CADENCE_EVERY)
        return set_key(job, SECTION_OUTPUT, "every", number_text((double)schedule->count).text);
    if (schedule->cadence == CADENCE_INTERVAL)
        return set_key(job, SECTION_OUTPUT, "interval", number_text(schedule->interval).text);
    struct text text;
    if (!text_open(&text, &job->error))
        return false;
    for (int64_t i = 0; i < schedule->time_count; i++)
        fprintf(text.stream, "%s, ", number_text(schedule->times[i]).text);
    fputs(number_text(schedule->end).text, text.stream);
    return set_key(job, SECTION_OUTPUT, "times", text_close(&text, &job->arena));
}

// Keeps an even cadence where the saved rows all lie on it, and otherwise lists the times.
static bool extend_schedule(diff1d_job *job, const struct schedule *first) {
    struct schedule *schedule = &job->problem.schedule;
    double reached = job_first_time(job);
    if (!schedule_separates(schedule, reached, schedule->end))
        return refuse(&job->error, "%s has already reached t = %s. Give a later end",
                      job->saved.path, number_text(reached).text);
    bool even = first->cadence == CADENCE_EVERY || first->cadence == CADENCE_INTERVAL;
    schedule->cadence = first->cadence;
    schedule->count = first->count;
    schedule->interval = first->interval;
    even = even && schedule_complete(schedule, &job->arena) &&
           agrees_with_saved(schedule, &job->saved);
    return (even || list_times(job, first, schedule)) && write_cadence(job, schedule);
}

static bool read_extended(diff1d_job *job) {
    struct messenger silence = {0};
    struct problem first = {.arena = &job->arena, .messenger = &silence};
    struct document document;
    return parse_saved(job, &document, job->saved.credits.first_config) &&
           config_read(&document, &job->saved.tables, &job->saved.ensemble, &first) &&
           rewrite_span(job, &first) &&
           config_read(&job->document, &job->saved.tables, &job->saved.ensemble, &job->problem) &&
           extend_schedule(job, &first.schedule);
}

bool resume_read_config(diff1d_job *job) {
    struct problem *problem = &job->problem;
    const struct saved *saved = &job->saved;
    const struct output_settings *output = &problem->output;
    bool extends = job->new_end || job->new_steps;
    bool unfinished = strcmp(saved->path, job->claim.part) == 0;
    if (!(extends ? read_extended(job)
                  : config_read(&job->document, &saved->tables, &saved->ensemble, problem)))
        return false;
    if (!output->stores_field || output->stride > 1 || output->value_bytes < problem->real_bytes)
        return refuse(&job->error,
                      "%s cannot be resumed: it does not hold the full field, because of "
                      "output.stride, precision or "
                      "field. %sRun its config again",
                      saved->path, unfinished ? "'diff1d finish' keeps what it has. " : "");
    if (problem->method == METHOD_AUTO || !agrees_with_saved(&problem->schedule, saved))
        return refuse(&job->error,
                      "%s is damaged: its times do not follow its config. Run the config again",
                      saved->path);
    if (!unfinished && saved->rows == problem->schedule.rows)
        return refuse(&job->error, "%s is finished. To extend it, give time.end=T or time.steps=N",
                      saved->path);
    job->claim.shown = unfinished && !extends && saved->capacity == problem->schedule.rows;
    return true;
}

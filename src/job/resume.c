#include "job/resume.h"

#include <string.h>
#include <strings.h>

#include "base/files.h"
#include "base/text.h"
#include "methods/methods.h"
#include "output/inputs_checksum.h"

static bool parse_saved(const struct saved *saved, const char *config, struct document *document,
                        struct arena *arena) {
    char *text = arena_print(arena, "%s", config);
    return text && document_parse(document, saved->path, text, arena);
}

// The lock's name comes from the file's, so a link is followed first, whether it stands for the
// finished file or the unfinished one.
static const char *name_lock(struct resumption *resumption, const char *path, struct lock *lock,
                             struct arena *arena) {
    for (int pass = 0; pass < 2; pass++) {
        path = arena_print(arena, "%s", path_followed(path).text);
        bool named_part = path && path_ends_with(path, ".part");
        const char *final =
            path ? arena_copy(arena, path, strlen(path) - (named_part ? strlen(".part") : 0))
                 : NULL;
        if (!final || !lock_name(lock, final, arena))
            return NULL;
        resumption->is_part = named_part || (!path_exists(final) && path_exists(lock->part));
        path = resumption->is_part ? lock->part : lock->final;
    }
    return path;
}

static bool check_inputs(const struct saved *saved, struct error *error) {
    return !saved->checksum ||
           strcmp(saved->checksum,
                  inputs_checksum(&saved->provenance, &saved->inputs.tables, &saved->inputs.sweep)
                      .text) == 0 ||
           refuse(error,
                  "%s is damaged: its config, tables or parameters have changed since they were "
                  "written. Run its config again",
                  saved->path);
}

bool resume_load(struct resumption *resumption, const char *path, struct environment *environment,
                 struct lock *lock, struct document *document, struct arena *arena) {
    struct saved *saved = &resumption->saved;
    path = name_lock(resumption, path, lock, arena);
    if (!path)
        return false;
    if (!path_exists(path))
        return refuse(arena->error, "there is no file %s. Check the path", path);

    // The lock comes first: while another run lives, the rows are still changing.
    if ((ranks_lead(environment->ranks) && !lock_take(lock, arena->error)) ||
        !ranks_agree(environment->ranks, arena->error) || !saved_read(saved, path, arena) ||
        (saved->is_copy && !saved_refuse_copy(saved, arena->error)) ||
        !check_inputs(saved, arena->error))
        return false;
    lock->overwrite = !resumption->is_part || saved->provenance.replaces;
    return parse_saved(saved, saved->provenance.config, document, arena);
}

static const char *value_for(const char *assignment, const char *key) {
    const char *rest =
        strncasecmp(assignment, key, strlen(key)) == 0 ? assignment + strlen(key) : "";
    rest += strspn(rest, " ");
    return *rest == '=' ? rest + 1 : NULL;
}

bool resume_override(struct resumption *resumption, struct document *document,
                     const char *assignment) {
    static const char *const FREE_KEYS[] = {"run.device", "run.threads",      "run.gpu_memory",
                                            "run.verify", "output.overwrite", NULL};
    for (const char *const *key = FREE_KEYS; *key; key++)
        if (value_for(assignment, *key))
            return document_override(document, assignment);
    const char *end = value_for(assignment, "time.end");
    const char *steps = value_for(assignment, "time.steps");
    if ((!end && !steps) || resumption->new_end || resumption->new_steps)
        return refuse(document->arena->error,
                      "'%.60s' cannot be changed on resuming. Give one of time.end and time.steps, "
                      "or run.device, run.threads or run.gpu_memory. To go on with other physics, "
                      "use initial.file in a new run",
                      assignment);
    *(end ? &resumption->new_end : &resumption->new_steps) =
        arena_print(document->arena, "%s", assignment);
    return !failed(document->arena->error);
}

static bool set_key(struct document *document, enum section_kind section, const char *name,
                    const char *value) {
    return document_resolve(document, document->unlabelled[section], name, value);
}

static bool clear_cadence(struct document *document) {
    static const char *const KEYS[] = {"every", "interval", "snapshots", "times", "spacing", NULL};
    for (const char *const *key = KEYS; *key; key++)
        set_key(document, SECTION_OUTPUT, *key, NULL);
    return !failed(document->arena->error);
}

// Gives the config its new end. The step stays as it was, however the first run came by it.
static bool rewrite_span(const struct resumption *resumption, struct document *document,
                         const struct options *first) {
    const struct method *method = NULL;
    if (!method_find(&first->method, &method, document->arena->error))
        return false;
    bool has_step = first->schedule.fixed || (method && method->step_limit > 0);
    if (resumption->new_steps && !has_step)
        return refuse(document->arena->error, "%s was not run with a fixed step. Give time.end",
                      resumption->saved.path);
    if (has_step && !(set_key(document, SECTION_TIME, "dt",
                              number_text(resumption->saved.provenance.unit_step).text) &&
                      set_key(document, SECTION_TIME, "tolerance", NULL)))
        return false;
    return set_key(document, SECTION_TIME, "steps", NULL) &&
           set_key(document, SECTION_TIME, "end", NULL) && clear_cadence(document) &&
           document_override(document,
                             resumption->new_end ? resumption->new_end : resumption->new_steps);
}

static bool agrees_with_saved(const struct schedule *schedule, const struct saved *saved) {
    for (int64_t row = 0; row < saved->rows; row++) {
        double time = row < schedule->rows ? schedule_time(schedule, row) : INFINITY;
        if (isinf(time) || schedule_separates(schedule, time, saved->times[row]) ||
            schedule_separates(schedule, saved->times[row], time))
            return false;
    }
    return true;
}

// The saved times, and after them the first run's cadence.
static bool list_times(const struct saved *saved, const struct schedule *first,
                       struct schedule *schedule, struct arena *arena) {
    *schedule = (struct schedule){schedule->start, schedule->end, schedule->dt, schedule->fixed,
                                  .cadence = CADENCE_TIMES};
    for (int64_t row = 1; row < saved->rows + MAX_LISTED_TIMES; row++) {
        int64_t beyond = row - saved->rows + 1;
        double time = beyond < 1 ? saved->times[row] : schedule_continue(first, beyond);
        if (beyond >= 1 && first->cadence == CADENCE_TIMES && beyond < first->rows)
            time = schedule_time(first, beyond);
        if (time >= schedule->end)
            return schedule_complete(schedule, arena);
        if (beyond >= 1 && time <= saved->times[saved->rows - 1])
            continue;
        schedule->times =
            arena_grow(arena, schedule->times, (size_t)schedule->time_count, sizeof(double));
        if (!schedule->times)
            return false;
        schedule->times[schedule->time_count++] = time;
    }
    return refuse(arena->error,
                  "keeping this file's spacing would take over %d snapshots. Give an earlier end",
                  MAX_LISTED_TIMES);
}

static bool write_cadence(struct document *document, const struct schedule *schedule) {
    if (!clear_cadence(document))
        return false;
    if (schedule->cadence == CADENCE_EVERY)
        return set_key(document, SECTION_OUTPUT, "every",
                       number_text((double)schedule->count).text);
    if (schedule->cadence == CADENCE_INTERVAL)
        return set_key(document, SECTION_OUTPUT, "interval", number_text(schedule->interval).text);
    struct text text;
    if (!text_open(&text, document->arena->error))
        return false;
    for (int64_t i = 0; i < schedule->time_count; i++)
        fprintf(text.stream, "%s, ", number_text(schedule->times[i]).text);
    fputs(number_text(schedule->end).text, text.stream);
    return set_key(document, SECTION_OUTPUT, "times", text_close(&text, document->arena));
}

// Keeps an even cadence where the saved rows all lie on it, and otherwise lists the times.
static bool extend_schedule(const struct saved *saved, struct document *document,
                            const struct schedule *first, struct schedule *schedule) {
    double reached = saved->times[saved->rows - 1];
    if (!schedule_separates(schedule, reached, schedule->end))
        return refuse(document->arena->error, "%s has already reached t = %s. Give a later end",
                      saved->path, number_text(reached).text);
    bool even = first->cadence == CADENCE_EVERY || first->cadence == CADENCE_INTERVAL;
    schedule->cadence = first->cadence;
    schedule->count = first->count;
    schedule->interval = first->interval;
    even =
        even && schedule_complete(schedule, document->arena) && agrees_with_saved(schedule, saved);
    return (even || list_times(saved, first, schedule, document->arena)) &&
           write_cadence(document, schedule);
}

static bool read_extended(const struct resumption *resumption, struct document *document,
                          const struct messenger *messenger, struct config *config) {
    static const struct messenger SILENCE = {0};
    const struct saved *saved = &resumption->saved;
    struct document first_document;
    struct config first;
    if (!parse_saved(saved, saved->provenance.first_config, &first_document, document->arena) ||
        !config_read(&first_document, &saved->inputs, &SILENCE, &first))
        return false;
    if (first.options.is_periodic)
        return refuse(document->arena->error,
                      "%s has one period of a periodic state, so it cannot be extended. To go on "
                      "from there, give it as initial.file",
                      saved->path);
    if (first.model.times_vary)
        return refuse(document->arena->error,
                      "the members of %s end at different times, so it cannot be extended. Run its "
                      "config with another time.end",
                      saved->path);
    if (!rewrite_span(resumption, document, &first.options) ||
        !config_read(document, &saved->inputs, messenger, config))
        return false;
    config->options.has_default_snapshots = false;
    return extend_schedule(saved, document, &first.options.schedule, &config->options.schedule);
}

static bool check_not_ended(const struct resumption *resumption, const struct config *config,
                            struct arena *arena) {
    const struct saved *saved = &resumption->saved;
    const struct model *model = &config->model;
    if (model->until == NO_NAME || model_is_sweep(model))
        return true;
    const double *times = saved_event_times(saved, model, saved->times[saved->rows - 1], arena);
    if (!times || isinf(times[model->until]))
        return times != NULL;
    return refuse(arena->error, "%s has ended at the event '%s'. %s", saved->path,
                  model->series[model->first_event + model->until].name,
                  resumption->is_part ? "Use 'diff1d finish'"
                                      : "To go further, run its config with 'time.until='");
}

bool resume_read_config(const struct resumption *resumption, struct document *document,
                        const struct messenger *messenger, struct lock *lock,
                        struct config *config) {
    const struct saved *saved = &resumption->saved;
    const struct options *options = &config->options;
    bool extends = resumption->new_end || resumption->new_steps;
    bool unfinished = resumption->is_part;
    if (strcmp(saved->provenance.method, "steady") == 0)
        return refuse(document->arena->error,
                      "%s holds a steady state, which has no time to go on in. To start a run from "
                      "it, use initial.file",
                      saved->path);
    if (!(extends ? read_extended(resumption, document, messenger, config)
                  : config_read(document, &saved->inputs, messenger, config)))
        return false;
    if (!check_not_ended(resumption, config, document->arena))
        return false;
    if (strcasecmp(options->method.text, "auto") == 0 ||
        !agrees_with_saved(&options->schedule, saved))
        return refuse(document->arena->error,
                      "%s is damaged: its times do not follow its config. Run the config again",
                      saved->path);
    if (!unfinished && saved->rows == options->schedule.rows)
        return refuse(document->arena->error,
                      "%s is finished. To extend it, give time.end=T or time.steps=N", saved->path);
    bool may_grow = config->model.until != NO_NAME && !model_is_sweep(&config->model);
    lock->is_part =
        unfinished && !extends && (may_grow || saved->capacity == options->schedule.rows);
    return true;
}

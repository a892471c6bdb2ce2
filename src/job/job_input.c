// The calls of include/diff1d.h that change what a loaded config says.
#include <string.h>

#include "base/text.h"
#include "job/job.h"

static bool override(diff1d_job *job, const void *assignment) {
    struct job_input *input = &job->input;
    if (job->resumption)
        return resume_override(job->resumption, &job->document, assignment);
    input->overrides =
        arena_grow(&input->arena, input->overrides, input->override_count, sizeof(char *));
    char *copy = arena_print(&input->arena, "%s", (const char *)assignment);
    if (!input->overrides || !copy)
        return false;
    input->overrides[input->override_count++] = copy;
    return job->config ? job_parse(job) : document_override(&job->document, copy);
}

diff1d_status diff1d_override(diff1d_job *job, const char *assignment) {
    return job_perform(job, SETTING, override, assignment);
}

struct assignment {
    const char *name;
    double value;
};

// The value is also kept as the last override, for when the config is next read. Setting it again
// reuses that text, so that a million calls take no more memory than one.
static char *keep_as_override(diff1d_job *job, const struct assignment *given) {
    enum { ROOM = LONGEST_LABEL + 64 };
    struct job_input *input = &job->input;
    char text[ROOM];
    int key = snprintf(text, sizeof text, "parameters.%s = ", given->name);
    snprintf(text + key, sizeof text - (size_t)key, "%-32s",
             isfinite(given->value) ? number_text(given->value).text : "0 / 0");

    size_t at = 0;
    while (at < input->override_count && (strncmp(input->overrides[at], text, (size_t)key) != 0 ||
                                          strlen(input->overrides[at]) != strlen(text)))
        at++;
    if (at == input->override_count) {
        char **overrides = arena_grow(&input->arena, input->overrides, at, sizeof(char *));
        char *copy = arena_copy(&input->arena, text, strlen(text));
        if (!overrides || !copy)
            return NULL;
        input->overrides = overrides;
        overrides[input->override_count++] = copy;
    }
    char *kept = memcpy(input->overrides[at], text, strlen(text));
    memmove(input->overrides + at, input->overrides + at + 1,
            (input->override_count - at - 1) * sizeof kept);
    return input->overrides[input->override_count - 1] = kept;
}

// Gives the config the schedule that follows from the job's parameters. False if there is none.
static bool reschedule(diff1d_job *job) {
    struct error ignored = {0};
    arena_free(&job->schedule_arena);
    job->schedule_arena.error = &ignored;
    bool exists = options_reschedule(&job->config->options, &job->config->model, job->parameters,
                                     &job->schedule_arena);
    job->schedule_arena.error = NULL;
    return exists;
}

static bool set_parameter(diff1d_job *job, const void *argument) {
    const struct assignment *given = argument;
    struct error *error = &job->environment.error;
    if (job->resumption)
        return job_refuse_resumed(job);
    if (!given->name)
        return refuse(error, "the parameter's name is NULL");
    if (section_find(job->document.unlabelled[SECTION_SWEEP], given->name))
        return refuse(error, "the parameter '%s' is swept. Override sweep.%s instead", given->name,
                      given->name);
    if (section_find(job->document.unlabelled[SECTION_FIT], given->name))
        return refuse(error, "the parameter '%s' is fitted. Override fit.%s instead", given->name,
                      given->name);
    if (!section_find(job->document.unlabelled[SECTION_PARAMETERS], given->name))
        return refuse(error, "there is no parameter '%.100s'. Add it to [parameters]", given->name);
    if (!keep_as_override(job, given))
        return false;
    if (!isfinite(given->value)) { // It is kept, so that solving fails until it is set again.
        job->error_lasts = UNTIL_RESET;
        return job_parse(job) &&
               refuse(error, "the parameter '%s' cannot be %g. Give a finite number", given->name,
                      given->value);
    }

    // Lists and tolerances have no slots, so changing their parameters means reading again.
    const struct model *model = job->config ? &job->config->model : NULL;
    int slot = model ? names_find(&model->parameter_names, given->name) : NO_NAME;
    if (!model || slot < model->sweep.count || model->parameters[slot].in_options)
        return job_parse(job);
    if (!job->parameters) {
        job->parameters =
            arena_array(&job->config_arena, model->parameter_names.count, sizeof(double));
        for (size_t i = 0; job->parameters && i < model->parameter_names.count; i++)
            job->parameters[i] = NAN;
    }
    if (!job->parameters)
        return false;
    job->parameters[slot] = given->value;
    // The next call may mend a bad schedule. If none does, reading the config reports it.
    return reschedule(job) || job_parse(job);
}

diff1d_status diff1d_set_parameter(diff1d_job *job, const char *name, double value) {
    job_rewind(job);
    return job_perform(job, SETTING, set_parameter, &(struct assignment){name, value});
}

struct gift {
    const char *key;
    const double *values;
    int64_t count;
};

static bool has_arguments(enum given_kind kind) {
    return kind == GIVEN_TABLE || kind == GIVEN_PROFILE;
}

static bool check_gift(const struct gift *gift, enum given_kind kind, struct error *error) {
    if (kind == GIVEN_PARAMETER && gift->count != 1)
        return refuse(error, "%s takes one number", gift->key);
    if (has_arguments(kind) && (gift->count < 4 || gift->count % 2))
        return refuse(error, "%s takes two or more arguments, and as many values", gift->key);
    if (gift->count < 1 || gift->count > MAX_MEMBERS)
        return refuse(error, "%s takes from 1 to %d numbers", gift->key, MAX_MEMBERS);
    for (int64_t i = 0; i < gift->count; i++)
        if (!isfinite(gift->values[i]))
            return refuse(error, "%s has %g at index %lld. Give finite numbers", gift->key,
                          gift->values[i],
                          (long long)(has_arguments(kind) ? i % (gift->count / 2) : i));
    return true;
}

static bool override_key(diff1d_job *job, const char *section, const char *name, const char *rest) {
    const char *assignment = arena_print(&job->input.arena, "%s.%s%s", section, name, rest);
    return assignment && override(job, assignment);
}

// The numbers need an entry in the document to stand for them. Its own value is not read.
static bool add_entry(diff1d_job *job, const struct given_array *given) {
    if (given->kind == GIVEN_START || given->kind == GIVEN_PROFILE)
        return override_key(job, "initial", given->name, "=0");
    if (given->kind == GIVEN_TABLE)
        return document_section(&job->document, SECTION_TABLE, given->name, NULL) ||
               override_key(job, "table", given->name, ".interpolation=linear");
    if (!override_key(job, "fit", given->name, "="))
        return false;
    if (given->kind == GIVEN_SWEPT)
        return override_key(job, "sweep", given->name, "=0");
    return override_key(job, "sweep", given->name, "=") &&
           keep_as_override(job, &(struct assignment){given->name, given->values[0]});
}

static bool give(diff1d_job *job, const void *argument) {
    static const char *const PREFIXES[GIVEN_KINDS] = {"table.", "profile.", "initial.", "sweep.",
                                                      "parameters."};
    const struct gift *gift = argument;
    struct job_input *input = &job->input;
    struct error *error = &job->environment.error;
    enum given_kind kind = 0;
    while (kind < GIVEN_KINDS && strncmp(gift->key, PREFIXES[kind], strlen(PREFIXES[kind])) != 0)
        kind++;
    const char *name = kind < GIVEN_KINDS ? gift->key + strlen(PREFIXES[kind]) : "";
    if (job->resumption)
        return job_refuse_resumed(job);
    const struct key *key = kind == GIVEN_START || kind == GIVEN_PROFILE
                                ? key_find(SECTION_INITIAL, name)
                                : key_find(SECTION_SWEEP, name);
    bool is_setting = kind != GIVEN_TABLE && key && key->name && strcmp(name, "u") != 0;
    if (!is_name(name) || strlen(name) > LONGEST_LABEL || is_setting)
        return refuse(
            error,
            "'%.100s' cannot be given numbers. Name a parameter, the start of a field, or a table",
            gift->key);
    if (!check_gift(gift, kind, error))
        return false;

    struct given_array *given = arena_array(&input->arena, 1, sizeof *given);
    double *values = arena_array(&input->arena, (size_t)gift->count, sizeof *values);
    name = arena_print(&input->arena, "%s", name);
    if (failed(error))
        return false;
    memcpy(values, gift->values, (size_t)gift->count * sizeof *values);
    *given = (struct given_array){
        kind, name, values, has_arguments(kind) ? gift->count / 2 : gift->count, input->given};
    input->given = given;
    return add_entry(job, given) && job_parse(job);
}

diff1d_status diff1d_give(diff1d_job *job, const char *key, const double *values, int64_t count) {
    job_rewind(job);
    return job_perform(job, SETTING, give, &(struct gift){key, values, count});
}

static bool clear(diff1d_job *job, const void *unused) {
    (void)unused;
    if (job->resumption)
        return job_refuse_resumed(job);
    job_forget_simulation(job);
    arena_free(&job->input.arena);
    job->input.overrides = NULL;
    job->input.override_count = 0;
    job->input.given = NULL;
    return job_parse(job);
}

// If loading is what failed, then either there is no text or parsing it fails again.
diff1d_status diff1d_clear(diff1d_job *job) {
    if (job->input.text && !job->spent && !job->busy) {
        job->environment.error = (struct error){0};
        job->environment.stops = 0;
    }
    return job_perform(job, SETTING, clear, NULL);
}

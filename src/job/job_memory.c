// The calls of include/diff1d.h that solve in memory, with no file.
#include <string.h>

#include "accuracy/verify.h"
#include "base/text.h"
#include "driver/events.h"
#include "driver/placement.h"
#include "job/job.h"

// Goes back to the start. That also clears a stop, and the failure of an earlier solve.
static void rewind_job(diff1d_job *job) {
    struct environment *environment = &job->environment;
    if (job->spent || job->busy)
        return;
    bool was_read = job->simulation != NULL;
    job_forget_simulation(job);
    environment->stops = 0;
    if (!failed(&environment->error) || job->error_lasts == FOR_GOOD)
        return;
    environment->error = (struct error){0};
    if (!was_read && job->config) // Reading the config may be what failed.
        job_parse(job);
}

diff1d_status diff1d_reset(diff1d_job *job) {
    rewind_job(job);
    return job->busy ? job_perform(job, SETTING, NULL, NULL) : job->environment.error.status;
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
        char **overrides = arena_grow(&job->arena, input->overrides, at, sizeof(char *));
        char *copy = arena_copy(&job->arena, text, strlen(text));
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

static bool refuse_resumed(diff1d_job *job) {
    return refuse(&job->environment.error,
                  "a result that was loaded can only be checked, run or finished. Load its config, "
                  "and give it as initial.file");
}

static bool set_parameter(diff1d_job *job, const void *argument) {
    const struct assignment *given = argument;
    struct error *error = &job->environment.error;
    if (job->resumption)
        return refuse_resumed(job);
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

    // Options such as time.end have no slots, so changing their parameters means reading again.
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
    if (job->parameters)
        job->parameters[slot] = given->value;
    return job->parameters != NULL;
}

diff1d_status diff1d_set_parameter(diff1d_job *job, const char *name, double value) {
    rewind_job(job);
    return job_perform(job, SETTING, set_parameter, &(struct assignment){name, value});
}

bool job_plan(diff1d_job *job) {
    if (job->simulation)
        return true;
    if (job->resumption)
        return refuse_resumed(job);
    if (failed(&job->environment.error) || !job_read(job))
        return false;
    return job_create_simulation(job) && events_find(job->simulation) &&
           plan_outline(&job->simulation->plan, &job->simulation->state) &&
           plan_complete(&job->simulation->plan, &job->simulation->state, true);
}

static bool open_results(diff1d_job *job, bool latest_only) {
    struct plan *plan = &job->simulation->plan;
    struct datasets kept = plan->datasets;
    kept.rows = latest_only ? 1 : kept.rows;
    job->callback.next = &job->results.sink;
    return placement_check_memory(plan, datasets_bytes(&kept, sizeof(double))) &&
           memory_sink_open(&job->results, &kept, plan->arena) &&
           sink_begin(&job->results.sink, &plan->config->model, &plan->first, plan->arena->error);
}

// A check may cost more than a short solve. So of many such solves only some are checked.
static void verify_solve(diff1d_job *job) {
    job->check_debt = fmax(0, job->check_debt - verify_allowance(job->simulation));
    if (job->check_debt > 0)
        return;
    struct verification verification = {.estimate = job->estimate};
    verify_run(job->simulation, &job->results.sink, &verification);
    job->estimate = verification.estimate;
    job->check_debt = verification.cost;
}

// With no time it solves to the end, and keeps every row.
static bool advance_to(diff1d_job *job, const void *argument) {
    double time = argument ? *(const double *)argument : INFINITY;
    if (!job_plan(job))
        return false;
    struct simulation *simulation = job->simulation;
    const struct plan *plan = &simulation->plan;
    const struct schedule *schedule = &plan->stepping.schedule;
    double now = simulation->state.time;
    if (argument && (!isfinite(time) || schedule_separates(schedule, time, now) ||
                     schedule_separates(schedule, schedule->end, time))) {
        job->error_lasts = UNTIL_NEXT_CALL;
        return refuse(&job->environment.error,
                      "cannot advance from t = %g to %g: the run ends at %g. Call diff1d_reset() "
                      "to go back, or override time.end to start a longer run",
                      now, time, schedule->end);
    }
    if (argument && job->results.arrays && !schedule_separates(schedule, now, time))
        return true;

    struct callback_sink *callback = &job->callback;
    if ((!job->results.arrays && !open_results(job, argument != NULL)) ||
        (callback->handler && !callback->row.arrays &&
         !callback_sink_open(callback, &plan->config->model, &plan->first, plan->arena)) ||
        !simulation_start(simulation) || !simulation_open(simulation))
        return false;
    if (!simulation_advance(simulation, callback->handler ? &callback->sink : callback->next,
                            time)) {
        if (argument) // The one row that is kept may be partly overwritten.
            job->results.arrays[DATASET_TIME][0] = NAN;
        return false;
    }
    if (!argument)
        verify_solve(job);
    simulation_warn(simulation);
    job->error_lasts = UNTIL_NEXT_CALL; // The other members can go on.
    return simulation_check_members(simulation, "the results");
}

diff1d_status diff1d_solve(diff1d_job *job) {
    rewind_job(job);
    return job_perform(job, SOLVING, advance_to, NULL);
}

diff1d_status diff1d_advance_to(diff1d_job *job, double time) {
    return job_perform(job, SOLVING, advance_to, &time);
}

diff1d_status diff1d_get(const diff1d_job *job, const char *name, diff1d_array *array) {
    if (job->results.arrays && name && strcmp(name, "estimated_error") == 0) {
        *array = (diff1d_array){&job->estimate.error, .size = 1};
        return DIFF1D_OK;
    }
    return memory_sink_get(&job->results, name, array) ? DIFF1D_OK : DIFF1D_BAD_INPUT;
}

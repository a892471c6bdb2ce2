// The calls of include/diff1d.h that solve in memory, with no file.
#include "accuracy/verify.h"
#include "driver/solve.h"
#include "job/derivatives.h"
#include "job/job.h"

void job_rewind(diff1d_job *job) {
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
    job_rewind(job);
    return job->busy ? job_perform(job, SETTING, NULL, NULL) : job->environment.error.status;
}

bool job_refuse_resumed(diff1d_job *job) {
    return refuse(&job->environment.error,
                  "a result that was loaded can only be checked, run or finished. Load its config, "
                  "and give it as initial.file");
}

bool job_plan(diff1d_job *job) {
    if (job->simulation)
        return true;
    if (job->resumption)
        return job_refuse_resumed(job);
    if (failed(&job->environment.error) || !job_read(job))
        return false;
    return job_create_simulation(job) && plan_make(&job->simulation->plan, &job->simulation->state);
}

// A precise estimate may cost many short solves, so only a job's first solve gets one.
static void verify_solve(diff1d_job *job) {
    struct verification verification = {.estimate = job->estimate, .is_quick = job->has_verified};
    verify_run(job->simulation, &job->results.sink, &verification);
    job->estimate = verification.estimate;
    job->has_verified = true;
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
    if (argument && job->results.arrays &&
        (!schedule_separates(schedule, now, time) || simulation_is_over(simulation)))
        return true;

    struct callback_sink *callback = &job->callback;
    callback->next = &job->results.sink;
    if ((!job->results.arrays && !solve_open(simulation, &job->results, argument != NULL)) ||
        (callback->handler && !callback->row.arrays &&
         !callback_sink_open(callback, &plan->config->model, &plan->first, plan->arena)))
        return false;
    if (!solve(simulation, &job->results, callback->handler ? &callback->sink : callback->next,
               time)) {
        if (argument && simulation->backend) // The one row that is kept may be partly overwritten.
            job->results.arrays[DATASET_TIME][0] = NAN;
        return false;
    }
    if (!argument && !derivatives_store(simulation, &job->results.sink))
        return false;
    if (!argument)
        verify_solve(job);
    simulation_warn(simulation);
    job->error_lasts = UNTIL_NEXT_CALL; // The other members can go on.
    return simulation_check_members(simulation, "the results");
}

bool job_solve(diff1d_job *job) {
    return advance_to(job, NULL);
}

diff1d_status diff1d_solve(diff1d_job *job) {
    job_rewind(job);
    return job_perform(job, SOLVING, advance_to, NULL);
}

diff1d_status diff1d_advance_to(diff1d_job *job, double time) {
    return job_perform(job, SOLVING, advance_to, &time);
}

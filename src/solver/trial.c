#include "solver/trial.h"

#include "model/stability.h"

struct keeper {
    diff1d_job *job;
    struct trial *trial;
    struct history history;
    void *measurement;
    int64_t row;
};

static bool keep_piece(void *context, const struct piece *piece) {
    const struct keeper *keeper = context;
    const struct sampling *sampling = &keeper->job->problem.sampling;
    for (int64_t i = 0; i < piece->count && piece->first + i < sampling->columns; i++)
        keeper->trial->u[piece->first + i] = sampling->value_bytes == sizeof(float)
                                                 ? ((const float *)piece->values)[i]
                                                 : ((const double *)piece->values)[i];
    return true;
}

static bool keep_snapshot(void *context) {
    struct keeper *keeper = context;
    diff1d_job *job = keeper->job;
    const struct schedule *schedule = &job->problem.schedule;
    struct backend *backend = job->backend;
    struct sink sink = {keep_piece, keeper, keeper->measurement};
    int64_t row = keeper->row++;
    return backend->operations->capture(backend, 0) &&
           backend->operations->deliver(backend, 0, 1, &sink, &job->error) &&
           readings_take(&job->problem, keeper->measurement, schedule_time_before(schedule, row),
                         schedule_moment(schedule, row).time, &keeper->history,
                         keeper->trial->readings, &job->error);
}

bool trial_prepare(diff1d_job *job) {
    return !failed(&job->error) && config_read(&job->document, NULL, NULL, &job->problem) &&
           job_settle(job);
}

bool trial_run(diff1d_job *job, struct trial *trial) {
    struct problem *problem = &job->problem;
    trial->u = arena_array(&job->arena, (size_t)problem->sampling.columns, sizeof(double));
    trial->readings = arena_array(&job->arena, (size_t)readings_count(problem), sizeof(double));
    struct keeper keeper = {job, trial,
                            .measurement =
                                arena_array(&job->arena, 1, measurement_bytes(&problem->sampling))};
    job->backend = !failed(&job->error) && job_fill_field(job) ? job_create_backend(job) : NULL;
    if (!job->backend)
        return false;
    keeper.history =
        (struct history){.end_w = {problem->unheld_ends[LEFT], problem->unheld_ends[RIGHT]}};
    bool solved = job_solve(job, keep_snapshot, &keeper);
    if (job->backend->fault.kind != FAULT_NONE)
        stability_explain(problem, &job->backend->fault, &job->error);
    if (!solved)
        error_set(&job->error, DIFF1D_STOPPED, "stopped");
    job->backend->operations->destroy(job->backend);
    job->backend = NULL;
    return solved;
}

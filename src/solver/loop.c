// The outer loop: one pass of it for each snapshot.
#include "model/passage.h"
#include "model/series.h"
#include "solver/job.h"

struct loop {
    diff1d_job *job;
    double *weights;              // For the series.
    double leg_begins, leg_lasts; // In the problem's time.
    double leg_sweeps;
};

// The pulse: reports progress, and says whether to go on.
static bool beat(void *context, double done) {
    const struct loop *loop = context;
    diff1d_job *job = loop->job;
    double sweeps = job->problem.method == METHOD_IMPLICIT
                        ? job->backend->controller.steps - job->last_readings[READING_STEPS]
                        : job->statistics.sweeps + done * loop->leg_sweeps;
    report_progress(job, loop->leg_begins + done * loop->leg_lasts, sweeps);
    return job_may_go_on(job);
}

static bool advance(struct loop *loop, int64_t row) {
    struct backend *backend = loop->job->backend;
    struct passage passage = passage_to(&loop->job->problem, row, loop->weights);
    for (int64_t turn = 0; turn < passage.count; turn++) {
        const struct leg *leg = &passage.legs[passage_leg(&passage, turn)];
        loop->leg_lasts = passage.durations[passage_leg(&passage, turn)];
        loop->leg_sweeps = (double)leg->sweeps;
        if (!beat(loop, 0) ||
            !backend->operations->advance(backend, leg, turn == passage.count - 1))
            return false;
        loop->leg_begins += loop->leg_lasts;
        loop->job->statistics.sweeps += loop->leg_sweeps;
    }
    return true;
}

bool job_solve(diff1d_job *job, bool (*snapshot)(void *context), void *context) {
    struct loop loop = {.job = job, .leg_begins = job_first_time(job)};
    if (job->problem.method == METHOD_EXPONENTIAL)
        loop.weights = arena_array(&job->arena, (size_t)2 * MOST_TERMS, sizeof(double));
    job->backend->pulse = (struct pulse){beat, &loop};
    bool going = !failed(&job->error);
    for (int64_t row = job_first_row(job); going && row < job->problem.schedule.rows; row++)
        going = advance(&loop, row) && snapshot(context);
    job->backend->pulse = (struct pulse){0};
    return going;
}

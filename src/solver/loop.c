// The outer loop: one pass of it for each snapshot.
#include "base/machine.h"
#include "model/series.h"
#include "solver/job.h"

static const double PROGRESS_SECONDS = 0.1;

struct loop {
    diff1d_job *job;
    double *weights; // For the series.
    double began, last_report;
    double first_time, leg_begins, leg_lasts; // In the problem's time.
    double leg_sweeps;
};

// The pulse: reports progress now and then, and says whether to go on.
static bool beat(void *context, double done) {
    struct loop *loop = context;
    diff1d_job *job = loop->job;
    double now = job->progress ? clock_seconds() : 0;
    if (job->progress && now >= loop->last_report + PROGRESS_SECONDS) {
        const struct schedule *schedule = &job->problem.schedule;
        double time = loop->leg_begins + done * loop->leg_lasts;
        double elapsed = now - loop->began;
        double sweeps = job->problem.method == METHOD_IMPLICIT
                            ? job->backend->controller.steps - job->last_readings[READING_STEPS]
                            : job->statistics.sweeps + done * loop->leg_sweeps;
        loop->last_report = now;
        job->progress(job->progress_context,
                      (time - schedule->start) / (schedule->end - schedule->start),
                      sweeps * (double)job->problem.chain.points / elapsed,
                      elapsed * (schedule->end - time) / (time - loop->first_time));
    }
    return atomic_load(&job->stops) == 0 && !atomic_load(&job->writer.failed);
}

static bool take_leg(struct loop *loop, const struct leg *leg, double lasts, bool last) {
    struct backend *backend = loop->job->backend;
    loop->leg_lasts = lasts;
    loop->leg_sweeps = (double)leg->sweeps;
    if (!beat(loop, 0) || !backend->operations->advance(backend, leg, last))
        return false;
    loop->leg_begins += lasts;
    loop->job->statistics.sweeps += (double)leg->sweeps;
    return true;
}

static bool advance(struct loop *loop, struct moment from, struct moment to) {
    const struct problem *problem = &loop->job->problem;
    struct leg legs[MOST_LEGS];
    bool going = true;
    loop->leg_begins = from.time;
    if (problem->method == METHOD_EXPONENTIAL) {
        int64_t jumps = series_jumps(problem, to.time - from.time);
        double lasts = (to.time - from.time) / (double)jumps;
        legs[0] = series_leg(problem, lasts, loop->weights);
        for (int64_t jump = 0; going && jump < jumps; jump++)
            going = take_leg(loop, legs, lasts, jump == jumps - 1);
        return going;
    }
    int count = schedule_legs(&problem->schedule, from, to, problem->whole_step, legs);
    for (int i = 0; going && i < count; i++)
        going = take_leg(loop, &legs[i], (double)legs[i].sweeps * legs[i].dt, i == count - 1);
    return going;
}

bool job_solve(diff1d_job *job, bool (*snapshot)(void *context), void *context) {
    const struct schedule *schedule = &job->problem.schedule;
    int64_t first_row = job->resumes ? job->saved.rows : 0;
    struct moment from = schedule_moment(schedule, greatest(first_row - 1, 0));
    struct loop loop = {
        .job = job, .began = clock_seconds(), .first_time = from.time, .leg_begins = from.time};
    loop.last_report = loop.began;
    if (job->problem.method == METHOD_EXPONENTIAL)
        loop.weights = arena_array(&job->arena, (size_t)2 * MOST_TERMS, sizeof(double));
    job->backend->pulse = (struct pulse){beat, &loop};

    bool going = !failed(&job->error);
    for (int64_t row = first_row; going && row < schedule->rows; row++) {
        struct moment to = schedule_moment(schedule, row);
        going = (row == 0 || advance(&loop, from, to)) && snapshot(context);
        from = to;
    }
    job->backend->pulse = (struct pulse){0};
    return going;
}

// What the user is told about a job.
#include <string.h>

#include "base/machine.h"
#include "base/text.h"
#include "model/cost.h"
#include "solver/job.h"

static const double PROGRESS_SECONDS = 0.1;

static const char *describe_device(diff1d_job *job) {
    const struct problem *problem = &job->problem;
    const char *text = "reference";
    if (job->device == DEVICE_GPU)
        text = arena_print(&job->arena, "gpu (%s%s)", job->gpu.name,
                           job->plan.streamed || job->roster.plan.streamed ? ", streamed" : "");
    else if (problem->method == METHOD_IMPLICIT && !job_is_sweep(job))
        text = "cpu (1 thread)";
    else if (job->device == DEVICE_CPU)
        text = arena_print(&job->arena, "cpu (%s, up to %d thread%s)", simd_name(machine_simd()),
                           problem->threads, problem->threads > 1 ? "s" : "");
    if (text && job->ranks)
        text = arena_print(&job->arena, "%s of each of %d ranks", text, ranks_count(job->ranks));
    return text ? text : "";
}

static const char *describe_size(diff1d_job *job) {
    long long points = job->problem.body.points;
    const char *text = job_is_sweep(job)
                           ? arena_print(&job->arena, "%lld member%s of %lld points",
                                         (long long)job->problem.ensemble.members,
                                         job->problem.ensemble.members > 1 ? "s" : "", points)
                           : arena_print(&job->arena, "%lld points", points);
    return text ? text : "";
}

static double updates(const diff1d_job *job, double sweeps) {
    return sweeps * (double)job->problem.chain.points * (double)member_count(&job->problem);
}

static const char *precision_name(const struct problem *problem) {
    return problem->real_bytes == sizeof(float) ? "single" : "double";
}

static void print_steps(const struct problem *problem, FILE *stream) {
    const struct schedule *schedule = &problem->schedule;
    struct moment end = schedule_locate(schedule, schedule->end);
    fprintf(stream, "# time               %.12g to %.12g\n", schedule->start, schedule->end);
    if (problem->method == METHOD_EXPONENTIAL)
        fprintf(stream, "# steps              about %.0f sweeps\n",
                cost_sweeps(problem, problem->method));
    else if (schedule->dt > 0)
        fprintf(stream, "# steps              %lld of dt = %.12g%s\n", (long long)end.step,
                schedule->dt, end.inside ? ", and a shorter one" : "");
    else
        fprintf(stream, "# steps              chosen to a tolerance of %g\n", problem->tolerance);
    fprintf(stream, "# largest stable dt  %.12g, for explicit steps%s\n", problem->stable_step,
            (problem->chain.form & FORM_LAWS) ? " at the start" : "");
}

static void print_memory(const diff1d_job *job, FILE *stream) {
    const struct gpu_plan *plan = &job->plan;
    fprintf(stream, "# memory             %s on the host", bytes_text(job->host_bytes).text);
    if (job->device == DEVICE_GPU)
        fprintf(stream, ", %s on the GPU",
                bytes_text(plan->bytes + job->roster.plan.gpu_bytes).text);
    if (job->device == DEVICE_GPU && job_is_sweep(job))
        fprintf(stream, "\n# batches            of %d members, on %d streams",
                job->roster.plan.capacity, job->roster.plan.carriers);
    if (job->device == DEVICE_GPU && plan->streamed)
        fprintf(stream,
                "\n# streamed           %lld chunks of %lld points on %d streams, up to %lld "
                "sweeps a pass",
                (long long)divide_up(job->problem.chain.points, plan->kept), (long long)plan->kept,
                plan->lanes, (long long)plan->depth);
    fputc('\n', stream);
}

// The findings are comments, so the whole report is itself a config.
void report_check(diff1d_job *job) {
    const struct problem *problem = &job->problem;
    struct text text;
    if (!text_open(&text, &job->error))
        return;
    fprintf(text.stream, "%s\n# grid               %s, x from %.12g to %.12g", job->credits.config,
            describe_size(job), body_end(&problem->body, LEFT), body_end(&problem->body, RIGHT));
    if (problem->body.layer_count == 1 && problem->body.layers->grading == 1)
        fprintf(text.stream, ", dx = %.12g", problem->body.layers->spacing);
    fputc('\n', text.stream);
    print_steps(problem, text.stream);
    fprintf(text.stream, "# method             %s, in %s precision\n# device             %s\n",
            METHOD_NAMES[problem->method], precision_name(problem), describe_device(job));
    print_memory(job, text.stream);
    fprintf(text.stream, "# file               %s, %lld rows, about %s", job->claim.final,
            (long long)problem->schedule.rows,
            bytes_text(result_bytes(problem, problem->schedule.rows)).text);
    const char *report = text_close(&text, &job->arena);
    if (report)
        tell(&job->messenger, DIFF1D_REPORT, "%s", report);
}

void report_start(diff1d_job *job) {
    const struct problem *problem = &job->problem;
    tell(&job->messenger, DIFF1D_NEWS,
         "%s %s from t = %g to %g: %s method, %s precision, on the %s",
         job->resumes ? "resuming" : "solving", describe_size(job), job_first_time(job),
         problem->schedule.end, METHOD_NAMES[problem->method], precision_name(problem),
         describe_device(job));
}

void report_progress(diff1d_job *job, double time, double sweeps) {
    const struct schedule *schedule = &job->problem.schedule;
    double now = job->progress ? clock_seconds() : 0;
    if (!job->progress || now < job->statistics.last_report + PROGRESS_SECONDS)
        return;
    double elapsed = now - job->statistics.began;
    job->statistics.last_report = now;
    job->progress(job->progress_context,
                  (time - schedule->start) / (schedule->end - schedule->start),
                  updates(job, sweeps) / elapsed,
                  elapsed * (schedule->end - time) / (time - job_first_time(job)));
}

void report_summary(diff1d_job *job) {
    const struct problem *problem = &job->problem;
    const struct statistics *statistics = &job->statistics;
    tell(&job->messenger, DIFF1D_NEWS,
         "done: %.0f %s %s%s in %s on the %s, %s\ncomputing %s, writing %s alongside, waiting "
         "%s\nwrote %s: %lld snapshots, %s",
         statistics->sweeps, METHOD_NAMES[problem->method],
         problem->method == METHOD_EXPONENTIAL ? "sweeps" : "steps",
         job_is_sweep(job) ? " a member" : "", seconds_text(statistics->solve_seconds).text,
         DEVICE_NAMES[job->device],
         rate_text(updates(job, statistics->sweeps) / statistics->solve_seconds).text,
         seconds_text(statistics->compute_seconds).text,
         seconds_text(statistics->write_seconds).text,
         seconds_text(fmax(0, statistics->solve_seconds - statistics->compute_seconds)).text,
         job->claim.final, (long long)problem->schedule.rows,
         bytes_text(result_bytes(problem, problem->schedule.rows)).text);
}

// Adds to the error what is safe, and what to do with it.
void report_unfinished(diff1d_job *job) {
    int64_t rows = job->writer.committed;
    if (!job->claim.shown || rows == 0)
        return;
    const char *part = job->claim.part;
    const char *quote = strpbrk(part, " \t\"$&()*;<>?[\\]`|#~!") ? "'" : "";
    bool can_resume = job->problem.sampling.resumable &&
                      (job->error.status == DIFF1D_STOPPED || job->result_troubled);
    error_append(&job->error,
                 "\n%lld of %lld snapshots, up to t = %g, are safe. To %s:\n  diff1d %s %s%s%s",
                 (long long)rows, (long long)job->problem.schedule.rows,
                 schedule_moment(&job->problem.schedule, rows - 1).time,
                 can_resume ? "continue" : "keep them as a finished file",
                 can_resume ? "resume" : "finish", quote, part, quote);
}

// The rank that has the first such member gives its reason.
bool report_failed_members(diff1d_job *job) {
    const struct roster *roster = &job->roster;
    int64_t first = NO_POINT;
    double count = 0;
    for (int64_t member = roster->own.end - 1; member >= roster->own.first; member--) {
        bool has_failed = roster->standings[member - roster->own.first].status != FAULT_NONE;
        first = has_failed ? member : first;
        count += has_failed;
    }
    if (!ranks_combine(job->ranks, &count, 0, 1, &job->error) || first == NO_POINT)
        return !failed(&job->error);
    (void)fail(&job->error,
               "%.0f of %lld members failed, and hold NaN from then on; /status in %s marks them. "
               "The first: %s",
               count, (long long)job->problem.ensemble.members, job->claim.final,
               first == roster->failed_member ? roster->failure.message
                                              : "it failed before the run was resumed");
    ensemble_blame(&job->problem.ensemble, first, &job->error);
    return false;
}

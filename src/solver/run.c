// A run's life around the loop: the file, the back end and the writer are opened and closed here.
#include <errno.h>
#include <float.h>
#include <string.h>
#include <unistd.h>

#include "base/machine.h"
#include "model/initial.h"
#include "model/stability.h"
#include "solver/job.h"

struct backend *job_create_backend(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (problem->method == METHOD_IMPLICIT)
        return implicit_create(problem);
    if (job->device == DEVICE_GPU)
        return gpu_create(problem, &job->gpu, &job->plan);
    if (job->device == DEVICE_CPU)
        return cpu_create(problem);
    return problem->real_bytes == sizeof(float) ? reference_create_single(problem)
                                                : reference_create_double(problem);
}

// A new file with the saved rows, if there are any. They keep the times that they had.
static bool create_result(diff1d_job *job, int64_t rows) {
    struct result earlier = {0};
    bool created =
        result_create(&job->result, &job->problem, &job->credits, rows, job->claim.temporary,
                      job->claim.final) &&
        (!job->resumes ||
         (result_open(&earlier, &job->problem, job->saved.path, false) &&
          result_copy_rows(&job->result, &earlier, job->saved.rows, &job->error) &&
          result_commit(&job->result, 0, job->saved.rows, job->saved.times, &job->error)));
    result_close(&earlier);
    return created;
}

static bool open_result(diff1d_job *job) {
    if (job->claim.shown)
        return result_open(&job->result, &job->problem, job->claim.part, true);
    return create_result(job, job->problem.schedule.rows) &&
           (!job->resumes || claim_show(&job->claim, &job->error));
}

static bool deliver(void *context, int slot, int rows, const struct sink *sink,
                    struct error *error) {
    struct backend *backend = context;
    return backend->operations->deliver(backend, slot, rows, sink, error);
}

static bool start_writer(diff1d_job *job) {
    const double *last = job->last_readings;
    struct writer *writer = &job->writer;
    writer->result = &job->result;
    writer->claim = &job->claim;
    writer->source = (struct snapshot_source){deliver, job->backend, job->backend->slots};
    writer->history =
        (struct history){{last[READING_UPTAKE + LEFT], last[READING_UPTAKE + RIGHT]},
                         {job->problem.unheld_ends[LEFT], job->problem.unheld_ends[RIGHT]}};
    writer->committed = job->resumes ? job->saved.rows : 0;
    writer->stops = &job->stops;
    if (job->resumes)
        job->backend->controller = (struct controller){last[READING_NEXT_STEP], last[READING_LOW],
                                                       last[READING_HIGH], last[READING_STEPS]};
    return writer_start(writer, &job->arena);
}

// On the GPU, advancing and capturing only queue work, and the writer waits for it. So snapshot k
// is written while the kernels for snapshot k + 1 run.
static bool snapshot(void *context) {
    diff1d_job *job = context;
    int slot = writer_reserve(&job->writer);
    if (!job->backend->operations->capture(job->backend, slot))
        return false;
    writer_publish(&job->writer);
    return true;
}

static void solve(diff1d_job *job) {
    struct backend *backend = job->backend;
    struct statistics *statistics = &job->statistics;
    double began = clock_seconds();
    if (!start_writer(job))
        return;
    job_solve(job, snapshot, job);
    writer_stop(&job->writer);
    statistics->solve_seconds = clock_seconds() - began;
    statistics->compute_seconds = backend->operations->settle(backend);
    statistics->write_seconds = job->writer.busy_seconds;
    if (job->problem.method == METHOD_IMPLICIT)
        statistics->sweeps = backend->controller.steps - job->last_readings[READING_STEPS];
    // The writer lags behind the solver, so what it met came first.
    if (failed(&job->writer.error))
        job->error = job->writer.error;
    if (backend->fault.kind != FAULT_NONE)
        stability_explain(&job->problem, &backend->fault, &job->error);
}

static bool complete(diff1d_job *job, double solve_seconds) {
    bool signed_off = result_sign(&job->result, &job->credits, solve_seconds, &job->error) &&
                      result_sync(&job->result, &job->error);
    result_close(&job->result);
    return signed_off && claim_finish(&job->claim, &job->error);
}

static bool claim_output(diff1d_job *job) {
    bool may_replace_part = job->problem.output.overwrite ||
                            (job->resumes && strcmp(job->saved.path, job->claim.part) == 0);
    // Once before the lock, to touch nothing if refused, and once under it.
    return claim_check_free(&job->claim, job->claim.overwrite, may_replace_part, &job->error) &&
           job_fill_field(job) && claim_take(&job->claim, &job->error) &&
           claim_check_free(&job->claim, job->claim.overwrite, may_replace_part, &job->error);
}

// A field that starts flat shows its range only afterwards; one that is driven and stays flat has
// frozen.
static void check_precision_reached(const diff1d_job *job, bool started_flat) {
    const struct problem *problem = &job->problem;
    const struct writer *writer = &job->writer;
    double largest = fmax(-writer->lowest, writer->highest);
    bool driven = (problem->chain.form & FORM_SOURCE) || writer->history.uptake[LEFT] != 0 ||
                  writer->history.uptake[RIGHT] != 0;
    if (started_flat && largest > 0 && (driven || writer->lowest < writer->highest))
        initial_check_precision(problem, writer->lowest, writer->highest);
    if (problem->sampling.value_bytes < problem->real_bytes && problem->sampling.columns > 0 &&
        largest > 0 && largest < FLT_MIN)
        warn(&job->messenger,
             "u never exceeds %g, too small for /u in single precision. Remove output.precision",
             largest);
}

bool job_run(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (!claim_output(job))
        return false;
    bool flat = problem->lowest == problem->highest;
    if (!flat)
        initial_check_precision(problem, problem->lowest, problem->highest);
    job->backend = job_create_backend(job);
    if (!job->backend)
        return false;
    job->credits.streamed = job->backend->streamed;
    if (open_result(job)) {
        report_start(job);
        solve(job);
    }
    job->backend->operations->destroy(job->backend);
    job->backend = NULL;
    if (job->writer.committed < problem->schedule.rows)
        error_set(&job->error, DIFF1D_STOPPED, "stopped");
    if (failed(&job->error) ||
        !complete(job, job->saved.solve_seconds + job->statistics.solve_seconds)) {
        job->result_troubled = job->result.troubled;
        result_close(&job->result);
        report_unfinished(job);
        return false;
    }
    check_precision_reached(job, flat);
    report_summary(job);
    return true;
}

bool job_finish(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (!job->resumes || strcmp(job->saved.path, job->claim.part) != 0 || job->new_end ||
        job->new_steps)
        return refuse(
            &job->error,
            "only an unfinished result can be finished. Name a .part file, and no new end");
    if (!config_read(&job->document, &job->saved.tables, problem) || !readings_plan(problem))
        return false;
    problem->whole_step = job->saved.whole_step;
    job->credits = job->saved.credits;
    // A part may replace only the result that it extends, whatever its run was allowed.
    job->claim.overwrite =
        problem->output.overwrite ||
        (job->credits.replaces && strcmp(job->credits.config, job->credits.first_config) != 0);
    bool done =
        claim_check_free(&job->claim, job->claim.overwrite, true, &job->error) &&
        claim_check_room(&job->claim, result_bytes(problem, job->saved.rows), &job->error) &&
        create_result(job, job->saved.rows) && complete(job, NAN);
    result_close(&job->result);
    if (done)
        tell(&job->messenger, DIFF1D_NEWS, "wrote %s: %lld snapshots, up to t = %g",
             job->claim.final, (long long)job->saved.rows, job->saved.times[job->saved.rows - 1]);
    return done && (unlink(job->claim.part) == 0 ||
                    fail(&job->error, "cannot remove %s: %s", job->claim.part, strerror(errno)));
}

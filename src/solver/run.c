// A run's life around the loop: the file, the back end and the writer are opened and closed here.
#include <errno.h>
#include <float.h>
#include <string.h>
#include <unistd.h>

#include "backend/split.h"
#include "base/machine.h"
#include "model/initial.h"
#include "model/stability.h"
#include "solver/job.h"

struct backend *job_create_backend(diff1d_job *job) {
    struct problem *part = job_part(job);
    if (job->problem.ranks && !stretch_fill(&job->stretch, &job->problem))
        return NULL;
    struct backend *backend = job->device == DEVICE_GPU
                                  ? gpu_create(part, &job->gpu, &job->plan)
                                  : host_backend_create(part, job->device, NULL);
    return backend && job->problem.ranks ? split_create(&job->problem, &job->stretch, backend)
                                         : backend;
}

// A new file, with the saved rows if there are any.
static bool create_result(diff1d_job *job, int64_t rows) {
    return result_create(&job->result, &job->problem, &job->credits, rows, job->claim.temporary,
                         job->claim.final) &&
           (!job->resumes || saved_copy(&job->saved, &job->result, &job->error));
}

static bool open_result(diff1d_job *job) {
    if (job->claim.shown)
        return result_open(&job->result, &job->problem, job->claim.part, true);
    return create_result(job, job->problem.schedule.rows) &&
           (!job->resumes || claim_show(&job->claim, &job->error));
}

// Once the device is ready. The file is opened only when no other rank can still be reading it.
static bool begin(diff1d_job *job, bool streamed) {
    job->credits.streamed = streamed;
    if (!ranks_agree(job->ranks, &job->error) || (ranks_lead(job->ranks) && !open_result(job)) ||
        !ranks_agree(job->ranks, &job->error))
        return false;
    report_start(job);
    job->statistics.began = job->statistics.last_report = clock_seconds();
    return true;
}

static bool deliver(void *context, int slot, int rows, const struct sink *sink,
                    struct error *error) {
    struct backend *backend = context;
    return backend->operations->deliver(backend, slot, rows, sink, error);
}

static bool start_writer(diff1d_job *job) {
    const double *last = job->last_readings;
    struct writer *writer = &job->writer;
    writer->problem = &job->problem;
    writer->result = ranks_lead(job->ranks) ? &job->result : NULL;
    writer->claim = &job->claim;
    writer->source = (struct snapshot_source){deliver, job->backend, job->backend->slots};
    writer->history =
        (struct history){{last[READING_UPTAKE + LEFT], last[READING_UPTAKE + RIGHT]},
                         {job->problem.unheld_ends[LEFT], job->problem.unheld_ends[RIGHT]}};
    writer->committed = job_first_row(job);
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
    if (job->on_snapshot) {
        writer_catch_up(&job->writer);
        if (job_may_go_on(job))
            job_show_snapshot(job, job->writer.published - 1);
    }
    return true;
}

static void solve_chain(diff1d_job *job) {
    struct statistics *statistics = &job->statistics;
    struct backend *backend = job->backend = job_create_backend(job);
    if (!backend)
        return;
    if (begin(job, backend->streamed) && start_writer(job)) {
        job_solve(job, snapshot, job);
        writer_stop(&job->writer);
        statistics->solve_seconds = clock_seconds() - statistics->began;
        statistics->compute_seconds = backend->operations->settle(backend);
    }
    if (job->problem.method == METHOD_IMPLICIT)
        statistics->sweeps = backend->controller.steps - job->last_readings[READING_STEPS];
    if (backend->fault.kind != FAULT_NONE)
        stability_explain(&job->problem, &backend->fault, &job->error);
    backend->operations->destroy(backend);
    job->backend = NULL;
}

static void solve_sweep(diff1d_job *job) {
    struct fleet_plan *plan = &job->roster.plan;
    struct fleet *fleet = job->device == DEVICE_GPU
                              ? gpu_fleet_create(&job->problem, &job->gpu, plan)
                              : host_fleet_create(&job->problem, job->device, plan->carriers);
    if (fleet && begin(job, plan->streamed)) {
        job_solve_members(job, fleet);
        job->statistics.solve_seconds = clock_seconds() - job->statistics.began;
    }
    if (fleet && fleet->destroy)
        fleet->destroy(fleet);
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
    if (!ranks_lead(job->ranks))
        return job_fill_field(job);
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

// The first rank's part, once the computing has ended.
static bool wind_up(diff1d_job *job) {
    // The writer lags behind the solver, so what it met came first.
    if (failed(&job->writer.error))
        job->error = job->writer.error;
    if (job->writer.committed < job->problem.schedule.rows)
        error_set(&job->error, DIFF1D_STOPPED, "stopped");
    if (!failed(&job->error) &&
        complete(job, job->saved.solve_seconds + job->statistics.solve_seconds))
        return true;
    job->result_troubled = job->result.troubled;
    result_close(&job->result);
    report_unfinished(job);
    return false;
}

bool job_run(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (!claim_output(job))
        return false;
    bool flat = problem->lowest == problem->highest;
    if (!flat)
        initial_check_precision(problem, problem->lowest, problem->highest);
    (job_is_sweep(job) ? solve_sweep : solve_chain)(job);
    job->statistics.write_seconds = job->writer.busy_seconds;
    if (ranks_lead(job->ranks) && wind_up(job)) {
        check_precision_reached(job, flat);
        report_summary(job);
    }
    return !failed(&job->error) && (!job_is_sweep(job) || report_failed_members(job));
}

bool job_finish(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (!job->resumes || strcmp(job->saved.path, job->claim.part) != 0 || job->new_end ||
        job->new_steps)
        return refuse(
            &job->error,
            "only an unfinished result can be finished. Name a .part file, and no new end");
    if (!config_read(&job->document, &job->saved.tables, &job->saved.ensemble, problem) ||
        !readings_plan(problem))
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

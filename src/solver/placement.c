// Where a job will run, and whether it fits there.
#include "base/text.h"
#include "model/cost.h"
#include "model/method.h"
#include "solver/job.h"

// A fast data-centre GPU: if even that would not finish first, CUDA need not be started.
static const struct gpu FAST_GPU = {
    .multiprocessors = 132, .single_rate = 3e13, .double_rate = 1.5e13};

// Buffers, libraries and CUDA itself.
static const double OVERHEAD_BYTES = 64 << 20;

bool job_check_memory(diff1d_job *job, double free_bytes) {
    const struct problem *problem = &job->problem;
    double bytes = job->host_bytes + OVERHEAD_BYTES;
    if (bytes <= free_bytes)
        return true;
    if (job_is_sweep(job))
        return refuse(&job->error,
                      "%lld members of %lld points need %s of host memory, and %s is available. "
                      "Use fewer members or points, or run.precision = single",
                      (long long)span_size(job->roster.own), (long long)problem->body.points,
                      bytes_text(bytes).text, bytes_text(free_bytes).text);
    return refuse(&job->error,
                  "%lld points need %s of host memory (one field is %s), and %s is available. Use "
                  "fewer points, run.precision = single, or a larger output.stride",
                  (long long)problem->body.points, bytes_text(bytes).text,
                  bytes_text(field_bytes(problem)).text, bytes_text(free_bytes).text);
}

// The ranks of a machine take its GPUs in turn, and those on one GPU share its memory.
static bool probe_gpu(diff1d_job *job, struct error *reason) {
    const struct transport *ranks = ranks_transport(job->ranks);
    int count = (int)greatest(gpu_count(), 1);
    int index = ranks->local_rank % count;
    if (!gpu_probe(index, &job->gpu, reason))
        return false;
    job->gpu.free_bytes /= (double)divide_up(ranks->local_count - index, count);
    return true;
}

static bool choose_gpu(diff1d_job *job, bool cpu_fits) {
    struct problem share = *job_part(job);
    share.ensemble.members = span_size(job->roster.own);
    double cpu_seconds = cpu_fits ? cost_cpu_run(&share, share.method, share.threads) : INFINITY;
    struct error reason = {0};
    if (share.device == DEVICE_GPU)
        return probe_gpu(job, &reason) ||
               refuse(&job->error,
                      "run.device = gpu, but no GPU can be used: %s. Use run.device = cpu or auto",
                      reason.message);
    return share.device == DEVICE_AUTO && method_runs_on_gpu(&job->problem, share.method) &&
           gpu_run_seconds(&share, &FAST_GPU) < cpu_seconds && probe_gpu(job, &reason) &&
           gpu_run_seconds(&share, &job->gpu) < cpu_seconds;
}

static bool plan_gpu(diff1d_job *job, struct error *error) {
    const struct problem *part = job_part(job);
    double budget = gpu_budget(part, &job->gpu);
    if (job_is_sweep(job))
        return fleet_plan_gpu(part, budget, &job->roster.plan, error);
    if (!gpu_plan(part, &job->gpu, budget, &job->plan, error))
        return false;
    return !part->ranks || !job->plan.streamed || !(part->chain.form & FORM_SERIES) ||
           job->stretch.halo >= job->plan.depth ||
           refuse(error, "each rank's stretch is too short for a streamed series. Raise "
                         "run.gpu_memory, or use fewer ranks or more snapshots");
}

static double plan_host(diff1d_job *job) {
    if (!job_is_sweep(job))
        return host_backend_bytes(job_part(job));
    fleet_plan_host(&job->problem, &job->roster.plan);
    return job->roster.plan.host_bytes;
}

bool job_choose_device(diff1d_job *job, double free_bytes) {
    const struct problem *problem = &job->problem;
    // A GPU that others have filled is no reason to refuse a run that did not ask for it.
    struct error reason = {0};
    bool asked = problem->device == DEVICE_GPU || isfinite(problem->gpu_memory);
    bool cpu_fits = job->host_bytes + plan_host(job) + OVERHEAD_BYTES <= free_bytes;
    double all_on_gpu = choose_gpu(job, cpu_fits) && plan_gpu(job, asked ? &job->error : &reason);
    if (!ranks_combine(job->ranks, &all_on_gpu, 1, 0, &job->error))
        return false;
    job->device = problem->device == DEVICE_REFERENCE ? DEVICE_REFERENCE : DEVICE_CPU;
    if (all_on_gpu != 0)
        job->device = DEVICE_GPU;
    job->host_bytes += job->device == DEVICE_GPU ? job->roster.plan.host_bytes : plan_host(job);
    return job_check_memory(job, free_bytes);
}

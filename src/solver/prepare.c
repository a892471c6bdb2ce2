// From a loaded config to a problem that is ready to run. Cheap checks come before costly work, so
// that bad input is refused at once.
#include "base/machine.h"
#include "base/text.h"
#include "model/cost.h"
#include "model/initial.h"
#include "model/laws.h"
#include "model/method.h"
#include "model/stability.h"
#include "model/tabulate.h"
#include "output/initial_file.h"
#include "solver/job.h"

// A fast data-centre GPU: if even that would not finish first, CUDA need not be started.
static const struct gpu FAST_GPU = {
    .multiprocessors = 132, .single_rate = 3e13, .double_rate = 1.5e13};

// Buffers, libraries and CUDA itself.
static const double OVERHEAD_BYTES = 64 << 20;

bool job_fill_field(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (problem->field)
        return true;
    if (job->resumes)
        return resume_restore(job);
    return problem->initial_file ? initial_file_load(problem) : initial_fill(problem, NULL, NULL);
}

static bool check_memory(diff1d_job *job, double free_bytes) {
    return job->host_bytes + OVERHEAD_BYTES <= free_bytes ||
           refuse(&job->error,
                  "%lld points need %s of host memory (one field is %s), and %s is available. Use "
                  "fewer points, "
                  "run.precision = single, or a larger output.stride",
                  (long long)job->problem.body.points,
                  bytes_text(job->host_bytes + OVERHEAD_BYTES).text,
                  bytes_text(field_bytes(&job->problem)).text, bytes_text(free_bytes).text);
}

static bool check_output(diff1d_job *job) {
    struct problem *problem = &job->problem;
    job->claim.overwrite = job->credits.replaces || problem->output.overwrite;
    job->credits.replaces = job->claim.overwrite;
    bool in_place = job->resumes && job->claim.shown;
    return in_place || claim_check_room(&job->claim, result_bytes(problem, problem->schedule.rows),
                                        &job->error);
}

static bool choose_gpu(diff1d_job *job, bool cpu_fits) {
    const struct problem *problem = &job->problem;
    double cpu_seconds = cpu_fits ? cost_cpu_run(problem, problem->method) : INFINITY;
    struct error reason = {0};
    if (problem->device == DEVICE_GPU)
        return gpu_probe(0, &job->gpu, &reason) ||
               refuse(&job->error,
                      "run.device = gpu, but no GPU can be used: %s. Use run.device = cpu or auto",
                      reason.message);
    return problem->device == DEVICE_AUTO && problem->method != METHOD_IMPLICIT &&
           gpu_run_seconds(problem, &FAST_GPU) < cpu_seconds && gpu_probe(0, &job->gpu, &reason) &&
           gpu_run_seconds(problem, &job->gpu) < cpu_seconds;
}

static bool choose_device(diff1d_job *job, double free_bytes) {
    const struct problem *problem = &job->problem;
    double on_cpu =
        problem->method == METHOD_IMPLICIT ? implicit_bytes(problem) : host_backend_bytes(problem);
    if (choose_gpu(job, job->host_bytes + on_cpu + OVERHEAD_BYTES <= free_bytes)) {
        // A GPU that others have filled is no reason to refuse a run that did not ask for it.
        struct error reason = {0};
        bool asked = problem->device == DEVICE_GPU || isfinite(problem->gpu_memory);
        job->device = DEVICE_GPU;
        if (gpu_plan(problem, &job->gpu, gpu_budget(problem, &job->gpu), &job->plan,
                     asked ? &job->error : &reason))
            return true;
    }
    job->device = problem->device == DEVICE_REFERENCE ? DEVICE_REFERENCE : DEVICE_CPU;
    job->host_bytes += on_cpu;
    return !failed(&job->error) && check_memory(job, free_bytes);
}

// The file pins the method, so that a resumed run goes on as it began.
static bool resolve_config(diff1d_job *job) {
    struct entry *method = section_set(&job->document, job->document.plain[SECTION_TIME], "method",
                                       METHOD_NAMES[job->problem.method]);
    if (!method)
        return false;
    method->used = true;
    job->credits.config = document_text(&job->document);
    job->credits.first_config =
        job->resumes ? job->saved.credits.first_config : job->credits.config;
    job->credits.device = DEVICE_NAMES[job->device];
    return job->credits.config != NULL;
}

static bool read_problem(diff1d_job *job) {
    if (job->resumes)
        return resume_read_config(job);
    return config_read(&job->document, NULL, &job->problem) &&
           claim_name(&job->claim, job->problem.output.path, &job->arena);
}

static bool settle_method(diff1d_job *job) {
    struct problem *problem = &job->problem;
    double now = job->resumes ? job->saved.times[job->saved.rows - 1] : problem->schedule.start;
    if ((laws_depend_on(problem, OF_U) && (problem->chain.form & FORM_LAWS) &&
         !job_fill_field(job)) ||
        !stability_survey(problem, now, !job->resumes))
        return false;
    double whole_step = method_settle(problem, job->resumes ? job->saved.whole_step : 0);
    return whole_step > 0 && tabulate_scale(problem, whole_step);
}

bool job_settle(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (!laws_build(problem) || !readings_plan(problem))
        return false;
    double free_bytes = machine_free_memory();
    job->host_bytes = field_bytes(problem) + tabulate_bytes(problem);
    return check_memory(job, free_bytes) && (!job->claim.final || check_output(job)) &&
           (job->resumes || problem->initial_file || initial_spot_check(problem)) &&
           tabulate(problem) && settle_method(job) && choose_device(job, free_bytes);
}

bool job_prepare(diff1d_job *job) {
    return read_problem(job) && job_settle(job) && resolve_config(job);
}

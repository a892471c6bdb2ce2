// From a loaded config to a problem that is ready to run. Cheap checks come before costly work, so
// that bad input is refused at once.
#include "base/machine.h"
#include "model/initial.h"
#include "model/laws.h"
#include "model/method.h"
#include "model/stability.h"
#include "model/tabulate.h"
#include "output/initial_file.h"
#include "solver/job.h"

bool job_fill_field(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if (job_is_sweep(job))
        return roster_open(&job->roster, problem);
    if (problem->field)
        return true;
    if (job->resumes)
        return restore_field(job);
    return problem->initial_file ? initial_file_load(problem) : initial_fill(problem, NULL, NULL);
}

static bool check_output(diff1d_job *job) {
    struct problem *problem = &job->problem;
    job->claim.overwrite = job->credits.replaces || problem->output.overwrite;
    job->credits.replaces = job->claim.overwrite;
    bool in_place = job->resumes && job->claim.shown;
    return in_place || !job->claim.final || !ranks_lead(job->ranks) ||
           claim_check_room(&job->claim, result_bytes(problem, problem->schedule.rows),
                            &job->error);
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
    return config_read(&job->document, NULL, NULL, &job->problem) &&
           claim_name(&job->claim, job->problem.output.path, &job->arena);
}

static bool settle_method(diff1d_job *job) {
    struct problem *problem = &job->problem;
    if ((laws_depend_on(problem, OF_U) && (problem->chain.form & FORM_LAWS) &&
         !job_fill_field(job)) ||
        !stability_survey(problem, job_first_time(job), !job->resumes))
        return false;
    double whole_step = method_settle(problem, job->resumes ? job->saved.whole_step : 0);
    return whole_step > 0 && tabulate_scale(problem, whole_step);
}

static bool settle_chain(diff1d_job *job, double free_bytes) {
    struct problem *problem = &job->problem;
    if (!stretch_plan(problem))
        return false;
    job->host_bytes =
        (double)stretch_held_points(problem) * problem->real_bytes + tabulate_bytes(problem);
    return job_check_memory(job, free_bytes) && check_output(job) &&
           (job->resumes || problem->initial_file || initial_spot_check(problem)) &&
           tabulate(problem) && settle_method(job) &&
           (!problem->ranks || stretch_cut(&job->stretch, problem));
}

// Ranks share out the members, not their points. Vetting may find more for the file to hold.
static bool settle_sweep(diff1d_job *job, double free_bytes) {
    struct problem *problem = &job->problem;
    problem->ranks = NULL;
    job->roster.own = roster_share(problem, job->ranks, ranks_transport(job->ranks)->rank);
    job->host_bytes = roster_bytes(&job->roster, problem) + tabulate_bytes(problem);
    return job_check_memory(job, free_bytes) && check_output(job) &&
           (job->resumes ? restore_members(job)
                         : !problem->initial_file || initial_file_load(problem)) &&
           vet_members(job) && check_output(job);
}

bool job_settle(diff1d_job *job) {
    double free_bytes = machine_free_memory() / ranks_transport(job->ranks)->local_count;
    return laws_build(&job->problem) && readings_plan(&job->problem) &&
           (job_is_sweep(job) ? settle_sweep : settle_chain)(job, free_bytes) &&
           job_choose_device(job, free_bytes);
}

bool job_prepare(diff1d_job *job) {
    return read_problem(job) && job_settle(job) && resolve_config(job);
}

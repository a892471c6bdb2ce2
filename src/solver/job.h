// Everything about one run, behind the public diff1d_job. It goes through these stages:
//
//     load (job.c) -> prepare.c -> run.c, which calls loop.c
//
// A sweep is prepared by vetting.c too, and has rounds.c for its loop. A resumed run also passes
// through resume.c, and report.c describes it all to the user.
#pragma once

#include <stdatomic.h>

#include "backend/gpu.h"
#include "config/config.h"
#include "model/stretch.h"
#include "output/saved.h"
#include "output/writer.h"
#include "solver/member.h"

struct statistics {
    double began, last_report; // On the clock.
    double sweeps;             // Steps, or terms of the series; in a sweep, the members' mean.
    double solve_seconds, compute_seconds, write_seconds;
};

struct diff1d_job {
    struct error error;
    struct arena arena;
    struct messenger messenger;
    diff1d_progress_handler *progress;
    void *progress_context;
    diff1d_snapshot_handler *on_snapshot;
    void *snapshot_context;
    atomic_int stops;
    struct ranks *ranks; // NULL for a process that is alone.
    bool loaded, spent;

    struct document document;
    struct problem problem;
    struct claim claim;
    struct credits credits;
    struct stretch stretch; // Where ranks share one chain.
    struct roster roster;   // Of a sweep.

    // Only when resuming:
    bool resumes;
    struct saved saved;
    const char *new_end, *new_steps; // As the user wrote them, or NULL.
    double last_readings[READING_PROBES];

    enum device device; // The one chosen; never DEVICE_AUTO.
    struct gpu gpu;
    struct gpu_plan plan;
    double host_bytes;

    struct result result;
    bool result_troubled; // The run failed because of its file, not its numbers.
    struct backend *backend;
    struct writer writer;
    struct statistics statistics;
};

static inline bool job_is_sweep(const diff1d_job *job) {
    return job->problem.ensemble.members > 0;
}

// The chain that this process advances.
static inline struct problem *job_part(diff1d_job *job) {
    return job->problem.ranks ? &job->stretch.part : &job->problem;
}

static inline int64_t job_first_row(const diff1d_job *job) {
    return job->resumes ? job->saved.rows : 0;
}

static inline double job_first_time(const diff1d_job *job) {
    return job->resumes ? job->saved.times[job->saved.rows - 1] : job->problem.schedule.start;
}

static inline bool job_may_go_on(const diff1d_job *job) {
    return atomic_load(&job->stops) == 0 && !atomic_load(&job->writer.failed);
}

// job.c. Makes the job one rank's part of a run, before it is loaded.
bool job_join(diff1d_job *job, const struct transport *transport);

// prepare.c. Reads and checks everything, and chooses the method and device. Touches no file.
bool job_prepare(diff1d_job *job);

// The part of that which follows reading the config.
bool job_settle(diff1d_job *job);

// Makes the initial field, if preparing has not needed it yet.
bool job_fill_field(diff1d_job *job);

// vetting.c. Sees every member of a sweep, and settles the method and its step for all.
bool vet_members(diff1d_job *job);

// placement.c. Chooses the device, and refuses what its memory or the host's cannot hold.
bool job_check_memory(diff1d_job *job, double free_bytes);
bool job_choose_device(diff1d_job *job, double free_bytes);

// resume.c, and restore.c for the state
bool resume_load(diff1d_job *job, const char *path);
bool resume_override(diff1d_job *job, const char *assignment);
bool resume_read_config(diff1d_job *job);
bool restore_field(diff1d_job *job);
bool restore_members(diff1d_job *job);
bool refuse_damaged(const diff1d_job *job, struct error *error);

// run.c
bool job_run(diff1d_job *job);
bool job_finish(diff1d_job *job);

// The back end for a prepared problem with a field.
struct backend *job_create_backend(diff1d_job *job);

// loop.c. Advances to each row that is not saved yet, and calls `snapshot` there. False if it ended
// early.
bool job_solve(diff1d_job *job, bool (*snapshot)(void *context), void *context);

// rounds.c. The same for a sweep, with the writing.
void job_solve_members(diff1d_job *job, struct fleet *fleet);

// snapshot.c. Shows a row that has been written to the program's handler.
void job_show_snapshot(diff1d_job *job, int64_t row);

// report.c
void report_check(diff1d_job *job);
void report_start(diff1d_job *job);
void report_progress(diff1d_job *job, double time, double sweeps); // Passes it on now and then.
void report_summary(diff1d_job *job);
void report_unfinished(diff1d_job *job);
bool report_failed_members(diff1d_job *job); // Fails if there are any.

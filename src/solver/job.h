// Everything about one run, behind the public diff1d_job. It goes through these stages:
//
//     load (job.c) -> prepare.c -> run.c, which calls loop.c
//
// A resumed run also passes through resume.c, and report.c describes it all to the user.
#pragma once

#include <stdatomic.h>

#include "backend/gpu.h"
#include "config/config.h"
#include "output/saved.h"
#include "output/writer.h"

struct statistics {
    double sweeps; // Steps, or terms of the series.
    double solve_seconds, compute_seconds, write_seconds;
};

struct diff1d_job {
    struct error error;
    struct arena arena;
    struct messenger messenger;
    diff1d_progress_handler *progress;
    void *progress_context;
    atomic_int stops;
    bool loaded, spent;

    struct document document;
    struct problem problem;
    struct claim claim;
    struct credits credits;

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

// prepare.c. Reads and checks everything, and chooses the method and device. Touches no file.
bool job_prepare(diff1d_job *job);

// The part of that which follows reading the config.
bool job_settle(diff1d_job *job);

// Makes the initial field, if preparing has not needed it yet.
bool job_fill_field(diff1d_job *job);

// resume.c
bool resume_load(diff1d_job *job, const char *path);
bool resume_override(diff1d_job *job, const char *assignment);
bool resume_read_config(diff1d_job *job);
bool resume_restore(diff1d_job *job);

// run.c
bool job_run(diff1d_job *job);
bool job_finish(diff1d_job *job);

// The back end for a prepared problem with a field.
struct backend *job_create_backend(diff1d_job *job);

// loop.c. Advances to each row that is not saved yet, and calls `snapshot` there. False if it ended
// early.
bool job_solve(diff1d_job *job, bool (*snapshot)(void *context), void *context);

// report.c
void report_check(diff1d_job *job);
void report_start(diff1d_job *job);
void report_summary(diff1d_job *job);
void report_unfinished(diff1d_job *job);

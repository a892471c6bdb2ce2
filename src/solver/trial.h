// Runs a config in memory, with no file and no writer, and keeps the last snapshot. The selftest
// and the convergence study are made of trials.
#pragma once

#include "solver/job.h"

struct trial {
    double *u; // The stored points at the end, in the job's arena.
    double *readings;
};

// Like job_prepare(), with no thought for a file.
bool trial_prepare(diff1d_job *job);

// The job must be prepared. It may have been given another plan or device since.
bool trial_run(diff1d_job *job, struct trial *trial);

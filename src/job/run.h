// A simulation with a result file around it: the commands check, run and finish.
#pragma once

#include "accuracy/estimate.h"
#include "driver/simulation.h"
#include "job/resume.h"

struct file_run {
    struct simulation *simulation;       // Only created so far.
    struct document *document;           // That its config was read from.
    struct lock *lock;                   // Named, and if it resumes taken.
    const struct resumption *resumption; // NULL for a new run.
    diff1d_snapshot_handler *handler;    // May be NULL.
    void *handler_context;
    struct estimate expected;      // From choose_grid(), or NaN.
    const struct fit_outcome *fit; // To be stored with it, or NULL.
};

bool run_check(const struct file_run *run);
bool run_to_file(const struct file_run *run);

// Makes a finished file of a .part file's complete rows.
bool run_finish(const struct saved *saved, const struct config *config, struct lock *lock,
                const struct messenger *messenger, struct arena *arena);

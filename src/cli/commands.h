// The commands. Only this folder prints, handles signals or decides an exit status.
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/transport.h"

struct arguments {
    const char *subject; // The config or the file.
    char **overrides;    // Or the names to export or to draw.
    int override_count;
    const char *output, *member, *against, *log, *from, *to;
    bool force, quiet;
    const struct transport *transport; // NULL for a process that is alone.
};

// Each returns the exit status.
int command_run(const struct arguments *arguments);
int command_fit(const struct arguments *arguments);
int command_check(const struct arguments *arguments);
int command_resume(const struct arguments *arguments);
int command_finish(const struct arguments *arguments);
int command_converge(const struct arguments *arguments);
int command_plot(const struct arguments *arguments);
int command_export(const struct arguments *arguments);
int command_example(const struct arguments *arguments);
int command_selftest(const struct arguments *arguments);

// A job with the subject loaded and the overrides applied, whose warnings are printed. Any error
// waits in the job. Exits if there is no memory.
diff1d_job *open_job(const struct arguments *arguments,
                     diff1d_status (*load)(diff1d_job *, const char *));

// Shows the job's progress on standard error, unless the command is quiet. Clear it before
// printing.
void show_progress_of(diff1d_job *job);
void clear_progress(void);

// Prints the job's error if it has one, destroys the job, and returns the exit status.
int close_job(diff1d_job *job, diff1d_status status);

// Prints the error, if there is one.
int exit_status(const struct error *error);

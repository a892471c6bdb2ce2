// The object behind include/diff1d.h. job.c has its calls that work with files, job_memory.c those
// that solve in memory, job_input.c those that change its input, job_results.c those that read its
// results, and job_fit.c the fit. Only they, the commands and the tests look inside it.
#pragma once

#include "accuracy/estimate.h"
#include "driver/simulation.h"
#include "job/run.h"
#include "output/memory.h"

// What the user has given, from which the document can be made again.
struct job_input {
    const char *path, *text;
    const char *folder; // That of the path at the time of loading. The program may move to another.
    char **overrides;
    size_t override_count;
    const struct given_array *given; // The latest.
    struct arena arena;              // Holds the overrides and the given numbers.
};

// A dataset of the group /fit, in memory.
struct fit_dataset {
    diff1d_dataset listed;
    const char *formula; // For diff1d_formula().
};

struct diff1d_job {
    struct environment environment;
    struct arena arena;
    bool loaded;
    bool spent; // It has been checked, run or finished, and takes no more calls.
    bool busy;  // A call is under way, so another one can only come from a handler.
    enum { FOR_GOOD, UNTIL_RESET, UNTIL_NEXT_CALL } error_lasts;

    struct job_input input;
    struct resumption *resumption; // NULL unless a result was loaded.
    struct lock lock;

    struct arena config_arena; // Holds the next three.
    struct document document;
    struct config *config;       // NULL until the document is read.
    double *parameters;          // Set since the config was read, as for system_bind(); or NULL.
    struct arena schedule_arena; // Holds the config's schedule, once a parameter has been set.

    struct simulation *simulation; // May be NULL.
    struct memory_sink results;    // These two have their arrays in the simulation's arena.
    struct callback_sink callback;

    struct fit_dataset *fit_datasets; // They too are in the simulation's arena.
    int fit_dataset_count;

    struct estimate estimate; // What the choice of a grid expects, and then what a check has found.
    bool has_verified;
};

// Makes the job one rank's part of a run. Call it before loading.
bool job_join(diff1d_job *job, const struct transport *transport);

// Every public call goes through job_perform(), which checks that it may come now, and makes
// numbers read and print alike in any locale.
enum job_stage { LOADING, SETTING, SOLVING, FINAL };
typedef bool job_action(diff1d_job *job, const void *argument);
diff1d_status job_perform(diff1d_job *job, enum job_stage stage, job_action *act,
                          const void *argument);

// Drops the simulation and its results.
void job_forget_simulation(diff1d_job *job);

// Goes back to the start time. That also clears a stop, and the failure of an earlier solve.
void job_rewind(diff1d_job *job);

// Refuses to solve a loaded result in memory.
bool job_refuse_resumed(diff1d_job *job);

// Solves the planned simulation to its end, in memory.
bool job_solve(diff1d_job *job);

// Drops the config too, and makes the document afresh from the input.
bool job_parse(diff1d_job *job);

// The second half of that alone.
bool job_make_document(diff1d_job *job);

// Reads the config for a call that writes a file, and gives the lock that file's name.
bool job_name_file(diff1d_job *job);
struct file_run job_file_run(diff1d_job *job);

// These set `config`, and `simulation` with its plan, unless that has been done.
bool job_read(diff1d_job *job);
bool job_plan(diff1d_job *job);

// Sets `simulation`, not yet planned. It chooses the grid if the config leaves that open.
bool job_create_simulation(diff1d_job *job);

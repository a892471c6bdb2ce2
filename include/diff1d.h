// diff1d as a library: load a config, change it, and run it into a file or solve it in memory.
//
// No function prints, exits or installs a signal handler. A job belongs to one thread at a time,
// except for diff1d_stop(). A handler must not change its job. Jobs share only a lock around HDF5.
// Calls and their handlers run in the C locale and the default floating-point environment. A
// process may fork while none of its calls is under way.
#ifndef DIFF1D_H
#define DIFF1D_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define DIFF1D_VERSION "2.0.0"

// The first three are also the command's exit codes.
typedef enum diff1d_status {
    DIFF1D_OK = 0,
    DIFF1D_FAILED = 1,    // The run failed. Snapshots taken before that are kept.
    DIFF1D_BAD_INPUT = 2, // Nothing ran, and no file was touched.
    DIFF1D_STOPPED = 3    // Snapshots taken so far are kept, and the run can be resumed.
} diff1d_status;

typedef enum diff1d_topic {
    DIFF1D_WARNING,
    DIFF1D_REPORT, // What diff1d_check() or diff1d_fit() found.
    DIFF1D_NEWS    // A run's first line, and its summary.
} diff1d_topic;

typedef struct diff1d_job diff1d_job;
typedef struct diff1d_snapshot diff1d_snapshot;

// Both are called on the thread that runs the job. Text has no final newline. `seconds_left` is
// infinite while it cannot be told. It is NaN while the grid is chosen, with a fraction of 0, and
// while the result is checked, with a fraction of 1.
typedef void diff1d_message_handler(void *context, diff1d_topic topic, const char *text);
typedef void diff1d_progress_handler(void *context, double fraction, double updates_per_second,
                                     double seconds_left);

// Called on the thread that runs the job, once a snapshot has been written; the solver waits for
// it. A result other than 0 stops the run there. The snapshot is valid only during the call.
typedef int diff1d_snapshot_handler(void *context, const diff1d_snapshot *snapshot);

// DIFF1D_VERSION, as the library was built.
const char *diff1d_version(void);

// NULL if there is no memory.
diff1d_job *diff1d_create(void);
void diff1d_destroy(diff1d_job *job);

// Load one of these, once: a config file, a config's text, or a result to continue or extend.
diff1d_status diff1d_load_file(diff1d_job *job, const char *path);
diff1d_status diff1d_load_text(diff1d_job *job, const char *config);
diff1d_status diff1d_load_result(diff1d_job *job, const char *path);

// Loads a config's text as if it were the file at `path`. Its input files are found from there.
diff1d_status diff1d_load_text_as(diff1d_job *job, const char *config, const char *path);

// The text of the config that was loaded, in UTF-8; or NULL.
const char *diff1d_config_text(const diff1d_job *job);

// Sets one key, as in "time.dt=0.1". An empty value removes the key.
diff1d_status diff1d_override(diff1d_job *job, const char *assignment);

void diff1d_on_message(diff1d_job *job, diff1d_message_handler *handler, void *context);
void diff1d_on_progress(diff1d_job *job, diff1d_progress_handler *handler, void *context);

void diff1d_on_snapshot(diff1d_job *job, diff1d_snapshot_handler *handler, void *context);

// Reads a dataset of the result, such as "time", "x", "u" or "mean": the snapshot's row if it has a
// row per time, else all of it. Returns the number of values, and stores them if `room` is at least
// that. Returns -1 if there is no such dataset.
int64_t diff1d_read(const diff1d_snapshot *snapshot, const char *name, double *values,
                    int64_t room);

// Call one of these, once. diff1d_finish() makes a finished file of a loaded .part file.
diff1d_status diff1d_check(diff1d_job *job);
diff1d_status diff1d_run(diff1d_job *job);
diff1d_status diff1d_finish(diff1d_job *job);

// Or this: finds the parameters of [fit], and runs with them. If it does not converge, or is
// stopped, it still writes the best run so far.
diff1d_status diff1d_fit(diff1d_job *job);

// Solving in memory. These calls write no file, and may be repeated in any order after loading a
// config. The first three go back to the start time, which also clears a stop or the failure of an
// earlier solve.
diff1d_status diff1d_reset(diff1d_job *job);

// Gives an entry of [parameters] a new value. Parameters that are defined by it follow.
diff1d_status diff1d_set_parameter(diff1d_job *job, const char *name, double value);

// Gives numbers in place of a key, for solving in memory. They are copied, and must be finite.
//   "parameters.NAME"  One value. The parameter is then neither swept nor fitted. It is an error if
//                      no formula uses it.
//   "sweep.NAME"       A value per member. Parameters that are given this way change together.
//   "initial.FIELD"    A value for each entry of an unstrided "x".
//   "profile.FIELD"    A start for any grid: all its x, and then their values.
//   "table.NAME"       The arguments of all rows, and then their values.
diff1d_status diff1d_give(diff1d_job *job, const char *key, const double *values, int64_t count);

// Drops all overrides, parameters and numbers that were given, and any failure since loading.
diff1d_status diff1d_clear(diff1d_job *job);

// Solves from the start to the end, and keeps every snapshot.
diff1d_status diff1d_solve(diff1d_job *job);

// Finds the parameters of [fit], and solves with them. The datasets then include those of the group
// /fit, such as "fit/covariance". If it does not converge it fails, but keeps the best solve.
diff1d_status diff1d_solve_fit(diff1d_job *job);

// Advances to a later time, up to the config's end, and keeps one snapshot there. If the job is at
// that time already, nothing changes. If it fails or is stopped, "time" is NaN. It may be called
// again after it has refused a time, or has reported that members of a sweep failed.
diff1d_status diff1d_advance_to(diff1d_job *job, double time);

// Values in C order. The axes are those of the file: time, member and x, as far as it has them.
typedef struct diff1d_array {
    const double *values;
    int64_t size; // The number of values.
    int rank;
    int64_t shape[3];
} diff1d_array;

// A dataset of the last solve or advance, such as "time", "x", "u" or "mean", or the one number
// "estimated_error", which is NaN if there is no estimate. The job owns the values until any call
// that changes it. Returns DIFF1D_BAD_INPUT if there is no such dataset, and leaves the job as it
// is.
diff1d_status diff1d_get(const diff1d_job *job, const char *name, diff1d_array *array);

// What a file would say about a dataset.
typedef struct diff1d_dataset {
    const char *name;
    const char *unit; // NULL if there is none.
    const char *axes; // Their names, separated by spaces.
    const char *type; // "float64", "float32", "int64" or "int32". In memory all values are doubles.
    int is_swept;     // It holds a parameter's value for each member.
    diff1d_array array;
} diff1d_dataset;

// Returns the number of datasets of the last solve or advance, and describes the first `room`.
int diff1d_list(const diff1d_job *job, diff1d_dataset *datasets, int room);

// What a column of a fit holds: the name of a dataset, or a formula of the config. That may be
// "time" for "fit/SET/argument", and "mean" for "fit/SET/measured". "fit/SET/fitted" has one only
// if its values are those of the last solve. NULL if there is none.
const char *diff1d_formula(const diff1d_job *job, const char *name);

// The path of each file that the last solve depends on, besides the config, such as a table's. NULL
// after the last.
const char *diff1d_input_file(const diff1d_job *job, int index);

// Ends a run early; a second call also drops the snapshots that wait to be written. Safe in a
// signal handler and from any thread.
void diff1d_stop(diff1d_job *job);

// Why the job failed, or "". After a failure, every call returns that same status,
// except as said of solving in memory.
const char *diff1d_error(const diff1d_job *job);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif

// How all members are to be run: the config's [time], [output], [units] and [run].
#pragma once

#include "base/machine.h"
#include "model/model.h"
#include "model/timing.h"

enum device { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU, DEVICE_REFERENCE };
static const char *const DEVICE_NAMES[] = {"auto", "gpu", "cpu", "reference", NULL};

enum { MAX_THREADS = 1024 };

// A twin differs from the first member of its sweep by this part of one parameter. The curvature
// and the rounding then each leave about six digits of the derivative.
enum { MAX_TWINS = 8 };
#define TWIN_MOVE 1e-6

struct output_options {
    const char *path;
    bool overwrite;
    int64_t stride;
    bool stores_field;
    bool stores_measures; // A comparison run does, to tell what their errors do to the series.
    const bool *kept;     // For each series and then each field; NULL if all are.
    // In a sweep, the first row after the event that ends a member shows it as it was then.
    bool shows_endings;
    const int *derivatives; // The parameters' slots.
    int derivative_count;
    int value_bytes;
    const char *x_unit, *time_unit; // NULL for none.
};

static inline bool output_keeps(const struct output_options *output, int quantity) {
    return !output->kept || output->kept[quantity];
}

struct options {
    struct timing timing;
    struct schedule schedule; // The timing's, unless this is a comparison run or a part of a fit.
    const char *step_origin;  // Where the config fixes dt.
    struct quantity method;   // Its text is the name; methods/method.h looks it up.
    bool is_steady;   // The schedule then has one nominal interval, and the run ends at its start.
    bool is_periodic; // The schedule spans one period.
    double tolerance;
    struct output_options output;
    enum device device;
    int real_bytes;    // Of the field.
    int threads;       // 0 for the default.
    double gpu_memory; // Infinite for no cap.
    bool verifies;
    // The members after the first are its twins. Implicit steps then take them as a team, on one
    // core, and a twin that they cannot take fails.
    bool has_twins;

    double grid_tolerance;
    bool has_default_tolerance;  // The config gives no grid.tolerance.
    bool time_tolerance_is_free; // The config leaves it to the choice of a grid.
    bool grid_is_enough;         // All of it was chosen, and it met the tolerance.
    double trial_steps;          // Those of a member on the chosen grid; 0 if they are not known.
    bool has_default_snapshots;
    const struct layer_grid *grids; // For each layer, in place of the model's; or NULL.
    // For judging a run that has been solved: the time of each event, or
    // infinity. NULL for a run that is to be solved.
    const double *event_times;
};

// Gives the options the schedule that follows from these values, which are as for model_bind().
bool options_reschedule(struct options *options, const struct model *model, const double *values,
                        struct arena *arena);

// run.threads, or by default this process's share of cores that `sharers` processes use.
static inline int options_threads(const struct options *options, int sharers) {
    return options->threads ? options->threads : (int)min64(machine_cores(sharers), MAX_THREADS);
}

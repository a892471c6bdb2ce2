// A whole problem: what the config says, and what the model derives from it. All of it lives in
// one arena. Once a run starts nothing here changes but `field`, so every thread may read it.
#pragma once

#include "base/messenger.h"
#include "base/ranks.h"
#include "formula/program.h"
#include "model/body.h"
#include "model/ensemble.h"
#include "model/sampling.h"
#include "model/schedule.h"

enum method { METHOD_AUTO, METHOD_EXPLICIT, METHOD_IMPLICIT, METHOD_EXPONENTIAL };
enum device { DEVICE_AUTO, DEVICE_GPU, DEVICE_CPU, DEVICE_REFERENCE };

// Each ends in NULL.
extern const char *const METHOD_NAMES[], *const DEVICE_NAMES[], *const GEOMETRY_NAMES[];

// An absent quantity has NO_FORMULA.
struct boundary {
    struct quantity value, flux, h, ambient;
};

struct probe {
    const char *name;
    double x;
    // Set by readings_plan(): it lies in this interval of this layer, and its flux comes from
    // `intervals` intervals that begin at `first_node`.
    const struct layer *layer;
    int64_t interval, first_node;
    int intervals;
};

struct output_settings {
    const char *path;
    bool overwrite;
    int64_t stride;
    bool stores_field;
    int value_bytes;
    const char *x_unit, *time_unit, *u_unit; // NULL for none.
};

struct problem {
    struct arena *arena;
    const struct messenger *messenger;
    struct ranks *ranks; // Those that share this one chain, or NULL.

    // From the config:
    struct forest forest;
    struct body body;
    struct boundary boundaries[2];
    const char *initial_file, *initial_dataset; // NULL where formulas give the initial field.
    const double *initial_values;               // That file's, where members share them.
    struct ensemble ensemble;                   // With members, this problem is one of them.
    struct schedule schedule;
    const char *step_origin; // Where the config fixes dt.
    enum method method;
    double tolerance;
    struct probe *probes;
    int probe_count;
    struct output_settings output;
    enum device device;
    int real_bytes;
    int threads;
    double gpu_memory; // Infinite for no cap.

    // Set by laws_build():
    struct chain chain;
    struct program laws[LAW_COUNT]; // Empty where the form has no such law.

    struct program held_drift[2]; // The derivative of a held end's w by time.
    bool nonlinear;               // Some law is, in u.
    int law_registers;            // The most that any of them needs.

    // Also by laws_build(), and narrowed by stretch_plan() where ranks share the chain:
    struct span own;   // The points whose values and faults count here.
    struct span *held; // Where the field and the columns have values; NULL for everywhere.
    int held_count;

    // Set by tabulate(), in the user's units until tabulate_scale() has chosen the flow unit:
    double *columns[COLUMN_COUNT];
    const void *packed_columns[COLUMN_COUNT]; // The same, in the precision of enum column.
    double flow_unit;
    double whole_step; // The time that a leg's scale of 1 stands for.

    // Set by stability_survey():
    double stable_step;
    bool grows; // Somewhere a source or an inflow rises with u.

    // Set by initial_fill():
    void *field;            // w of each point, in the run's precision.
    double unheld_ends[2];  // w at the ends, before any was held.
    double lowest, highest; // Of u.

    struct sampling sampling;
};

static inline double field_value(const struct problem *problem, const void *field, int64_t point) {
    return problem->real_bytes == sizeof(float) ? ((const float *)field)[point]
                                                : ((const double *)field)[point];
}

static inline void field_store(const struct problem *problem, void *field, int64_t point,
                               double value) {
    if (problem->real_bytes == sizeof(float))
        ((float *)field)[point] = (float)value;
    else
        ((double *)field)[point] = value;
}

static inline double field_bytes(const struct problem *problem) {
    return (double)problem->body.points * problem->real_bytes;
}

static inline int64_t end_point(const struct problem *problem, enum side side) {
    return side == LEFT ? 0 : problem->body.points - 1;
}

static inline int held_count(const struct problem *problem) {
    return problem->held ? problem->held_count : 1;
}

static inline struct span held_span(const struct problem *problem, int index) {
    return problem->held ? problem->held[index] : (struct span){0, problem->body.points};
}

static inline int64_t member_count(const struct problem *problem) {
    return greatest(1, problem->ensemble.members);
}

// Threads worth starting for a loop over so many points.
static inline int loop_threads(const struct problem *problem, int64_t points) {
    return (int)least(problem->threads, 1 + points / 32768);
}

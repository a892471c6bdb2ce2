// What the model predicts for each measurement, at some points in the space of the parameters.
//
// Data sets with the same conditions are one *experiment*, and share their runs. For each, the
// points are the members of one sweep in memory, on all cores or the GPU. Where they cannot be,
// because their times differ or one of them is invalid, each is a run of its own on one core.
#pragma once

#include "discretize/system.h"
#include "driver/environment.h"
#include "fit/measurements.h"
#include "fit/panels.h"

struct experiment {
    struct config config;               // It stores only what was measured, and has its own grid.
    const struct data_definition *like; // Its first set, for the conditions.
    bool has[MAX_DATA_SETS];
    double *times; // Of all its measurements of series that have one, each once and in order.
    int64_t time_count;
    struct panels panels; // Over those times.
    bool finds_times;     // Some argument's times come from each solve.
    bool solves_apart;    // The points' runs have different ends, or none that a sweep can show.

    // Set by the solves:
    double most_steps; // Of one. A point that needs more counts as a failure.
    double seconds;    // What the last single one cost, as modelled_cost() counts.
    bool is_exact;     // Its results have no noise from chosen steps.
    bool has_twins;    // Its steps are implicit, and lead through time.
};

struct predictor {
    struct environment *environment;
    struct arena *arena;
    const struct config *config; // As it was given.
    const struct measurements *data;
    struct experiment *experiments;
    int experiment_count;
    int threads;
    bool is_rough;       // Its grids and steps serve only to come near the minimum.
    double *corrections; // They are added to each prediction, if there are any; see refine.c.

    // Set by the solves:
    int64_t solves;
    struct error failure; // Why a point last failed.
};

// NOLINTBEGIN(bugprone-macro-parentheses): the loop declares its argument.
#define EACH_EXPERIMENT(predictor, each)                                                           \
    for (struct experiment *each = (predictor)->experiments;                                       \
         each < (predictor)->experiments + (predictor)->experiment_count; each++)
// NOLINTEND(bugprone-macro-parentheses)

// Whether a profile or an outcome is taken at the event of time.until. Otherwise a fit's runs go on
// through that.
static inline bool fit_ends_at_event(const struct model *model, const struct fit_definition *fit) {
    bool wants_last = false;
    for (int s = 0; s < fit->set_count; s++)
        wants_last |= fit->sets[s].kind != SET_SERIES && !fit->sets[s].time.formula;
    return wants_last && model->until != NO_NAME;
}

static inline bool predictor_is_exact(const struct predictor *predictor) {
    bool is_exact = true;
    EACH_EXPERIMENT(predictor, each)
        is_exact &= each->is_exact;
    return is_exact;
}

bool predictor_open(struct predictor *predictor, const struct config *config,
                    const struct measurements *data, struct environment *environment,
                    struct arena *arena);

// One whose experiments can be changed without changing the original's.
bool predictor_copy(struct predictor *copy, const struct predictor *original);

// `values` gets a vector for each point in turn, which begins with NaN if the point has failed.
// False if the fit cannot go on, with the reason in the environment's error.
bool predict(struct predictor *predictor, const struct point *points, int count, double *values);

// Whether predict_changes() can be used. That is known after the first prediction.
bool predictor_has_twins(const struct predictor *predictor);

// The same for points that are twins of a leader; see backend/cpu/twin_stages.h. Each vector is the
// change from the leader's, and begins with NaN if the twin is lost.
bool predict_changes(struct predictor *predictor, const struct point *leader,
                     const struct point *twins, int count, double *changes);

// Binds a system only to look at its mesh. `values` may be NULL, and then it fails.
bool experiment_bind(const struct experiment *experiment, const double *values,
                     struct system *system);

// Whether the model can be built there. It does not solve.
bool predictor_accepts(const struct predictor *predictor, const struct point *point);

// Chooses the grids for this point, if the config leaves those open. Warnings go to `messenger`.
bool predictor_choose_grids(struct predictor *predictor, const struct point *point,
                            const struct messenger *messenger);

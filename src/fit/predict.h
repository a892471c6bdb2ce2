// What the model predicts for each measurement, at some points in the space of the parameters.
//
// The points are the members of one sweep in memory, on all cores or the GPU. Where they cannot be,
// because their times differ or one of them is invalid, each is a run of its own on one core.
#pragma once

#include "config/config.h"
#include "driver/environment.h"
#include "fit/measurements.h"
#include "fit/panels.h"

// A value for each fitted parameter.
struct point {
    double values[MAX_FITTED];
};

struct predictor {
    struct environment *environment;
    struct arena *arena;
    struct config config; // It stores only what was measured.
    const struct measurements *data;
    double *times; // Of all the measurements of series, each once and in order.
    int64_t time_count;
    struct panels panels; // Over those times.
    bool solves_apart;    // The points cannot be one sweep.
    int threads;

    // Set by the solves:
    int64_t solves;
    double most_steps;    // Of one. A point that needs more counts as a failure.
    bool is_exact;        // Its results have no noise from chosen steps.
    struct error failure; // Why a point last failed.
};

// Whether a profile was measured at the event of time.until. Otherwise a fit's runs go on through
// that.
static inline bool fit_ends_at_event(const struct model *model) {
    bool has_last_profile = false;
    for (int s = 0; s < model->fit.set_count; s++)
        has_last_profile |=
            model->fit.sets[s].series == NO_NAME && !model->fit.sets[s].time.formula;
    return has_last_profile && model->until != NO_NAME;
}

bool predictor_open(struct predictor *predictor, const struct config *config,
                    const struct measurements *data, struct environment *environment,
                    struct arena *arena);

// `values` gets a vector for each point in turn, which begins with NaN if the point has failed.
// False if the fit cannot go on, with the reason in the environment's error.
bool predict(struct predictor *predictor, const struct point *points, int count, double *values);

// Whether the model can be built there. It does not solve.
bool predictor_accepts(const struct predictor *predictor, const struct point *point);

// Chooses the grid for this point, if the config leaves that open.
bool predictor_choose_grid(struct predictor *predictor, const struct point *point, bool warns);

// As for system_bind(). NULL if there is no memory.
const double *point_parameters(const struct point *point, const struct model *model,
                               struct arena *arena);

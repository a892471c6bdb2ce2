// Finds the parameters with which a model best matches measurements, by least squares. The files
// here go in this order:
//
//     measurements.c   the data, with arguments.c
//     predict.c        the model's values for them, from batch.c, observe.c and profile.c
//     search.c         starts within the bounds
//     jacobian.c       the derivatives
//     descend.c        from a start to a minimum
//     weights.c        how much wild rows, priors and smoothness count
//     refine.c         a grid and steps that are fine enough
//     outcome.c        the errors, by statistics.c, and the results
//     cautions.c       what the user should not trust
//     report.c         all that in words
#pragma once

#include "fit/descend.h"
#include "fit/statistics.h"

// What a finer grid, or shorter steps, would do to the fit.
struct refinement {
    double size;  // The weighted length of the change in the predictions; 0 if it was not tried.
    double shift; // The largest in any parameter, in its standard errors.
    int worst;    // That parameter.
    struct error failure; // Why the finer solve failed, if it did.
    bool has_corrected;   // It has changed the predictor's corrections.
};

enum refined { REFINED_STEPS, REFINED_GRID, REFINED_COUNT };

struct fit {
    const struct config *config;
    struct measurements data;
    struct predictor predictor; // Its experiments have the grids, if those were chosen.
    struct jacobian jacobian;
    struct position best;
    struct descent_log log;
    bool keeps_grid; // It was stopped, or its point may be too extreme to choose another for.

    // Set by fit_weigh(), at the best position:
    struct normal normal;
    double freedom; // The degrees of freedom that the data have left.
    double scatter; // Of the weighted residuals: the root of the reduced chi-square.
    double smoothings[MAX_FITTED_CURVES];

    struct refinement refinements[REFINED_COUNT];
    struct fit_outcome outcome;
    double seconds;
};

// True if it has an outcome, which it has even if it did not converge or was stopped. It leaves no
// error then. A fit must not move, and lives in the arena, whose error is the environment's.
bool fit_find(struct fit *fit, const struct config *config, struct environment *environment,
              struct arena *arena);

// Gives a warning for each reason to distrust the outcome.
void fit_caution(struct fit *fit);

void fit_report(const struct fit *fit);

// The parts of fit_find(). The first two are in weights.c. One sets the weights for the first
// descent. The other sets them for the best position, at which the Jacobian must be known.
bool fit_begin_weights(struct fit *fit);
bool fit_weigh(struct fit *fit);

// Whether it is diff1d that chooses that.
static inline bool fit_chooses(const struct fit *fit, enum refined what) {
    return what == REFINED_GRID ? model_chooses_grid(&fit->config->model)
                                : fit->config->options.time_tolerance_is_free &&
                                      !fit->config->options.schedule.fixed;
}

// Measures the `refinements`. Returns whether it has then improved the predictions.
bool fit_refine(struct fit *fit, bool may_refine);

// Sets the outcome.
bool fit_conclude(struct fit *fit);

// By which a chosen grid and chosen steps together may move a parameter, in its standard errors.
#define LARGEST_SHIFT (1.0 / 3)

static inline double fit_slope(const struct fit *fit, int j) {
    return coordinate_slope(&fit->jacobian.coordinates[j], fit->best.point.values[j]);
}

// It is infinite if the data say nothing of the parameter.
double fit_error(const struct fit *fit, int j);

static inline double fit_correlation(const struct fit *fit, int i, int j) {
    return normal_row(&fit->normal, i)[j] / sqrt(normal_row(&fit->normal, i)[i]) /
           sqrt(normal_row(&fit->normal, j)[j]) * copysign(1, fit_slope(fit, i)) *
           copysign(1, fit_slope(fit, j));
}

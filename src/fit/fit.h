// Finds the parameters with which a model best matches measurements, by least squares. The files
// here go in this order:
//
//     measurements.c   the data
//     predict.c        the model's values for them, from batch.c and profile.c
//     search.c         starts within the bounds
//     jacobian.c       the derivatives
//     descend.c        from a start to a minimum
//     statistics.c     the errors
//     cautions.c       what the user should not trust
//     report.c         all that in words
#pragma once

#include "fit/descend.h"
#include "fit/statistics.h"

struct fit {
    struct measurements data;
    struct predictor predictor; // Its config has the grid, if one was chosen.
    struct jacobian jacobian;
    struct position best;
    struct descent_log log;
    struct normal normal; // At the best position, if the Jacobian is known there.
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

static inline int64_t fit_degrees_of_freedom(const struct fit *fit) {
    return fit->data.count - fit->outcome.count;
}

static inline double fit_correlation(const struct fit *fit, int i, int j) {
    return fit->normal.inverse[i][j] / sqrt(fit->normal.inverse[i][i]) /
           sqrt(fit->normal.inverse[j][j]) *
           copysign(1, coordinate_slope(&fit->jacobian.coordinates[i], fit->outcome.values[i])) *
           copysign(1, coordinate_slope(&fit->jacobian.coordinates[j], fit->outcome.values[j]));
}

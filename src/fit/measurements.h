// What a fit is to match, as one vector. The data sets come first, one after another. Then each
// prior has a row, and each inner knot of a curve has one for the curvature there, which should be
// 0.
#pragma once

#include "config/config.h"
#include "output/fit_group.h"

enum { MAX_MEASUREMENTS = 10000000 };

// A value for each fitted parameter.
struct point {
    double values[MAX_FITTED];
};

struct measurements {
    const struct fit_definition *definition;
    struct data_set *sets;           // Their fitted values and residuals are still to be set.
    struct span rows[MAX_DATA_SETS]; // Of each set, in the vector.
    const int *lines[MAX_DATA_SETS]; // Of each row, in its file.
    // The time of each row of a series. NULL if only a solve can tell when its argument comes.
    const double *times[MAX_DATA_SETS];
    struct span priors, curvatures[MAX_FITTED_CURVES];
    int64_t observed, count; // The rows of the sets; and all.
    double *measured;
    double *given_weights; // 1 over each standard deviation, or else 1.
    double *weights;       // Those that count now; see weights.h.
    double spread;         // measurements_spread() of the measured values.
};

// Reads the files into `sets`, and refuses data that lie outside the run's times or its body.
bool measurements_read(struct measurements *data, struct data_set *sets,
                       const struct config *config, const struct messenger *messenger,
                       struct arena *arena);

// For sets that are outcomes. Row 0 is spare, and each has one of the others.
bool measurements_of_outcomes(struct measurements *data, const struct fit_definition *definition,
                              struct arena *arena);

// Fills in the rows of a prediction that follow from the point alone.
void measurements_complete(const struct measurements *data, const struct point *point,
                           double *values);

// The weighted length of a vector's differences from each set's mean. It is that of the vector
// itself if those are 0.
double measurements_spread(const struct measurements *data, const double *values);

// The least standard deviation of any set, over that set's range. Infinite if none are given.
double measurements_precision(const struct measurements *data);

// The sum of the squared, weighted differences from the measured values.
double measurements_chi_square(const struct measurements *data, const double *values);

struct point point_of_guesses(const struct fit_definition *fit);

// As for system_bind(), with the conditions of a set. `set` may be NULL. NULL on failure.
double *point_parameters(const struct point *point, const struct model *model,
                         const struct data_definition *set, struct arena *arena);

// Whether a formula's value for a set changes as the fit goes on.
bool depends_on_fitted(const struct model *model, const struct data_definition *set, formula root);

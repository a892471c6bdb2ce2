// The outcome of a fit, and the group /fit that holds it; docs/fitting.md describes that.
#pragma once

#include "model/fit.h"
#include "output/h5.h"

enum data_column {
    DATA_ARGUMENT,
    DATA_MEASURED,
    DATA_FITTED,
    DATA_RESIDUAL,
    DATA_DEVIATION,
    DATA_COLUMNS
};
extern const char *const DATA_COLUMN_NAMES[DATA_COLUMNS];

// Its rows are in the order of the data file.
struct data_set {
    const char *name;
    int64_t count;
    double *columns[DATA_COLUMNS]; // The deviations are NULL if the file has none.
};

enum curve_column { CURVE_ARGUMENT, CURVE_VALUE, CURVE_ERROR, CURVE_COLUMNS };
extern const char *const CURVE_COLUMN_NAMES[CURVE_COLUMNS];

struct found_curve {
    const char *name;
    int64_t count;
    double *columns[CURVE_COLUMNS];
    double smoothing;
};

// A parameter or a result.
struct found_number {
    const char *name;
    double value, error;
};

struct fit_outcome {
    int count; // Of the named parameters.
    struct found_number parameters[MAX_NAMED];
    double covariance[MAX_NAMED * MAX_NAMED]; // Its rows have `count` entries.
    int result_count;
    struct found_number *results;
    int curve_count;
    struct found_curve curves[MAX_FITTED_CURVES];
    int set_count;
    struct data_set sets[MAX_DATA_SETS];
    double reduced_chi_square;
    bool converged;
    const char *reason; // Why it stopped.
};

// Call these between h5_enter() and h5_leave(). Reading gives NULL if the group is damaged.
bool fit_group_write(hid_t file, const struct fit_outcome *fit, struct arena *arena);
const struct fit_outcome *fit_group_read(hid_t file, struct arena *arena);

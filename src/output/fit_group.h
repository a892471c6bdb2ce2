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

struct fit_outcome {
    int count;
    const char *names[MAX_FITTED];
    double values[MAX_FITTED], errors[MAX_FITTED];
    double covariance[MAX_FITTED * MAX_FITTED]; // Its rows have `count` entries.
    int set_count;
    struct data_set sets[MAX_DATA_SETS];
    double reduced_chi_square;
    bool converged;
    const char *reason; // Why it stopped.
};

// Call these between h5_enter() and h5_leave(). Reading gives NULL if the group is damaged.
bool fit_group_write(hid_t file, const struct fit_outcome *fit, struct arena *arena);
const struct fit_outcome *fit_group_read(hid_t file, struct arena *arena);

// What [fit], [data.NAME] and [goal] ask for. The measurements themselves are read only by a fit.
#pragma once

#include "formula/parse.h"
#include "model/table_request.h"

enum { MAX_NAMED = 32, MAX_KNOTS = 500, MAX_FITTED = MAX_NAMED + MAX_KNOTS };
enum { MAX_FITTED_CURVES = 8, MAX_DATA_SETS = 64 };

// A parameter of [fit], or a curve's value at one of its knots.
struct fitted {
    const char *name;
    double guess;
    double low, high; // Infinite where there is no bound.
    // A *prior* says what is known beforehand. Its deviation is 0 if there is none.
    double prior_mean, prior_deviation;
};

// An unknown function. It is a table whose values are fitted.
struct fitted_curve {
    const char *name;
    const double *knots;
    int first, count; // Its values among the fitted parameters.
    int table;
    double smoothing; // NaN if it is to be chosen.
};

// The value that a parameter has for one data set.
struct condition {
    int slot;
    struct quantity value;
};

enum set_kind {
    SET_SERIES,
    SET_PROFILE,
    SET_OUTCOME // One number: a series' last value, an event or a result.
};

struct data_definition {
    const char *name;
    enum set_kind kind;
    int series;   // Unless it is a profile. That of measurements has no name.
    int argument; // The series that they were taken against; NO_NAME for time.
    struct table_request table;
    struct quantity profile, time, blur; // With no time, the profile is that at the end.
    struct quantity goal;                // What an outcome is to be.
    struct condition *conditions;
    int condition_count;
    bool is_robust; // It has Huber's loss.
};

struct fit_definition {
    struct fitted *parameters; // The named ones, and then each curve's.
    int count, named_count;
    struct fitted_curve curves[MAX_FITTED_CURVES];
    int curve_count;
    struct data_definition *sets; // Either all are outcomes, or none is.
    int set_count;
};

static inline bool fit_has_goals(const struct fit_definition *fit) {
    return fit->set_count > 0 && fit->sets->kind == SET_OUTCOME;
}

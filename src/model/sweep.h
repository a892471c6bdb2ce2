// The members of a [sweep], and the values that their parameters take.
#pragma once

#include "base/text.h"

enum { MAX_MEMBERS = 1000000000, MAX_SWEPT = 100 };

enum spread {
    SPREAD_LINSPACE,
    SPREAD_LOGSPACE,
    SPREAD_UNIFORM,
    SPREAD_NORMAL,
    SPREAD_LOGNORMAL,
    SPREAD_LIST
};

struct swept {
    const char *name;
    enum spread spread;
    double a, b;          // The function's first two arguments.
    double low, high;     // The bounds of a draw, which may be infinite.
    bool is_zipped;       // It changes together with the others that have this flag.
    const double *values; // Of a list.
    int64_t count;        // The number of values of a list or a range.
    int64_t repeats;      // The number of consecutive members that share each value.
};

struct sweep {
    int64_t members; // 0 for a single run.
    struct swept *parameters;
    int count;
    int64_t samples; // Each combination of the lists has this many draws, and the same ones.
    uint64_t seed;
    // A sweep that diff1d makes for itself has no swept parameters, but this. For each member in
    // turn it has a value for each of the model's parameters, as for model_bind().
    const double *table;
};

static inline bool is_drawn(const struct swept *swept) {
    return swept->spread >= SPREAD_UNIFORM && swept->spread <= SPREAD_LOGNORMAL;
}

// The part of a normal or lognormal distribution that lies between its bounds.
double share_within_bounds(const struct swept *swept);

// A draw depends only on the seed, the parameter's name and the number of the sample.
double sweep_value(const struct sweep *sweep, int parameter, int64_t member);

// Each adds the member's number and parameters to a message, and does nothing for a single run.
void sweep_name_member(const struct sweep *sweep, int64_t member, struct text_buffer *text);
void sweep_blame(const struct sweep *sweep, int64_t member, struct error *error);

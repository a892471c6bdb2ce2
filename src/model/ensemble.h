// The members of a [sweep]. The code says "ensemble", since a sweep is a pass over a chain here.
#pragma once

#include "base/arena.h"

enum { MOST_MEMBERS = 1000000000, MOST_SWEPT = 100 };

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
    const double *values; // Of a list.
    int64_t count;        // Of the values of a list or a range,
    int64_t repeats;      // each of which serves so many members in a row.
};

struct ensemble {
    int64_t members; // 0 for a single run.
    struct swept *parameters;
    int count;
    uint64_t seed;

    // Known once all members have been seen:
    bool moves_grid;
    bool keeps_state; // For some member, /u does not give w back to the bit.
};

static inline bool is_drawn(const struct swept *swept) {
    return swept->spread >= SPREAD_UNIFORM && swept->spread <= SPREAD_LOGNORMAL;
}

// A draw depends only on the seed, the parameter's name and the member.
double ensemble_value(const struct ensemble *ensemble, int parameter, int64_t member);

// Adds to a failure which member it was.
void ensemble_blame(const struct ensemble *ensemble, int64_t member, struct error *error);

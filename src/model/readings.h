// The time series: from a back end's measurement to the numbers that the user sees.
#pragma once

#include "model/problem.h"

// Each probe's u and flux follow these.
enum reading {
    READING_MIN,
    READING_MAX,
    READING_MEAN,
    READING_TOTAL,
    READING_INFLOW,                         // Left, then right.
    READING_UPTAKE = READING_INFLOW + 2,    // Likewise.
    READING_NEXT_STEP = READING_UPTAKE + 2, // These four are struct controller.
    READING_LOW,
    READING_HIGH,
    READING_STEPS,
    READING_PROBES
};

// What one row's readings need of the row before.
struct history {
    double uptake[2];
    double end_w[2];
};

// Places the probes, and plans the sampling with the points that they watch.
bool readings_plan(struct problem *problem);

int readings_count(const struct problem *problem);

// The dataset of a reading, from `name`, a buffer of READING_NAME_BYTES; NULL if it is not stored.
enum { READING_NAME_BYTES = 160 };
const char *reading_name(const struct problem *problem, int reading, char *name);
bool reading_is_u(int reading);

static inline bool reading_is_public(int reading) {
    return reading < READING_NEXT_STEP || reading >= READING_PROBES;
}

// Whether the problem's field, with this summary, is the one that gave the stored min, max and
// mean. Damage to raw data escapes HDF5's checksums, but not this.
bool readings_match(const struct problem *problem, struct summary summary, const double *stored);

// Fills `values` for the row at time t, and moves the history on. Fails on a fault, or a field
// that is not finite; `earlier` is the time of the row before.
bool readings_take(const struct problem *problem, const struct measurement *measurement,
                   double earlier, double t, struct history *history, double *values,
                   struct error *error);

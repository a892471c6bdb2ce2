// One solve in memory for predict.c: of one point, or of several with the same times.
#pragma once

#include "driver/simulation.h"
#include "fit/predict.h"
#include "output/memory.h"

// What follows from a point's parameters, beside its system.
struct observer {
    double times[MAX_DATA_SETS], blurs[MAX_DATA_SETS]; // Of each profile.
    struct program profiles[MAX_DATA_SETS];
    double end;
    struct forest formulas;
};

struct fit_batch {
    const struct predictor *predictor;
    struct environment environment;
    struct arena arena;
    struct config config;
    const double *parameters;  // Of a single point.
    struct observer *observer; // Of the first point.
    struct panels panels;      // The predictor's, or none if it stops at every measured time.
    struct simulation *simulation;
    struct memory_sink memory;
};

// Prepares to stop at the measured times, and at the profiles' times. A batch
// must not move once it is open. Failures go to its own environment; close it in any case.
bool batch_open(struct fit_batch *batch, const struct predictor *predictor,
                const struct point *points, int count);
bool batch_solve(struct fit_batch *batch, int threads);
void batch_close(struct fit_batch *batch);

// A member's values for the measurements of a series, or of a profile.
bool batch_series(const struct fit_batch *batch, int member, int set, double *values,
                  struct arena *arena);
bool batch_profile(const struct fit_batch *batch, int member, const struct observer *observer,
                   int set, double *values, struct arena *arena);

// Refuses a time or a blur that is out of range.
bool observer_open(struct observer *observer, const struct config *config,
                   const struct point *point, struct arena *arena);

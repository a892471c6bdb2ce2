// One solve in memory for predict.c: of one point, or of several with the same times.
#pragma once

#include "driver/simulation.h"
#include "fit/arguments.h"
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
    const struct experiment *experiment;
    struct environment environment;
    struct arena arena;
    struct config config;
    const double *parameters;  // Of a single point.
    struct observer *observer; // Of the first point.
    struct panels panels;      // The experiment's, or none if it stops at every measured time.
    double *found_stops;       // Round the times at which arguments reach their measured values.
    int64_t found_count;
    struct simulation *simulation;
    struct memory_sink memory;
};

// When a measured time comes in the run. Data of a periodic state may span many periods.
static inline double batch_time(const struct fit_batch *batch, double time) {
    double start = batch->experiment->config.options.schedule.start;
    return batch->config.options.is_periodic
               ? start + floored_remainder(time - start, batch->observer->end - start)
               : time;
}

// Prepares to stop at the measured times, and at the profiles' times. A batch must not move once it
// is open. Failures go to its own environment; close it in any case.
bool batch_open(struct fit_batch *batch, const struct predictor *predictor,
                const struct experiment *experiment, const struct point *points, int count);
bool batch_solve(struct fit_batch *batch, int threads);
void batch_close(struct fit_batch *batch);

// Puts a member's predictions for the experiment's sets into their rows of `values`. This and the
// next are in observe.c.
bool batch_observe(const struct fit_batch *batch, int member, const struct point *point,
                   double *values, struct arena *arena);

// How a set's argument goes in a member.
bool batch_course(const struct fit_batch *batch, int member, int set, struct course *course,
                  struct arena *arena);

// Refuses a time or a blur that is out of range.
bool observer_open(struct observer *observer, const struct fit_batch *batch,
                   const struct point *point, struct arena *arena);

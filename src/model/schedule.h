// When snapshots are taken, and the steps between them. Every time is computed from a count, never
// summed, so nothing drifts and any row can be found without the rows before it.
#pragma once

#include "base/arena.h"
#include "numerics/chain.h"

enum cadence {
    CADENCE_EVERY,    // So many steps apart.
    CADENCE_INTERVAL, // So much time apart.
    CADENCE_COUNT,    // So many, evenly spaced.
    CADENCE_LOG,      // So many, evenly spaced in the logarithm.
    CADENCE_TIMES
};

// Counts beyond this are not exact in a double.
#define LARGEST_COUNT 9007199254740992.0
enum { MOST_LISTED_TIMES = 10000000 };

struct schedule {
    double start, end;
    double dt;  // Steps end at start + n * dt. 0 where the method has no such lattice.
    bool fixed; // The config fixes dt, so snapshots by count fall on whole steps.
    enum cadence cadence;
    int64_t count; // For CADENCE_EVERY, CADENCE_COUNT and CADENCE_LOG.
    double interval;
    double *times; // Increasing, and strictly between start and end once completed.
    int64_t time_count;
    int64_t rows; // Set by schedule_complete(): snapshots, with the start and the end.
};

// A time, and where it lies among the steps.
struct moment {
    double time;
    int64_t step; // Whole steps up to it.
    bool inside;  // It splits the next step.
};

bool schedule_complete(struct schedule *schedule, struct arena *arena);

// A time within rounding of a step's end counts as that end: 0.3 is three steps of 0.1.
struct moment schedule_locate(const struct schedule *schedule, double time);
struct moment schedule_moment(const struct schedule *schedule, int64_t row);

// Where the way to a row begins: the time of the row before, or for row 0 its own.
static inline double schedule_time_before(const struct schedule *schedule, int64_t row) {
    return schedule_moment(schedule, greatest(row - 1, 0)).time;
}

// The time that row would have if the cadence went on past the end; infinite if it cannot.
double schedule_continue(const struct schedule *schedule, int64_t row);

// At least the longest time between two snapshots.
double schedule_longest_gap(const struct schedule *schedule);

// Whether `time` comes after `earlier` by more than rounding.
bool schedule_separates(const struct schedule *schedule, double earlier, double time);

enum { MOST_LEGS = 3 };

// The steps from one moment to a later one: the rest of a split step, whole steps, and the first
// part of another. With no lattice it is one stride. Scales are in units of `whole_step`. There is
// always a leg, if only an empty one. Returns how many.
int schedule_legs(const struct schedule *schedule, struct moment from, struct moment to,
                  double whole_step, struct leg legs[MOST_LEGS]);

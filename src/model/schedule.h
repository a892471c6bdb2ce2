// When snapshots are taken, and the steps between them. Every time is computed from a count, never
// summed, so nothing drifts and any row can be found without the rows before it.
#pragma once

#include "base/arena.h"
#include "formula/enclosure.h"
#include "numerics/steps.h"

enum cadence {
    CADENCE_EVERY,    // So many steps apart.
    CADENCE_INTERVAL, // So much time apart.
    CADENCE_COUNT,    // So many, evenly spaced.
    CADENCE_LOG,      // So many, evenly spaced in the logarithm.
    CADENCE_TIMES
};

// Counts beyond this are not exact in a double.
#define LARGEST_COUNT 9007199254740992.0
enum { MAX_LISTED_TIMES = 10000000 };

struct schedule {
    double start, end;
    double dt;  // Steps end at start + n * dt. It is 0 if the method has no fixed step.
    bool fixed; // The config fixes dt, so snapshots by count fall on whole steps.
    enum cadence cadence;
    int64_t count; // For CADENCE_EVERY, CADENCE_COUNT and CADENCE_LOG.
    double interval;
    double *times; // Increasing, and strictly between start and end once completed.
    int64_t time_count;
    int64_t rows; // Set by schedule_complete(): snapshots, with the start and the end.
};

bool schedule_complete(struct schedule *schedule, struct arena *arena);

double schedule_time(const struct schedule *schedule, int64_t row);

// A member's own time, when a run with the `common` span is at a time in or before a row.
double schedule_match(const struct schedule *own, struct bounds common, int64_t row, double time);

// Where a formula that is singular at the start is judged.
static inline double schedule_just_after_start(const struct schedule *schedule) {
    return schedule->start + 1e-6 * (schedule_time(schedule, 1) - schedule->start);
}

// The first row whose time is at least `time`, to within rounding; or else the last.
int64_t schedule_row_at(const struct schedule *schedule, double time);

// The number of rows up to the first, from `row` on, whose time is at least *until. It moves *until
// onto that row's time if it is within rounding of it, or beyond the end.
int64_t schedule_rows_until(const struct schedule *schedule, int64_t row, double *until);

// A time within rounding of a step's end counts as that end: 0.3 is three steps of 0.1.
struct instant schedule_locate(const struct schedule *schedule, double time);

// The time that a row would have if the cadence went on past the end; infinite if it cannot.
double schedule_continue(const struct schedule *schedule, int64_t row);

// At least the longest time between two snapshots.
double schedule_longest_gap(const struct schedule *schedule);

// At most the shortest, but for a last one that the end cuts short of an even cadence.
double schedule_shortest_gap(const struct schedule *schedule);

// Whether `time` comes after `earlier` by more than rounding.
bool schedule_separates(const struct schedule *schedule, double earlier, double time);

// The steps from one time to a later one, as up to three runs: the rest of a split step, whole
// steps, and the first part of another. With no fixed step it is one step. Returns the number of
// runs.
enum { MAX_RUNS = 3 };
int schedule_steps(const struct schedule *schedule, double from_time, double to_time,
                   double unit_step, struct steps runs[MAX_RUNS]);

#include "model/schedule.h"

#include <float.h>

// Without a fixed step, log spacing begins after this part of the run.
static const double LOG_BEGINNING = 1e-4;

// How far a time may be from where it was meant to be, after parsing and a few operations.
static double rounding(const struct schedule *schedule, double time) {
    return 4 * DBL_EPSILON * (fabs(schedule->start) + fabs(time));
}

static double step_end(const struct schedule *schedule, int64_t step) {
    return schedule->start + (double)step * schedule->dt;
}

struct instant schedule_locate(const struct schedule *schedule, double time) {
    if (schedule->dt == 0)
        return (struct instant){time, 0, true};
    double steps = (time - schedule->start) / schedule->dt;
    double nearest = round(steps);
    double slack = rounding(schedule, time) / schedule->dt + (nearest > 0 ? 1e-9 : 0);
    bool inside = fabs(steps - nearest) > slack;
    return (struct instant){time, (int64_t)(inside ? floor(steps) : nearest), inside};
}

bool schedule_separates(const struct schedule *schedule, double earlier, double time) {
    double slack = rounding(schedule, time) + 1e-13 * (time - schedule->start);
    return time - earlier > slack;
}

static double run_steps(const struct schedule *schedule) {
    struct instant end = schedule_locate(schedule, schedule->end);
    return end.inside ? (schedule->end - schedule->start) / schedule->dt : (double)end.step;
}

static double log_time(const struct schedule *schedule, int64_t row) {
    double progress =
        schedule->count > 1 ? (double)(row - 1) / (double)(schedule->count - 1) : (double)row;
    if (schedule->fixed)
        return schedule->start + round(pow(run_steps(schedule), progress)) * schedule->dt;
    return schedule->start + (schedule->end - schedule->start) * pow(LOG_BEGINNING, 1 - progress);
}

double schedule_continue(const struct schedule *schedule, int64_t row) {
    switch (schedule->cadence) {
    case CADENCE_EVERY:
        return schedule->start + (double)row * (double)schedule->count * schedule->dt;
    case CADENCE_INTERVAL:
        return schedule->start + (double)row * schedule->interval;
    case CADENCE_COUNT:
        return schedule->start +
               round((double)row * run_steps(schedule) / (double)schedule->count) * schedule->dt;
    case CADENCE_LOG: // A run of one step has no ratio to go on with.
        return schedule->fixed && run_steps(schedule) <= 1 ? INFINITY : log_time(schedule, row);
    default:
        return INFINITY;
    }
}

static bool list_log_times(struct schedule *schedule, struct arena *arena) {
    if (schedule->count > MAX_LISTED_TIMES)
        return refuse(arena->error, "log spacing takes at most %d snapshots. Ask for fewer",
                      MAX_LISTED_TIMES);
    schedule->time_count = schedule->count - 1;
    schedule->times = arena_array(arena, (size_t)schedule->time_count, sizeof(double));
    for (int64_t row = 1; schedule->times && row < schedule->count; row++)
        schedule->times[row - 1] = log_time(schedule, row);
    return schedule->times != NULL;
}

// Drops the listed times that repeat the start, the end or each other.
static void prune_times(struct schedule *schedule) {
    int64_t kept = 0;
    for (int64_t i = 0; i < schedule->time_count; i++) {
        double time = schedule->times[i];
        if (schedule_separates(schedule, kept ? schedule->times[kept - 1] : schedule->start,
                               time) &&
            schedule_separates(schedule, time, schedule->end))
            schedule->times[kept++] = time;
    }
    schedule->time_count = kept;
}

// Rows of an even cadence: those before the end, and the end.
static bool count_even_rows(struct schedule *schedule, struct error *error) {
    double apart = schedule->cadence == CADENCE_COUNT
                       ? (schedule->end - schedule->start) / (double)schedule->count
                       : schedule_continue(schedule, 1) - schedule->start;
    double estimate = ceil((schedule->end - schedule->start) / apart);
    if (!(estimate < 1e12) || apart < 8 * rounding(schedule, schedule->end))
        return refuse(error,
                      "snapshots %g apart are too many, or too close to tell apart at t = %g. Ask "
                      "for fewer in [output]",
                      apart, schedule->end);
    int64_t last = (int64_t)estimate + 1;
    struct instant end = schedule_locate(schedule, schedule->end);
    for (; last > 0; last--) {
        double time = schedule_continue(schedule, last);
        bool same_step = schedule->fixed && !end.inside && time <= schedule->end &&
                         schedule_locate(schedule, time).step == end.step;
        if (!same_step && schedule_separates(schedule, time, schedule->end))
            break;
    }
    if (schedule->cadence == CADENCE_COUNT)
        last = min64(last, schedule->count - 1);
    schedule->rows = last + 2;
    return true;
}

// Turns a number of snapshots into a number of steps or an interval, where that is exact.
static void simplify_count(struct schedule *schedule) {
    if (!schedule->fixed) {
        schedule->cadence = CADENCE_INTERVAL;
        schedule->interval = (schedule->end - schedule->start) / (double)schedule->count;
        return;
    }
    double steps = run_steps(schedule);
    if (steps <= (double)schedule->count || fmod(steps, (double)schedule->count) == 0) {
        schedule->cadence = CADENCE_EVERY;
        schedule->count = (int64_t)ceil(steps / (double)schedule->count);
    }
}

bool schedule_complete(struct schedule *schedule, struct arena *arena) {
    if (schedule->cadence == CADENCE_COUNT)
        simplify_count(schedule);
    if (schedule->cadence == CADENCE_LOG && !list_log_times(schedule, arena))
        return false;
    if (schedule->cadence != CADENCE_LOG && schedule->cadence != CADENCE_TIMES)
        return count_even_rows(schedule, arena->error);
    prune_times(schedule);
    schedule->rows = schedule->time_count + 2;
    return true;
}

double schedule_time(const struct schedule *schedule, int64_t row) {
    if (row == 0)
        return schedule->start;
    if (row == schedule->rows - 1)
        return schedule->end;
    if (schedule->cadence == CADENCE_LOG || schedule->cadence == CADENCE_TIMES)
        return schedule->times[row - 1];
    return schedule_continue(schedule, row);
}

double schedule_match(const struct schedule *own, struct bounds common, int64_t row, double time) {
    double scaled =
        own->start + (time - common.low) / (common.high - common.low) * (own->end - own->start);
    double of_row = schedule_time(own, row);
    return schedule_separates(own, scaled, of_row) ? scaled : of_row;
}

int64_t schedule_row_at(const struct schedule *schedule, double time) {
    int64_t low = 0;
    for (int64_t high = schedule->rows - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (schedule_separates(schedule, schedule_time(schedule, middle), time))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t schedule_rows_until(const struct schedule *schedule, int64_t row, double *until) {
    *until = fmin(*until, schedule->end);
    if (*until == schedule->end)
        return schedule->rows;
    row = max64(row, schedule_row_at(schedule, *until));
    if (!schedule_separates(schedule, *until, schedule_time(schedule, row)))
        *until = schedule_time(schedule, row);
    return row + 1;
}

// The longest gap for a sign of 1, and the shortest for -1, with a margin for uneven rounding.
static double extreme_gap(const struct schedule *schedule, double sign) {
    bool listed = schedule->cadence == CADENCE_LOG || schedule->cadence == CADENCE_TIMES;
    double extreme = -INFINITY;
    for (int64_t row = 1; row < (listed ? schedule->rows : 2); row++)
        extreme =
            fmax(extreme, sign * (schedule_time(schedule, row) - schedule_time(schedule, row - 1)));
    return sign * (extreme + (schedule->cadence == CADENCE_COUNT ? schedule->dt : 0) +
                   4 * rounding(schedule, schedule->end));
}

double schedule_longest_gap(const struct schedule *schedule) {
    return extreme_gap(schedule, 1);
}

double schedule_shortest_gap(const struct schedule *schedule) {
    return fmax(0, extreme_gap(schedule, -1));
}

static struct steps single_step(double from, double to, double unit_step) {
    return (struct steps){
        .count = 1, .scale = (to - from) / unit_step, .origin = from, .dt = to - from};
}

int schedule_steps(const struct schedule *schedule, double from_time, double to_time,
                   double unit_step, struct steps runs[MAX_RUNS]) {
    struct instant from = schedule_locate(schedule, from_time);
    struct instant to = schedule_locate(schedule, to_time);
    if (from.inside && to.inside && from.step == to.step) {
        runs[0] = single_step(from.time, to.time, unit_step);
        return 1;
    }
    int count = 0;
    int64_t first = from.step + from.inside;
    if (from.inside)
        runs[count++] = single_step(from.time, step_end(schedule, first), unit_step);
    if (to.step > first)
        runs[count++] = (struct steps){.count = to.step - first,
                                       .scale = 1,
                                       .origin = schedule->start,
                                       .dt = schedule->dt,
                                       .first = first};
    if (to.inside)
        runs[count++] = single_step(step_end(schedule, to.step), to.time, unit_step);
    return count;
}

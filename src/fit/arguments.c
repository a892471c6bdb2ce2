#include "fit/arguments.h"

#include "base/sorting.h"

// It may go back by this part of its range, as the solver's errors can make it do.
static const double LARGEST_SETBACK = 1e-4;

bool course_open(struct course *course, double *times, double *values, int64_t count,
                 const struct quantity *key, struct error *error) {
    struct bounds range = {INFINITY, -INFINITY};
    *course = (struct course){times, values, .count = 0};
    for (int64_t i = 0; i < count; i++)
        if (isfinite(values[i])) {
            range = bounds_with(range, (struct bounds){values[i], values[i]});
            times[course->count] = times[i];
            values[course->count++] = values[i];
        }
    if (!(range.high > range.low))
        return refuse_quantity(
            error, key, "this does not change during the run. Give a formula that rises or falls");
    double setback = LARGEST_SETBACK * (range.high - range.low);
    int64_t moved = 0;
    while (fabs(values[moved] - values[0]) <= setback)
        moved++;
    course->direction = copysign(1, values[moved] - values[0]);
    for (int64_t i = 0, furthest = 0; i < course->count; i++) {
        values[i] *= course->direction;
        if (values[i] < values[furthest] - setback)
            return refuse_quantity(error, key,
                                   "this turns back near t = %g, so some of its values have two "
                                   "times. End the run there, or give the data against time",
                                   times[furthest]);
        furthest = values[i] >= values[furthest] ? i : furthest;
        values[i] = values[furthest];
    }
    return true;
}

bool course_of_formula(struct course *course, const struct program *program, struct bounds run,
                       const struct quantity *key, struct arena *arena) {
    enum { SAMPLES = 8193 };
    double *times = arena_array(arena, 2 * (size_t)SAMPLES, sizeof *times);
    for (int i = 0; times && i < SAMPLES; i++) {
        times[i] = i < SAMPLES - 1 ? run.low + (run.high - run.low) * i / (SAMPLES - 1) : run.high;
        times[SAMPLES + i] = program_value(program, 0, 0, times[i]);
    }
    return times && course_open(course, times, times + SAMPLES, SAMPLES, key, arena->error);
}

struct bounds course_range(const struct course *course) {
    return bounds_between(course->direction * course->levels[0],
                          course->direction * course->levels[course->count - 1]);
}

// The first of the two values that lie round a level, which must be above the first of all.
static int64_t interval_at(const struct course *course, double level) {
    return min64(count_below(course->levels, course->count, level), course->count - 1) - 1;
}

static double level_of(const struct course *course, double argument) {
    return fmax(course->direction * argument, nextafter(course->levels[0], INFINITY));
}

double course_time(const struct course *course, double argument) {
    double level = level_of(course, argument);
    int64_t i = interval_at(course, level);
    double part =
        fmin(1, (level - course->levels[i]) / (course->levels[i + 1] - course->levels[i]));
    return course->times[i] + part * (course->times[i + 1] - course->times[i]);
}

double course_invert(const struct course *course, const struct program *program, double argument) {
    enum { BISECTIONS = 60 };
    double level = level_of(course, argument);
    int64_t i = interval_at(course, level);
    struct bounds near = {course->times[i], course->times[i + 1]};
    for (int n = 0; n < BISECTIONS; n++) {
        double middle = 0.5 * (near.low + near.high);
        *(course->direction * program_value(program, 0, 0, middle) >= level ? &near.high
                                                                            : &near.low) = middle;
    }
    return near.high;
}

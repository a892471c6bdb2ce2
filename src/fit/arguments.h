// Data that were taken against something other than time, such as a temperature. That *argument*
// must rise or fall through the run, so that each of its values has a time.
#pragma once

#include "formula/program.h"
#include "model/model.h"

// An argument at some times.
struct course {
    double *times;
    double *levels; // The argument times the direction. They never fall.
    double direction;
    int64_t count;
};

// It takes over the two arrays, and leaves out values that are not finite. It refuses an argument
// that turns back or never changes. `key` is for messages.
bool course_open(struct course *course, double *times, double *values, int64_t count,
                 const struct quantity *key, struct error *error);

// The same for a formula of t.
bool course_of_formula(struct course *course, const struct program *program, struct bounds run,
                       const struct quantity *key, struct arena *arena);

struct bounds course_range(const struct course *course);

// The time at which straight lines between its values reach an argument. Beyond its range that is
// the first or the last time. Of a level stretch at the start it is the end.
double course_time(const struct course *course, double argument);

// The same to rounding, for a formula of t.
double course_invert(const struct course *course, const struct program *program, double argument);

// The periodic state: the cycle that a member's start settles to, under forcing that repeats.
//
// harmonic.h finds that of a linear problem with sinusoidal forcing directly, and shooting.h any
// other. Both leave the member at the start of that cycle, so that the run then goes through it
// once.
#pragma once

#include "backend/cpu/linearisation.h"
#include "driver/simulation.h"

// The memory that it needs for one member at a time.
size_t periodic_work_bytes(const struct workload *workload);

// For simulation_search(). Its context is the simulation.
member_visitor periodic_find;

// What the two searches work with.
struct cycle_search {
    struct backend *alone;
    const struct system *system;
    const struct schedule *schedule; // The run's.
    struct step_control control;     // In the member's own times.
    const struct linearisation *linear;
    struct member_copy member; // Its start, and in the end the result.
    int64_t size;              // Of a vector.
    double *room;              // For such vectors.
    // A weight far beyond the time that anything takes to settle, and still short enough for
    // rounding. With it the resolvent leaves only the changes that last for ever.
    double lasting;
    enum outcome outcome;
    struct error reason; // Why there is no periodic state.
};

static inline double search_period(const struct cycle_search *search) {
    return search->control.end - search->control.start;
}

// Adds a multiple of one vector's unknowns, and of what its fields keep, to another's.
void add_change(const struct system *system, double *sum, double factor, const double *change);

// The range of an unknown in a vector.
struct bounds range_in(const struct system *system, const double *vector, int unknown);

// The largest of a change's unknowns, each over its scale. It is infinite if one is not finite.
double change_size(const struct system *system, const double *change, const double *scales);

// Makes a checkpoint that of a period's start. Errors are then measured by these scales at least.
void rewind_to_start(const struct cycle_search *search, double *vector, const double *scales);

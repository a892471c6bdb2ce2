// When might a condition have held between two looks? The series are interpolated through the last
// few looks, with a margin for that interpolation's error. Enclosures of the condition then rule
// out all the times at which it cannot hold, however briefly.
#pragma once

#include "discretize/system.h"

enum { TRACKED_LOOKS = 4, MAX_INPUTS = MAX_STATES + MAX_WATCHED };

// The last few looks, the latest first, with the states and series that conditions can use.
struct track {
    int count;
    double times[TRACKED_LOOKS];
    double values[TRACKED_LOOKS][MAX_INPUTS];
};

void track_add(struct track *track, const struct model *model, double time, const double *series);

// Whether an event's condition holds at the latest look.
bool track_holds(const struct track *track, const struct system *system, int event);

// The time of an event that holds: that of the latest look, or exactly the moment at which t itself
// has made it hold.
double track_onset(const struct track *track, const struct system *system, int event);

// The first time after the look before the latest at which the condition may hold, or infinity.
// With `has_margin` false it trusts the interpolation.
double track_first_doubt(const struct track *track, const struct system *system, int event,
                         bool has_margin);

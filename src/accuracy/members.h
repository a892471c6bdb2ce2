// The few members of a sweep that stand for all in comparison runs.
#pragma once

#include "model/model.h"

enum { MOST_EXTREMES = 16, MOST_PICKED = MOST_EXTREMES + 4 };

// With so many members, the run takes far longer than its comparison runs.
enum { MANY_MEMBERS = 64 };

struct picked {
    int64_t members[MOST_PICKED];
    int count;
};

// Does nothing if the member has been picked, or if there is no room.
void pick_member(struct picked *picked, int64_t member);

// Picks the members in which the swept parameters are at their ends, and those in which a number
// that is made from them goes beyond that. A single run has member 0. `parameters` is as for
// system_bind().
void pick_extremes(struct picked *picked, const struct model *model, const double *parameters,
                   struct error *error);

// Adds members that are spread over the sweep, until there are so many.
void pick_between(struct picked *picked, const struct sweep *sweep, int count);

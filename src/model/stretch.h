// One rank's stretch of a chain that several share.
//
// While the problem is set up, points keep their numbers: the field and the columns have the whole
// chain's addresses, but only the pages that are `held` are ever touched, and so only those take
// memory. A back end then gets the stretch and its halos as a short chain of its own.
#pragma once

#include "model/problem.h"

struct stretch {
    struct problem part; // The short chain. Its point 0 is window.first.
    struct span window;
    int64_t halo;
    int64_t *row_offsets; // Where each of the part's segments lies in the whole row.
};

// Sets `own` and `held`, after readings_plan(). Refuses a chain too short for its ranks.
bool stretch_plan(struct problem *problem);

// Whether any of these points is held, or is next to one that is.
bool stretch_touches(const struct problem *problem, struct span points);

int64_t stretch_held_points(const struct problem *problem);

// Describes the part, once the method is settled.
bool stretch_cut(struct stretch *stretch, const struct problem *whole);

// Gives the part its field and columns, and takes over the whole problem's field.
bool stretch_fill(struct stretch *stretch, struct problem *whole);

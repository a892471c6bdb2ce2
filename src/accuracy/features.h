// Finds the places in x, and the moments in t, at which a problem's formulas change quickly. A grid
// or a fixed step that does not resolve such a *feature* gives a wrong answer, and so does a second
// run that misses it too. So comparing runs cannot find them.
#pragma once

#include "discretize/system.h"

struct feature {
    const struct quantity *quantity;
    const struct layer *layer;            // NULL for a feature in t.
    const struct boundary_condition *end; // That the quantity belongs to, or NULL.
    struct bounds extent; // The formula is smooth over it. A discontinuity has none: low == high.
    double width;         // Of the extent; for a discontinuity, the distance to the next or an end.
    bool is_of_front;     // It is where one may go; see pinning.h.
    bool is_slight;       // However narrow it is, it gives no cause for a warning.
    bool is_integrated;   // The solver takes means here, so its total is right on any grid.
    bool is_in_start;
    bool moves; // A discontinuity passes through the extent; see tracking.h.
};

// A formula of t whose search had to end before it was through.
struct unfinished_search {
    struct feature found; // What its features share.
    struct program program;
    double threshold, margin;
};

struct features {
    struct feature *list;
    size_t count;
    double *kinks; // Places in x at which a formula bends, or jumps too little to be listed.
    size_t kink_count;
    size_t breakpoints_in_time;
    bool misses_some_in_x; // The search had to end before it was through.
    struct unfinished_search *unfinished;
    size_t unfinished_count;

    // The periodic formula of t that has the most periods in the run, or NULL.
    const struct quantity *periodic;
    double periods;
};

static inline bool is_discontinuity(const struct feature *feature) {
    return feature->extent.low == feature->extent.high;
}

void features_add(struct features *features, struct feature feature, struct arena *arena);

// Adds the discontinuities at time t that the search has not come to.
void features_look_at(struct features *features, double t, struct arena *arena);

// The system needs only to be bound. Its arena holds the list.
bool features_find(struct system *system, const struct model *model, struct features *features);

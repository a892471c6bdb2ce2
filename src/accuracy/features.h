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
    bool is_slight;       // However narrow it is, it gives no cause for a warning.
    bool is_integrated;   // The solver takes means here, so its total is right on any grid.
    bool is_in_start;
};

struct features {
    struct feature *list;
    size_t count;

    // The periodic formula of t that has the most periods in the run, or NULL.
    const struct quantity *periodic;
    double periods;
};

static inline bool is_discontinuity(const struct feature *feature) {
    return feature->extent.low == feature->extent.high;
}

// The system needs only to be bound. Its arena holds the list.
bool features_find(struct system *system, const struct model *model, struct features *features);

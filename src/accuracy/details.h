// Finds the places in x, and the moments in t, at which a problem's formulas change quickly. A grid
// or a fixed step that passes over such a *detail* gives a wrong answer, and so does a second run
// that passes over it too. So comparing runs cannot find them.
#pragma once

#include "discretize/system.h"

struct detail {
    const struct quantity *quantity;
    const struct layer *layer;            // NULL for a detail in t.
    const struct boundary_condition *end; // That the quantity belongs to, or NULL.
    struct bounds extent; // The formula is smooth over it. A jump has none: low == high.
    double width;         // That of the extent; for a jump, the way to the next jump or end.
    bool is_slight;       // However narrow it is, it gives no cause for a warning.
    bool is_integrated;   // The solver takes means here, so its total is right on any grid.
    bool is_in_start;
};

struct details {
    struct detail *list;
    size_t count;

    // The periodic formula of t that has the most periods in the run, or NULL.
    const struct quantity *periodic;
    double periods;
};

static inline bool detail_is_jump(const struct detail *detail) {
    return detail->extent.low == detail->extent.high;
}

// The system needs only to be bound. Its arena holds the list.
bool details_find(struct system *system, const struct model *model, struct details *details);

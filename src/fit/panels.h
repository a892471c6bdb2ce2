// Dense output for the exponential method, so that a logger's thousands of readings need no jump
// each.
//
// With no formula of t, a linear problem's fields are sums of decaying exponentials of the *age*,
// the time since the start. Over a *panel*, in which the age grows at most fourfold, a polynomial
// through Chebyshev points matches any such sum to about 3^-PANEL_NODES of its size (Trefethen,
// Approximation Theory and Approximation Practice, chapter 8). The same holds for any series that
// is linear in the field.
#pragma once

#include "model/model.h"

enum { PANEL_NODES = 16 };

struct panels {
    struct bounds *list; // In order of time.
    int count;
    double *stops; // The panels' nodes, and the times that lie in no panel.
    int64_t stop_count;
    // The polynomials lose their last two terms, which shows how large their error is.
    bool is_truncated;
};

// Covers the times, which must increase, where they are far more than a panel has nodes. There is
// no panel unless all the measured series are linear in the field.
bool panels_find(struct panels *panels, const struct model *model, double start,
                 const double *times, int64_t count, struct arena *arena);

// The panel that holds a time, or NULL.
const struct bounds *panel_at(const struct panels *panels, double time);

double panel_node(struct bounds panel, int node);

// Replaces the values at the nodes by the coefficients that panel_value() takes.
void panel_transform(double values[PANEL_NODES], bool is_truncated);
double panel_value(struct bounds panel, const double coefficients[PANEL_NODES], double time);

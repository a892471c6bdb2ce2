// Fills the charts of a figure.
#pragma once

#include "plot/figure.h"

// Leaves out a value that is not finite, and widens the chart's scale for any other.
void trace_add(struct chart *chart, struct trace *trace, struct vertex vertex);

struct curve *chart_add_curve(struct chart *chart, const char *name, int colour);

// Whether a range is no more than rounding, or than a trace of another of this span.
bool scale_is_flat(struct scale range, double span);

// These tell whether any curve is not flat, and remove those that are.
bool chart_varies(const struct chart *chart);
void chart_drop_flat(struct chart *chart);

enum { BLACK = 6, MAX_PROBES = 5, MOST_DEFINED = 8 };

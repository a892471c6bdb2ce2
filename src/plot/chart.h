// Fills the charts of a figure.
#pragma once

#include "plot/figure.h"

// Leaves out a value that is not finite, and widens the chart's scale for any other.
void trace_add(struct chart *chart, struct trace *trace, struct vertex vertex);

struct curve *chart_add_curve(struct chart *chart, const char *name, int colour);

enum { BLACK = 6, MAX_PROBES = 5, MOST_DEFINED = 8 };

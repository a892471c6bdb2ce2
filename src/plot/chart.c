#include "plot/chart.h"

#include "plot/map.h"

void trace_add(struct chart *chart, struct trace *trace, struct vertex vertex) {
    struct bin *bin = &trace->bins[bin_of(vertex.place, CURVE_BINS)];
    if (!isfinite(vertex.value))
        return;
    if (!bin->used)
        *bin = (struct bin){true, vertex, vertex, vertex, vertex};
    bin->first = vertex.place < bin->first.place ? vertex : bin->first;
    bin->lowest = vertex.value < bin->lowest.value ? vertex : bin->lowest;
    bin->highest = vertex.value > bin->highest.value ? vertex : bin->highest;
    bin->last = vertex.place >= bin->last.place ? vertex : bin->last;
    chart->values.low = fmin(chart->values.low, vertex.value);
    chart->values.high = fmax(chart->values.high, vertex.value);
}

struct curve *chart_add_curve(struct chart *chart, const char *name, int colour) {
    struct curve *curve = &chart->curves[chart->count++];
    snprintf(curve->name, sizeof curve->name, "%s", name);
    curve->colour = colour;
    return curve;
}

#include "plot/chart.h"

#include <float.h>
#include <string.h>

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

bool scale_is_flat(struct scale range, double span) {
    const double ROUNDING = 1e-10;
    const double UNSEEN_PART = 1e-6;
    return !(range.high - range.low >
             fmax(ROUNDING * fmax(-range.low, range.high), UNSEEN_PART * span));
}

static struct scale range_of(const struct curve *curve) {
    struct scale range = scale_empty();
    for (const struct trace *trace = curve->traces; trace < curve->traces + QUANTILE_COUNT; trace++)
        for (const struct bin *bin = trace->bins; bin < trace->bins + CURVE_BINS; bin++) {
            range.low = bin->used ? fmin(range.low, bin->lowest.value) : range.low;
            range.high = bin->used ? fmax(range.high, bin->highest.value) : range.high;
        }
    return range;
}

static double widest_span(const struct chart *chart) {
    double span = 0;
    for (int i = 0; i < chart->count; i++)
        span = fmax(span, range_of(&chart->curves[i]).high - range_of(&chart->curves[i]).low);
    return span;
}

bool chart_varies(const struct chart *chart) {
    bool varies = false;
    for (int i = 0; i < chart->count; i++)
        varies |= !scale_is_flat(range_of(&chart->curves[i]), 0);
    return varies;
}

void chart_drop_flat(struct chart *chart) {
    double span = fmin(widest_span(chart), DBL_MAX);
    struct scale kept_range = scale_empty();
    int kept = 0;
    for (int i = 0; i < chart->count; i++) {
        struct scale range = range_of(&chart->curves[i]);
        if (scale_is_flat(range, span))
            continue;
        kept_range.low = fmin(kept_range.low, range.low);
        kept_range.high = fmax(kept_range.high, range.high);
        memmove(&chart->curves[kept++], &chart->curves[i], sizeof *chart->curves);
    }
    chart->values = kept < chart->count ? kept_range : chart->values;
    chart->count = kept;
}

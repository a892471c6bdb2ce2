// A result reduced to what one picture can show. reduce.c makes it, in a size that does not depend
// on the file's, and the cairo plug-in draws it.
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>

enum {
    CURVE_BINS = 720,
    MAP_COLUMNS = 560,
    MAP_ROWS = 400,
    MAX_CURVES = 11,
    MAX_LINES = 14,
    MAX_MARKED_LAYERS = 24,
    MAX_MARKED_EVENTS = 12
};

// A map from values to places that is linear between these knots.
struct stretch {
    int count;
    double values[MAX_MARKED_LAYERS + 1], places[MAX_MARKED_LAYERS + 1];
};

// What an axis spans. A logarithmic one is so in the distance from `origin`.
struct scale {
    double low, high;
    bool logarithmic;
    double origin;
    const struct stretch *stretch; // NULL unless thin layers are drawn wider than they are.
};

// It holds no value yet, so the first one sets both of its ends.
static inline struct scale scale_empty(void) {
    return (struct scale){.low = INFINITY, .high = -INFINITY};
}

static inline double stretch_place(const struct stretch *stretch, double value) {
    int i = 0;
    while (i + 2 < stretch->count && value > stretch->values[i + 1])
        i++;
    double part = (value - stretch->values[i]) / (stretch->values[i + 1] - stretch->values[i]);
    return stretch->places[i] + part * (stretch->places[i + 1] - stretch->places[i]);
}

// From 0 to 1 within the scale. Halves do not overflow.
static inline double scale_place(const struct scale *scale, double value) {
    if (scale->stretch)
        return stretch_place(scale->stretch, value);
    if (scale->logarithmic)
        return (log(value - scale->origin) - log(scale->low - scale->origin)) /
               (log(scale->high - scale->origin) - log(scale->low - scale->origin));
    return (0.5 * value - 0.5 * scale->low) / (0.5 * scale->high - 0.5 * scale->low);
}

struct vertex {
    double place; // Along the horizontal axis.
    double value;
};

// A line through these four of each bin is the line through all its values, peaks included.
struct bin {
    bool used;
    struct vertex first, lowest, highest, last;
};

struct trace {
    struct bin bins[CURVE_BINS];
};

enum quantile { QUANTILE_5, MEDIAN, QUANTILE_95, QUANTILE_COUNT };

struct curve {
    char name[112];
    double time;                         // Of a profile.
    int colour;                          // Of a series.
    bool is_dotted;                      // Its vertices are drawn, and no line.
    bool is_dashed;                      // It lies beneath the others.
    struct trace traces[QUANTILE_COUNT]; // A single run has only the middle one.
};

struct chart {
    char title[64];
    bool is_of_profiles;
    struct scale values;
    int count;
    struct curve curves[MAX_CURVES];
};

struct layer_mark {
    const char *name;
    double from, to;
};

struct event_mark {
    const char *name;
    double time;
};

// Points in the order in which they are joined, which may turn back.
struct line {
    char name[112];
    int colour;
    double time;    // Of a profile.
    bool is_dotted; // Its range is then drawn as error bars, and otherwise as a band.
    bool has_range;
    bool is_right; // It is read on the graph's right axis.
    int count;
    struct line_point {
        double across, value, low, high;
        bool follows_gap; // Points before it were left out, so no line leads to it.
    } *points;
};

struct graph_axis {
    const char *name, *unit;
    bool is_time;
    struct scale scale;
};

// A panel with axes of its own: what the user names, a fit, or a sweep's result.
struct graph {
    char title[64];
    struct graph_axis across, up;
    struct graph_axis right; // For lines in a second unit. It has no name if there are none.
    bool fills_right;        // The lines that are being added belong to it.
    double from, to;         // Points outside these, on the horizontal axis, are left out.
    bool is_of_profiles;     // Its lines are coloured by their times.
    bool is_minor;           // It gives way if there are too many panels.
    int count;
    struct line lines[MAX_LINES];
};

// The charts of a field. One with no curves is left out. Anything else has only `values`.
struct portrait {
    const char *name, *unit;
    struct chart profiles, values, fluxes;
    struct scale map_values;
    double map[MAP_ROWS][MAP_COLUMNS]; // From the first time on; NaN where nothing is known.
};

// The values that a swept parameter takes along an axis, a cell for each.
struct swept_axis {
    const char *name;
    int count;
    double values[MAP_COLUMNS];
};

// One quantity of all members of a sweep: a line each over x or time, a dot each, or a map over two
// parameters.
struct overview {
    enum { OVER_X, OVER_TIME, OVER_MEMBERS, OVER_PARAMETERS } kind;
    const char *name, *unit;
    bool is_time; // The quantity is the time of an event.
    struct chart chart;
    double *map; // In rows of `across.count`, from the bottom up.
};

struct figure {
    char title[512];
    const char *x_unit, *time_unit; // Units are NULL for none.
    struct scale x, time;
    struct stretch stretch;
    double date_origin; // The date of t = 0 in seconds since 1970, or NaN.
    bool has_bands;
    struct layer_mark layers[MAX_MARKED_LAYERS];
    int layer_count;
    struct event_mark events[MAX_MARKED_EVENTS]; // Of a single run.
    int event_count;
    struct graph *graphs;
    int graph_count;
    bool is_named; // It has one graph, and nothing else.

    // Of the fields, and then of the states, the series that the config defines, and a sweep's
    // events.
    struct portrait *portraits;
    int portrait_count;
    // In their place for a sweep of few members, or of all combinations of two parameters.
    struct overview *overviews;
    int overview_count;
    struct swept_axis across, up;

    bool is_steady; // So only profiles are drawn.
};

// The plug-in's one export. Returns NULL, or what went wrong.
const char *diff1d_draw(const struct figure *figure, bool as_svg, FILE *stream);

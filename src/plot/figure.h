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
    MAX_MARKED_LAYERS = 24,
    MAX_MARKED_EVENTS = 12
};

// What an axis spans. A logarithmic one is so in the distance from `origin`.
struct scale {
    double low, high;
    bool logarithmic;
    double origin;
};

// From 0 to 1 within the scale. Halves do not overflow.
static inline double scale_place(const struct scale *scale, double value) {
    if (scale->logarithmic)
        return log((value - scale->origin) / (scale->low - scale->origin)) /
               log((scale->high - scale->origin) / (scale->low - scale->origin));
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

// A data set of a fit.
struct comparison {
    const char *name;
    bool is_of_time; // Otherwise its argument is x.
    struct scale argument;
    struct chart values, residuals;
};

// The charts of a field. One with no curves is left out. Anything else has only `values`.
struct portrait {
    const char *name, *unit;
    struct chart profiles, values, fluxes;
    struct scale map_values;
    double map[MAP_ROWS][MAP_COLUMNS]; // From the first time on; NaN where nothing is known.
};

struct figure {
    char title[512];
    const char *x_unit, *time_unit; // Units are NULL for none.
    struct scale x, time;
    bool has_bands;
    struct layer_mark layers[MAX_MARKED_LAYERS];
    int layer_count;
    struct event_mark events[MAX_MARKED_EVENTS]; // Of a single run.
    int event_count;
    struct comparison *comparisons;
    int comparison_count;

    // Of the fields, and then of the states, the series that the config defines, and a sweep's
    // events.
    struct portrait *portraits;
    int portrait_count;
    bool is_steady; // So only profiles are drawn.
};

// The plug-in's one export. Returns NULL, or what went wrong.
const char *diff1d_draw(const struct figure *figure, bool as_svg, FILE *stream);

// Fills the graphs of a figure.
#pragma once

#include "driver/view.h"
#include "plot/figure.h"

// The figure must have room for it. Its scales are linear, and empty.
struct graph *graph_add(struct figure *figure, struct graph_axis across, struct graph_axis up,
                        const char *format, ...) PRINTF_LIKE(4);

// Takes any number of points. If they are too many to draw, it keeps the lowest and the highest of
// each few, so that peaks stay.
struct pen {
    struct graph *graph;
    struct line *line;
    int64_t group, taken; // So many points make a group; and so many of the present one have come.
    struct line_point lowest, highest;
    bool dips_first;
    bool is_in_gap, group_follows_gap;
};

// Begins a line of at most `count` points.
bool pen_open(struct pen *pen, struct graph *graph, const char *name, int64_t count,
              struct arena *arena);

// Leaves out a point that is not finite, or that the axes cannot show, and breaks the line there.
void pen_add(struct pen *pen, struct line_point point);
void pen_close(struct pen *pen);

// A data set with its error bars and its fitted values; and a fitted curve with its 95% band.
struct graph_axis axis_of_set(const struct view *view, int set);
struct graph_axis axis_of_measured(const struct view *view, int set);
struct graph_axis axis_of_curve(const struct view *view, const char *name);
struct line *graph_column(struct graph *graph, const char *name, const struct data_set *set,
                          enum data_column column, struct arena *arena);
bool graph_set(struct graph *graph, struct view *view, int number, bool is_alone);
bool graph_curve(struct graph *graph, const struct found_curve *curve, struct arena *arena);

// A value of each member of a sweep, against another. These are ids of datasets.
bool graph_members(struct graph *graph, struct view *view, int id, int against);

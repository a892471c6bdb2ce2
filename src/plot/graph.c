#include "plot/graph.h"

#include <stdarg.h>
#include <string.h>

#include "base/sorting.h"
#include "model/fit_columns.h"

enum { MOST_GROUPS = 2000 };

static const double ERRORS_IN_BAND = 1.96;

struct graph *graph_add(struct figure *figure, struct graph_axis across, struct graph_axis up,
                        const char *format, ...) {
    struct graph *graph = &figure->graphs[figure->graph_count++];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(graph->title, sizeof graph->title, format, arguments);
    va_end(arguments);
    graph->across = across;
    graph->up = up;
    graph->across.scale = graph->up.scale = graph->right.scale = scale_empty();
    graph->from = -INFINITY;
    graph->to = INFINITY;
    return graph;
}

bool pen_open(struct pen *pen, struct graph *graph, const char *name, int64_t count,
              struct arena *arena) {
    if (graph->count == MAX_LINES)
        return refuse(arena->error,
                      "a panel has room for %d lines. Name fewer, or choose a --member", MAX_LINES);
    *pen = (struct pen){graph, &graph->lines[graph->count],
                        .group = max64(1, divide_up(count, MOST_GROUPS))};
    snprintf(pen->line->name, sizeof pen->line->name, "%s", name);
    pen->line->colour = graph->count++;
    pen->line->is_right = graph->fills_right;
    pen->line->points =
        arena_array(arena, 2 * (size_t)min64(count, MOST_GROUPS), sizeof(struct line_point));
    return pen->line->points != NULL;
}

static bool can_show(const struct scale *scale, double value) {
    return isfinite(value) && (value > 0 || !scale->logarithmic);
}

static void widen(struct scale *scale, double value) {
    if (can_show(scale, value)) {
        scale->low = fmin(scale->low, value);
        scale->high = fmax(scale->high, value);
    }
}

void pen_close(struct pen *pen) {
    struct line *line = pen->line;
    if (pen->taken > 0) {
        line->points[line->count] = pen->dips_first ? pen->lowest : pen->highest;
        line->points[line->count++].follows_gap = pen->group_follows_gap;
    }
    if (pen->taken > 0 && pen->lowest.value != pen->highest.value)
        line->points[line->count++] = pen->dips_first ? pen->highest : pen->lowest;
    pen->taken = 0;
    pen->group_follows_gap = false;
}

void pen_add(struct pen *pen, struct line_point point) {
    struct graph *graph = pen->graph;
    struct scale *up = pen->line->is_right ? &graph->right.scale : &graph->up.scale;
    if (!can_show(&graph->across.scale, point.across) || !can_show(up, point.value) ||
        point.across < graph->from || point.across > graph->to) {
        pen->is_in_gap = true;
        return;
    }
    pen->group_follows_gap |= pen->is_in_gap;
    pen->is_in_gap = false;
    widen(&graph->across.scale, point.across);
    widen(up, point.value);
    widen(up, pen->line->has_range ? point.low : NAN);
    widen(up, pen->line->has_range ? point.high : NAN);
    if (pen->taken == 0 || point.value < pen->lowest.value) {
        pen->lowest = point;
        pen->dips_first = false;
    }
    if (pen->taken == 0 || point.value > pen->highest.value) {
        pen->highest = point;
        pen->dips_first = true;
    }
    if (++pen->taken == pen->group)
        pen_close(pen);
}

// NULL if the file has a set that its config does not define.
static const struct data_definition *definition_of(const struct model *model, int set) {
    return set < model->fit.set_count ? &model->fit.sets[set] : NULL;
}

// It has a unit if the formula is the name of a dataset.
static struct graph_axis axis_of_formula(const struct view *view, const char *text) {
    const struct datasets *datasets = &view->result.datasets;
    int id = dataset_find(datasets, text);
    return (struct graph_axis){id == DATASET_TIME ? "t" : text,
                               id >= 0 ? datasets->list[id].unit : NULL,
                               .is_time = id == DATASET_TIME};
}

struct graph_axis axis_of_set(const struct view *view, int set) {
    const struct model *model = &view->config.model;
    const struct data_definition *definition = definition_of(model, set);
    return axis_of_formula(view, definition ? set_argument(model, definition) : "argument");
}

struct graph_axis axis_of_measured(const struct view *view, int set) {
    const struct model *model = &view->config.model;
    const struct data_definition *definition = definition_of(model, set);
    return axis_of_formula(view, definition ? set_measured(model, definition) : "measured");
}

struct graph_axis axis_of_curve(const struct view *view, const char *name) {
    return axis_of_formula(view, curve_argument(&view->config.model, name));
}

// The columns are the arguments in any order, the values, and their errors or NULL.
static struct line *add_sorted(struct graph *graph, const char *name,
                               const double *const columns[3], int64_t count,
                               double errors_in_range, struct arena *arena) {
    struct numbered_pair *rows = arena_array(arena, (size_t)count, sizeof *rows);
    struct pen pen;
    if (!rows || !pen_open(&pen, graph, name, count, arena))
        return NULL;
    for (int64_t i = 0; i < count; i++)
        rows[i] = (struct numbered_pair){columns[0][i], columns[1][i], i};
    sort_pairs(rows, count);
    pen.line->has_range = columns[2] != NULL;
    for (const struct numbered_pair *row = rows; row < rows + count; row++) {
        double reach = columns[2] ? errors_in_range * columns[2][row->number] : 0;
        pen_add(&pen, (struct line_point){row->argument, row->value, .low = row->value - reach,
                                          .high = row->value + reach});
    }
    pen_close(&pen);
    arena_release(arena, rows);
    return pen.line;
}

struct line *graph_column(struct graph *graph, const char *name, const struct data_set *set,
                          enum data_column column, struct arena *arena) {
    const double *const columns[] = {set->columns[DATA_ARGUMENT], set->columns[column],
                                     set->columns[DATA_DEVIATION]};
    struct line *line = add_sorted(graph, name, columns, set->count, 1, arena);
    if (line)
        line->is_dotted = true;
    return line;
}

// The dataset that has the set's fitted values at the times of the snapshots, or -1.
static int stored_series_of(const struct view *view, int set) {
    const struct model *model = &view->config.model;
    const struct data_definition *definition = definition_of(model, set);
    if (!definition || !set_follows_run(definition) || view->config.options.is_steady)
        return -1;
    int id = dataset_find(&view->result.datasets, set_measured(model, definition));
    const struct dataset *dataset = id >= 0 ? &view->result.datasets.list[id] : NULL;
    return dataset && dataset->per_row && !dataset->per_member && dataset->entries == 0 ? id : -1;
}

// Snapshots between the measurements make the line smooth.
static struct line *add_fitted(struct graph *graph, const char *name, struct view *view,
                               int number) {
    const struct data_set *set = &view->saved.provenance.fit->sets[number];
    int id = stored_series_of(view, number);
    int64_t first = 0;
    int64_t end = 0;
    while (id >= 0 && first < view->saved.rows &&
           view->saved.times[first] < graph->across.scale.low)
        end = ++first;
    while (id >= 0 && end < view->saved.rows && view->saved.times[end] < graph->across.scale.high)
        end++;
    int64_t count = set->count + end - first;
    double *times = arena_array(&view->arena, 2 * (size_t)count, sizeof *times);
    if (!times)
        return NULL;
    double *values = times + count;
    memcpy(times, set->columns[DATA_ARGUMENT], (size_t)set->count * sizeof *times);
    memcpy(values, set->columns[DATA_FITTED], (size_t)set->count * sizeof *values);
    memcpy(times + set->count, view->saved.times + first, (size_t)(end - first) * sizeof *times);
    if (end > first &&
        !view_read(view, id, (struct block){{first, end}, {0, 1}, {0, 1}}, 1, values + set->count))
        return NULL;
    return add_sorted(graph, name, (const double *const[]){times, values, NULL}, count, 0,
                      &view->arena);
}

// Among other sets, its dots and its line share a colour and one entry of the legend.
bool graph_set(struct graph *graph, struct view *view, int number, bool is_alone) {
    const struct data_set *set = &view->saved.provenance.fit->sets[number];
    struct line *measured =
        graph_column(graph, is_alone ? "measured" : set->name, set, DATA_MEASURED, &view->arena);
    struct line *fitted =
        measured ? add_fitted(graph, is_alone ? "fitted" : "", view, number) : NULL;
    if (fitted && !is_alone)
        measured->colour = fitted->colour = measured->colour / 2;
    return fitted != NULL;
}

bool graph_curve(struct graph *graph, const struct found_curve *curve, struct arena *arena) {
    return add_sorted(graph, arena_print(arena, "%s, with its 95%% band", curve->name),
                      (const double *const *)curve->columns, curve->count, ERRORS_IN_BAND, arena);
}

// A sweep of one parameter, in order, gives a line. Any other gives dots.
bool graph_members(struct graph *graph, struct view *view, int id, int against) {
    enum { FEWEST_FOR_LINE = 20 };
    const struct sweep *sweep = &view->config.model.sweep;
    struct span members = {0, sweep->members};
    struct pen pen;
    if (!pen_open(&pen, graph, view->result.datasets.list[id].name, members.end, &view->arena))
        return false;
    pen.line->is_dotted = sweep->count > 1 || members.end < FEWEST_FOR_LINE;
    double direction = members.end > 1 ? sweep_value(sweep, 0, 1) - sweep_value(sweep, 0, 0) : 0;
    for (int64_t i = 1; i < members.end; i++)
        pen.line->is_dotted |=
            !((sweep_value(sweep, 0, i) - sweep_value(sweep, 0, i - 1)) / direction > 0);
    for (int64_t index = 0; index * MEMBERS_AT_ONCE < members.end; index++) {
        double values[2][MEMBERS_AT_ONCE];
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        const struct block block = {{0, 1}, some, {0, 1}};
        if (!view_read(view, against, block, 1, values[0]) ||
            !view_read(view, id, block, 1, values[1]))
            return false;
        for (int64_t i = 0; i < span_size(some); i++)
            pen_add(&pen, (struct line_point){values[0][i], .value = values[1][i]});
    }
    pen_close(&pen);
    return true;
}

#include "plot/answers.h"

#include "plot/chart.h"
#include "plot/graph.h"
#include "plot/map.h"

static bool add_residuals(struct view *view, struct figure *figure, int s) {
    const struct data_set *set = &view->saved.provenance.fit->sets[s];
    struct graph *graph =
        graph_add(figure, axis_of_set(view, s), (struct graph_axis){.name = "measured - fitted"},
                  "%.30s: residuals", set->name);
    struct pen zero;
    graph->is_minor = true;
    if (!graph_column(graph, "", set, DATA_RESIDUAL, &view->arena) ||
        !pen_open(&zero, graph, "", 2, &view->arena))
        return false;
    zero.line->colour = BLACK;
    pen_add(&zero, (struct line_point){.across = graph->across.scale.low});
    pen_add(&zero, (struct line_point){.across = graph->across.scale.high});
    return true;
}

bool reduce_fit(struct view *view, struct figure *figure) {
    const struct fit_outcome *fit = view->saved.provenance.fit;
    if (!fit)
        return true;
    figure->graphs =
        arena_array(&view->arena, 2 * (size_t)fit->set_count + (size_t)fit->curve_count,
                    sizeof *figure->graphs);
    bool going = figure->graphs != NULL;
    for (const struct found_curve *curve = fit->curves;
         going && curve < fit->curves + fit->curve_count; curve++)
        going = graph_curve(graph_add(figure, axis_of_curve(view, curve->name),
                                      (struct graph_axis){.name = curve->name}, "The fitted curve"),
                            curve, &view->arena);
    for (int s = 0; going && s < fit->set_count; s++) {
        const struct data_set *set = &fit->sets[s];
        going = graph_set(graph_add(figure, axis_of_set(view, s), axis_of_measured(view, s),
                                    "%.30s: data and fit", set->name),
                          view, s, true) &&
                add_residuals(view, figure, s);
    }
    return going;
}

static bool portray_event(struct view *view, struct figure *figure, int series) {
    struct span members = {0, view->config.model.sweep.members};
    int64_t counts[CURVE_BINS] = {0};
    for (int64_t index = 0; index * MEMBERS_AT_ONCE < members.end; index++) {
        double times[MEMBERS_AT_ONCE];
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        if (!view_read(view, DATASET_SERIES + series, (struct block){{0, 1}, some, {0, 1}}, 1,
                       times))
            return false;
        for (int64_t i = 0; i < span_size(some); i++)
            if (times[i] <= figure->time.high)
                counts[bin_of(fmax(0, scale_place(&figure->time, times[i])), CURVE_BINS)]++;
    }
    struct portrait *portrait = &figure->portraits[figure->portrait_count++];
    struct chart *chart = &portrait->values;
    const char *name = view->config.model.series[series].name;
    portrait->name = "members";
    portrait->unit = "%";
    chart->values = (struct scale){.low = 0, .high = 100};
    snprintf(chart->title, sizeof chart->title, "Members that have met the event");
    struct trace *trace = &chart_add_curve(chart, name, BLACK)->traces[MEDIAN];
    for (int64_t bin = 0, met = 0; bin < CURVE_BINS; bin++) {
        met += counts[bin];
        trace_add(chart, trace,
                  (struct vertex){((double)bin + 0.99) / CURVE_BINS,
                                  100 * (double)met / (double)members.end});
    }
    return true;
}

bool reduce_events(struct view *view, int64_t member, struct figure *figure) {
    const struct model *model = &view->config.model;
    for (int k = 0; k < min64(event_count(model), MAX_MARKED_EVENTS); k++) {
        int series = model->first_event + k;
        struct event_mark *mark = &figure->events[figure->event_count];
        *mark = (struct event_mark){model->series[series].name, NAN};
        if (!mark->name)
            continue;
        if (!(figure->has_bands ? portray_event(view, figure, series)
                                : view_read(view, DATASET_SERIES + series,
                                            (struct block){{0, 1}, {member, member + 1}, {0, 1}}, 1,
                                            &mark->time)))
            return false;
        figure->event_count += mark->time >= figure->time.low && mark->time <= figure->time.high;
    }
    return true;
}

// Whether the first swept parameter is positive, and spans more than two decades.
static bool spans_decades(const struct sweep *sweep) {
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t member = 0; member < sweep->members; member++)
        range = bounds_with(
            range, bounds_between(sweep_value(sweep, 0, member), sweep_value(sweep, 0, member)));
    return range.low > 0 && range.high > 100 * range.low;
}

bool reduce_results(struct view *view, struct figure *figure) {
    const struct model *model = &view->config.model;
    int count = (int)min64(model->first_event - model->first_result, MOST_DEFINED);
    figure->graphs = arena_array(&view->arena, (size_t)count, sizeof *figure->graphs);
    bool read = figure->graphs != NULL;
    for (int series = model->first_result; read && series < model->first_result + count; series++) {
        const struct series_definition *result = &model->series[series];
        struct graph *graph = graph_add(
            figure, (struct graph_axis){.name = model->sweep.parameters->name},
            (struct graph_axis){result->name, .unit = result->unit}, "A result of each member");
        graph->across.scale.logarithmic = spans_decades(&model->sweep);
        read = graph_members(graph, view, DATASET_SERIES + series,
                             view->result.datasets.first_parameter);
    }
    return read;
}

#include "plot/answers.h"

#include "plot/chart.h"
#include "plot/map.h"

enum { MOST_COMPARISONS = 12 };

static void add_column(struct comparison *comparison, struct chart *chart,
                       const struct data_set *set, enum data_column column) {
    struct curve *curve =
        chart_add_curve(chart, DATA_COLUMN_NAMES[column], column == DATA_FITTED ? 1 : 0);
    curve->is_dotted = column != DATA_FITTED;
    for (int64_t i = 0; i < set->count; i++)
        trace_add(
            chart, &curve->traces[MEDIAN],
            (struct vertex){scale_place(&comparison->argument, set->columns[DATA_ARGUMENT][i]),
                            set->columns[column][i]});
}

static void compare(struct comparison *comparison, const struct data_set *set) {
    struct scale *argument = &comparison->argument;
    *argument = comparison->values.values = comparison->residuals.values = scale_empty();
    for (int64_t i = 0; i < set->count; i++) {
        argument->low = fmin(argument->low, set->columns[DATA_ARGUMENT][i]);
        argument->high = fmax(argument->high, set->columns[DATA_ARGUMENT][i]);
    }
    double margin = argument->high > argument->low ? 0.02 * (argument->high - argument->low)
                                                   : fmax(1, fabs(argument->low));
    *argument = (struct scale){.low = argument->low - margin, .high = argument->high + margin};
    snprintf(comparison->values.title, sizeof comparison->values.title, "%.30s: data and fit",
             set->name);
    snprintf(comparison->residuals.title, sizeof comparison->residuals.title, "%.30s: residuals",
             set->name);
    add_column(comparison, &comparison->values, set, DATA_MEASURED);
    add_column(comparison, &comparison->values, set, DATA_FITTED);
    add_column(comparison, &comparison->residuals, set, DATA_RESIDUAL);
    struct trace *zero = &chart_add_curve(&comparison->residuals, "0", BLACK)->traces[MEDIAN];
    trace_add(&comparison->residuals, zero, (struct vertex){0, 0});
    trace_add(&comparison->residuals, zero, (struct vertex){1, 0});
}

bool reduce_fit(struct view *view, struct figure *figure) {
    const struct fit_outcome *fit = view->saved.provenance.fit;
    const struct fit_definition *definition = &view->config.model.fit;
    figure->comparison_count =
        fit ? (int)min64(min64(fit->set_count, definition->set_count), MOST_COMPARISONS) : 0;
    figure->comparisons =
        arena_array(&view->arena, (size_t)figure->comparison_count, sizeof *figure->comparisons);
    for (int s = 0; fit && figure->comparisons && s < figure->comparison_count; s++) {
        figure->comparisons[s].name = fit->sets[s].name;
        figure->comparisons[s].is_of_time =
            definition->sets[s].kind == SET_SERIES && definition->sets[s].argument == NO_NAME;
        figure->comparisons[s].argument_name =
            definition->sets[s].argument == NO_NAME
                ? NULL
                : view->config.model.series[definition->sets[s].argument].definition.text;
        compare(&figure->comparisons[s], &fit->sets[s]);
    }
    return !failed(&view->error);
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

// It is logarithmic if the values are positive, and span more than two decades.
static struct scale swept_scale(const struct sweep *sweep) {
    struct scale scale = scale_empty();
    for (int64_t member = 0; member < sweep->members; member++) {
        scale.low = fmin(scale.low, sweep_value(sweep, 0, member));
        scale.high = fmax(scale.high, sweep_value(sweep, 0, member));
    }
    scale.logarithmic = scale.low > 0 && scale.high > 100 * scale.low;
    double margin = scale.low < scale.high ? 0 : fmax(1, fabs(scale.low));
    scale.low -= margin;
    scale.high += margin;
    return scale;
}

static bool overview_result(struct view *view, struct figure *figure, int series) {
    const struct model *model = &view->config.model;
    struct span members = {0, model->sweep.members};
    struct overview *overview = &figure->overviews[figure->overview_count++];
    struct chart *chart = &overview->chart;
    overview->kind = OVER_FIRST_PARAMETER;
    overview->name = model->series[series].name;
    overview->unit = model->series[series].unit;
    chart->values = scale_empty();
    snprintf(chart->title, sizeof chart->title, "A result of each member");
    struct curve *curve = chart_add_curve(chart, overview->name, BLACK);
    curve->is_dotted = true;
    for (int64_t index = 0; index * MEMBERS_AT_ONCE < members.end; index++) {
        double values[MEMBERS_AT_ONCE];
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        if (!view_read(view, DATASET_SERIES + series, (struct block){{0, 1}, some, {0, 1}}, 1,
                       values))
            return false;
        for (int64_t i = 0; i < span_size(some); i++)
            trace_add(chart, &curve->traces[MEDIAN],
                      (struct vertex){scale_place(&figure->first_parameter,
                                                  sweep_value(&model->sweep, 0, some.first + i)),
                                      values[i]});
    }
    return true;
}

bool reduce_results(struct view *view, struct figure *figure) {
    const struct model *model = &view->config.model;
    int count = (int)min64(model->first_event - model->first_result, MOST_DEFINED);
    if (count == 0)
        return true;
    figure->overviews = arena_array(&view->arena, (size_t)count, sizeof *figure->overviews);
    figure->across.name = model->sweep.parameters->name;
    figure->first_parameter = swept_scale(&model->sweep);
    bool read = figure->overviews != NULL;
    for (int i = 0; read && i < count; i++)
        read = overview_result(view, figure, model->first_result + i);
    return read;
}

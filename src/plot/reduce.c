#include "plot/reduce.h"

#include "plot/answers.h"
#include "plot/chart.h"
#include "plot/frame.h"
#include "plot/map.h"
#include "plot/overview.h"
#include "plot/scan.h"

enum { PROFILES = MAX_CURVES, PROFILES_WITH_BANDS = 5 };

struct reducer {
    struct view *view;
    struct scanner scanner, of_positions;
    struct figure *figure;
    int field; // The one in hand, or after the fields a state or a series that the config defines.
    struct portrait *portrait;
    struct map *map;
    int64_t profile_rows[PROFILES];
    double *x_places;    // Of the entries being scanned.
    bool is_dirichlet;   // The series is the inflow at a Dirichlet boundary.
    struct chart *chart; // Whose last curve is the series being scanned.
};

static void curve_add(struct chart *chart, struct curve *curve, const struct strip *strip,
                      const double *places) {
    for (int quantile = 0; quantile < QUANTILE_COUNT; quantile++)
        for (int64_t i = 0; strip->values[quantile] && i < span_size(strip->entries); i++)
            trace_add(chart, &curve->traces[quantile],
                      (struct vertex){places[i], strip->values[quantile][i]});
}

// Below 0 for the start of a run on a logarithmic axis.
static double time_place(const struct reducer *reducer, int64_t row) {
    return scale_place(&reducer->figure->time, reducer->view->saved.times[row]);
}

static void take_field(void *context, const struct strip *strip) {
    struct reducer *reducer = context;
    struct chart *profiles = &reducer->portrait->profiles;
    if (strip->row == 0 || reducer->view->config.model.moves) {
        if (!scan_positions(&reducer->of_positions, strip->row, strip->entries, reducer->x_places))
            return;
        for (int64_t i = 0; i < span_size(strip->entries); i++)
            reducer->x_places[i] = scale_place(&reducer->figure->x, reducer->x_places[i]);
    }
    if (isnan(*reducer->x_places))
        return;
    if (time_place(reducer, strip->row) >= 0)
        map_add(reducer->map, time_place(reducer, strip->row), reducer->x_places,
                strip->values[MEDIAN], span_size(strip->entries));
    for (int i = 0; i < profiles->count; i++)
        if (reducer->profile_rows[i] == strip->row)
            curve_add(profiles, &profiles->curves[i], strip, reducer->x_places);
}

static void open_chart(const struct reducer *reducer, struct chart *chart, const char *title) {
    if (reducer->figure->portrait_count > 1)
        snprintf(chart->title, sizeof chart->title, "%.30s: %s", reducer->portrait->name, title);
    else
        snprintf(chart->title, sizeof chart->title, "%s", title);
    chart->values = scale_empty();
}

// Evenly spread over the rows, the first and the last among them.
static void choose_profiles(struct reducer *reducer) {
    const struct saved *saved = &reducer->view->saved;
    struct chart *chart = &reducer->portrait->profiles;
    open_chart(reducer, chart, "Profiles");
    chart->is_of_profiles = true;
    chart->count =
        (int)min64(saved->rows, reducer->figure->has_bands ? PROFILES_WITH_BANDS : PROFILES);
    for (int i = 0; i < chart->count; i++) {
        reducer->profile_rows[i] = i * (saved->rows - 1) / max64(chart->count - 1, 1);
        chart->curves[i].time = saved->times[reducer->profile_rows[i]];
    }
}

static bool reduce_field(struct reducer *reducer) {
    struct view *view = reducer->view;
    struct figure *figure = reducer->figure;
    struct span all = {0, view->first.sampling.positions};
    int64_t width = scan_width(&reducer->scanner, all.end);
    reducer->map = arena_array(&view->arena, 1, sizeof *reducer->map);
    reducer->x_places = arena_array(&view->arena, (size_t)width, sizeof(double));
    if (failed(&view->error) || !frame_space(&reducer->scanner, figure))
        return false;
    choose_profiles(reducer);
    for (int64_t index = 0; index * width < all.end; index++) {
        struct span entries = span_piece(all, width, index);
        if (!scan_rows(&reducer->scanner, DATASET_U + reducer->field, all.end, entries, take_field,
                       reducer))
            return false;
    }
    map_finish(reducer->map, reducer->portrait);
    arena_release(&view->arena, reducer->map);
    return true;
}

static void take_series(void *context, const struct strip *strip) {
    const struct reducer *reducer = context;
    double place = time_place(reducer, strip->row);
    // A Dirichlet boundary's first flux is that of a jump, and depends mostly on dx.
    if (place >= 0 && !(strip->row == 0 && reducer->is_dirichlet))
        curve_add(reducer->chart, &reducer->chart->curves[reducer->chart->count - 1], strip,
                  &place);
}

static int first_series(const struct reducer *reducer) {
    const struct model *model = &reducer->view->config.model;
    int state = reducer->field - model->field_count;
    return state < 0 ? field_series(model, reducer->field, 0)
                     : field_series(model, model->field_count, state);
}

// `series` is a number among all of the model's.
static bool add_curve(struct reducer *reducer, struct chart *chart, int series, int colour,
                      const char *name) {
    const struct model *model = &reducer->view->config.model;
    int field = series / series_per_field(model->probe_count);
    int kind = quantity_kind(model, series);
    int side = kind - SERIES_INFLOW;
    chart_add_curve(chart, name, colour)->is_dashed = kind == SERIES_MEAN;
    reducer->is_dirichlet = (side == LEFT || side == RIGHT) &&
                            reducer->view->first.conditions[2 * field + side].value.formula;
    reducer->chart = chart;
    return scan_rows(&reducer->scanner, DATASET_SERIES + series, 1, (struct span){0, 1},
                     take_series, reducer);
}

// Here it is one of those of the field in hand.
static bool add_series(struct reducer *reducer, struct chart *chart, int series, int colour,
                       const char *name) {
    return add_curve(reducer, chart, first_series(reducer) + series, colour, name);
}

// A probe on a boundary has that boundary's flux, which is drawn already.
static bool is_on_boundary(const struct mesh *mesh, double x) {
    return !mesh->periodic && fmin(x - mesh_boundary(mesh, LEFT), mesh_boundary(mesh, RIGHT) - x) <=
                                  1e-9 * mesh->layers->spacing;
}

// The mean is left out if it would squeeze the probes into less than a third of the chart.
static bool add_mean_to_probes(struct reducer *reducer, struct chart *chart) {
    struct scale probes = chart->values;
    if (!add_series(reducer, chart, SERIES_MEAN, BLACK, "mean"))
        return false;
    if (probes.high > probes.low &&
        probes.high - probes.low < (chart->values.high - chart->values.low) / 3) {
        chart->count--;
        chart->values = probes;
    }
    return true;
}

static bool reduce_series(struct reducer *reducer) {
    const struct system *system = &reducer->view->first;
    struct chart *values = &reducer->portrait->values;
    struct chart *fluxes = &reducer->portrait->fluxes;
    bool is_mobile = reducer->view->config.model.fields[reducer->field].is_mobile;
    int probes = (int)min64(system->model->named_probe_count, MAX_PROBES);
    bool going = true;
    open_chart(reducer, values,
               probes < system->model->named_probe_count ? "The first five probes"
                                                         : (probes ? "Probes" : "The whole body"));
    open_chart(reducer, fluxes, "Fluxes");
    for (int i = 0; going && i < probes; i++) {
        const char *name = reducer->view->config.model.probes[i].name;
        going = add_series(reducer, values, SERIES_PROBES + 2 * i, i, name) &&
                (!is_mobile || is_on_boundary(&system->mesh, system->sampling.probes[i].x) ||
                 add_series(reducer, fluxes, SERIES_PROBES + 2 * i + 1, i, name));
    }
    for (int side = LEFT; going && side <= RIGHT; side++)
        going = !condition_key(&system->conditions[2 * reducer->field + side]) ||
                add_series(reducer, fluxes, SERIES_INFLOW + side, probes + side,
                           side == LEFT ? "in, left" : "in, right");
    if (!going || (probes > 0 && reducer->figure->has_bands)) // More bands would hide those.
        return going;
    if (probes > 0)
        return add_mean_to_probes(reducer, values);
    return add_series(reducer, values, SERIES_MAX, 1, "max") &&
           add_series(reducer, values, SERIES_MEAN, BLACK, "mean") &&
           add_series(reducer, values, SERIES_MIN, 0, "min");
}

static bool reduce_portrait(struct reducer *reducer) {
    const struct model *model = &reducer->view->config.model;
    struct portrait *portrait = reducer->portrait =
        &reducer->figure->portraits[reducer->figure->portrait_count++];
    if (reducer->field >= model->field_count) {
        portrait->name = model->series[first_series(reducer)].name;
        portrait->unit = model->series[first_series(reducer)].unit;
        int state = first_series(reducer) - field_series(model, model->field_count, 0);
        const char *kind = "A series";
        if (first_series(reducer) < model->first_defined)
            kind = model->states[state].kind == STATE_POSITION ? "A front" : "A state";
        open_chart(reducer, &portrait->values, kind);
        return add_series(reducer, &portrait->values, 0, BLACK, portrait->name);
    }
    portrait->name = model->fields[reducer->field].name;
    portrait->unit = model->fields[reducer->field].unit;
    return (!reducer->view->config.options.output.stores_field || reduce_field(reducer)) &&
           reduce_series(reducer);
}

// A config that names what it keeps gets a portrait for each name.
static bool reduce_kept(struct reducer *reducer) {
    struct view *view = reducer->view;
    struct figure *figure = reducer->figure;
    const struct model *model = &view->config.model;
    const struct dataset *list = view->result.datasets.list;
    int ids[MAX_FIELDS + MOST_DEFINED] = {0};
    for (int f = 0; f < model->field_count; f++)
        if (list[DATASET_U + f].name)
            ids[figure->portrait_count++] = DATASET_U + f;
    int fields = figure->portrait_count;
    for (int i = 0; !figure->is_steady && i < member_time_series(model); i++)
        if (list[DATASET_SERIES + i].name && figure->portrait_count < fields + MOST_DEFINED)
            ids[figure->portrait_count++] = DATASET_SERIES + i;
    figure->portraits = arena_array(
        &view->arena, (size_t)figure->portrait_count + MAX_MARKED_EVENTS, sizeof(struct portrait));
    bool going = figure->portraits != NULL;
    for (int i = 0; going && i < figure->portrait_count; i++) {
        struct portrait *portrait = reducer->portrait = &figure->portraits[i];
        portrait->name = list[ids[i]].name;
        portrait->unit = list[ids[i]].unit;
        if (i < fields) {
            reducer->field = ids[i] - DATASET_U;
            going = reduce_field(reducer);
        } else {
            open_chart(reducer, &portrait->values, "A series");
            going = add_curve(reducer, &portrait->values, ids[i] - DATASET_SERIES, BLACK,
                              portrait->name);
        }
    }
    return going;
}

static bool reduce_portraits(struct reducer *reducer) {
    struct view *view = reducer->view;
    struct figure *figure = reducer->figure;
    const struct model *model = &view->config.model;
    int defined = (int)min64(model->first_stage - model->first_defined, MOST_DEFINED);
    int most = model->field_count + (figure->is_steady ? 0 : model->state_count + defined);
    figure->portraits =
        arena_array(&view->arena, (size_t)most + MAX_MARKED_EVENTS, sizeof(struct portrait));
    for (; reducer->field < most; reducer->field++)
        if (model->series[first_series(reducer)].name &&
            (!figure->portraits || !reduce_portrait(reducer)))
            return false;
    return true;
}

static bool reduce_run(struct reducer *reducer) {
    struct view *view = reducer->view;
    struct figure *figure = reducer->figure;
    figure->has_bands =
        model_is_sweep(&view->config.model) && reducer->scanner.member == ALL_MEMBERS;
    return (view->config.options.output.kept ? reduce_kept(reducer) : reduce_portraits(reducer)) &&
           reduce_events(view, max64(reducer->scanner.member, 0), figure) &&
           (!figure->has_bands || reduce_results(view, figure)) && reduce_fit(view, figure);
}

// If all of them are flat, they stay, unless there is something else to show.
static void drop_flat_lines(struct figure *figure) {
    bool has_other = figure->graph_count > 0;
    for (struct portrait *portrait = figure->portraits;
         portrait < figure->portraits + figure->portrait_count; portrait++)
        has_other |= portrait->profiles.count > 0 || chart_varies(&portrait->values) ||
                     chart_varies(&portrait->fluxes);
    for (struct portrait *portrait = figure->portraits;
         has_other && portrait < figure->portraits + figure->portrait_count; portrait++) {
        chart_drop_flat(&portrait->values);
        chart_drop_flat(&portrait->fluxes);
    }
    for (int i = 1; i < figure->overview_count;
         i++) // The members' lines may be flat, and yet differ.
        if (figure->overviews[i].kind == OVER_TIME &&
            scale_is_flat(figure->overviews[i].chart.values, 0))
            figure->overviews[i].chart.count = 0;
}

// Where a sweep moves the end or the period, each member has times of its own. One that has failed
// lacks the later ones. Its axis then goes on as that of member 0 does, in proportion.
static bool take_times_of(struct view *view, int64_t member) {
    const struct model *model = &view->config.model;
    const struct block block = {{0, view->saved.rows}, {member, member + 1}, {0, 1}};
    double *times = view->saved.times;
    if (!model->times_vary)
        return true;
    double *own = arena_array(&view->arena, (size_t)view->saved.rows, sizeof *own);
    if (!own || !view_read(view, DATASET_SERIES + member_time_series(model), block, 1, own))
        return false;
    double ratio = 1;
    for (int64_t row = 1; row < view->saved.rows; row++) {
        double elapsed = times[row] - times[0];
        ratio = isnan(own[row]) ? ratio : (own[row] - times[0]) / elapsed;
        times[row] = times[0] + ratio * elapsed;
    }
    return true;
}

const struct figure *figure_of(struct view *view, const struct plot_request *request) {
    int64_t member = request->member;
    const struct output_options *output = &view->config.options.output;
    struct reducer reducer = {view, .figure = arena_array(&view->arena, 1, sizeof(struct figure))};
    struct figure *figure = reducer.figure;
    if (!figure || !scanner_open(&reducer.scanner, view, member) ||
        !scanner_open(&reducer.of_positions, view, member))
        return NULL;
    figure->x_unit = output->x_unit;
    figure->is_steady = view->config.options.is_steady && output->stores_field;
    if (member != ALL_MEMBERS && !take_times_of(view, member))
        return NULL;
    frame_time(view, figure);
    if (request->name_count > 0)
        return reduce_named(&reducer.scanner, request, figure) ? figure : NULL;
    bool reduced = member == ALL_MEMBERS && has_overview(&view->config.model.sweep)
                       ? reduce_overview(&reducer.scanner, figure)
                       : reduce_run(&reducer);
    drop_flat_lines(figure);
    frame_title(&reducer.scanner, figure);
    return reduced && !failed(&view->error) ? figure : NULL;
}

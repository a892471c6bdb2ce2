#include "plot/reduce.h"

#include "base/files.h"
#include "plot/answers.h"
#include "plot/chart.h"
#include "plot/map.h"
#include "plot/scan.h"

enum { PROFILES = MAX_CURVES, PROFILES_WITH_BANDS = 5, MAX_PROBES = 5, MOST_DEFINED = 8 };

struct reducer {
    struct view *view;
    struct scanner scanner;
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
    chart->values = (struct scale){.low = INFINITY, .high = -INFINITY};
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

static bool position_of(struct reducer *reducer, int64_t entry, double *x) {
    return scan_positions(&reducer->scanner, (struct span){entry, entry + 1}, x);
}

static bool mark_layers(struct reducer *reducer) {
    const struct system *system = &reducer->view->first;
    struct figure *figure = reducer->figure;
    figure->layer_count = system->mesh.layers->name && system->mesh.layer_count <= MAX_MARKED_LAYERS
                              ? system->mesh.layer_count
                              : 0;
    for (int i = figure->layer_count - 1; i >= 0; i--) {
        const struct layer *layer = &system->mesh.layers[i];
        struct layer_mark *mark = &figure->layers[i];
        *mark = (struct layer_mark){layer->name, layer->left,
                                    i + 1 < figure->layer_count ? mark[1].from : figure->x.high};
        if (reducer->view->saved.contents.moves_grid &&
            !position_of(reducer, divide_up(layer->first_stored, system->sampling.stride),
                         &mark->from))
            return false;
    }
    return true;
}

static bool reduce_field(struct reducer *reducer) {
    struct view *view = reducer->view;
    struct figure *figure = reducer->figure;
    struct span all = {0, view->first.sampling.positions};
    int64_t width = scan_width(&reducer->scanner, all.end);
    reducer->map = arena_array(&view->arena, 1, sizeof *reducer->map);
    reducer->x_places = arena_array(&view->arena, (size_t)width, sizeof(double));
    if (failed(&view->error) || !position_of(reducer, 0, &figure->x.low) ||
        !position_of(reducer, all.end - 1, &figure->x.high) || !mark_layers(reducer))
        return false;
    choose_profiles(reducer);
    for (int64_t index = 0; index * width < all.end; index++) {
        struct span entries = span_piece(all, width, index);
        if (!scan_positions(&reducer->scanner, entries, reducer->x_places))
            return false;
        for (int64_t i = 0; i < span_size(entries); i++)
            reducer->x_places[i] = scale_place(&figure->x, reducer->x_places[i]);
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

static bool add_series(struct reducer *reducer, struct chart *chart, int series, int colour,
                       const char *name) {
    chart_add_curve(chart, name, colour);
    int side = series - SERIES_INFLOW;
    reducer->is_dirichlet =
        (side == LEFT || side == RIGHT) &&
        reducer->view->first.conditions[2 * reducer->field + side].value.formula;
    reducer->chart = chart;
    return scan_rows(&reducer->scanner, DATASET_SERIES + first_series(reducer) + series, 1,
                     (struct span){0, 1}, take_series, reducer);
}

// A probe on a boundary has that boundary's flux, which is drawn already.
static bool is_on_boundary(const struct mesh *mesh, double x) {
    return !mesh->periodic && fmin(x - mesh_boundary(mesh, LEFT), mesh_boundary(mesh, RIGHT) - x) <=
                                  1e-9 * mesh->layers->spacing;
}

static bool reduce_series(struct reducer *reducer) {
    const struct system *system = &reducer->view->first;
    struct chart *values = &reducer->portrait->values;
    struct chart *fluxes = &reducer->portrait->fluxes;
    bool is_mobile = reducer->view->config.model.fields[reducer->field].is_mobile;
    int probes = (int)min64(system->sampling.probe_count, MAX_PROBES);
    bool going = true;
    open_chart(reducer, values,
               probes < system->sampling.probe_count ? "The first five probes"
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
    return (probes > 0 || add_series(reducer, values, SERIES_MAX, 1, "max")) &&
           add_series(reducer, values, SERIES_MEAN, BLACK, "mean") &&
           (probes > 0 || add_series(reducer, values, SERIES_MIN, 0, "min"));
}

static bool reduce_portrait(struct reducer *reducer) {
    const struct model *model = &reducer->view->config.model;
    struct portrait *portrait = reducer->portrait = &reducer->figure->portraits[reducer->field];
    if (reducer->field >= model->field_count) {
        portrait->name = model->series[first_series(reducer)].name;
        portrait->unit = model->series[first_series(reducer)].unit;
        open_chart(reducer, &portrait->values,
                   first_series(reducer) < model->first_defined ? "A state" : "A series");
        return add_series(reducer, &portrait->values, 0, BLACK, portrait->name);
    }
    portrait->name = model->fields[reducer->field].name;
    portrait->unit = model->fields[reducer->field].unit;
    return (!reducer->view->config.options.output.stores_field || reduce_field(reducer)) &&
           reduce_series(reducer);
}

static struct scale time_scale(const struct view *view) {
    const struct saved *saved = &view->saved;
    double last =
        saved->rows > 1 ? saved->times[saved->rows - 1] : view->config.options.schedule.end;
    bool logarithmic = view->config.options.schedule.cadence == CADENCE_LOG && saved->rows > 2;
    return (struct scale){saved->times[logarithmic], last, logarithmic, saved->times[0]};
}

static int64_t count_failed(struct view *view) {
    struct span members = {0, view->config.model.sweep.members};
    int64_t count = 0;
    for (int64_t index = 0; index * MEMBERS_AT_ONCE < members.end; index++) {
        double statuses[MEMBERS_AT_ONCE];
        struct span some = span_piece(members, MEMBERS_AT_ONCE, index);
        bool read = saved_status(&view->saved, &view->result, some, statuses, &view->error);
        for (int64_t i = 0; read && i < span_size(some); i++)
            count += statuses[i] != FAULT_NONE;
    }
    return count;
}

static void write_title(const struct reducer *reducer) {
    const struct view *view = reducer->view;
    const struct system *system = &view->first;
    FILE *title = fmemopen(reducer->figure->title, sizeof reducer->figure->title - 1, "w");
    if (!title)
        return;
    fprintf(title, "%.60s: %s, %lld points", path_name(view->saved.path),
            system->mesh.periodic ? "periodic slab" : GEOMETRY_NAMES[system->mesh.geometry],
            mesh_size(&system->mesh));
    if (view->config.model.sweep.members > 0)
        fprintf(title, "; median and 5 to 95%% of %lld members",
                (long long)view->config.model.sweep.members);
    if (reducer->scanner.fewest_members < view->config.model.sweep.members)
        fprintf(title, " (%lld sampled)", (long long)reducer->scanner.fewest_members);
    int64_t failures = count_failed(reducer->view);
    if (failures > 0)
        fprintf(title, "; %lld failed", (long long)failures);
    const struct fit_outcome *fit = view->saved.provenance.fit;
    for (int i = 0; fit && i < min64(fit->count, 4); i++)
        fprintf(title, "%s %.40s = %.4g ± %.2g", i ? "," : ";", fit->names[i], fit->values[i],
                fit->errors[i]);
    if (fit && !fit->converged)
        fprintf(title, "; not converged");
    if (view->config.options.is_steady)
        fprintf(title, "; steady state");
    if (view->saved.rows < view->saved.capacity)
        fprintf(title, "; unfinished");
    fclose(title);
}

const struct figure *figure_of(struct view *view) {
    const struct output_options *output = &view->config.options.output;
    struct reducer reducer = {view, .figure = arena_array(&view->arena, 1, sizeof(struct figure))};
    struct figure *figure = reducer.figure;
    if (!figure || !scanner_open(&reducer.scanner, view))
        return NULL;
    figure->x_unit = output->x_unit;
    figure->time_unit = output->time_unit;
    const struct model *model = &view->config.model;
    figure->is_steady = view->config.options.is_steady && output->stores_field;
    figure->portrait_count = model->field_count + (figure->is_steady ? 0 : model->state_count);
    for (int i = model->first_defined;
         i < min64(model->first_event, model->first_defined + MOST_DEFINED); i++)
        figure->portrait_count += model->series[i].name && !figure->is_steady;
    figure->portraits = arena_array(
        &view->arena, (size_t)figure->portrait_count + MAX_MARKED_EVENTS, sizeof(struct portrait));
    figure->time = time_scale(view);
    figure->has_bands = view->config.model.sweep.members > 0;
    for (; reducer.field < figure->portrait_count; reducer.field++)
        if (!figure->portraits || !reduce_portrait(&reducer))
            return NULL;
    write_title(&reducer);
    return reduce_events(view, figure) && reduce_fit(view, figure) ? figure : NULL;
}

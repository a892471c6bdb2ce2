#include "plot/overview.h"

#include "plot/chart.h"
#include "plot/frame.h"

enum { MOST_LINES = 7, MOST_OVERVIEWS = 24 };

struct overviewer {
    struct scanner *scanner;
    struct view *view;
    const struct sweep *sweep;
    struct figure *figure;
    int64_t columns; // Of a map: how many values the second parameter has. 0 for lines.

    // Of the line in hand.
    struct chart *chart;
    int64_t first_row, last_row;
    double *x;
};

static bool is_monotonic(const struct sweep *sweep, int parameter, int64_t count, int64_t pitch) {
    double first_step = sweep_value(sweep, parameter, pitch) - sweep_value(sweep, parameter, 0);
    for (int64_t i = 1; i < count; i++)
        if (!((sweep_value(sweep, parameter, i * pitch) -
               sweep_value(sweep, parameter, (i - 1) * pitch)) /
                  first_step >
              0))
            return false;
    return true;
}

// A file has only each member's values. If those are all combinations of two ordered lists, this is
// the length of the second; otherwise 0.
static int64_t grid_columns(const struct sweep *sweep) {
    int64_t columns = 1;
    while (sweep->count == 2 && columns < sweep->members &&
           sweep_value(sweep, 0, columns) == sweep_value(sweep, 0, 0))
        columns++;
    if (columns < 2 || columns == sweep->members || sweep->members % columns != 0)
        return 0;
    for (int64_t i = 0; i < sweep->members; i++)
        if (sweep_value(sweep, 0, i) != sweep_value(sweep, 0, i - i % columns) ||
            sweep_value(sweep, 1, i) != sweep_value(sweep, 1, i % columns))
            return 0;
    return is_monotonic(sweep, 0, sweep->members / columns, columns) &&
                   is_monotonic(sweep, 1, columns, 1)
               ? columns
               : 0;
}

bool has_overview(const struct sweep *sweep) {
    return sweep->members > 0 && (sweep->members <= MOST_LINES || grid_columns(sweep) > 0);
}

// A parameter with more values than a map has rows shows every so many. Returns that spacing.
static int64_t choose_cells(struct swept_axis *axis, const struct sweep *sweep, int parameter,
                            int64_t count, int64_t pitch) {
    int64_t spacing = divide_up(count, MAP_ROWS);
    axis->name = sweep->parameters[parameter].name;
    axis->count = (int)divide_up(count, spacing);
    for (int i = 0; i < axis->count; i++)
        axis->values[i] = sweep_value(sweep, parameter, i * spacing * pitch);
    return spacing;
}

static struct overview *add_overview(struct overviewer *overviewer, const char *title,
                                     const char *name, const char *unit) {
    struct figure *figure = overviewer->figure;
    struct overview *overview = &figure->overviews[figure->overview_count++];
    overview->name = name;
    overview->unit = unit;
    overview->chart.values = scale_empty();
    snprintf(overview->chart.title, sizeof overview->chart.title, "%s", title);
    overviewer->chart = &overview->chart;
    return overview;
}

static void begin_line(struct overviewer *overviewer, int64_t member) {
    struct curve *curve = chart_add_curve(overviewer->chart, "", (int)member);
    FILE *name = fmemopen(curve->name, sizeof curve->name - 1, "w");
    overviewer->scanner->member = member;
    if (!name)
        return;
    print_member(name, overviewer->sweep, member);
    fclose(name);
}

static void extend_line(struct overviewer *overviewer, double place, double value) {
    struct chart *chart = overviewer->chart;
    trace_add(chart, &chart->curves[chart->count - 1].traces[MEDIAN],
              (struct vertex){place, value});
}

static void take_series(void *context, const struct strip *strip) {
    struct overviewer *overviewer = context;
    double place =
        scale_place(&overviewer->figure->time, overviewer->view->saved.times[strip->row]);
    if (place >= 0 && strip->row >= overviewer->first_row)
        extend_line(overviewer, place, strip->values[MEDIAN][0]);
}

static void note_last_row(void *context, const struct strip *strip) {
    struct overviewer *overviewer = context;
    overviewer->last_row = isfinite(strip->values[MEDIAN][0]) ? strip->row : overviewer->last_row;
}

static void take_profile(void *context, const struct strip *strip) {
    struct overviewer *overviewer = context;
    for (int64_t i = 0; strip->row == overviewer->last_row && i < span_size(strip->entries); i++)
        extend_line(overviewer, scale_place(&overviewer->figure->x, overviewer->x[i]),
                    strip->values[MEDIAN][i]);
}

// Members whose grids differ share an axis that spans them all, with no layers marked.
static bool frame_members(struct overviewer *overviewer) {
    struct figure *figure = overviewer->figure;
    struct scale all = scale_empty();
    for (int64_t member = 0; member < overviewer->sweep->members; member++) {
        overviewer->scanner->member = member;
        if (!frame_space(overviewer->scanner, figure))
            return false;
        all = (struct scale){.low = fmin(all.low, figure->x.low),
                             .high = fmax(all.high, figure->x.high)};
    }
    if (overviewer->view->saved.contents.moves_grid) {
        figure->x = all;
        figure->layer_count = 0;
    }
    return true;
}

static bool add_profiles(struct overviewer *overviewer, int field) {
    const struct field_definition *definition = &overviewer->view->config.model.fields[field];
    struct scanner *scanner = overviewer->scanner;
    struct span all = {0, overviewer->view->first.sampling.positions};
    int64_t width = scan_width(scanner, all.end);
    add_overview(overviewer, "The last profile", definition->name, definition->unit)->kind = OVER_X;
    overviewer->x = arena_array(&overviewer->view->arena, (size_t)width, sizeof(double));
    bool read = overviewer->x != NULL;
    for (int64_t member = 0; read && member < overviewer->sweep->members; member++) {
        begin_line(overviewer, member);
        read = scan_rows(scanner, DATASET_U + field, all.end, (struct span){0, 1}, note_last_row,
                         overviewer);
        for (int64_t index = 0; read && index * width < all.end; index++) {
            struct span entries = span_piece(all, width, index);
            read =
                scan_positions(scanner, overviewer->last_row, entries, overviewer->x) &&
                scan_rows(scanner, DATASET_U + field, all.end, entries, take_profile, overviewer);
        }
    }
    return read;
}

static bool fill_map(struct overviewer *overviewer, struct overview *overview, int id) {
    struct figure *figure = overviewer->figure;
    struct view *view = overviewer->view;
    int64_t columns = overviewer->columns;
    int64_t across = choose_cells(&figure->across, overviewer->sweep, 1, columns, 1);
    int64_t up = choose_cells(&figure->up, overviewer->sweep, 0,
                              overviewer->sweep->members / columns, columns);
    size_t width = (size_t)figure->across.count;
    overview->kind = OVER_PARAMETERS;
    overview->map = arena_array(&view->arena, width * (size_t)figure->up.count, sizeof(double));
    for (int64_t row = 0; overview->map && row < figure->up.count; row++) {
        double *values = overview->map + (size_t)row * width;
        struct block block = {{view->saved.rows - 1, view->saved.rows},
                              {row * up * columns, row * up * columns + (int64_t)width},
                              {0, 1}};
        if (!view_read(view, id, block, across, values))
            return false;
        for (size_t i = 0; i < width; i++) {
            overview->chart.values.low = fmin(overview->chart.values.low, values[i]);
            overview->chart.values.high = fmax(overview->chart.values.high, values[i]);
        }
    }
    return overview->map != NULL;
}

// A quantity with one value per member, which an event and a steady state have.
static bool fill_dots(struct overviewer *overviewer, struct overview *overview, int id) {
    struct swept_axis *across = &overviewer->figure->across;
    int64_t members = overviewer->sweep->members;
    double values[MOST_LINES];
    overview->kind = OVER_MEMBERS;
    choose_cells(across, overviewer->sweep, 0, members, 1);
    if (!view_read(overviewer->view, id, (struct block){{0, 1}, {0, members}, {0, 1}}, 1, values))
        return false;
    for (int64_t member = 0; member < members; member++) {
        begin_line(overviewer, member);
        overview->chart.curves[member].is_dotted = true;
        extend_line(overviewer, ((double)member + 0.5) / (double)members, values[member]);
    }
    return true;
}

static bool add_series(struct overviewer *overviewer, int series) {
    struct view *view = overviewer->view;
    int id = DATASET_SERIES + series;
    const struct dataset *dataset = &view->result.datasets.list[id];
    if (!dataset->name || overviewer->figure->overview_count == MOST_OVERVIEWS)
        return true;
    bool varies = dataset->per_row && !view->config.options.is_steady;
    const char *title = arena_print(&view->arena, "%.40s%s", dataset->name,
                                    varies && overviewer->columns ? ", at the last time" : "");
    struct overview *overview =
        add_overview(overviewer, title ? title : "", dataset->name, dataset->unit);
    overview->is_time = series >= view->config.model.first_event;
    if (overviewer->columns)
        return fill_map(overviewer, overview, id);
    if (!varies)
        return fill_dots(overviewer, overview, id);
    overview->kind = OVER_TIME;
    bool read = true;
    for (int64_t member = 0; read && member < overviewer->sweep->members; member++) {
        begin_line(overviewer, member);
        read = scan_rows(overviewer->scanner, id, 1, (struct span){0, 1}, take_series, overviewer);
    }
    return read;
}

// A Dirichlet boundary's first flux is that of a jump, and depends mostly on dx.
static bool add_field(struct overviewer *overviewer, int field) {
    const struct view *view = overviewer->view;
    int first = field_series(&view->config.model, field, 0);
    bool has_profiles = !overviewer->columns &&
                        view->result.datasets.list[DATASET_U + field].name &&
                        overviewer->figure->overview_count < MOST_OVERVIEWS;
    bool read = !has_profiles || add_profiles(overviewer, field);
    bool shows_all = view->config.options.output.kept;
    for (int i = 0; read && i < series_per_field(view->config.model.probe_count); i++) {
        int side = i - SERIES_INFLOW;
        bool is_inflow = side == LEFT || side == RIGHT;
        const struct boundary_condition *end = &view->first.conditions[2 * field + (side == RIGHT)];
        bool is_probe = i >= SERIES_PROBES && i < SERIES_PROBES + 2 * MAX_PROBES &&
                        (i - SERIES_PROBES) % 2 == 0;
        overviewer->first_row = is_inflow && end->value.formula;
        if (shows_all || i == SERIES_MEAN || is_probe || (is_inflow && condition_key(end)))
            read = add_series(overviewer, first + i);
    }
    overviewer->first_row = 0;
    return read;
}

// The results, the events and the config's own series come first, since they are what the user
// asked for.
bool reduce_overview(struct scanner *scanner, struct figure *figure) {
    struct view *view = scanner->view;
    const struct model *model = &view->config.model;
    struct overviewer overviewer = {
        scanner, view, &model->sweep, figure,
        .columns = model->sweep.members > MOST_LINES ? grid_columns(&model->sweep) : 0};
    figure->overviews = arena_array(&view->arena, MOST_OVERVIEWS, sizeof *figure->overviews);
    bool read = figure->overviews && (overviewer.columns || frame_members(&overviewer));
    for (int i = model->first_result;
         read && i < min64(model->series_count, model->first_result + MOST_DEFINED); i++)
        read = add_series(&overviewer, i);
    for (int i = model->first_defined;
         read && i < min64(member_time_series(model), model->first_defined + MOST_DEFINED); i++)
        read = add_series(&overviewer, i);
    for (int field = 0; read && field < model->field_count; field++)
        read = add_field(&overviewer, field);
    for (int state = 0; read && state < model->state_count; state++)
        read = add_series(&overviewer, field_series(model, model->field_count, state));
    scanner->member = ALL_MEMBERS;
    return read;
}

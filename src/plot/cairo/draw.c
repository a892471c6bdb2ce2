// Lays a figure out. A fit's data sets come first. Each field has its profiles and its map, and its
// time series below them. States and other series come last. A sweep may instead have only
// overviews, two to a row.
#include "plot/cairo/axes.h"

static const double WIDTH = 860, HEADING = 30, ROW_HEIGHT = 280;
static const double LEFT_MARGIN = 68, PANEL_WIDTH = 284, PANEL_HEIGHT = 200, SMALL_SIZE = 8.5;

// The end of the colour map is too pale for a line on white.
static const double LAST_LINE_COLOUR = 0.88;

static const double DASHES[] = {3, 2};
static const struct colour GREY = {0.4, 0.4, 0.4};

static void add_vertex(struct canvas *canvas, const struct panel *panel, struct vertex vertex,
                       struct vertex *before) {
    if (vertex.place != before->place || vertex.value != before->value)
        cairo_line_to(canvas->pen, panel_x(panel, vertex.place), panel_y(panel, vertex.value));
    *before = vertex;
}

static void follow_trace(struct canvas *canvas, const struct panel *panel,
                         const struct trace *trace, bool backward) {
    struct vertex before = {NAN, NAN};
    for (int i = 0; i < CURVE_BINS; i++) {
        const struct bin *bin = &trace->bins[backward ? CURVE_BINS - 1 - i : i];
        bool dips_first = bin->lowest.place < bin->highest.place;
        struct vertex vertices[] = {bin->first, dips_first ? bin->lowest : bin->highest,
                                    dips_first ? bin->highest : bin->lowest, bin->last};
        for (int k = 0; bin->used && k < 4; k++)
            add_vertex(canvas, panel, vertices[backward ? 3 - k : k], &before);
    }
    if (cairo_has_current_point(canvas->pen)) // So that a lone vertex shows as a dot.
        cairo_rel_line_to(canvas->pen, 0, 0);
}

// Many dots are smaller, so that they do not hide the line among them.
static void add_dots(struct canvas *canvas, const struct panel *panel, const struct trace *trace) {
    int count = 0;
    for (int i = 0; i < CURVE_BINS; i++)
        count += trace->bins[i].used;
    cairo_set_line_width(canvas->pen, count > 200 ? 2 : (count > 1 ? 3.5 : 7));
    for (const struct bin *bin = trace->bins; bin < trace->bins + CURVE_BINS; bin++) {
        struct vertex vertices[] = {bin->first, bin->lowest, bin->highest, bin->last};
        for (int k = 0; bin->used && k < 4; k++) {
            cairo_move_to(canvas->pen, panel_x(panel, vertices[k].place),
                          panel_y(panel, vertices[k].value));
            cairo_rel_line_to(canvas->pen, 0, 0);
        }
    }
}

static struct colour colour_of_curve(const struct figure *figure, const struct chart *chart,
                                     int index) {
    if (!chart->is_of_profiles)
        return colour_of_series(chart->curves[index].colour);
    return colour_of_value(LAST_LINE_COLOUR *
                           fmax(0, scale_place(&figure->time, chart->curves[index].time)));
}

static void draw_curves(struct canvas *canvas, const struct panel *panel,
                        const struct figure *figure, const struct chart *chart) {
    for (int i = 0; figure->has_bands && i < chart->count; i++) {
        follow_trace(canvas, panel, &chart->curves[i].traces[QUANTILE_5], false);
        follow_trace(canvas, panel, &chart->curves[i].traces[QUANTILE_95], true);
        canvas_colour(canvas, colour_of_curve(figure, chart, i), 0.22);
        cairo_fill(canvas->pen);
    }
    cairo_save(canvas->pen);
    cairo_set_line_cap(canvas->pen, CAIRO_LINE_CAP_ROUND);
    for (int turn = 0; turn < 2 * chart->count; turn++) {
        int i = turn % chart->count;
        if (chart->curves[i].is_dashed != (turn < chart->count))
            continue;
        cairo_set_line_width(canvas->pen, chart->curves[i].is_dashed ? 0.9 : 1.3);
        cairo_set_dash(canvas->pen, DASHES, chart->curves[i].is_dashed ? 2 : 0, 0);
        if (chart->curves[i].is_dotted)
            add_dots(canvas, panel, &chart->curves[i].traces[MEDIAN]);
        else
            follow_trace(canvas, panel, &chart->curves[i].traces[MEDIAN], false);
        canvas_colour(canvas, colour_of_curve(figure, chart, i), 1);
        cairo_stroke(canvas->pen);
    }
    cairo_restore(canvas->pen);
}

static void draw_dashes(struct canvas *canvas, struct box box, double x, struct colour colour) {
    canvas_colour(canvas, colour, 0.8);
    cairo_set_line_width(canvas->pen, 0.7);
    cairo_set_dash(canvas->pen, DASHES, 2, 0);
    canvas_line(canvas, x, box.top, x, box.top + box.height);
    cairo_set_dash(canvas->pen, NULL, 0, 0);
}

// Each name stands on the side of its dashes that has more room, and lower than the one before.
static void draw_events(struct canvas *canvas, const struct panel *panel,
                        const struct figure *figure) {
    for (int i = 0; i < figure->event_count; i++) {
        double place = scale_place(&figure->time, figure->events[i].time);
        double x = panel_x(panel, place);
        draw_dashes(canvas, panel->box, x, GREY);
        canvas_text(canvas,
                    (struct label){x + (place < 0.5 ? 3 : -3), panel->box.top + 8 + 11 * i,
                                   place < 0.5 ? FROM_START : TO_END, .size = SMALL_SIZE},
                    panel->box.width / 2, figure->events[i].name);
    }
}

// Dashes at the interfaces, and each name above its layer, as far as it fits.
static void draw_layers(struct canvas *canvas, const struct panel *panel,
                        const struct figure *figure, struct colour colour) {
    struct box box = panel->box;
    for (const struct layer_mark *layer = figure->layers;
         layer < figure->layers + figure->layer_count; layer++) {
        double from = panel_x(panel, scale_place(&figure->x, layer->from));
        double to = panel_x(panel, scale_place(&figure->x, layer->to));
        double spill =
            (layer == figure->layers) - (layer == figure->layers + figure->layer_count - 1);
        double lack = fmin(40, fmax(0, canvas_text_width(canvas, SMALL_SIZE, layer->name) + 4 -
                                           (to - from))) *
                      fabs(spill);
        canvas_text(canvas,
                    (struct label){(from + to - spill * lack) / 2, box.top - 7, CENTRED,
                                   .size = SMALL_SIZE},
                    to - from + lack - 2, layer->name);
        if (layer > figure->layers)
            draw_dashes(canvas, box, from, colour);
    }
}

// Above so many lines of legend.
static void draw_title(struct canvas *canvas, const struct panel *panel, int lines,
                       const char *title) {
    canvas_text(canvas,
                (struct label){panel->box.left, panel->box.top - 11 - 11 * lines, FROM_START, 10.5,
                               .bold = true},
                panel->box.width, title);
}

enum { SWATCH = 14, GAP = 9 };

// Of the entries `first` to `end` - 1, with no name longer than `longest`.
static double legend_width(struct canvas *canvas, const struct chart *chart, int first, int end,
                           double longest) {
    double width = 0;
    for (int i = first; i < end; i++)
        width += SWATCH + GAP +
                 fmin(longest, canvas_text_width(canvas, SMALL_SIZE, chart->curves[i].name));
    return width;
}

// On one line or two, which it returns. Only the longest names are cut, if any must be.
static int draw_legend(struct canvas *canvas, const struct panel *panel,
                       const struct chart *chart) {
    double room = panel->box.width + 60;
    int lines =
        legend_width(canvas, chart, 0, chart->count, INFINITY) > room && chart->count > 1 ? 2 : 1;
    cairo_set_line_width(canvas->pen, 2);
    for (int line = 0; line < lines; line++) {
        int first = (line * chart->count + lines - 1) / lines;
        int end = ((line + 1) * chart->count + lines - 1) / lines;
        double longest = room;
        while (legend_width(canvas, chart, first, end, longest) > room)
            longest *= 0.95;
        for (int i = first; i < end; i++) {
            double x = panel->box.left + legend_width(canvas, chart, first, i, longest);
            double y = panel->box.top - 8 - 11 * (lines - 1 - line);
            canvas_colour(canvas, colour_of_series(chart->curves[i].colour), 1);
            canvas_line(canvas, x, y, x + SWATCH - 3, y);
            canvas_text(canvas, (struct label){x + SWATCH, y, FROM_START, .size = SMALL_SIZE},
                        longest, chart->curves[i].name);
        }
    }
    return lines;
}

static void draw_chart(struct canvas *canvas, const struct panel *panel,
                       const struct figure *figure, const struct chart *chart) {
    draw_grid(canvas, panel);
    draw_curves(canvas, panel, figure, chart);
    draw_frame(canvas, panel);
    draw_title(canvas, panel, chart->is_of_profiles ? 1 : draw_legend(canvas, panel, chart),
               chart->title);
}

static struct box panel_box(int row, int column) {
    return (struct box){LEFT_MARGIN + column * WIDTH / 2, HEADING + row * ROW_HEIGHT + 36,
                        PANEL_WIDTH, PANEL_HEIGHT};
}

static struct axis axis_of(const struct portrait *portrait, const struct chart *chart) {
    return (struct axis){scale_padded(chart->values, 0.05), portrait->name, .unit = portrait->unit};
}

static void draw_field(struct canvas *canvas, const struct figure *figure,
                       const struct portrait *portrait, int row) {
    struct axis x = {figure->x, "x", .unit = figure->x_unit};
    struct axis time = time_axis(figure, figure->time, "t");
    struct panel profiles = {panel_box(row, 0), x, axis_of(portrait, &portrait->profiles)};
    profiles.box.width += figure->is_steady ? WIDTH / 2 : 0;
    draw_layers(canvas, &profiles, figure, GREY);
    draw_chart(canvas, &profiles, figure, &portrait->profiles);
    if (figure->is_steady)
        return;
    draw_colour_bar(canvas, &profiles, time, LAST_LINE_COLOUR);

    struct panel map = {panel_box(row, 1), x, time};
    struct axis u = {scale_padded(portrait->map_values, 0), portrait->name, .unit = portrait->unit};
    draw_pixels(canvas, map.box, MAP_COLUMNS, MAP_ROWS, (const double *)portrait->map, &u.scale);
    draw_layers(canvas, &map, figure, (struct colour){1, 1, 1});
    draw_frame(canvas, &map);
    draw_title(canvas, &map, 1,
               figure->has_bands ? "The median in space and time" : "Space and time");
    draw_colour_bar(canvas, &map, u, 1);
}

// The unit of capacity is not known, so neither is that of a flux.
static void draw_series(struct canvas *canvas, const struct figure *figure,
                        const struct portrait *portrait, int row) {
    struct axis time = time_axis(figure, figure->time, "t");
    struct panel values = {panel_box(row, 0), time, axis_of(portrait, &portrait->values)};
    struct panel fluxes = {panel_box(row, 1),
                           time,
                           {scale_padded(portrait->fluxes.values, 0.05), .name = "flux per area"}};
    values.box.width += portrait->fluxes.count ? 0 : WIDTH / 2;
    draw_chart(canvas, &values, figure, &portrait->values);
    draw_events(canvas, &values, figure);
    if (!portrait->fluxes.count)
        return;
    draw_chart(canvas, &fluxes, figure, &portrait->fluxes);
    draw_events(canvas, &fluxes, figure);
}

static void draw_comparison(struct canvas *canvas, const struct figure *figure,
                            const struct comparison *comparison, int row) {
    struct axis across = {comparison->argument, "x", .unit = figure->x_unit};
    if (comparison->argument_name)
        across = (struct axis){comparison->argument, .name = comparison->argument_name};
    if (comparison->is_of_time)
        across = time_axis(figure, comparison->argument, "t");
    const struct chart *charts[] = {&comparison->values, &comparison->residuals};
    for (int column = 0; column < 2; column++) {
        struct axis up = {scale_padded(charts[column]->values, 0.05),
                          .name = column ? "measured - fitted" : comparison->name};
        draw_chart(canvas, &(struct panel){panel_box(row, column), across, up}, figure,
                   charts[column]);
    }
}

// The axis of an event's time is in other units than its chart, so the dots are placed by the
// chart's scale, and only the frame takes the axis.
static void draw_overview(struct canvas *canvas, const struct figure *figure,
                          const struct overview *overview, struct box box) {
    const struct chart *chart = &overview->chart;
    struct scale values = scale_padded(chart->values, overview->map ? 0 : 0.05);
    struct axis quantity = overview->is_time
                               ? time_axis(figure, values, "t")
                               : (struct axis){values, overview->name, .unit = overview->unit};
    struct panel panel = {box, {.name = figure->across.name, .cells = &figure->across}, quantity};
    if (overview->kind == OVER_PARAMETERS) {
        panel.up = (struct axis){.name = figure->up.name, .cells = &figure->up};
        draw_pixels(canvas, box, figure->across.count, figure->up.count, overview->map, &values);
        draw_frame(canvas, &panel);
        draw_title(canvas, &panel, 0, chart->title);
        draw_colour_bar(canvas, &panel, quantity, 1);
        return;
    }
    if (overview->kind == OVER_TIME)
        panel.across = time_axis(figure, figure->time, "t");
    if (overview->kind == OVER_FIRST_PARAMETER)
        panel.across = (struct axis){figure->first_parameter, .name = figure->across.name};
    if (overview->kind == OVER_X)
        panel.across = (struct axis){figure->x, "x", .unit = figure->x_unit};
    for (int i = 1; overview->kind == OVER_X && i < figure->layer_count; i++)
        draw_dashes(canvas, box, panel_x(&panel, scale_place(&figure->x, figure->layers[i].from)),
                    GREY);
    draw_grid(canvas, &panel);
    draw_curves(canvas, &(struct panel){box, .up.scale = values}, figure, chart);
    draw_frame(canvas, &panel);
    draw_title(canvas, &panel, draw_legend(canvas, &panel, chart), chart->title);
}

__attribute__((visibility("default"))) const char *diff1d_draw(const struct figure *figure,
                                                               bool as_svg, FILE *stream) {
    int rows = figure->comparison_count + (figure->overview_count + 1) / 2;
    for (int i = 0; i < figure->portrait_count; i++)
        rows += (figure->portraits[i].profiles.count > 0) +
                (!figure->is_steady && figure->portraits[i].values.count > 0);
    struct canvas canvas;
    canvas_open(&canvas, WIDTH, HEADING + rows * ROW_HEIGHT, as_svg, stream);
    canvas_text(&canvas, (struct label){WIDTH / 2, HEADING / 2 + 2, CENTRED, .size = 12},
                WIDTH - 20, figure->title);
    for (int i = 0; i < figure->overview_count; i++)
        draw_overview(&canvas, figure, &figure->overviews[i], panel_box(i / 2, i % 2));
    int row = (figure->overview_count + 1) / 2;
    for (int i = 0; i < figure->comparison_count; i++)
        draw_comparison(&canvas, figure, &figure->comparisons[i], row++);
    for (int i = 0; i < figure->portrait_count; i++) {
        if (figure->portraits[i].profiles.count > 0)
            draw_field(&canvas, figure, &figure->portraits[i], row++);
        if (!figure->is_steady && figure->portraits[i].values.count > 0)
            draw_series(&canvas, figure, &figure->portraits[i], row++);
    }
    return canvas_close(&canvas);
}

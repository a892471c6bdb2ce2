// Lays a figure out, and draws its charts. A fit or a sweep's results come first. Each field has
// its profiles and its map, and then its time series. States and other series come last. A sweep
// may instead have only overviews. If that is more than a screen holds, the panels that say least
// are left out.
#include "plot/cairo/legend.h"
#include "plot/cairo/lines.h"

static const double COLUMN_WIDTH = 430, HEADING = 30, ROW_HEIGHT = 280;
static const double LEFT_MARGIN = 68, TOP_MARGIN = 36, PANEL_WIDTH = 284, PANEL_HEIGHT = 200;
enum { MOST_PANELS = 9 };

// Results that differ by less than this part are drawn as equal.
static const double SOLVER_NOISE = 1e-3;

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

static int draw_names(struct canvas *canvas, const struct panel *panel, const struct chart *chart) {
    struct legend legend = {.count = chart->count};
    for (int i = 0; i < chart->count; i++) {
        const struct curve *curve = &chart->curves[i];
        legend.entries[i] =
            (struct legend_entry){curve->name, curve->colour, curve->is_dotted, curve->is_dashed};
    }
    return draw_legend(canvas, panel, &legend, 2);
}

static void draw_chart(struct canvas *canvas, const struct panel *panel,
                       const struct figure *figure, const struct chart *chart) {
    draw_grid(canvas, panel);
    draw_curves(canvas, panel, figure, chart);
    draw_frame(canvas, panel);
    draw_title(canvas, panel, chart->is_of_profiles ? 1 : draw_names(canvas, panel, chart),
               chart->title);
}

static struct axis axis_of(const struct portrait *portrait, const struct chart *chart) {
    return (struct axis){scale_padded(chart->values, 0.05), portrait->name, .unit = portrait->unit};
}

static void draw_profiles(struct canvas *canvas, const struct figure *figure,
                          const struct portrait *portrait, struct box box) {
    struct panel panel = {
        box, {figure->x, "x", .unit = figure->x_unit}, axis_of(portrait, &portrait->profiles)};
    draw_layers(canvas, &panel, figure, GREY);
    draw_chart(canvas, &panel, figure, &portrait->profiles);
    if (!figure->is_steady)
        draw_colour_bar(canvas, &panel, time_axis(figure, figure->time, "t"), LAST_LINE_COLOUR);
}

static void draw_map(struct canvas *canvas, const struct figure *figure,
                     const struct portrait *portrait, struct box box) {
    struct panel map = {
        box, {figure->x, "x", .unit = figure->x_unit}, time_axis(figure, figure->time, "t")};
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
                        const struct portrait *portrait, const struct chart *chart,
                        struct box box) {
    struct panel panel = {box, time_axis(figure, figure->time, "t"), axis_of(portrait, chart)};
    if (chart == &portrait->fluxes)
        panel.up = (struct axis){panel.up.scale, .name = "flux per area"};
    draw_chart(canvas, &panel, figure, chart);
    draw_events(canvas, &panel, figure);
}

// The axis of an event's time is in other units than its chart, so the dots are placed by the
// chart's scale, and only the frame takes the axis.
static void draw_overview(struct canvas *canvas, const struct figure *figure,
                          const struct overview *overview, struct box box) {
    const struct chart *chart = &overview->chart;
    struct scale values = chart->values;
    if (overview->kind == OVER_MEMBERS &&
        values.high - values.low < SOLVER_NOISE * fabs(values.high))
        values = (struct scale){.low = values.low - SOLVER_NOISE * fabs(values.low),
                                .high = values.high + SOLVER_NOISE * fabs(values.high)};
    values = scale_padded(values, overview->map ? 0 : 0.05);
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
    if (overview->kind == OVER_X)
        panel.across = (struct axis){figure->x, "x", .unit = figure->x_unit};
    for (int i = 1; overview->kind == OVER_X && i < figure->layer_count; i++)
        draw_dashes(canvas, box, panel_x(&panel, scale_place(&figure->x, figure->layers[i].from)),
                    GREY);
    draw_grid(canvas, &panel);
    draw_curves(canvas, &(struct panel){box, .up.scale = values}, figure, chart);
    draw_frame(canvas, &panel);
    draw_title(canvas, &panel, draw_names(canvas, &panel, chart), chart->title);
}

// The panels that a figure has room for, in their order.
struct layout {
    struct place {
        enum { GRAPH, OVERVIEW, PROFILES, MAP, VALUES, FLUXES } kind;
        int index;
        int rank; // The highest gives way first.
    } places[MOST_PANELS + 1];
    int count, left_out;
};

static void offer(struct layout *layout, struct place place) {
    int worst = 0;
    layout->places[layout->count++] = place;
    if (layout->count <= MOST_PANELS)
        return;
    for (int i = 0; i < layout->count; i++)
        worst = layout->places[i].rank >= layout->places[worst].rank ? i : worst;
    for (layout->count--; worst < layout->count; worst++)
        layout->places[worst] = layout->places[worst + 1];
    layout->left_out++;
}

// What the user has asked for comes first, then profiles, and last the further fields' other
// panels.
static struct layout lay_out(const struct figure *figure) {
    enum { ASKED, OF_PROFILES, OF_FIRST_FIELD, OF_OTHER_FIELDS, OF_OTHER_MAPS };
    struct layout layout = {.count = 0};
    for (int i = 0; i < figure->graph_count; i++)
        offer(&layout, (struct place){GRAPH, i, figure->graphs[i].is_minor ? OF_PROFILES : ASKED});
    for (int i = 0; i < figure->overview_count; i++)
        if (figure->overviews[i].map || figure->overviews[i].chart.count > 0)
            offer(&layout, (struct place){OVERVIEW, i, ASKED});
    for (int i = 0; i < figure->portrait_count; i++) {
        const struct portrait *portrait = &figure->portraits[i];
        bool is_field = portrait->profiles.count > 0;
        int rank = i == 0 ? OF_FIRST_FIELD : OF_OTHER_FIELDS;
        if (is_field)
            offer(&layout, (struct place){PROFILES, i, OF_PROFILES});
        if (is_field && !figure->is_steady)
            offer(&layout, (struct place){MAP, i, i == 0 ? rank : OF_OTHER_MAPS});
        if (portrait->values.count > 0 && !figure->is_steady)
            offer(&layout, (struct place){VALUES, i, is_field ? rank : ASKED});
        if (portrait->fluxes.count > 0 && !figure->is_steady)
            offer(&layout, (struct place){FLUXES, i, rank});
    }
    return layout;
}

static void draw_place(struct canvas *canvas, const struct figure *figure, struct place place,
                       struct box box) {
    if (place.kind == GRAPH) {
        draw_graph(canvas, figure, &figure->graphs[place.index], box);
    } else if (place.kind == OVERVIEW) {
        draw_overview(canvas, figure, &figure->overviews[place.index], box);
    } else {
        const struct portrait *portrait = &figure->portraits[place.index];
        if (place.kind == PROFILES || place.kind == MAP)
            (place.kind == MAP ? draw_map : draw_profiles)(canvas, figure, portrait, box);
        else
            draw_series(canvas, figure, portrait,
                        place.kind == VALUES ? &portrait->values : &portrait->fluxes, box);
    }
}

// It has no title, and is about as wide as a report's text.
static void draw_named(struct canvas *canvas, const struct figure *figure, bool as_svg,
                       FILE *stream) {
    int named = 0;
    for (int i = 0; i < figure->graphs->count; i++)
        named += *figure->graphs->lines[i].name != '\0';
    const struct box box = {LEFT_MARGIN, named > 3 ? 52 : (named > 0 ? 30 : 12), 360, 250};
    canvas_open(canvas,
                box.left + box.width +
                    (figure->graphs->is_of_profiles || figure->graphs->right.name ? 78 : 20),
                box.top + box.height + 40, as_svg, stream);
    draw_graph(canvas, figure, figure->graphs, box);
}

// A panel that is alone in its row is wider.
static void draw_all(struct canvas *canvas, const struct figure *figure, bool as_svg,
                     FILE *stream) {
    const struct layout layout = lay_out(figure);
    int columns = layout.count > 4 ? 3 : 2;
    int rows = (layout.count + columns - 1) / columns;
    double width = columns * COLUMN_WIDTH;
    char title[sizeof figure->title + 80];
    snprintf(title, sizeof title, layout.left_out ? "%s; panels left out: %d" : "%s", figure->title,
             layout.left_out);
    canvas_open(canvas, width, HEADING + rows * ROW_HEIGHT, as_svg, stream);
    canvas_text(canvas, (struct label){width / 2, HEADING / 2 + 2, CENTRED, .size = 12}, width - 20,
                title);
    for (int i = 0; i < layout.count; i++) {
        int row = i / columns;
        bool is_alone = i % columns == 0 && i == layout.count - 1;
        draw_place(canvas, figure, layout.places[i],
                   (struct box){LEFT_MARGIN + i % columns * COLUMN_WIDTH,
                                HEADING + row * ROW_HEIGHT + TOP_MARGIN,
                                PANEL_WIDTH + (is_alone ? COLUMN_WIDTH : 0), PANEL_HEIGHT});
    }
}

__attribute__((visibility("default"))) const char *diff1d_draw(const struct figure *figure,
                                                               bool as_svg, FILE *stream) {
    struct canvas canvas;
    (figure->is_named ? draw_named : draw_all)(&canvas, figure, as_svg, stream);
    return canvas_close(&canvas);
}

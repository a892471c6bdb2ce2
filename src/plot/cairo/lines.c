#include "plot/cairo/lines.h"

#include "plot/cairo/legend.h"

// More dots than this are smaller and have no error bars, so that they do not hide the line among
// them.
enum { MANY_DOTS = 200 };

// A range may reach beyond the panel, or to 0 on a logarithmic scale.
static void line_to(struct canvas *canvas, const struct panel *panel, double across, double value) {
    double within = fmin(fmax(value, panel->up.scale.low), panel->up.scale.high);
    cairo_line_to(canvas->pen, panel_x(panel, scale_place(&panel->across.scale, across)),
                  panel_y(panel, within));
}

static void draw_range(struct canvas *canvas, const struct panel *panel, const struct line *line,
                       struct colour colour) {
    const struct line_point *end = line->points + line->count;
    if (line->is_dotted && line->count > MANY_DOTS)
        return;
    for (const struct line_point *point = line->points; point < end; point++) {
        if (line->is_dotted) {
            cairo_new_sub_path(canvas->pen);
            line_to(canvas, panel, point->across, point->high);
        }
        line_to(canvas, panel, point->across, point->low);
    }
    for (int i = line->count - 1; !line->is_dotted && i >= 0; i--)
        line_to(canvas, panel, line->points[i].across, line->points[i].high);
    canvas_colour(canvas, colour, line->is_dotted ? 0.7 : 0.22);
    cairo_set_line_width(canvas->pen, 0.7);
    (line->is_dotted ? cairo_stroke : cairo_fill)(canvas->pen);
}

// There are seven colours, so further lines are dashed.
static bool is_dashed(const struct graph *graph, const struct line *line) {
    return !graph->is_of_profiles && !line->is_dotted && line->colour >= SERIES_COLOURS;
}

static void draw_line(struct canvas *canvas, const struct panel *panel, const struct line *line) {
    for (const struct line_point *point = line->points; point < line->points + line->count;
         point++) {
        bool begins = line->is_dotted || point->follows_gap || point == line->points;
        if (begins)
            cairo_new_sub_path(canvas->pen);
        line_to(canvas, panel, point->across, point->value);
        if (begins) // A point with no neighbour is a dot.
            cairo_rel_line_to(canvas->pen, 0, 0);
    }
    cairo_set_line_width(
        canvas->pen,
        !line->is_dotted ? 1.3 : (line->count > MANY_DOTS ? 2 : (line->count > 10 ? 3.5 : 6)));
    cairo_stroke(canvas->pen);
}

static struct axis shown_axis(const struct figure *figure, const struct graph_axis *axis,
                              struct scale scale) {
    return axis->is_time ? time_axis(figure, scale, axis->name)
                         : (struct axis){scale, axis->name, .unit = axis->unit};
}

// Time may be shown in other units than the lines have. So they are placed by their own scales.
void draw_graph(struct canvas *canvas, const struct figure *figure, const struct graph *graph,
                struct box box) {
    bool has_dots = false;
    for (int i = 0; i < graph->count; i++)
        has_dots |= graph->lines[i].is_dotted;
    const struct panel own = {
        box,
        {.scale = scale_padded(graph->across.scale, has_dots || !graph->across.is_time ? 0.02 : 0)},
        {.scale = scale_padded(graph->up.scale, 0.05)}};
    const struct panel shown = {box, shown_axis(figure, &graph->across, own.across.scale),
                                shown_axis(figure, &graph->up, own.up.scale)};
    const struct panel right = {
        box,
        own.across,
        {scale_padded(graph->right.scale, 0.05), graph->right.name, .unit = graph->right.unit}};
    struct legend legend = {0};
    draw_grid(canvas, &shown);
    for (const struct line *line = graph->lines; line < graph->lines + graph->count; line++) {
        struct colour colour =
            graph->is_of_profiles ? colour_of_value(LAST_LINE_COLOUR *
                                                    fmax(0, scale_place(&figure->time, line->time)))
                                  : colour_of_series(line->colour);
        const struct panel *panel = line->is_right ? &right : &own;
        if (line->has_range)
            draw_range(canvas, panel, line, colour);
        cairo_save(canvas->pen);
        cairo_set_line_cap(canvas->pen, CAIRO_LINE_CAP_ROUND);
        cairo_set_dash(canvas->pen, (double[]){4, 3}, is_dashed(graph, line) ? 2 : 0, 0);
        canvas_colour(canvas, colour, 1);
        draw_line(canvas, panel, line);
        cairo_restore(canvas->pen);
        if (*line->name && !graph->is_of_profiles)
            legend.entries[legend.count++] = (struct legend_entry){
                line->name, line->colour, line->is_dotted, is_dashed(graph, line)};
    }
    draw_frame(canvas, &shown);
    if (graph->right.name)
        draw_upright_axis(canvas, box, &right.up, 1);
    if (graph->is_of_profiles)
        draw_colour_bar(canvas, &shown, time_axis(figure, figure->time, "t"), LAST_LINE_COLOUR);
    int lines = draw_legend(canvas, &shown, &legend, figure->is_named ? 4 : 2);
    if (*graph->title)
        draw_title(canvas, &shown, lines > 0 ? lines : 1, graph->title);
}

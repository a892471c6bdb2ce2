#include "plot/cairo/legend.h"

enum { SWATCH = 14, GAP = 9, LINE_HEIGHT = 11 };

void draw_title(struct canvas *canvas, const struct panel *panel, int lines, const char *title) {
    canvas_text(canvas,
                (struct label){panel->box.left, panel->box.top - LINE_HEIGHT * (1 + lines),
                               FROM_START, 10.5, .bold = true},
                panel->box.width, title);
}

// Of the entries `first` to `end` - 1, with no name longer than `longest`.
static double legend_width(struct canvas *canvas, const struct legend *legend, int first, int end,
                           double longest) {
    double width = 0;
    for (int i = first; i < end; i++)
        width += SWATCH + GAP +
                 fmin(longest, canvas_text_width(canvas, SMALL_SIZE, legend->entries[i].name));
    return width;
}

static void draw_swatch(struct canvas *canvas, const struct legend_entry *entry, double x,
                        double y) {
    cairo_save(canvas->pen);
    canvas_colour(canvas, colour_of_series(entry->colour), 1);
    cairo_set_line_width(canvas->pen, entry->is_dotted ? 4 : 2);
    cairo_set_line_cap(canvas->pen, entry->is_dotted ? CAIRO_LINE_CAP_ROUND : CAIRO_LINE_CAP_BUTT);
    cairo_set_dash(canvas->pen, (double[]){4, 2}, entry->is_dashed ? 2 : 0, 0);
    canvas_line(canvas, x + (entry->is_dotted ? SWATCH / 2.0 : 0), y,
                x + (entry->is_dotted ? SWATCH / 2.0 : SWATCH - 3), y);
    cairo_restore(canvas->pen);
}

int draw_legend(struct canvas *canvas, const struct panel *panel, const struct legend *legend,
                int most_lines) {
    double room = panel->box.width + (most_lines > 2 ? 10 : 60);
    int lines = (int)fmin(fmin(most_lines, legend->count),
                          ceil(legend_width(canvas, legend, 0, legend->count, INFINITY) / room));
    for (int line = 0; line < lines; line++) {
        int first = (line * legend->count + lines - 1) / lines;
        int end = ((line + 1) * legend->count + lines - 1) / lines;
        double longest = room;
        while (longest > 1 && legend_width(canvas, legend, first, end, longest) > room)
            longest *= 0.95;
        for (int i = first; i < end; i++) {
            double x = panel->box.left + legend_width(canvas, legend, first, i, longest);
            double y = panel->box.top - 8 - LINE_HEIGHT * (lines - 1 - line);
            draw_swatch(canvas, &legend->entries[i], x, y);
            canvas_text(canvas, (struct label){x + SWATCH, y, FROM_START, .size = SMALL_SIZE},
                        longest, legend->entries[i].name);
        }
    }
    return lines;
}

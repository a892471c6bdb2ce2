#include "plot/cairo/axes.h"

#include <float.h>
#include <stdint.h>
#include <string.h>

#include "plot/cairo/ticks.h"

static const double TICK_SIZE = 9, NAME_SIZE = 10, TICK_LENGTH = 3;
static const struct colour INK = {0.25, 0.25, 0.25};

struct scale scale_padded(struct scale scale, double margin) {
    if (!(scale.low <= scale.high))
        return (struct scale){.low = 0, .high = 1};
    if (scale.logarithmic) {
        double factor =
            scale.high > 1.001 * scale.low ? exp(margin * (log(scale.high) - log(scale.low))) : 2;
        return (struct scale){fmax(scale.low / factor, DBL_MIN), fmin(scale.high * factor, DBL_MAX),
                              .logarithmic = true};
    }
    double size = fmax(fabs(scale.low), fabs(scale.high));
    double half_span = 0.5 * scale.high - 0.5 * scale.low;
    double pad = half_span > 1e-12 * size && half_span > 1e-300 ? 2 * margin * half_span
                                                                : (size > 1e-290 ? 1e-3 * size : 1);
    return (struct scale){.low = fmax(scale.low - pad, -DBL_MAX),
                          .high = fmin(scale.high + pad, DBL_MAX)};
}

struct axis time_axis(const struct figure *figure, struct scale scale, const char *name) {
    static const struct {
        const char *name;
        double seconds, shortest_span;
    } UNITS[] = {{"years", 365.25 * 86400, 3}, {"days", 86400, 4}, {"h", 3600, 3}, {"min", 60, 10}};
    static const char *const SECONDS[] = {"s", "sec", "second", "seconds"};
    struct axis axis = {scale, name, .unit = figure->time_unit};
    bool is_in_seconds = !isnan(figure->date_origin);
    if (is_in_seconds && !scale.logarithmic && scale.high - scale.low >= 10 &&
        fmax(-scale.low, scale.high) < 1e10) {
        scale.low += figure->date_origin;
        scale.high += figure->date_origin;
        return (struct axis){scale, "date", .is_dated = true};
    }
    for (size_t i = 0; axis.unit && i < sizeof SECONDS / sizeof *SECONDS; i++)
        is_in_seconds |= strcmp(axis.unit, SECONDS[i]) == 0;
    for (size_t i = 0; is_in_seconds && i < sizeof UNITS / sizeof *UNITS; i++) {
        double unit = UNITS[i].seconds;
        if (scale.high - scale.low >= UNITS[i].shortest_span * unit)
            return (struct axis){
                {scale.low / unit, scale.high / unit, scale.logarithmic, scale.origin / unit, NULL},
                name,
                .unit = UNITS[i].name};
    }
    return axis;
}

// As in "x (×10⁻³ m)".
static void draw_name(struct canvas *canvas, struct label label, double room,
                      const struct axis *axis, const struct ticks *ticks) {
    int exponent = ticks->exponent;
    static const char *const RAISED[] = {"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
    char text[256] = "";
    char digits[16];
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    if (!stream)
        return;
    snprintf(digits, sizeof digits, "%d", exponent);
    fputs(axis->name, stream);
    double offset =
        axis->scale.logarithmic && axis->scale.origin != 0 ? axis->scale.origin : ticks->offset;
    if (offset != 0)
        fprintf(stream, " %+.15g", -offset);
    fprintf(stream, "%s%s", axis->unit || exponent ? " (" : "", exponent ? "×10" : "");
    for (const char *digit = digits; exponent && *digit; digit++)
        fputs(*digit == '-' ? "⁻" : RAISED[*digit - '0'], stream);
    fprintf(stream, "%s%.200s%s", axis->unit && exponent ? " " : "", axis->unit ? axis->unit : "",
            axis->unit || exponent ? ")" : "");
    fputs(axis->scale.stretch ? ", with thin layers widened" : ticks->note, stream);
    fclose(stream);
    canvas_text(canvas, label, room, text);
}

void draw_grid(struct canvas *canvas, const struct panel *panel) {
    struct box box = panel->box;
    struct ticks ticks = choose_ticks(&panel->up);
    canvas_colour(canvas, INK, 0.12);
    cairo_set_line_width(canvas->pen, 0.5);
    for (int i = 0; i < ticks.count; i++) {
        double y = box.top + (1 - ticks.places[i]) * box.height;
        canvas_line(canvas, box.left, y, box.left + box.width, y);
    }
}

static void draw_outline(struct canvas *canvas, struct box box) {
    canvas_colour(canvas, INK, 1);
    cairo_set_line_width(canvas->pen, 0.7);
    cairo_rectangle(canvas->pen, box.left, box.top, box.width, box.height);
    cairo_stroke(canvas->pen);
}

void draw_upright_axis(struct canvas *canvas, struct box box, const struct axis *axis,
                       int outward) {
    struct ticks ticks = choose_ticks(axis);
    double x = box.left + (outward > 0) * box.width;
    double widest = 0;
    for (int i = 0; i < ticks.count; i++) {
        double y = box.top + (1 - ticks.places[i]) * box.height;
        canvas_line(canvas, x, y, x + outward * TICK_LENGTH, y);
        canvas_text(canvas,
                    (struct label){x + outward * 5, y, outward > 0 ? FROM_START : TO_END,
                                   .size = TICK_SIZE},
                    INFINITY, ticks.texts[i]);
        widest = fmax(widest, canvas_text_width(canvas, TICK_SIZE, ticks.texts[i]));
    }
    draw_name(canvas,
              (struct label){x + outward * (widest + 14), box.top + box.height / 2, CENTRED,
                             NAME_SIZE, .upright = true},
              box.height, axis, &ticks);
}

void draw_frame(struct canvas *canvas, const struct panel *panel) {
    struct box box = panel->box;
    struct ticks ticks = choose_ticks(&panel->across);
    double bottom = box.top + box.height;
    draw_outline(canvas, box);
    for (int i = 0; i < ticks.count; i++) {
        double x = panel_x(panel, ticks.places[i]);
        canvas_line(canvas, x, bottom, x, bottom + TICK_LENGTH);
        canvas_text(canvas, (struct label){x, bottom + 11, CENTRED, .size = TICK_SIZE}, INFINITY,
                    ticks.texts[i]);
    }
    draw_name(canvas,
              (struct label){box.left + box.width / 2, bottom + 27, CENTRED, .size = NAME_SIZE},
              box.width, &panel->across, &ticks);
    draw_upright_axis(canvas, box, &panel->up, -1);
}

static uint32_t pixel_of(double place) {
    if (isnan(place))
        return 0xffffff;
    struct colour colour = colour_of_value(place);
    return (uint32_t)lround(255 * colour.red) << 16 | (uint32_t)lround(255 * colour.green) << 8 |
           (uint32_t)lround(255 * colour.blue);
}

void draw_pixels(struct canvas *canvas, struct box box, int columns, int rows, const double *values,
                 const struct scale *scale) {
    cairo_surface_t *image = cairo_image_surface_create(CAIRO_FORMAT_RGB24, columns, rows);
    unsigned char *bytes = cairo_image_surface_get_data(image);
    for (int row = 0; bytes && row < rows; row++) {
        uint32_t *pixels = (uint32_t *)(bytes + (size_t)(rows - 1 - row) *
                                                    (size_t)cairo_image_surface_get_stride(image));
        for (int column = 0; column < columns; column++)
            pixels[column] = pixel_of(scale_place(scale, *values++));
    }
    cairo_surface_mark_dirty(image);
    cairo_save(canvas->pen);
    cairo_translate(canvas->pen, box.left, box.top);
    cairo_scale(canvas->pen, box.width / columns, box.height / rows);
    cairo_set_source_surface(canvas->pen, image, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(canvas->pen), CAIRO_FILTER_NEAREST);
    cairo_paint(canvas->pen);
    cairo_restore(canvas->pen);
    cairo_surface_destroy(image);
}

void draw_colour_bar(struct canvas *canvas, const struct panel *panel, struct axis axis,
                     double last_colour) {
    enum { STEPS = 256, WIDTH = 8 };
    struct box bar = {panel->box.left + panel->box.width + 8, panel->box.top, WIDTH,
                      panel->box.height};
    double places[STEPS][WIDTH];
    for (int i = 0; i < STEPS * WIDTH; i++)
        places[i / WIDTH][i % WIDTH] = last_colour * floor((double)i / WIDTH) / (STEPS - 1);
    draw_pixels(canvas, bar, WIDTH, STEPS, (double *)places, &(struct scale){.low = 0, .high = 1});
    draw_outline(canvas, bar);
    draw_upright_axis(canvas, bar, &axis, 1);
}

#include "plot/cairo/canvas.h"

#include <cairo-svg.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// A PNG fits a screen of so many pixels, and has at most three to a point.
static const double SCREEN_WIDTH = 1920, SCREEN_HEIGHT = 1080, MOST_PIXELS = 3;
static const char FONT[] = "DejaVu Sans";
enum { LONGEST_TEXT = 400 };

static cairo_status_t write_bytes(void *stream, const unsigned char *bytes, unsigned size) {
    return stream && fwrite(bytes, 1, size, stream) == size ? CAIRO_STATUS_SUCCESS
                                                            : CAIRO_STATUS_WRITE_ERROR;
}

void canvas_open(struct canvas *canvas, double width, double height, bool as_svg, FILE *stream) {
    *canvas = (struct canvas){.stream = stream};
    cairo_surface_t *surface = NULL;
    if (as_svg) {
        canvas->shapes = open_memstream(&canvas->shape_bytes, &canvas->shape_size);
        canvas->texts = open_memstream(&canvas->text_bytes, &canvas->text_size);
        surface = cairo_svg_surface_create_for_stream(
            write_bytes, canvas->texts ? canvas->shapes : NULL, width, height);
    } else {
        double pixels = fmin(MOST_PIXELS, fmin(SCREEN_WIDTH / width, SCREEN_HEIGHT / height));
        surface = cairo_image_surface_create(CAIRO_FORMAT_RGB24, (int)(pixels * width),
                                             (int)(pixels * height));
        cairo_surface_set_device_scale(surface, pixels, pixels);
    }
    canvas->pen = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_set_source_rgb(canvas->pen, 1, 1, 1);
    cairo_paint(canvas->pen);
    cairo_set_line_join(canvas->pen, CAIRO_LINE_JOIN_ROUND);
}

static cairo_status_t close_svg(struct canvas *canvas, cairo_surface_t *surface) {
    cairo_surface_finish(surface);
    bool whole = canvas->shapes && fclose(canvas->shapes) == 0;
    whole = canvas->texts && fclose(canvas->texts) == 0 && whole;
    const char *end = whole ? strstr(canvas->shape_bytes, "</svg>") : NULL;
    if (end)
        fprintf(canvas->stream,
                "%.*s<g font-family=\"%s, sans-serif\" fill=\"#222\">\n%s</g>\n</svg>\n",
                (int)(end - canvas->shape_bytes), canvas->shape_bytes, FONT, canvas->text_bytes);
    free(canvas->shape_bytes);
    free(canvas->text_bytes);
    return end ? cairo_surface_status(surface) : CAIRO_STATUS_NO_MEMORY;
}

const char *canvas_close(struct canvas *canvas) {
    cairo_surface_t *surface = cairo_get_target(canvas->pen);
    cairo_status_t drawn = cairo_status(canvas->pen);
    cairo_status_t written =
        cairo_surface_get_type(surface) == CAIRO_SURFACE_TYPE_SVG
            ? close_svg(canvas, surface)
            : cairo_surface_write_to_png_stream(surface, write_bytes, canvas->stream);
    cairo_destroy(canvas->pen);
    return drawn || written ? cairo_status_to_string(drawn ? drawn : written) : NULL;
}

// The length of the UTF-8 character that starts the text, or 0 if XML or cairo would refuse it.
static int character_bytes(const unsigned char *text) {
    static const unsigned SMALLEST[] = {0, 0x20, 0xa0, 0x800, 0x10000};
    int bytes = *text < 0x80 ? 1 : (*text >= 0xc0) * (2 + (*text >= 0xe0) + (*text >= 0xf0));
    unsigned code = bytes > 1 ? *text & (0xffU >> bytes) : *text;
    for (int i = 1; i < bytes; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3fU);
    }
    bool reserved = (code >= 0xd800 && code < 0xe000) || (code >= 0xfdd0 && code < 0xfdf0) ||
                    (code & 0xfffe) == 0xfffe;
    return code >= SMALLEST[bytes] && code < 0x110000 && !reserved ? bytes : 0;
}

static void clean_text(const char *text, char clean[LONGEST_TEXT + 8]) {
    size_t length = 0;
    while (*text && length < LONGEST_TEXT) {
        size_t bytes = (size_t)character_bytes((const unsigned char *)text);
        memcpy(clean + length, bytes ? text : "?", bytes ? bytes : 1);
        length += bytes ? bytes : 1;
        text += bytes ? bytes : 1;
    }
    clean[length] = '\0';
}

static double measure(struct canvas *canvas, double size, bool bold, const char *clean) {
    cairo_text_extents_t extents;
    cairo_select_font_face(canvas->pen, FONT, CAIRO_FONT_SLANT_NORMAL,
                           bold ? CAIRO_FONT_WEIGHT_BOLD : CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas->pen, size);
    cairo_text_extents(canvas->pen, clean, &extents);
    return extents.x_advance;
}

double canvas_text_width(struct canvas *canvas, double size, const char *text) {
    char clean[LONGEST_TEXT + 8];
    clean_text(text, clean);
    return measure(canvas, size, false, clean);
}

static void print_text(FILE *stream, struct label label, const char *clean) {
    static const char *const ANCHORS[] = {"start", "middle", "end"};
    fprintf(stream,
            "<text transform=\"translate(%.2f %.2f)%s\" y=\"%.2f\" font-size=\"%g\" "
            "text-anchor=\"%s\"%s>",
            label.x, label.y, label.upright ? " rotate(-90)" : "", 0.35 * label.size, label.size,
            ANCHORS[label.anchor], label.bold ? " font-weight=\"bold\"" : "");
    for (; *clean; clean++)
        fprintf(stream, strchr("<>&\"'", *clean) ? "&#%d;" : "%c", *clean);
    fputs("</text>\n", stream);
}

void canvas_text(struct canvas *canvas, struct label label, double room, const char *text) {
    char clean[LONGEST_TEXT + 8];
    clean_text(text, clean);
    for (size_t kept = strlen(clean);
         kept > 0 && measure(canvas, label.size, label.bold, clean) > room + 0.01;) {
        do
            kept--;
        while (kept > 0 && (clean[kept] & 0xc0) == 0x80);
        snprintf(clean + kept, 4, "%s", kept > 0 ? "\u2026" : "");
    }
    if (canvas->texts) {
        print_text(canvas->texts, label, clean);
        return;
    }
    double width = measure(canvas, label.size, label.bold, clean);
    cairo_save(canvas->pen);
    cairo_translate(canvas->pen, label.x, label.y);
    cairo_rotate(canvas->pen, label.upright ? -M_PI / 2 : 0);
    cairo_move_to(canvas->pen, -0.5 * label.anchor * width, 0.35 * label.size);
    cairo_set_source_rgb(canvas->pen, 0.13, 0.13, 0.13);
    cairo_show_text(canvas->pen, clean);
    cairo_restore(canvas->pen);
    cairo_new_path(canvas->pen);
}

void canvas_colour(struct canvas *canvas, struct colour colour, double opacity) {
    cairo_set_source_rgba(canvas->pen, colour.red, colour.green, colour.blue, opacity);
}

void canvas_line(struct canvas *canvas, double x0, double y0, double x1, double y1) {
    cairo_move_to(canvas->pen, x0, y0);
    cairo_line_to(canvas->pen, x1, y1);
    cairo_stroke(canvas->pen);
}

static double encode_srgb(double light) {
    light = fmin(fmax(light, 0), 1);
    return light < 0.0031308 ? 12.92 * light : 1.055 * pow(light, 1 / 2.4) - 0.055;
}

// A path through Ottosson's Oklab space: lightness rises evenly, and the hue turns from violet
// through teal to yellow.
struct colour colour_of_value(double place) {
    place = fmin(fmax(place, 0), 1);
    double lightness = 0.29 + 0.63 * place;
    double hue = (310 - 208 * place) * M_PI / 180;
    double chroma = 0.125 - 0.17 * place + 0.22 * place * place;
    double a = chroma * cos(hue);
    double b = chroma * sin(hue);
    double l = pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
    double m = pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
    double s = pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
    return (struct colour){encode_srgb(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s),
                           encode_srgb(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s),
                           encode_srgb(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s)};
}

// Okabe and Ito's set.
struct colour colour_of_series(int index) {
    static const struct colour COLOURS[] = {{0, 0.45, 0.70},    {0.84, 0.37, 0}, {0, 0.62, 0.45},
                                            {0.80, 0.47, 0.65}, {0.90, 0.62, 0}, {0.34, 0.71, 0.91},
                                            {0, 0, 0}};
    return COLOURS[index % SERIES_COLOURS];
}

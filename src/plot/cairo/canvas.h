// A surface to draw on, and its text and colours. Lengths are in points, from the top left.
#pragma once

#include <cairo.h>
#include <stdbool.h>
#include <stdio.h>

struct colour {
    double red, green, blue;
};

struct box {
    double left, top, width, height;
};

// cairo would turn an SVG's text into outlines. It is kept apart and added as text, so that it can
// be searched and edited.
struct canvas {
    cairo_t *pen;
    FILE *stream;
    FILE *shapes, *texts; // NULL for a PNG.
    char *shape_bytes, *text_bytes;
    size_t shape_size, text_size;
};

// canvas_close() must follow. It returns NULL, or what went wrong.
void canvas_open(struct canvas *canvas, double width, double height, bool as_svg, FILE *stream);
const char *canvas_close(struct canvas *canvas);

enum anchor { FROM_START, CENTRED, TO_END };

struct label {
    double x, y; // y is that of the letters' middle.
    enum anchor anchor;
    double size;
    bool bold, upright; // Upright text reads from the bottom up.
};

// Text may be any bytes. It is cut short to fit `room`.
void canvas_text(struct canvas *canvas, struct label label, double room, const char *text);
double canvas_text_width(struct canvas *canvas, double size, const char *text);

void canvas_colour(struct canvas *canvas, struct colour colour, double opacity);
void canvas_line(struct canvas *canvas, double x0, double y0, double x1, double y1);

// From 0 to 1, in even steps of perceived lightness.
struct colour colour_of_value(double place);

// Apart for readers with any common colour blindness too.
enum { SERIES_COLOURS = 7 };
struct colour colour_of_series(int index);

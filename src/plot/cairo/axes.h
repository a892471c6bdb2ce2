// A panel's frame, ticks and labels, and colour bars.
#pragma once

#include "plot/cairo/canvas.h"
#include "plot/figure.h"

struct axis {
    struct scale scale;
    const char *name, *unit;        // The unit may be NULL.
    bool is_dated;                  // Its values are seconds since 1970.
    const struct swept_axis *cells; // If set, it has a cell for each of these, and needs no scale.
};

// Times in seconds are shown in a larger unit if they are long, or as dates if they stand for
// those.
struct axis time_axis(const struct figure *figure, struct scale scale, const char *name);

struct panel {
    struct box box;
    struct axis across, up;
};

// The scale with this part of its span added on each side, and never too narrow to draw.
struct scale scale_padded(struct scale scale, double margin);

static inline double panel_x(const struct panel *panel, double place) {
    return panel->box.left + place * panel->box.width;
}

static inline double panel_y(const struct panel *panel, double value) {
    return panel->box.top + (1 - scale_place(&panel->up.scale, value)) * panel->box.height;
}

void draw_grid(struct canvas *canvas, const struct panel *panel);
void draw_frame(struct canvas *canvas, const struct panel *panel);

// `outward` is -1 on the left of the box, and 1 on its right.
void draw_upright_axis(struct canvas *canvas, struct box box, const struct axis *axis, int outward);

// To the right of the panel. The axis takes the colours up to `last_colour`.
void draw_colour_bar(struct canvas *canvas, const struct panel *panel, struct axis axis,
                     double last_colour);

// Of so many pixels, row by row from the bottom, coloured by their place in the scale.
void draw_pixels(struct canvas *canvas, struct box box, int columns, int rows, const double *values,
                 const struct scale *scale);

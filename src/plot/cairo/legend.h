// What stands above a panel.
#pragma once

#include "plot/cairo/axes.h"

static const double SMALL_SIZE = 8.5;

// The end of the colour map is too pale for a line on white.
static const double LAST_LINE_COLOUR = 0.88;

struct legend {
    int count;
    struct legend_entry {
        const char *name;
        int colour;
        bool is_dotted, is_dashed;
    } entries[MAX_LINES];
};

// On at most so many lines. Only the longest names are cut, if any must be. Returns the lines
// taken.
int draw_legend(struct canvas *canvas, const struct panel *panel, const struct legend *legend,
                int most_lines);

// Above so many lines of legend.
void draw_title(struct canvas *canvas, const struct panel *panel, int lines, const char *title);

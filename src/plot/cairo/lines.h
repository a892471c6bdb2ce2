// Draws a struct graph.
#pragma once

#include "plot/cairo/axes.h"

void draw_graph(struct canvas *canvas, const struct figure *figure, const struct graph *graph,
                struct box box);

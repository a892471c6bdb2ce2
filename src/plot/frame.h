// What all panels of a figure share: the axes of x and time, the layers, and the title.
#pragma once

#include "plot/scan.h"

bool frame_space(struct scanner *scanner, struct figure *figure);
void frame_time(const struct view *view, struct figure *figure);

// Call it last: it tells how many members were sampled.
void frame_title(const struct scanner *scanner, struct figure *figure);

// Prints a member's parameters, as in "D = 2, h = 10".
void print_member(FILE *stream, const struct sweep *sweep, int64_t member);

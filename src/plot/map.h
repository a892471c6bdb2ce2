// Gathers any number of values into the cells of the space-time map.
#pragma once

#include <stdint.h>

#include "plot/figure.h"

struct map_cell {
    double lowest, highest, sum;
    int64_t count;
};

struct map {
    struct map_cell cells[MAP_ROWS][MAP_COLUMNS];
};

// Which of so many bins a place from 0 to 1 falls in.
static inline int bin_of(double place, int bins) {
    return place > 0 ? (place < 1 ? (int)(place * bins) : bins - 1) : 0;
}

// Places run from 0 to 1.
void map_add(struct map *map, double time_place, const double *x_places, const double *values,
             int64_t count);

// A cell shows the extreme that is furthest from the mean around it, so a narrow peak survives.
// Cells with no value of their own are interpolated.
void map_finish(const struct map *map, struct portrait *portrait);

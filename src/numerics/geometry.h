// Areas and volumes: per unit area for a slab, and per unit length for a cylinder.
#pragma once

#include "base/portable.h"

enum geometry { SLAB, CYLINDER, SPHERE };

PORTABLE double area_at(enum geometry geometry, double x) {
    if (geometry == SLAB)
        return 1;
    return geometry == CYLINDER ? 2 * M_PI * x : 4 * M_PI * x * x;
}

// Simpson's rule is exact here, and unlike a difference of cubes it does not cancel.
PORTABLE double shell_volume(enum geometry geometry, double inner, double width) {
    if (geometry == SLAB)
        return width;
    return width / 6 *
           (area_at(geometry, inner) + 4 * area_at(geometry, inner + 0.5 * width) +
            area_at(geometry, inner + width));
}

// A point's control volume, which is half of the interval on each side of it.
PORTABLE double control_volume(enum geometry geometry, double x, double width_behind,
                               double width_ahead) {
    return shell_volume(geometry, x - 0.5 * width_behind, 0.5 * width_behind + 0.5 * width_ahead);
}

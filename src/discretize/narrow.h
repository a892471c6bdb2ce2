// Sources with features that are narrower than the grid, such as a shallow implantation or the edge
// of a heater. A sample at a point would inject the wrong amount there, so those control volumes
// take the source's integral instead: once if it is constant, and otherwise whenever it is
// evaluated.
#pragma once

#include "discretize/system.h"

// It corrects ARRAY_SOURCE, or else sets the system's narrow cells.
bool narrow_sources_find(struct system *system);

// Refuses a source whose integral over a point's cell is not finite. Returns false.
bool narrow_refuse(const struct system *system, int field, int64_t point);

// A sweep in which each member can be told apart: a line for each of a few, or a cell for each
// combination of two parameters.
#pragma once

#include "plot/scan.h"

bool has_overview(const struct sweep *sweep);
bool reduce_overview(struct scanner *scanner, struct figure *figure);

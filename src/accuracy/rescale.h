// The run's grid, made coarser or finer so that every error scales with it.
#pragma once

#include "accuracy/comparison.h"

// Each layer's grid, with about `ratio` times the spacing. A probe's error depends on where in its
// interval it lies, so the grid is stretched a little to keep that place.
const struct layer_grid *rescale_grid(struct problem *problem, double ratio,
                                      struct step_options step_options);

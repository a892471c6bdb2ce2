// Chooses the grid of a config that gives only lengths.
#pragma once

#include "accuracy/estimate.h"
#include "config/config.h"
#include "driver/environment.h"

// Puts the grid, and the tolerance and the method that go with it, into the config's options. It
// warns if the grid falls short of grid.tolerance. `expected` gets the error that the run will
// have, or NaN if that depends on more than the grid.
bool choose_grid(struct config *config, const double *parameters, struct environment *environment,
                 struct arena *arena, struct estimate *expected);

// Writes the choice into the config's document, which then repeats the run without a search.
bool choice_record(const struct config *config, struct document *document);

// Turns geometry, layers and the formulas of x into the chain's columns, by vertex-centred finite
// volumes. An interval lies in one material, so materials are never averaged.
#pragma once

#include "model/problem.h"

bool column_needed(int form, enum column column);
int column_value_bytes(const struct problem *problem, enum column column);

// Host memory that the columns will take.
double tabulate_bytes(const struct problem *problem);

// Fills the columns in the user's units, and refuses values that a material cannot have.
bool tabulate(struct problem *problem);

// Chooses the flow unit for steps of `whole_step`, and sets the rates.
bool tabulate_scale(struct problem *problem, double whole_step);

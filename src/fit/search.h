// Looks within the bounds for better starts than the guess.
#pragma once

#include "fit/jacobian.h"

enum { MOST_STARTS = 4 };

// Solves a batch of points that are spread over the parameters with two bounds, and gives the best
// few that lie apart, best first. The other parameters keep their guesses. Returns their number.
int search_bounds(struct predictor *predictor, const struct fit_definition *fit,
                  const struct point *guess, struct point starts[MOST_STARTS]);

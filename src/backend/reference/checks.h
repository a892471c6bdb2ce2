// What the reference asks of a step beside its error estimate. It looks at every point, where the
// tuned solver searches.
#pragma once

#include "backend/reference/stage.h"

// The range that a state or a watched series has passed during the step.
struct bounds plain_input_range(const struct solver *solver, int input);

// Whether the result in `now` may stand; see numerics/integrate/validity.h. A coefficient that is
// out of range goes into `invalid`.
bool plain_result_is_valid(struct solver *solver);

// See numerics/integrate/sampling_error.h.
void plain_sampling_error(const struct solver *solver, struct trial_step *trial);

// The largest step with which the explicit method makes no new extreme.
#pragma once

#include "model/problem.h"

// Sets `stable_step` and `grows` for the state at time t, and if `strict` refuses laws that are
// out of range there. Needs the columns, and the field if a law depends on u.
bool stability_survey(struct problem *problem, double t, bool strict);

// Refuses a fixed explicit step above the limit.
bool stability_check(const struct problem *problem);

// Says what a fault that a back end found means, as the run's failure. Returns false.
bool stability_explain(const struct problem *problem, const struct fault *fault,
                       struct error *error);

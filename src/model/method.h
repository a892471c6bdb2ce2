// Settles the method and its step.
#pragma once

#include "model/problem.h"

// Needs stability_survey(). `earlier_step` is the whole step of a run that is being resumed, whose
// stability is then left to the watch during the run; else 0. Returns the whole step, or 0.
double method_settle(struct problem *problem, double earlier_step);

bool method_runs_on_gpu(const struct problem *problem, enum method method);

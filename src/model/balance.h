// The terms of one point's balance, in the user's units and double precision:
//
//     capacity * dw/dt = sum of conductance * (neighbour's w - w) + source + area * inflow
//
// For the host's own questions: the stable step, the readings, the messages. Any thread may ask.
#pragma once

#include "model/problem.h"

double balance_capacity(const struct problem *problem, int64_t point);

// Of the interval after `point`; 0 beyond an end.
double balance_conductance(const struct problem *problem, int64_t point, double w, double w_ahead,
                           double t);

// `law` is LAW_SOURCE or LAW_SOURCE_SLOPE.
double balance_source(const struct problem *problem, enum law law, int64_t point, double w,
                      double t);

// An end's law or its slope, from LAW_LEFT to LAW_RIGHT_SLOPE; 0 at a closed end.
double balance_end(const struct problem *problem, int law, double w, double t);

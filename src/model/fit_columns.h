// What the columns of a fit's data sets and curves hold. Each is named by a dataset, such as "time"
// or "x", or by a formula as the config writes it.
#pragma once

#include "model/model.h"

const char *set_argument(const struct model *model, const struct data_definition *set);
const char *set_measured(const struct model *model, const struct data_definition *set);

// Whether the set's fitted values are those of the best run at the measured times. They are not if
// the set has parameters of its own.
bool set_follows_run(const struct data_definition *set);

// The variable that formulas call the curve with, or "argument" if they call it with a formula.
const char *curve_argument(const struct model *model, const char *curve);

// From a result to a figure, in one pass over the file.
#pragma once

#include "plot/figure.h"
#include "solver/view.h"

// It lives in the view's arena. NULL on failure.
const struct figure *figure_of(struct view *view);

// From a result to a figure, in one pass over the file.
#pragma once

#include "driver/view.h"
#include "plot/named.h"

// It lives in the view's arena. NULL on failure.
const struct figure *figure_of(struct view *view, const struct plot_request *request);

// From a result to a figure, in one pass over the file.
#pragma once

#include "driver/view.h"
#include "plot/scan.h"

// Of one member of a sweep, or of ALL_MEMBERS. It lives in the view's arena. NULL on failure.
const struct figure *figure_of(struct view *view, int64_t member);

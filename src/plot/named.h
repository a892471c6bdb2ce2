// A figure of one panel, with only what the user names.
#pragma once

#include "plot/scan.h"

struct plot_request {
    int64_t member; // Or ALL_MEMBERS.
    char **names;
    int name_count;
    const char *against; // NULL for time, x or the first swept parameter.
    bool is_log_across, is_log_up;
    double from, to; // The part of the horizontal axis to draw. They may be infinite.
};

bool reduce_named(struct scanner *scanner, const struct plot_request *request,
                  struct figure *figure);

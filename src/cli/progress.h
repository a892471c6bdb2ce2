// Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere.
#pragma once

#include <stdbool.h>

#include "diff1d.h"

struct progress {
    bool on_terminal;
    bool showing;
    double last_line;
};

void progress_begin(struct progress *progress);
diff1d_progress_handler progress_show;

// Takes the bar away, so that a message can be printed.
void progress_clear(struct progress *progress);

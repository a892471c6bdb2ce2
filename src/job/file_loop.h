// The time loop with a result file as its sink. It pauses to write checkpoints, and to make room if
// an event ends the run, so that the number of rows is not known beforehand.
#pragma once

#include "job/run.h"

// For rank 0. An unfinished file is continued in place, unless the run is extended. Any other is
// copied into a new one. It needs result_close() afterwards, even if it fails.
bool file_loop_open(const struct file_run *run, const struct provenance *provenance,
                    struct result *result);

// Takes the run to its end. `sink` leads to the result, which may be replaced by one of another
// size.
bool file_loop_run(const struct file_run *run, const struct provenance *provenance,
                   struct result *result, struct sink *sink);

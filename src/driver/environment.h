// How a run is connected to the program around it.
#pragma once

#include <stdatomic.h>

#include "base/messenger.h"
#include "base/ranks.h"

static const double PROGRESS_SECONDS = 0.1; // Between two reports.

struct environment {
    struct error error;
    struct messenger messenger;
    diff1d_progress_handler *progress; // May be NULL.
    void *progress_context;
    atomic_int stops; // Requests so far. From the second on, snapshots that wait are dropped.
    const atomic_int *outer_stops; // For a trial run: those of the run that it serves. Else NULL.
    struct ranks *ranks;           // NULL for a process that is alone.
};

// What [time] and [output] say of a run's span and snapshots. These are formulas of the model, with
// slots for their parameters, so other values give another schedule without reading the config.
#pragma once

#include "formula/parse.h"
#include "model/schedule.h"

struct timing {
    struct quantity start, end, dt, steps; // A steady state has only the start.
    enum cadence cadence;
    struct quantity pace; // The cadence's count or interval. For listed times, only their origin.
    const double *times;
    int64_t time_count;
};

// The timing with the values of a model_bind() that gave `forest` and `copies`.
struct timing timing_bind(struct timing timing, const struct forest *forest, const formula *copies);

// Whether dt, steps and end are all given, and the first two lead to another end.
bool timing_contradicts_itself(const struct timing *timing);

// The two halves of a schedule, in this order: its start, end and step; and then its rows.
bool timing_span(const struct timing *timing, struct schedule *schedule, struct error *error);
bool timing_snapshots(const struct timing *timing, struct schedule *schedule, struct arena *arena);

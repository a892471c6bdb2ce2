// Computes the time series, for every method, device and number of members. Its input is the few
// numbers to which the device has reduced each field (numerics/reductions.h).
#pragma once

#include "discretize/state.h"
#include "discretize/system.h"

enum series {
    SERIES_MIN,
    SERIES_MAX,
    SERIES_MEAN,
    SERIES_TOTAL,
    SERIES_INFLOW,                        // Left, then right.
    SERIES_UPTAKE = SERIES_INFLOW + 2,    // Likewise.
    SERIES_NEXT_STEP = SERIES_UPTAKE + 2, // From here on they hold struct controller, for resuming.
    SERIES_LOW,
    SERIES_HIGH,
    SERIES_STEPS,
    SERIES_PROBES // Each probe's u and flux follow.
};

struct series_definition {
    const char *name;
    bool in_unit_of_u;
};

extern const struct series_definition SERIES[SERIES_PROBES];

static inline int series_count(int probes) {
    return SERIES_PROBES + 2 * probes;
}

// Sets values[series * pitch] for a snapshot at time t, and brings the member's state up to date.
// Returns the fault that the snapshot shows, if any; the values then have no meaning.
struct fault diagnostics_compute(const struct system *system, const struct reductions *reductions,
                                 double t, struct member_state *member, double *values,
                                 int64_t pitch);

// Whether a field, with this summary, is the one that gave a stored min, max and mean. Damage to
// raw data escapes HDF5's checksums, but not this.
bool diagnostics_match(const struct system *system, const void *field, struct summary summary,
                       double min, double max, double mean);

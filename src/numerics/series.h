// The time series of a member, by number. Each field has a block of them, and the states follow.
#pragma once

#include "base/portable.h"

enum { MAX_FIELDS = 16, MAX_STATES = 16 };

// Within a field's block.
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
    SERIES_PROBES // Each probe's value and flux follow.
};

PORTABLE int series_per_field(int probes) {
    return SERIES_PROBES + 2 * probes;
}

// `series` counts within a field's block.
PORTABLE bool series_is_flux(int series) {
    return series < SERIES_PROBES ? series >= SERIES_INFLOW && series < SERIES_UPTAKE
                                  : (series - SERIES_PROBES) % 2 == 1;
}

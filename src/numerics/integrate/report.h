// What implicit steps report of one member at one row, in the place of struct reductions. A large
// sweep has millions of reports, so they hold only the series that are wanted.
#pragma once

#include "numerics/series.h"
#include "numerics/steps.h"

// In memory it is followed by the events' times. Then come each field's series, the states and the
// measures, or else the fault.
struct report {
    double steps;
    float roughness; // See struct member_state.
    int has_fault;
};

struct report_contents {
    // For each field, a bit for each series before SERIES_STEPS. Probes are always reported.
    unsigned char wanted[MAX_FIELDS];
    bool has_roughness;
};

// The extremes are always reported, since they show whether a field is finite. If they are not
// wanted, those of the run so far may stand in for them.
PORTABLE bool is_reported(unsigned wanted, int series) {
    return series <= SERIES_MAX || series >= SERIES_PROBES || (wanted >> series & 1);
}

// How many of a field's series before this one are reported.
PORTABLE int reported_before(unsigned wanted, int series) {
    int count = series > SERIES_PROBES ? series - SERIES_PROBES : 0;
    UNROLLED
    for (int earlier = 0; earlier < SERIES_STEPS; earlier++)
        count += earlier < series && is_reported(wanted, earlier);
    return count;
}

PORTABLE double *report_events(const struct report *report) {
    return (double *)(report + 1);
}

PORTABLE double *report_series(const struct report *report, int events) {
    return report_events(report) + events;
}

PORTABLE struct fault *report_fault(const struct report *report, int events) {
    return (struct fault *)report_series(report, events);
}

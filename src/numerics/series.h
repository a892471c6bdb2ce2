// The time series of a member, by number. Each field has a block of them, and the states follow.
#pragma once

#include "numerics/operator/element_rule.h"

enum { MAX_FIELDS = 16, MAX_EVENTS = 64 };

// A config may declare so many states. The rest are for those that diff1d adds.
enum { MAX_DECLARED_STATES = 16, MAX_STATES = 24 };

// Only the first and the third kind obey ds/dt = rate. For the others an equation is 0.
enum state_kind {
    STATE_BY_RATE,
    STATE_BY_EQUATION,
    STATE_POSITION, // The x of a face that moves. Its rate is the velocity.
    STATE_VELOCITY, // Of such a face. Its equation says where the face is, or what u is there.
    STATE_SERIES    // It equals a series, and stands for that in the fields' equations.
};

PORTABLE bool is_algebraic(int state_kind) {
    return state_kind != STATE_BY_RATE && state_kind != STATE_POSITION;
}

// The errors of the last two kinds are judged only by what they do to the other unknowns.
PORTABLE bool is_judged(int state_kind) {
    return state_kind < STATE_VELOCITY;
}

// The sequence of a config's [stages] is its *protocol*. That keeps these numbers after the times
// of the config's events, so formulas read them as they read those.
enum {
    PROTOCOL_SWITCH, // The event that ends the present stage.
    PROTOCOL_DONE,   // The event that ends the run, if it has time.cycles.
    PROTOCOL_STAGE,  // The number of the present stage.
    PROTOCOL_BEGAN,  // The time at which that began.
    PROTOCOL_CYCLE,  // The number of completed cycles.
    PROTOCOL_SLOTS
};

// Formulas may use so many different series. Those are the *watched* series.
enum { MAX_WATCHED = 32 };

// A *measure* is a series that the solver finds from a formula: over x, or for the last two kinds
// over t. It has no name, and is always watched. Among those, measure m has the number -1 - m.
enum measure_kind {
    MEASURE_INTEGRAL,
    MEASURE_CROSSING,
    MEASURE_LAST_CROSSING,
    MEASURE_AT_PEAK, // Its second formula, at the first moment at which its first is highest.
    MEASURE_AVERAGE
};

PORTABLE bool is_over_time(int measure_kind) {
    return measure_kind >= MEASURE_AT_PEAK;
}

// Within a field's block.
enum series {
    SERIES_MIN,
    SERIES_MAX,
    SERIES_MEAN,
    SERIES_TOTAL,
    SERIES_INFLOW,                     // Left, then right.
    SERIES_UPTAKE = SERIES_INFLOW + 2, // Likewise.
    SERIES_STEPS = SERIES_UPTAKE + 2,  // The implicit steps so far.
    SERIES_PROBES                      // Each probe's value and flux follow.
};

PORTABLE int series_per_field(int probes) {
    return SERIES_PROBES + 2 * probes;
}

// `series` counts within a field's block.
PORTABLE bool series_is_flux(int series) {
    return series < SERIES_PROBES ? series >= SERIES_INFLOW && series < SERIES_UPTAKE
                                  : (series - SERIES_PROBES) % 2 == 1;
}

// How a probe's series follow from the points. Its value lies `part` of the way from `point` to the
// next. Its flux is a weighted sum of the flows in two intervals, which count from that point. The
// interval before the first point and the one after the last stand for the ends.
struct probe_weights {
    int64_t point;
    double part;
    int intervals[2];
    double weights[2];
    // In an element, `point` is its first node. These are the weights of its nodes, and of the
    // flows from the interval before it to the one after it.
    double of_nodes[MAX_DEGREE + 1], of_flows[MAX_DEGREE + 2];
};

// Linear interpolation that is exact at both points.
PORTABLE double probe_value(const struct probe_weights *probe, double behind, double ahead) {
    return probe->part < 0.5 ? behind + probe->part * (ahead - behind)
                             : ahead - (1 - probe->part) * (ahead - behind);
}

// A flow with no weight may be infinite.
PORTABLE double probe_flux(const struct probe_weights *probe, double first, double second) {
    return (probe->weights[0] != 0 ? probe->weights[0] * first : 0) +
           (probe->weights[1] != 0 ? probe->weights[1] * second : 0);
}

// The measures over t, which [results] may use: peaks and averages. Each keeps a *tally* of the
// steps so far. A step adds to it from samples of its dense output, whatever the snapshots are.
#pragma once

#include "numerics/measures/cells.h"

// A step follows the solution, and may span very many pulses of a formula that only a tally has.
// NaN has no bounds, so where an input is NaN more enclosures would not help.
enum { ENCLOSURES_IN_STEP = 1 << 20, ENCLOSURES_BESIDE_NAN = 16 };

PORTABLE double tally_value(int kind, struct tally tally) {
    return kind == MEASURE_AVERAGE ? tally.value / tally.weight : tally.value;
}

// Whether an input is a measure over x, of which only a crossing can be NaN.
PORTABLE bool is_measure_over_x(const struct discrete_operator *op, int input) {
    int measure = input < op->state_count ? -1 : -1 - op->watched_series[input - op->state_count];
    return measure >= 0 && !is_over_time(op->measure_kinds[measure]);
}

// Whether such a measure is NaN in some samples, and not in others.
PORTABLE bool comes_or_goes(const struct discrete_operator *op,
                            const double samples[LOBATTO_POINTS][INPUT_ROOM]) {
    bool differs = false;
    for (int i = 0; i < operator_inputs(op); i++)
        for (int j = 1; is_measure_over_x(op, i) && j < LOBATTO_POINTS; j++)
            differs |= (samples[j][i] != samples[j][i]) != (samples[0][i] != samples[0][i]);
    return differs;
}

// `samples` has the inputs at Lobatto's points of a span of time.
OUT_OF_LINE void tallies_add(const struct integration *run, struct bounds time,
                             const double samples[LOBATTO_POINTS][INPUT_ROOM],
                             struct tally *tallies) {
    const struct discrete_operator *op = operator_of(run);
    struct path path;
    path_open(&path, run, 0, samples[0]);
    double margin = lesser(rounding_margin(time.low, time.high), 0.5 * (time.high - time.low));
    path.t = bounds_between(time.low + margin, time.high - margin); // As in time_inside().
    path.degree = LOBATTO_POINTS - 1;
    path.first = (int)(inputs_among(op, path.others) - path.others);
    path.count = operator_inputs(op);
    for (int j = 0; j < LOBATTO_POINTS; j++)
        path.nodes[j] = lobatto_place(j);
    bool has_nan = false;
    for (int i = 0; i < path.count; i++) {
        for (int j = 0; j < LOBATTO_POINTS; j++) {
            path.curves[i].nodal[j] = samples[j][i];
            has_nan |= is_measure_over_x(op, i) && samples[j][i] != samples[j][i];
        }
        curve_fit(&path, &path.curves[i]);
    }
    ROLLED
    for (int m = 0; m < op->measure_count; m++) {
        path.which = measure_function(op, m);
        path.patience = has_nan ? ENCLOSURES_BESIDE_NAN : ENCLOSURES_IN_STEP;
        if (op->measure_kinds[m] == MEASURE_AVERAGE) {
            tallies[m].value += (time.high - time.low) * path_integral(&path, SLAB);
            tallies[m].weight += time.high - time.low;
        } else if (op->measure_kinds[m] == MEASURE_AT_PEAK) {
            struct path_point peak = path_peak(&path, tallies[m].weight);
            path.which++;
            if (peak.value > tallies[m].weight)
                tallies[m].value = path_value(&path, peak.place);
            tallies[m].weight = peak.value;
        }
    }
}

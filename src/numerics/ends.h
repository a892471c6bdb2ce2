// What happens at single points: the ends, and the watch on laws.
#pragma once

#include "numerics/chain.h"
#include "numerics/real.h"

// An end's law at one step: the inflow per area and its slope, or the next held value.
struct end_law {
    double value, slope;
};

PORTABLE struct end_law end_constant_law(const struct end *end, double w) {
    struct end_law law = {end->flux + end->h * (end->ambient - w), -end->h};
    return law;
}

// A held value is wanted at the end of the step, an inflow at its start.
PORTABLE double end_law_time(const struct end *end, const struct leg *leg, int64_t sweep) {
    return leg_time(leg, end->kind == END_HELD ? sweep + 1 : sweep);
}

// Takes the net flow into an end's point from within, and returns it with the end's own inflow,
// which it adds to the tally. A held end takes in whatever keeps its point still.
PORTABLE real end_admit(int form, const struct end *end, struct end_law law, real net, double scale,
                        real weight, struct tally *tally) {
    real inflow = end->kind == END_HELD ? -net : (real)(end->gain * law.value);
    if (form & FORM_SERIES) {
        tally->change += scale * inflow;
        sum_add(&tally->inflow, weight * tally->change);
    } else {
        sum_add(&tally->inflow, scale * inflow);
    }
    return net + inflow;
}

// Laws see an interval at the mean of its two points. (A harmonic mean would freeze any front
// ahead of which the conductivity is zero.)
PORTABLE double interval_mean(real behind, real ahead) {
    return 0.5 * ((double)behind + (double)ahead);
}

// How much faster a point drains for a term of the given slope. Growth does not limit the step.
PORTABLE real loss(double gain, double slope) {
    return slope < 0 ? (real)(-gain * slope) : 0;
}

// `drain` is the sum of a point's conductances and losses. While rate * drain is at most 1, the
// new value is a weighted mean of old ones, and no new extreme can appear.
PORTABLE bool outgrows_step(real rate, real drain) {
    return rate * drain > STABILITY_LIMIT;
}

PORTABLE bool conductance_invalid(real conductance) {
    return !(conductance >= 0);
}

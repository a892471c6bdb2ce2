// The terms of every point's balance at the state `next`, and their Jacobian.
#pragma once

#include "numerics/implicit/tridiagonal.h"

// The end is of this kind, and lies with this thread.
TEAMWORK bool has_end(const struct stepper *stepper, int side, enum end_kind kind) {
    return stepper->end_kinds[side] == kind && stepper->ends[side].here;
}

TEAMWORK bool end_varies(const struct stepper *stepper, int side) {
    return (stepper->form & FORM_END_LAW) && stepper->chain->ends[side].varies;
}

TEAMWORK void hold_ends(struct stepper *stepper, lanes *w, double t) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_end(stepper, side, END_HELD) && end_varies(stepper, side))
            set_at(stepper, w, stepper->ends[side], 0,
                   team_end_law(stepper, LAW_LEFT + side, 0, t));
}

// In a ring the two ends see each other across the padding.
TEAMWORK void share_edges(struct stepper *stepper) {
    lanes *w = stepper->next;
    team_trade(stepper, 1, w[1], w[ROWS], w[0], w[ROWS + 1]);
    if (stepper->ring_padding <= 0)
        return;
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site other = stepper->ends[!side];
        double value = team_max(stepper, other.here ? value_at(stepper, w, other, 0) : -INFINITY);
        if (stepper->ends[side].here)
            set_at(stepper, w, stepper->ends[side], side == LEFT ? -1 : 1, value);
    }
}

// A slope only guides Newton's method, which does better without one that is not finite.
TEAMWORK double usable_slope(double slope) {
    return fabs(slope) < INFINITY ? slope : 0;
}

// The law at each interval's mean w plus `shift`.
TEAMWORK void interval_law(struct stepper *stepper, int law, double shift, double t,
                           lanes *results) {
    EACH_INTERVAL(row, lane)
        results[row][lane] =
            fma(0.5, stepper->next[row][lane] + stepper->next[row + 1][lane], shift);
    team_law(stepper, law, 0, stepper->middle, results, t, results);
}

TEAMWORK void evaluate_conductances(struct stepper *stepper, double t) {
    interval_law(stepper, LAW_CONDUCTIVITY, 0, t, stepper->conductance);
    interval_law(stepper, LAW_CONDUCTIVITY_SLOPE, 0, t, stepper->conductance_slope);
    lanes invalid = {0};
    EACH_INTERVAL(row, lane) {
        double geometry = stepper->geometry[row][lane];
        double conductance = geometry > 0 ? geometry * stepper->conductance[row][lane] : 0;
        double slope = usable_slope(geometry * stepper->conductance_slope[row][lane]);
        stepper->conductance[row][lane] = conductance >= 0 ? conductance : 0;
        stepper->conductance_slope[row][lane] = conductance >= 0 ? slope : 0;
        invalid[lane] = conductance >= 0 ? invalid[lane] : 1;
    }
    stepper->suspect = any_set(stepper, invalid);
}

TEAMWORK void evaluate_sources(struct stepper *stepper, double t) {
    team_law(stepper, LAW_SOURCE, 1, stepper->position, stepper->next, t, stepper->source);
    team_law(stepper, LAW_SOURCE_SLOPE, 1, stepper->position, stepper->next, t,
             stepper->source_slope);
    EACH_POINT(row, lane) {
        double volume = stepper->volume[row][lane];
        stepper->source[row][lane] = volume != 0 ? volume * stepper->source[row][lane] : 0;
        stepper->source_slope[row][lane] = usable_slope(volume * stepper->source_slope[row][lane]);
    }
}

TEAMWORK void evaluate_inflow(struct stepper *stepper, int side, double t) {
    const struct end *end = &stepper->chain->ends[side];
    double w = value_at(stepper, stepper->next, stepper->ends[side], 0);
    double inflow = end->flux + end->h * (end->ambient - w);
    double slope = -end->h;
    if (end_varies(stepper, side)) {
        inflow = team_end_law(stepper, LAW_LEFT + side, w, t);
        slope = usable_slope(team_end_law(stepper, LAW_LEFT_SLOPE + side, w, t));
    }
    stepper->inflow[side] = end->gain * inflow;
    stepper->inflow_slope[side] = end->gain * slope;
}

TEAMWORK void evaluate_terms(struct stepper *stepper, double t) {
    share_edges(stepper);
    if (stepper->form & FORM_CONDUCTIVITY_LAW)
        evaluate_conductances(stepper, t);
    if (stepper->form & FORM_SOURCE_LAW)
        evaluate_sources(stepper, t);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_end(stepper, side, END_FLUX))
            evaluate_inflow(stepper, side, t);
}

// Into a row from the next.
TEAMWORK double flow_at(const struct stepper *stepper, row_number row, int lane) {
    return stepper->conductance[row][lane] *
           (stepper->next[row + 1][lane] - stepper->next[row][lane]);
}

// What the change of an interval's conductance adds to the slope of its flow, by either point.
TEAMWORK double tilt_at(const struct stepper *stepper, row_number row, int lane) {
    if (!(stepper->form & FORM_CONDUCTIVITY_LAW))
        return 0;
    return 0.5 * stepper->conductance_slope[row][lane] *
           (stepper->next[row + 1][lane] - stepper->next[row][lane]);
}

// A ring's padding interpolates between the ends, which each see only that part of the other.
TEAMWORK void couple_ends(struct stepper *stepper, double weight) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++) {
        struct site end = stepper->ends[side];
        lanes *outward = side == LEFT ? stepper->lower : stepper->upper;
        if (has_end(stepper, side, END_FLUX))
            set_at(stepper, stepper->left, end, 0,
                   value_at(stepper, stepper->left, end, 0) - weight * stepper->inflow_slope[side]);
        if (end.here && stepper->ring_padding > 0)
            set_at(stepper, outward, end, 0,
                   value_at(stepper, outward, end, 0) * (stepper->ring_padding + 1));
    }
}

// Of capacity * w - weight * (net flow + source). A solve loses about as many digits of its change
// as the stiffness has, and a further round of the stage wins them back.
TEAMWORK void factor_jacobian(struct stepper *stepper, double weight) {
    double link = stepper->ring_padding > 0;
    lanes stiff = {0};
    lanes very_stiff = {0};
    EACH_POINT(row, lane) {
        double capacity = stepper->capacity[row][lane];
        double tilt_behind = tilt_at(stepper, row - 1, lane);
        double tilt_ahead = tilt_at(stepper, row, lane);
        double behind = weight * (stepper->conductance[row - 1][lane] - tilt_behind);
        double ahead = weight * (stepper->conductance[row][lane] + tilt_ahead);
        double growth = 2 * (tilt_ahead - tilt_behind);
        if (stepper->form & FORM_SOURCE_LAW)
            growth += stepper->source_slope[row][lane];
        stepper->lower[row][lane] = either(capacity > 0, behind, link);
        stepper->upper[row][lane] = either(capacity > 0, ahead, link);
        stepper->left[row][lane] = either(capacity > 0, capacity - weight * growth, 1 - link);
        double drain = either(capacity > 0, behind + ahead, 0);
        stiff[lane] = either(drain > 256 * capacity, 1, stiff[lane]);
        very_stiff[lane] = either(drain > VERY_STIFF * capacity, 1, very_stiff[lane]);
    }
    couple_ends(stepper, weight);
    tridiagonal_factor(stepper);
    stepper->factored_weight = weight;
    stepper->very_stiff = !stepper->rules.plain && any_set(stepper, very_stiff);
    stepper->rounds = stepper->rules.nonlinear || stepper->very_stiff
                          ? 0
                          : 1 + (link > 0 || any_set(stepper, stiff));
}

// The first interval whose conductivity is invalid even if w is moved by `slack`, or NO_POINT. A
// front where the conductivity vanishes is always met with a little overshoot.
TEAMWORK int64_t find_invalid_interval(struct stepper *stepper, double t, double slack) {
    lanes *valid = stepper->conductance; // Evaluated afresh before it is next read.
    lanes *law = stepper->conductance_slope;
    ROLLED
    for (int shift = -1; shift <= 1; shift++) {
        interval_law(stepper, LAW_CONDUCTIVITY, shift * slack, t, law);
        EACH_POINT(row, lane)
            valid[row][lane] += law[row][lane] >= 0 || stepper->geometry[row][lane] == 0;
    }
    lanes first;
    EACH_LANE(lane)
        first[lane] = -INFINITY;
    EACH_POINT(row, lane)
        if (valid[row][lane] == 0)
            first[lane] = fmax(first[lane], -(double)point_at(stepper, row, lane));
    double found = -largest_of(stepper, first);
    return found < INFINITY ? (int64_t)found : NO_POINT;
}

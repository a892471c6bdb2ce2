// Newton's method for a storage that is not linear in its field.
//
// Where the storage is flat, a correction would leap far beyond a range in which it is steep, such
// as that of melting. Where it is steep, as a root is at 0, the correction falls far short. So each
// point takes the *part* of its correction that stores what the linear solve expects, its *gain*.
// That is much like iterating on the amount, but it also works where u does not follow from that.
#pragma once

#include "numerics/operator/amounts.h"

// A point may miss its gain by this part of it, unless the correction is a stage's last. It may
// always miss it by this part of what Newton's method is allowed.
#define GAIN_SLACK 0.25
#define SLACK_OF_ALLOWED 0.3

// A point with no storage expects to store nothing. So its flows count as storage too: by this
// fraction within the correction, and in full beyond it.
#define FLOWS_AS_STORAGE 1e-2

// A field's range over its largest amount. It turns an error of an amount into one of u.
PORTABLE double inverse_mean_capacity(const struct error_scale *scale) {
    return finite_or_zero((scale->range.high - scale->range.low) / scale->enthalpy);
}

GROUP_CODE packed *search_array(struct solver *solver, int which) {
    return array_at(solver, nth_place(operator_of(solver)->search, which));
}

// A storage is flat where its capacity is below this part of the mean.
#define FLAT_PART 1e-4

GROUP_CODE lane_set is_flat(struct solver *solver, int f, entry_index i) {
    return array_at(solver, field_of(solver, f)->capacity)[i] *
               inverse_mean_capacity(&solver->work->run.scales[f]) <
           broadcast(FLAT_PART);
}

GROUP_CODE double count_flat_points(struct solver *solver) {
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    packed *flags = search_array(solver, SEARCH_PART);
    EACH_POINT(solver->group, i)
        flags[i] = broadcast(0);
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->amounts && field_of(solver, f)->melts)
            EACH_POINT(solver->group, i)
                flags[i] +=
                    or_zero(is_flat(solver, f, i) & (volume[i] > broadcast(0)), broadcast(1));
    packed *ones = search_array(solver, SEARCH_LOW);
    EACH_POINT(solver->group, i)
        ones[i] = broadcast(1);
    return weighted_sum(solver->group, flags, ones,
                        array_at(solver, operator_of(solver)->partial_sums));
}

// One iteration, once the storage has been evaluated at the parts so far. Newton's step is taken if
// it stays within the bracket. Otherwise secants and halves alternate. Returns whether any part has
// changed.
GROUP_CODE bool improve_parts(struct solver *solver, int f, double gain_slack, bool halves) {
    const struct field_terms *field = field_of(solver, f);
    const struct error_scale *scale = &solver->work->run.scales[f];
    const packed *correction = array_at(solver, field->correction);
    const packed *before = search_array(solver, SEARCH_STORED);
    const packed *flows = search_array(solver, SEARCH_FLOWS);
    const packed *gain = search_array(solver, SEARCH_GAIN);
    packed *low = search_array(solver, SEARCH_LOW);
    packed *high = search_array(solver, SEARCH_HIGH);
    packed *part = search_array(solver, SEARCH_PART);
    packed inverse_mean = broadcast(inverse_mean_capacity(scale));
    lane_set goes_on = no_lanes();
    EACH_POINT(solver->group, i) {
        packed capacity = array_at(solver, field->capacity)[i];
        packed flow = blend(part[i] < broadcast(1), FLOWS_AS_STORAGE * flows[i], flows[i]);
        packed stored = array_at(solver, field->stored)[i] - before[i] +
                        (FLOWS_AS_STORAGE * flows[i] + (part[i] - 1) * flow) * correction[i];
        // The least of the capacities before and after, and the mean one, turns u into an amount.
        packed allowed =
            (SLACK_OF_ALLOWED * scale->allowed) /
            larger(larger(reciprocal(capacity + flow), correction[i] / gain[i]), inverse_mean);
        packed slack =
            gain_slack +
            (where_finite(allowed) + (8 * DBL_EPSILON) * magnitude(before[i])) / magnitude(gain[i]);
        packed ratio = stored / gain[i];
        lane_set is_over = lanes_not(ratio <= 1 + slack) & (gain[i] != broadcast(0));
        lane_set is_short = ratio < 1 - slack;
        high[i] = blend(is_over, part[i], high[i]);
        low[i] = blend(is_short, part[i], low[i]);
        packed next = part[i] + (gain[i] - stored) / ((capacity + flow) * correction[i]);
        next = blend((next > low[i]) & (next < high[i]), next,
                     halves ? broadcast(0) : part[i] / ratio);
        next = blend((next > low[i]) & (next < high[i]), next,
                     blend(is_finite(high[i]), 0.5 * (low[i] + high[i]), 2 * low[i]));
        part[i] = blend(is_over | is_short, next, part[i]);
        goes_on |= is_over | is_short;
    }
    return group_any(solver->group, any_lane(goes_on));
}

// Tied points must move alike, and a held one all the way. Returns the most that a correction
// changes.
GROUP_CODE double apply_parts(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const packed *rows = array_at(solver, field->rows);
    packed *correction = array_at(solver, field->correction);
    packed *part = search_array(solver, SEARCH_PART);
    packed change = broadcast(0);
    EACH_OF(side, 2)
        if (is_held(solver, f, side))
            set_at_site(part, end_site(solver, side), 0, 1);
    share(solver, nth_place(operator_of(solver)->search, SEARCH_PART));
    EACH_POINT(solver->group, i) {
        lane_set by_next = (rows[i] == broadcast(ROW_TIED)) & (part[i + NEXT] < part[i]);
        packed own = blend(by_next, part[i + NEXT], part[i]);
        packed before = blend(rows[i - NEXT] == broadcast(ROW_TIED), part[i - NEXT], own);
        packed taken = blend(before < own, before, own) * correction[i];
        change = larger(change, magnitude(taken - correction[i]));
        correction[i] = taken;
    }
    return group_largest(solver->group, change);
}

// Replaces a field's correction by the parts of it. Returns whether that changes it by no more than
// Newton's method is allowed.
STEP_CODE bool search_storage(struct solver *solver, int f, double t, bool is_last) {
    enum { MOST_ITERATIONS = 60 };
    const struct field_terms *field = field_of(solver, f);
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    const packed *correction = array_at(solver, field->correction);
    packed *next = array_at(solver, field->next);
    packed *from = search_array(solver, SEARCH_FROM);
    packed *part = search_array(solver, SEARCH_PART);
    EACH_POINT(solver->group, i) {
        lane_set has_volume = volume[i] > broadcast(0);
        packed flows =
            or_zero(has_volume, magnitude(array_at(solver, field->diagonal)[i]) / volume[i]);
        from[i] = next[i];
        search_array(solver, SEARCH_STORED)[i] = array_at(solver, field->stored)[i];
        search_array(solver, SEARCH_FLOWS)[i] = flows;
        search_array(solver, SEARCH_GAIN)[i] =
            or_zero(has_volume, (array_at(solver, field->capacity)[i] + FLOWS_AS_STORAGE * flows) *
                                    correction[i]);
        search_array(solver, SEARCH_LOW)[i] = broadcast(0);
        search_array(solver, SEARCH_HIGH)[i] = broadcast(INFINITY);
        part[i] = broadcast(1);
    }
    // The error estimate and the other fields need the storage at the iterate, so a last turn
    // evaluates that again.
    bool restores = is_last || operator_of(solver)->field_count > 1;
    bool goes_on = true;
    ROLLED
    for (int iteration = 0; goes_on || restores; iteration++) {
        EACH_POINT(solver->group, i)
            next[i] = goes_on ? packed_fma(part[i], correction[i], from[i]) : from[i];
        evaluate_storage(solver, t, true);
        restores &= goes_on;
        goes_on = goes_on && improve_parts(solver, f, is_last ? 0 : GAIN_SLACK, iteration % 2) &&
                  iteration < MOST_ITERATIONS;
    }
    copy_points(solver->group, next, from);
    return apply_parts(solver, f) <= solver->work->run.scales[f].allowed;
}

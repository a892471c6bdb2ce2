// Fields whose storage is a formula of any unknowns, of t and of x. Newton's method corrects u, and
// the formula then gives Y, the *amount* in a unit of volume.
//
// The amounts have increments of their own, and go on from step to step beside u. A stage keeps the
// amounts that its last linear solve implies, and not the formula's. So the total is conserved to
// rounding, and what Newton's method has left between the two is taken up by the next stage. This is
// the mass-conservative form of Celia et al., Water Resources Research 26 (1990).
//
// A capacity that multiplies du/dt is here too. It only makes the mass change with the iterate.
#pragma once

#include "numerics/operator/gradients.h"

// After the fields' gradients.
GROUP_CODE void evaluate_storage(struct solver *solver, double t, bool with_derivatives) {
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    run_on_arrays(solver, FUSED_STORAGE, 1, group_length(solver->group), t, with_derivatives);
    EACH_FIELD(solver, f) {
        packed *mass = array_at(solver, field_of(solver, f)->mass);
        if (!field_of(solver, f)->start_rate)
            continue;
        EACH_POINT(solver->group, i)
            mass[i] = or_zero(volume[i] > broadcast(0), volume[i] * mass[i]);
        share(solver, field_of(solver, f)->mass);
    }
}

// Sets a field's `amount` to what the corrections of the fields and the states do to it, as the
// Jacobian has that. If it `adds`, it adds the formula's value.
STEP_CODE void linearise_amount(struct solver *solver, int f, bool adds, packed *amount) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    packed *gradient = array_at(solver, op->partial_sums);
    EACH_POINT(solver->group, i)
        amount[i] = adds ? array_at(solver, field->stored)[i] : broadcast(0);
    EACH_FIELD(solver, g) {
        const packed *correction = array_at(solver, op->fields[g].correction);
        if (field->storage_by[g])
            EACH_POINT(solver->group, i)
                amount[i] += array_at(solver, field->storage_by[g])[i] * correction[i];
        if (!field->storage_by[op->field_count + g])
            continue;
        share(solver, op->fields[g].correction);
        find_point_gradients(solver, correction, gradient);
        EACH_POINT(solver->group, i)
            amount[i] += array_at(solver, field->storage_by[op->field_count + g])[i] * gradient[i];
    }
    EACH_STATE(solver, k)
        if (field->storage_by[2 * op->field_count + k])
            EACH_POINT(solver->group, i)
                amount[i] += array_at(solver, field->storage_by[2 * op->field_count + k])[i] *
                             solver->work->states[k].correction;
}

// A correction is cut if it would store more than the second of these times what the linear solve
// expects. It is cut to where it stores at least the first.
#define LEAST_GAIN 0.75
#define MOST_GAIN 1.25

// A point with no storage expects to store nothing. So this part of its flows counts as storage too.
#define FLOWS_AS_STORAGE 1e-2

// One iteration of the search below, once the storage has been evaluated at the parts so far.
// Newton's step is taken if it stays within the bracket. Otherwise secants and halves alternate.
// Returns whether any part has changed.
GROUP_CODE bool improve_parts(struct solver *solver, int f, bool halves) {
    const struct field_terms *field = field_of(solver, f);
    int search = operator_of(solver)->search;
    const packed *correction = array_at(solver, field->correction);
    const packed *before = array_at(solver, nth_place(search, SEARCH_STORED));
    const packed *flows = array_at(solver, nth_place(search, SEARCH_FLOWS));
    const packed *gain = array_at(solver, nth_place(search, SEARCH_GAIN));
    packed *low = array_at(solver, nth_place(search, SEARCH_LOW));
    packed *high = array_at(solver, nth_place(search, SEARCH_HIGH));
    packed *part = array_at(solver, nth_place(search, SEARCH_PART));
    lane_set goes_on = no_lanes();
    EACH_POINT(solver->group, i) {
        packed rounding = (8 * DBL_EPSILON) * magnitude(before[i] / gain[i]);
        packed ratio = (array_at(solver, field->stored)[i] - before[i] + flows[i] * part[i]) / gain[i];
        packed slope = (array_at(solver, field->capacity)[i] * correction[i] + flows[i]) / gain[i];
        lane_set is_over = lanes_not(ratio <= MOST_GAIN + rounding) & (gain[i] != broadcast(0));
        lane_set is_short = (ratio < LEAST_GAIN - rounding) & (part[i] < broadcast(1));
        high[i] = blend(is_over, part[i], high[i]);
        low[i] = blend(is_short, part[i], low[i]);
        packed next = part[i] + (1 - ratio) / slope;
        next = blend((next > low[i]) & (next < high[i]), next,
                     halves ? broadcast(0) : part[i] / ratio);
        next = blend((next > low[i]) & (next < high[i]), next, 0.5 * (low[i] + high[i]));
        part[i] = blend(is_over | is_short, next, part[i]);
        goes_on |= is_over | is_short;
    }
    return group_any(solver->group, any_lane(goes_on));
}

// Tied points must move alike, and a held one all the way.
GROUP_CODE void apply_parts(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    int place = nth_place(operator_of(solver)->search, SEARCH_PART);
    const packed *rows = array_at(solver, field->rows);
    packed *part = array_at(solver, place);
    EACH_OF(side, 2)
        if (is_held(solver, f, side))
            set_at_site(part, end_site(solver, side), 0, 1);
    share(solver, place);
    EACH_POINT(solver->group, i) {
        lane_set by_next = (rows[i] == broadcast(ROW_TIED)) & (part[i + NEXT] < part[i]);
        packed own = blend(by_next, part[i + NEXT], part[i]);
        packed before = blend(rows[i - NEXT] == broadcast(ROW_TIED), part[i - NEXT], own);
        array_at(solver, field->correction)[i] *= blend(before < own, before, own);
    }
}

// Where the storage is flat or nearly so, Newton's correction would leap far beyond a range in which
// it is steep, such as that of melting. So each point takes only the part of its correction that
// stores about what was expected. That is much like iterating on the amount, but it also works where
// u does not follow from that. The storage's derivatives are lost.
STEP_CODE void limit_by_storage(struct solver *solver, int f, double t) {
    enum { MOST_ITERATIONS = 60 };
    const struct field_terms *field = field_of(solver, f);
    int search = operator_of(solver)->search;
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    const packed *correction = array_at(solver, field->correction);
    packed *next = array_at(solver, field->next);
    packed *from = array_at(solver, nth_place(search, SEARCH_FROM));
    packed *part = array_at(solver, nth_place(search, SEARCH_PART));
    EACH_POINT(solver->group, i) {
        packed flows = or_zero(volume[i] > broadcast(0), FLOWS_AS_STORAGE * correction[i] *
                                                             array_at(solver, field->diagonal)[i] / volume[i]);
        from[i] = next[i];
        array_at(solver, nth_place(search, SEARCH_STORED))[i] = array_at(solver, field->stored)[i];
        array_at(solver, nth_place(search, SEARCH_FLOWS))[i] = flows;
        array_at(solver, nth_place(search, SEARCH_GAIN))[i] =
            array_at(solver, field->capacity)[i] * correction[i] + flows;
        array_at(solver, nth_place(search, SEARCH_LOW))[i] = broadcast(0);
        array_at(solver, nth_place(search, SEARCH_HIGH))[i] = part[i] = broadcast(1);
    }
    ROLLED
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        EACH_POINT(solver->group, i)
            next[i] = packed_fma(part[i], correction[i], from[i]);
        evaluate_storage(solver, t, true);
        if (!improve_parts(solver, f, iteration % 2))
            break;
    }
    copy_points(solver->group, next, from);
    apply_parts(solver, f);
}

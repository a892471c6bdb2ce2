// What a step's result must satisfy, however small its estimated error is.
#pragma once

#include "numerics/coupled/newton.h"

// As conductivity_is_valid(), with the other fields moved by their slack too.
OUT_OF_LINE bool interval_is_valid(const struct solver *solver, int f, int interval, double t) {
    struct variation others[OTHER_ROOM];
    struct functions functions = table_of(solver, f, NULL);
    functions.others = others; // They are filled in below.
    const double *u = array_at(solver, field_of(solver, f)->next) + interval;
    bool is_valid = false;
    ROLLED
    for (int sign = -1;
         sign <= 1 && !is_valid && function_variables(&functions, FUNCTION_CONDUCTIVITY); sign++) {
        sample_others(solver, interval, true, others);
        EACH_FIELD(solver, g)
        other_at(others, field_variable(g))->range.low += sign * 10 * solver->scales[g].allowed;
        is_valid = conductivity_is_valid(&functions,
                                         array_at(solver, layout_of(solver)->midpoint)[interval],
                                         interval_w(u[0], u[1]), t, 10 * solver->scales[f].allowed);
    }
    return is_valid;
}

// Looks at the terms last evaluated for a conductivity below 0, and for an outflow that flows in.
OUT_OF_LINE bool terms_are_valid(struct solver *solver, double t) {
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        const double *conductivity = array_at(solver, field->conductivity);
        const double *geometry = array_at(solver, layout_of(solver)->geometry);
        double first = INFINITY;
        if (!field->is_mobile)
            continue;
        EACH_POINT(solver, i) {
            if (!any_lane(lanes_not(AT(conductivity) >= broadcast(0))))
                continue;
            for (int j = i; j < i + LANES && first == INFINITY; j++)
                if (geometry[j] > 0 && !(conductivity[j] >= 0) &&
                    !interval_is_valid(solver, f, j, t))
                    first = j;
        }
        note_invalid(solver, FAULT_CONDUCTIVITY, f, first);
        EACH_OF(side, 2) {
            const struct end *end = end_of(solver, f, side);
            if (field->has_outflow[side] && end->is_held == 0 &&
                end->inward_velocity > end->slight_velocity)
                note_invalid(solver, FAULT_BACKFLOW, f, end_point(solver, side));
        }
    }
    return solver->invalid == NO_INDEX;
}

// A nonlinear stage may have a second solution, such as a trap that is fuller than full beside a
// concentration just below 0. That solution is violently unstable, but a long L-stable step damps
// the growth and would stay on it. So the Jacobian at the result must show no such growth.
OUT_OF_LINE bool result_is_stable(struct solver *solver, struct stage last) {
    if (!solver->reacts_fast && layout_of(solver)->state_count == 0)
        return true;
    evaluate_terms(solver, last.t, true);
    assemble_jacobian(solver, last.weight);
    solver->factored_weight = NAN;
    if (!points_are_stable(solver))
        return false;
    if (layout_of(solver)->state_count == 0)
        return true;
    find_correction(solver, last);
    return !team_any(!solve_states(solver));
}

// Whether an unknown that has never been clearly negative goes too far below 0 in one step. A
// little may be noise, and doubling that from step to step soon lets a true crossing through.
PORTABLE bool dives(const struct error_scale *scale, double start, double next) {
    return scale->history.high > 0 && scale->history.low >= -1e-3 * scale->history.high &&
           next < 2 * lesser(start, 0) - scale->allowed;
}

// A fixed step overshoots a fast decay. A reaction such as -u^2 would go on from below 0, and never
// come back, so such a step is divided.
OUT_OF_LINE bool keeps_signs(const struct solver *solver, int last) {
    bool is_lost = false;
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        EACH_TASK(i, layout_of(solver)->points)
        is_lost |= dives(&solver->scales[f], array_at(solver, field->start)[i],
                         array_at(solver, field->next)[i]);
    }
    EACH_STATE(solver, k)
    is_lost |= dives(&solver->scales[layout_of(solver)->field_count + k], state_in(solver, k, 0),
                     state_in(solver, k, last));
    return !team_any(is_lost);
}

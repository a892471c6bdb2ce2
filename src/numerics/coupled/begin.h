// The first snapshot of a coupled member, and the checks of its start. Only the CPU does this.
#pragma once

#include "numerics/coupled/integrate.h"

// A field's first function whose value at a point is not finite, or -1.
static int invalid_function(const struct solver *solver, int f, int point, double t) {
    const struct coupled_layout *layout = layout_of(solver);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(solver, f, others);
    const double *u = array_at(solver, layout->fields[f].next) + point;
    for (int which = 0; which < COUPLED_FUNCTIONS; which++) {
        bool on_interval = is_on_intervals(which);
        bool on_end = !on_interval && which != FUNCTION_SOURCE;
        if (on_interval ? array_at(solver, layout->geometry)[point] == 0
                        : on_end && point != end_point(solver, side_of(which)))
            continue;
        sample_others(solver, point, on_interval, others);
        double x = array_at(solver, on_interval ? layout->midpoint : layout->position)[point];
        if (which != FUNCTION_CAPACITY &&
            !isfinite(
                function_value(&functions, which, x, on_interval ? interval_w(u[0], u[1]) : *u, t)))
            return which;
    }
    return -1;
}

// Only a point whose gain is not finite, or one at an end, can have such a function.
static struct fault find_invalid_term(struct solver *solver, double t) {
    const struct coupled_layout *layout = layout_of(solver);
    solver->invalid = NO_INDEX;
    take_first_stage(solver, t);
    for (int i = 0; i < layout->points; i++) {
        bool is_suspect = i == 0 || i == layout->points - 1;
        EACH_FIELD(solver, f)
        is_suspect |= !isfinite(array_at(solver, layout->fields[f].start_rate)[i]);
        EACH_FIELD(solver, f) {
            int which = is_suspect ? invalid_function(solver, f, i, t) : -1;
            if (which >= 0)
                return (struct fault){t, (int64_t)f * layout->points + i, FAULT_NOT_FINITE,
                                      .function = f * COUPLED_FUNCTIONS + which};
        }
    }
    EACH_STATE(solver, k)
    if (!isfinite(state_of(solver, k)->rate))
        return (struct fault){
            t, (int64_t)(layout->field_count + k) * layout->points, FAULT_NOT_FINITE,
            .function = (layout->field_count + k) * COUPLED_FUNCTIONS + FUNCTION_SOURCE};
    set_allowed(solver, 1);
    return (struct fault){t, solver->invalid,
                          .kind = terms_are_valid(solver, t) ? FAULT_NONE : solver->fault};
}

// Takes the first snapshot, at the time `start.low`. A term that is out of range then is judged
// again at `start.high`. Sets the shortest time in which any point can change.
static struct fault solver_begin(struct solver *solver, struct bounds start,
                                 double *shortest_time) {
    bool solved = solver_measure(solver, start.low, true);
    struct fault fault = find_invalid_term(solver, start.low);
    if (fault.kind != FAULT_NONE && start.high > start.low &&
        find_invalid_term(solver, start.high).kind == FAULT_NONE)
        fault.kind = FAULT_NONE;
    fault.point = fault.kind == FAULT_NOT_FINITE ? fault.point : solver->invalid;
    if (fault.kind == FAULT_NONE && !solved)
        fault = (struct fault){start.low, 0, FAULT_DIVERGED, .function = -1};
    evaluate_terms(solver, start.low, true);
    solver->needs_sizes = true;
    *shortest_time = 1 / fill_jacobian(solver, 1);
    return fault;
}

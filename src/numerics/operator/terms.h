// Evaluates the terms of the equations at Newton's iterate: the sources, the flows and the ends.
#pragma once

#include "numerics/operator/amounts.h"
#include "numerics/operator/flows.h"

// Replaces the samples of the sources in the narrow cells by integrals; see discretize/narrow.h.
// The arrays that it writes are then in memory.
OUT_OF_LINE void integrate_narrow(const struct workspace *work, double t, bool with_derivatives) {
    const struct discrete_operator *op = operator_of(work);
    const struct narrow_cells *narrow = work->run.functions.narrow;
    struct variation others[OTHER_ROOM];
    ROLLED
    for (const struct narrow_cell *cell = narrow->list; cell < narrow->list + narrow->count;
         cell++) {
        struct site site = site_of(work->group, (point_index)cell->point);
        if (!site.here || t < cell->time.low || t > cell->time.high)
            continue;
        sample_others(work, site.entry, site.segment, false, others);
        ROLLED
        for (int pair = 0; pair < op->field_count * unknown_count(op); pair++) {
            int f = pair % op->field_count;
            int n = pair / op->field_count;
            const struct field_terms *field = &op->fields[f];
            if (!field->narrow_table[n] || (n != f && !with_derivatives))
                continue;
            const struct functions functions =
                table_of(&work->run, field->narrow_table[n] - 1, others);
            struct term unused = {0, 0};
            struct term mean =
                refine_source(&functions, unused, cell->x,
                              other_at(others, unknown_variable(op, n))->range.low, t);
            if (n == f)
                set_at_site(memory_array(work, field->source), site, 0, mean.value);
            if (with_derivatives && field->source_by[n])
                set_at_site(memory_array(work, field->source_by[n]), site, 0, mean.derivative);
        }
    }
}

// That of the polynomial in the element at an end. All threads get it.
GROUP_CODE double element_end_gradient(struct solver *solver, int f, int side) {
    int degree = degree_of(solver);
    int64_t point = side == LEFT ? 0 : solver->member->points - 1 - degree;
    struct polynomial polynomial = {
        rule_of(integration_of(solver), point), degree, {0}, {0}, false};
    double bend[2];
    EACH_OF(j, degree + 1)
        polynomial.nodal[j] = value_of_point(solver, field_of(solver, f)->next, point + j);
    polynomial_fit(&polynomial);
    polynomial_bend(&polynomial, side == LEFT ? -1 : 1, bend);
    return 2 * bend[0] * *polynomial.rule->gauss_weights[0] / width_after(solver->member, point);
}

// The slope at an end of the parabola through the three nearest points, if the layer has three.
GROUP_CODE double end_gradient(struct solver *solver, int f, int side) {
    int64_t first = side == LEFT ? 0 : solver->member->points - 2;
    double slopes[2] = {0, 0};
    double widths[2] = {0, 0};
    EACH_OF(n, 2) {
        int64_t interval = side == LEFT ? first + n : first - n;
        widths[n] = width_after(solver->member, interval);
        if (widths[n] > 0)
            slopes[n] = (value_of_point(solver, field_of(solver, f)->next, interval + 1) -
                         value_of_point(solver, field_of(solver, f)->next, interval)) /
                        widths[n];
    }
    return widths[1] > 0 ? slopes[0] + (slopes[0] - slopes[1]) * widths[0] / (widths[0] + widths[1])
                         : slopes[0];
}

// Evaluates what depends on t alone. evaluate_terms() needs that first.
GROUP_CODE void set_time(struct solver *solver, double t) {
    if (!operator_of(solver)->on_time)
        return;
    run_on_numbers(solver, FUSED_TIME, t);
    if (!operator_of(solver)->ends_vary)
        run_on_numbers(solver, FUSED_ENDS, t);
}

GROUP_CODE void evaluate_ends(struct solver *solver, double t) {
    const struct discrete_operator *op = operator_of(solver);
    if (!op->ends_vary)
        return;
    EACH_OF(link, op->link_count)
        EACH_OF(side, 2) {
            int f = op->links[link];
            solver->numbers[op->end_values + side * op->field_count + f] =
                at_site(array_at(solver, op->fields[f].next), end_site(solver, side), 0);
            if (op->end_gradients)
                solver->numbers[op->end_gradients + side * op->field_count + f] =
                    has_elements(solver) ? element_end_gradient(solver, f, side)
                                         : end_gradient(solver, f, side);
        }
    run_on_numbers(solver, FUSED_ENDS, t);
}

// The derivatives of the sources overwrite the Jacobian's factors.
STEP_CODE void evaluate_interior(struct solver *solver, double t, bool with_derivatives) {
    const struct discrete_operator *op = operator_of(solver);
    entry_index length = group_length(solver->group);
    EACH_OF(link, op->link_count) {
        const struct field_terms *field = &op->fields[op->links[link]];
        share(solver, field->next);
        if (has_elements(solver))
            sample_elements(solver, array_at(solver, field->next), array_at(solver, field->middle),
                            array_at(solver, field->rise));
        if (field->point_gradient)
            find_point_gradients(solver, array_at(solver, field->next),
                                 array_at(solver, field->point_gradient));
    }
    if (op->is_constrained)
        evaluate_storage(solver, t, with_derivatives);
    run_on_arrays(solver, FUSED_SOURCES, 1, length, t, with_derivatives);
    run_on_arrays(solver, FUSED_CONDUCTIVITIES, 0, length + 1, t, true);
    run_on_arrays(solver, FUSED_INTERVALS, 0, length, t, with_derivatives);
    if (op->integrates_sources) {
        take_sample(solver);
        integrate_narrow(solver->work, t, with_derivatives);
    }
    solver->has_clamped = false;
    EACH_FIELD(solver, f)
        if (op->fields[f].is_mobile)
            find_flows(solver, f, t);
}

GROUP_CODE void evaluate_terms(struct solver *solver, double t, bool with_derivatives) {
    evaluate_interior(solver, t, with_derivatives);
    evaluate_ends(solver, t);
}

// What an end's point gains in unit time from its source and its interval. `flows` is an array of
// the flows.
GROUP_CODE double gain_at_end(struct solver *solver, int f, int side, const packed *flows) {
    const struct field_terms *field = field_of(solver, f);
    struct site site = end_site(solver, side);
    double gain = side == LEFT ? -at_site(flows, site, 0) : at_site(flows, site, -1);
    if (field->source)
        gain += at_site(array_at(solver, operator_of(solver)->volume), site, 0) *
                at_site(array_at(solver, field->source), site, 0);
    return gain;
}

// The flow in through an end that is not held.
GROUP_CODE double given_inflow(struct solver *solver, int f, int side) {
    int flux = field_of(solver, f)->ends[side].flux;
    return flux ? solver->member->areas[side] * solver->numbers[flux] : 0;
}

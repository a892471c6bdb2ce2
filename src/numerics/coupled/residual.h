// The terms of the equations at Newton's iterate, and the fields' correction that follows from
// them.
#pragma once

#include "numerics/coupled/jacobian.h"

// Replaces the samples in the narrow cells by integrals; see discretize/narrow.h.
OUT_OF_LINE void integrate_narrow(const struct solver *solver, double t, bool with_derivatives) {
    const struct coupled_layout *layout = layout_of(solver);
    struct variation others[OTHER_ROOM];
    team_wait();
    EACH_TASK(task, solver->functions.narrow->count * layout->field_count) {
        const struct narrow_cell *cell =
            &solver->functions.narrow->list[task / layout->field_count];
        int f = task % layout->field_count;
        int point = (int)cell->point;
        const struct field_layout *field = field_of(solver, f);
        if (t < cell->time.low || t > cell->time.high)
            continue;
        sample_others(solver, point, false, others);
        for (int g = 0; g < layout->field_count; g++) {
            const struct functions functions = table_of(solver, field->narrow_table[g] - 1, others);
            struct term unused = {0, 0};
            if (!field->narrow_table[g] || (g != f && !with_derivatives))
                continue;
            struct term mean = refine_source(&functions, unused, cell->x,
                                             array_at(solver, layout->fields[g].next)[point], t);
            if (g == f)
                array_at(solver, field->correction)[point] = mean.value;
            if (with_derivatives && field->source_by[g])
                block_of(solver, f, g)[point] = mean.derivative;
        }
    }
    team_wait();
}

// Finds the sources, the flows and the formulas of the ends.
OUT_OF_LINE void evaluate_terms(const struct solver *solver, double t, bool with_derivatives) {
    const struct coupled_layout *layout = layout_of(solver);
    if (layout->on_time)
        set_time(solver, t);
    run_joint(solver, JOINT_POINTS, layout->points, t, with_derivatives);
    run_joint(solver, JOINT_INTERVALS, layout->points, t, with_derivatives);
    run_joint(solver, JOINT_ENDS, 1, t, with_derivatives);
    if (has_narrow_cells(&solver->functions) && !layout->profiles)
        integrate_narrow(solver, t, with_derivatives);
    EACH_FIELD(solver, f)
    if (field_of(solver, f)->is_mobile)
        find_flows(solver, f, t);
    team_wait();
}

// What a point gains from its source and its two intervals, in unit time.
PORTABLE packed gain_at(const struct solver *solver, int f, int i) {
    const struct field_layout *field = field_of(solver, f);
    const double *flow = array_at(solver, field->flow);
    packed gain =
        AT(array_at(solver, layout_of(solver)->volume)) * AT(array_at(solver, field->correction));
    if (field->is_mobile)
        gain += AT(flow - 1) - AT(flow);
    return gain;
}

PORTABLE void find_gains(const struct solver *solver) {
    EACH_FIELD(solver, f) {
        double *rate = array_at(solver, field_of(solver, f)->start_rate);
        EACH_POINT(solver, i)
            AT(rate) = gain_at(solver, f, i);
    }
}

PORTABLE void find_residual(const struct solver *solver, int f, double weight) {
    const double *known = array_at(solver, field_of(solver, f)->known);
    const double *mass = array_at(solver, field_of(solver, f)->mass);
    const double *increment = increment_of(solver, f);
    double *residual = array_at(solver, field_of(solver, f)->correction);
    EACH_POINT(solver, i) {
        packed sum = AT(known) - AT(mass) * AT(increment);
        if (weight != 0)
            sum += weight * gain_at(solver, f, i);
        AT(residual) = sum;
    }
    EACH_FIELD(solver, g) {
        if (!field_of(solver, f)->adds[g])
            continue;
        const double *other_mass = array_at(solver, field_of(solver, g)->mass);
        const double *other_increment = increment_of(solver, g);
        double multiple = multiple_of(solver, f, g);
        EACH_POINT(solver, i)
            AT(residual) -= multiple * AT(other_mass) * AT(other_increment);
    }
}

PORTABLE void add_inflow(const struct solver *solver, int f, int side, struct stage stage) {
    const struct field_layout *field = field_of(solver, f);
    struct end *end = end_of(solver, f, side);
    double *residual = array_at(solver, field->correction) + end_point(solver, side);
    if (end->is_held != 0) {
        end->inflow = -*residual;
        *residual = RIGID * (end->value - array_at(solver, field->next)[end_point(solver, side)]);
    } else {
        end->inflow = stage.weight == 0
                          ? 0
                          : stage.weight * (end->area * end->flux + stage.start * end->start_flow);
        *residual += end->inflow;
    }
}

// Needs the terms evaluated and the Jacobian factored. The inflows are those that the corrected
// iterate implies, so that uptakes and totals balance to rounding however far Newton has come.
OUT_OF_LINE void correct_fields(const struct solver *solver, struct stage stage) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    EACH_FIELD(solver, f)
    find_residual(solver, f, stage.weight);
    reduce_local(solver);
    EACH_END(solver, f, side)
    add_inflow(solver, f, side, stage);
    chain_solve(solver);
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        EACH_OF(link, chain->links) {
            const double *d = array_at(solver, field_of(solver, chain->fields[link])->correction) +
                              end_point(solver, side);
            end->inflow +=
                end->by_own[link] * *d + end->by_neighbour[link] * d[side == LEFT ? 1 : -1];
        }
    }
    substitute_local(solver);
}

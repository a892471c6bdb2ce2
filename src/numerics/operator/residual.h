// The residual of a stage's equations (scheme.h) at Newton's iterate, and the fields' correction
// that follows from it.
#pragma once

#include "numerics/operator/jacobian.h"

// Keeps the terms as those of the step's start. A step with no explicit stage keeps zeros.
GROUP_CODE void remember_start(struct solver *solver, bool has_explicit_stage) {
    EACH_FIELD(solver, f) {
        const struct field_terms *field = field_of(solver, f);
        const struct flow_arrays flows = flow_arrays_of(solver, f);
        const packed *source = array_at(solver, field->source);
        packed *start_flow = array_at(solver, field->start_flow);
        packed *start_source = array_at(solver, field->start_source);
        if (field->is_mobile)
            EACH_INTERVAL(solver->group, i)
                start_flow[i] = has_explicit_stage ? flow_at(&flows, i) : broadcast(0);
        if (field->start_source != field->source)
            EACH_POINT(solver->group, i)
                start_source[i] = has_explicit_stage ? source[i] : broadcast(0);
        // The stages weigh the start's du/dt by their own capacity, and not by that of the start.
        if (field->start_rate && has_explicit_stage)
            EACH_POINT(solver->group, i)
                start_source[i] -= array_at(solver, field->mass)[i] *
                                   array_at(solver, field->start_rate)[i] /
                                   array_at(solver, operator_of(solver)->volume)[i];
    }
    EACH_STATE(solver, k) // An explicit stage sets it later.
        solver->work->states[k].start_rate = 0;
    EACH_END(solver, f, side) {
        struct end *end = &solver->ends[f][side];
        end->start_flow = 0;
        if (has_explicit_stage && !is_held(solver, f, side))
            end->start_flow = given_inflow(solver, f, side);
        else if (has_explicit_stage && operator_of(solver)->watched_count > 0)
            end->start_flow =
                -gain_at_end(solver, f, side, array_at(solver, field_of(solver, f)->start_flow));
        end->flow = end->start_flow;
    }
}

// In a step as stiff as this, a difference in the last digits of u drives a flow so huge that its
// rounding would change the total. So then differences of up to LAST_DIGITS of u count as none.
#define EXTREMELY_STIFF 1e17
#define LAST_DIGITS (32 * DBL_EPSILON)

PORTABLE packed stage_flow(const struct flow_arrays *flows, const packed *start_flow, packed start,
                           entry_index i, bool drops_noise) {
    packed flow = packed_fma(start, start_flow[i], flow_at(flows, i));
    if (!drops_noise)
        return flow;
    packed size = magnitude(flows->u[i]);
    return or_zero(lanes_not(magnitude(flow) < LAST_DIGITS * flows->conductance[i] * size), flow);
}

// mass * (base - Y) + weight * (F(Y) + start * F(start)). The two F are added interval by interval,
// before differencing, since in a long step they are huge and nearly cancel. The CPU has a copy for
// each choice of terms.
PORTABLE void interior_residual(struct solver *solver, int f, struct stage stage, bool has_flows,
                                bool is_carried, bool has_source, bool drops_noise) {
    const struct field_terms *field = field_of(solver, f);
    struct flow_arrays flows = flow_arrays_of(solver, f);
    flows.is_carried = is_carried;
    const packed *start_flow = array_at(solver, field->start_flow);
    const packed *source = array_at(solver, field->source);
    const packed *start_source = array_at(solver, field->start_source);
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    const packed *mass = array_at(solver, field->mass);
    const packed *base = array_at(solver, field->base);
    const packed *stored = array_at(solver, field->stored);
    packed *residual = array_at(solver, field->correction);
    packed start = broadcast(stage.start);
    packed behind[PACKS];
    EACH_PACK(p)
        behind[p] = has_flows ? stage_flow(&flows, start_flow, start, p, drops_noise) : start;
    EACH_ENTRY(entry, 1, group_length(solver->group))
        EACH_PACK(p) {
            entry_index i = entry + p;
            packed net = broadcast(0);
            if (has_flows) {
                packed ahead = stage_flow(&flows, start_flow, start, i, drops_noise);
                net = behind[p] - ahead;
                behind[p] = ahead;
            }
            if (has_source) // A formula need not have a value in the padding.
                net += or_zero(volume[i] > broadcast(0),
                               volume[i] * packed_fma(start, start_source[i], source[i]));
            residual[i] = packed_fma(mass[i], base[i] - stored[i], stage.weight * net);
        }
}

// A field's equation has multiples of those that it adds. Their sources are already in its own.
GROUP_CODE void find_residual(struct solver *solver, int f, struct stage stage) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    bool has_flows = field->is_mobile && stage.weight != 0;
    bool has_source = field->source && stage.weight != 0;
    if (solver->stiffness > EXTREMELY_STIFF)
        interior_residual(solver, f, stage, has_flows, field->carried != 0, has_source, true);
#ifndef __CUDACC__
    else if (has_flows && !field->carried && has_source)
        interior_residual(solver, f, stage, true, false, true, false);
    else if (has_flows && !field->carried)
        interior_residual(solver, f, stage, true, false, false, false);
#endif
    else
        interior_residual(solver, f, stage, has_flows, field->carried != 0, has_source, false);

    packed *residual = array_at(solver, field->correction);
    if (field->gap)
        add_penalties(solver, f, residual);
    if (field->start_rate)
        EACH_POINT(solver->group, i)
            residual[i] += stage.weight * stage.start * array_at(solver, field->mass)[i] *
                           array_at(solver, field->start_rate)[i];
    EACH_FIELD(solver, g) {
        if (!field->adds[g])
            continue;
        const packed *mass = array_at(solver, op->fields[g].mass);
        const packed *base = array_at(solver, op->fields[g].base);
        const packed *stored = array_at(solver, op->fields[g].stored);
        double multiple = multiple_of(op, solver->member, f, g);
        EACH_POINT(solver->group, i)
            residual[i] += multiple * mass[i] * (base[i] - stored[i]);
    }
}

// Completes an end's equation. If it is held, its point is to move by `shift`. Otherwise `inflow`
// comes in.
GROUP_CODE void close_end(struct solver *solver, int f, int side, double shift, double inflow) {
    struct end *end = &solver->ends[f][side];
    struct site site = condensed_end(solver, side);
    packed *residual = condensed_sides(solver, f);
    double own = at_site(residual, site, 0);
    end->inflow = is_held(solver, f, side) ? -own : inflow;
    set_at_site(residual, site, 0, is_held(solver, f, side) ? end->pin * shift : own + inflow);
}

// Solves for the fields, once their ends are closed. The inflows become those that the solution
// implies, so that uptakes and totals balance to rounding however far Newton's method has come.
GROUP_CODE void solve_fields(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    solve_linked(solver);
    EACH_END(solver, f, side) {
        struct end *end = &solver->ends[f][side];
        struct site site = condensed_end(solver, side);
        EACH_OF(link, op->link_count) {
            const packed *d = condensed_sides(solver, op->links[link]);
            end->inflow = fma(end->by_own[link], at_site(d, site, 0), end->inflow);
            if (is_held(solver, f, side))
                end->inflow = fma(end->by_neighbour[link], at_site(d, site, side == LEFT ? 1 : -1),
                                  end->inflow);
        }
    }
    substitute_local(solver);
}

// Newton's correction of the fields for the states as they are. Needs the terms evaluated and the
// Jacobian factored.
STEP_CODE void correct_fields(struct solver *solver, struct stage stage) {
    EACH_FIELD(solver, f)
        find_residual(solver, f, stage);
    reduce_local(solver);
    EACH_END(solver, f, side) {
        const struct field_terms *field = field_of(solver, f);
        double u = at_site(array_at(solver, field->next), end_site(solver, side), 0);
        double flows =
            fma(stage.start, solver->ends[f][side].start_flow, given_inflow(solver, f, side));
        close_end(solver, f, side, solver->numbers[field->ends[side].value] - u,
                  stage.weight != 0 ? stage.weight * flows : 0);
    }
    solve_fields(solver);
}

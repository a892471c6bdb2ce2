// The Jacobian of a stage's equations, mass * Y - weight * (flows and sources), by each field's u,
// and solves with it. states.h adds the states.
//
// At each point the local fields, which neither flow nor steer a flow, are eliminated first. That
// leaves the linked fields, so traps cost little however many there are. Elements then eliminate
// their inner nodes (condensation.h), and the rest goes to the tridiagonal solver.
// The Jacobian of the flows is itself a set of flows. So each of Newton's corrections conserves the
// totals, however far the iteration has come, and however old the Jacobian is.
#pragma once

#include "numerics/operator/stiffness.h"

GROUP_CODE void eliminate_local(struct solver *solver, int pivot) {
    const struct discrete_operator *op = operator_of(solver);
    const packed *volume = array_at(solver, op->volume);
    packed *inverse = block_of(solver, pivot, pivot);
    EACH_POINT(solver->group, i)
        inverse[i] = or_zero(volume[i] > broadcast(0), reciprocal(inverse[i]));
    EACH_FIELD(solver, f) {
        packed *factor = block_of(solver, f, pivot);
        if (!outlasts(op, f, pivot) || !has_block(solver, f, pivot))
            continue;
        EACH_POINT(solver->group, i)
            factor[i] *= inverse[i];
        EACH_FIELD(solver, g) {
            packed *changed = block_of(solver, f, g);
            const packed *subtracted = block_of(solver, pivot, g);
            if (outlasts(op, g, pivot) && has_block(solver, pivot, g))
                EACH_POINT(solver->group, i)
                    changed[i] -= factor[i] * subtracted[i];
        }
    }
}

// A tied row gets a rigid coupling to the next. On a ring so does the padding, which then passes
// the last joint on to the first point. Elsewhere a row of padding is an equation by itself.
GROUP_CODE void add_rows_without_storage(struct solver *solver, int f) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const packed *rows = array_at(solver, field->rows);
    packed *own = block_of(solver, f, f);
    packed *behind = flow_block(solver, BEHIND, f, f);
    packed *ahead = flow_block(solver, AHEAD, f, f);
    if (!op->is_ring)
        EACH_POINT(solver->group, i)
            own[i] = blend(array_at(solver, op->volume)[i] > broadcast(0), own[i], broadcast(1));
    if (!op->is_ring && !field->tie)
        return;

    packed largest = broadcast(0);
    EACH_POINT(solver->group, i)
        largest = larger(largest, or_zero(rows[i] != broadcast(ROW_PADDING),
                                          magnitude(own[i]) + magnitude(behind[i])));
    packed rigid = broadcast(RIGID * group_largest(solver->group, largest));
    EACH_INTERVAL(solver->group, i) {
        lane_set passes_on = rows[i] == broadcast(op->is_ring ? ROW_PADDING : NAN);
        lane_set is_tied = rows[i] == broadcast(ROW_TIED);
        packed tie = field->tie ? array_at(solver, field->tie)[i] : broadcast(1);
        if (op->is_ring)
            EACH_OF(link, op->link_count)
                EACH_OF(end, 2) {
                    packed *block = flow_block(solver, end, f, op->links[link]);
                    block[i] = or_zero(lanes_not(passes_on), block[i]);
                }
        behind[i] = blend(passes_on | is_tied, rigid, behind[i]);
        ahead[i] = blend(passes_on, rigid, blend(is_tied, rigid * tie, ahead[i]));
    }
}

// An entry of the condensed system, from the first place of `own`, `behind` or `ahead`.
GROUP_CODE packed *condensed_block(struct solver *solver, int place, int f, int g) {
    const struct discrete_operator *op = operator_of(solver);
    return array_at(solver,
                    nth_place(place, op->fields[f].link * op->link_count + op->fields[g].link));
}

// A linked field's right-hand sides in it, or its corrections.
GROUP_CODE packed *condensed_sides(struct solver *solver, int f) {
    return array_at(solver,
                    nth_place(operator_of(solver)->condensed_sides, field_of(solver, f)->link));
}

// A held end lets in whatever its point's equation lacks, so the derivatives of its inflow are that
// equation's row.
GROUP_CODE void add_end(struct solver *solver, int f, int side, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct end_terms *terms = &op->fields[f].ends[side];
    struct end *end = &solver->ends[f][side];
    struct site site = condensed_end(solver, side);
    int flows[] = {op->condensed_behind, op->condensed_ahead};
    EACH_OF(link, op->link_count) {
        int g = op->links[link];
        packed *block = condensed_block(solver, op->condensed_own, f, g);
        double own = at_site(block, site, 0);
        if (is_held(solver, f, side)) {
            double near = at_site(condensed_block(solver, flows[side], f, g), site, -side);
            end->by_own[link] = own + near;
            end->by_neighbour[link] =
                -at_site(condensed_block(solver, flows[!side], f, g), site, -side);
            if (g != f)
                continue;
            end->pin = RIGID * (fabs(own) + fabs(near) + fabs(end->by_neighbour[link]));
            set_at_site(block, site, 0, end->pin);
        } else {
            double by = terms->flux_by ? finite_or_zero(solver->numbers[terms->flux_by + g]) : 0;
            end->by_own[link] = weight * solver->member->areas[side] * by;
            end->by_neighbour[link] = 0;
            if (terms->flux_by)
                set_at_site(block, site, 0, own - end->by_own[link]);
        }
    }
}

// Needs the terms evaluated with their derivatives. It leaves the linked fields to be factored.
STEP_CODE void assemble_jacobian(struct solver *solver, double weight) {
    EACH_FIELD(solver, f) {
        const struct field_terms *field = field_of(solver, f);
        if (field->enthalpy)
            copy_points(solver->group, array_at(solver, field->factored_capacity),
                        array_at(solver, field->capacity));
        EACH_OF(n, field->amounts ? argument_count(operator_of(solver)) : 0)
            if (field->storage_by[n])
                EACH_POINT(solver->group, i)
                    array_at(solver, field->storage_by[n])[i] =
                        where_finite(array_at(solver, field->storage_by[n])[i]);
    }
    EACH_FIELD(solver, f) {
        fill_blocks(solver, f, weight);
        if (field_of(solver, f)->link >= 0)
            fill_flow_blocks(solver, f, weight);
        EACH_OF(g, operator_of(solver)->has_point_gradients ? operator_of(solver)->field_count : 0)
            if (field_of(solver, f)->by_gradient[g])
                fill_gradient_blocks(solver, f, g, weight);
        if (field_of(solver, f)->diagonal)
            find_diagonal(solver, f);
    }
    if (solver->needs_sizes)
        find_sizes(solver);
    solver->needs_sizes = false;
    EACH_FIELD(solver, f) {
        if (field_of(solver, f)->link < 0)
            eliminate_local(solver, f);
        if (field_of(solver, f)->gap)
            fill_potential_blocks(solver, f, weight);
    }
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->link >= 0)
            add_rows_without_storage(solver, f);
    if (!has_elements(solver))
        EACH_END(solver, f, side)
            add_end(solver, f, side, weight);
}

GROUP_CODE struct block_system block_system_of(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    struct block_system system = {solver->group,
                                  pitch_of(solver),
                                  array_at(solver, op->condensed_own),
                                  array_at(solver, op->condensed_behind),
                                  array_at(solver, op->condensed_ahead),
                                  array_at(solver, op->inverse),
                                  array_at(solver, op->lower),
                                  array_at(solver, op->upper),
                                  array_at(solver, op->fill_in),
                                  array_at(solver, op->condensed_sides),
                                  has_elements(solver) ? condensed_length(solver)
                                                       : group_tile(solver->group)};
    return system;
}

// Whether the solve needs align_with_first(). A held end fixes the level of a field, unless a
// resistance shields a part from it.
GROUP_CODE bool may_lose_level(const struct solver *solver) {
    bool floats = false;
    EACH_OF(link, operator_of(solver)->link_count) {
        int f = operator_of(solver)->links[link];
        floats |= field_of(solver, f)->joint_by[BEHIND] ||
                  !(is_held(solver, f, LEFT) || is_held(solver, f, RIGHT));
    }
    return floats && solver->is_very_stiff;
}

// Returns whether this thread has met a negative pivot.
STEP_CODE bool factor_linked(struct solver *solver, double weight) {
    int links = operator_of(solver)->link_count;
    if (links == 0)
        return false;
    bool is_negative = has_elements(solver) && condense_elements(solver);
    if (has_elements(solver))
        EACH_END(solver, f, side)
            add_end(solver, f, side, weight);
    const struct block_system system = block_system_of(solver);
    const struct junctions junctions = junctions_of(solver);
    return tridiagonal_factor(links, &system, &junctions, may_lose_level(solver)) || is_negative;
}

// A ring's padding has the flow of its last joint and the correction of its first point. Neither
// belongs there.
GROUP_CODE void clear_padding(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    const packed *volume = array_at(solver, op->volume);
    if (op->is_ring)
        EACH_OF(link, op->link_count) {
            packed *side = array_at(solver, op->fields[op->links[link]].correction);
            EACH_POINT(solver->group, i)
                side[i] = or_zero(volume[i] > broadcast(0), side[i]);
        }
}

// A solve is reduce_local(), then solve_linked(), then substitute_local(), on each `correction`.
// In between, the linked fields' values are their condensed_sides().
GROUP_CODE void reduce_local(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    EACH_FIELD(solver, pivot)
        EACH_FIELD(solver, f) {
            if (op->fields[pivot].link >= 0 || !outlasts(op, f, pivot) ||
                !has_block(solver, f, pivot))
                continue;
            const packed *factor = block_of(solver, f, pivot);
            const packed *given = array_at(solver, op->fields[pivot].correction);
            packed *side = array_at(solver, op->fields[f].correction);
            EACH_POINT(solver->group, i)
                side[i] -= factor[i] * given[i];
        }
    clear_padding(solver);
    if (has_elements(solver) && op->link_count > 0)
        reduce_inner_nodes(solver);
}

STEP_CODE void solve_linked(struct solver *solver) {
    int links = operator_of(solver)->link_count;
    const struct block_system system = block_system_of(solver);
    const struct junctions junctions = junctions_of(solver);
    if (links > 0)
        tridiagonal_solve(links, &system, &junctions, may_lose_level(solver));
}

GROUP_CODE void substitute_local(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    if (has_elements(solver) && op->link_count > 0)
        substitute_inner_nodes(solver);
    clear_padding(solver);
    EACH_FIELD(solver, back) {
        int f = op->field_count - 1 - back;
        packed *side = array_at(solver, op->fields[f].correction);
        const packed *inverse = block_of(solver, f, f);
        if (op->fields[f].link >= 0)
            continue;
        EACH_FIELD(solver, g) {
            const packed *block = block_of(solver, f, g);
            const packed *solved = array_at(solver, op->fields[g].correction);
            if (outlasts(op, g, f) && has_block(solver, f, g))
                EACH_POINT(solver->group, i)
                    side[i] -= block[i] * solved[i];
        }
        EACH_POINT(solver->group, i)
            side[i] *= inverse[i];
    }
}

// The Jacobian of a stage's equations, mass * Y - weight * (flows and sources), by each field's u,
// and solves with it. states.h adds the states.
//
// At each point the local fields, which neither flow nor steer a flow, are eliminated first. That
// leaves the linked fields, so traps cost little however many there are. Elements then eliminate
// their inner nodes (condensation.h), and the rest goes to the tridiagonal solver.
// The Jacobian of the flows is itself a set of flows. So each of Newton's corrections conserves the
// totals, however far the iteration has come, and however old the Jacobian is.
#pragma once

#include "numerics/operator/condensation.h"
#include "numerics/operator/terms.h"

GROUP_CODE packed *block_of(struct solver *solver, int f, int g) {
    return array_at(solver, field_of(solver, f)->block[g]);
}

GROUP_CODE bool has_block(const struct solver *solver, int f, int g) {
    return field_of(solver, f)->block[g] != 0;
}

// The derivative of f's flow by field g at one of the interval's points. That by the point ahead is
// negated, as in linear/elimination.h.
GROUP_CODE packed *flow_block(struct solver *solver, int end, int f, int g) {
    const struct discrete_operator *op = operator_of(solver);
    return array_at(solver, nth_place(end == BEHIND ? op->behind : op->ahead,
                                      op->fields[f].link * op->link_count + op->fields[g].link));
}

// The derivative of mass * Y by u, as the Jacobian has it.
struct factored_mass {
    const packed *mass, *capacity;
    bool has_capacity;
};

GROUP_CODE struct factored_mass factored_mass_of(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    struct factored_mass mass = {array_at(solver, field->mass),
                                 array_at(solver, field->factored_capacity),
                                 field->factored_capacity != 0};
    return mass;
}

PORTABLE packed mass_at_place(const struct factored_mass *mass, entry_index i) {
    return mass->has_capacity ? mass->mass[i] * mass->capacity[i] : mass->mass[i];
}

// Turns the source's derivatives, which FUSED_SOURCES has left there, into a row of the blocks.
// Newton's method does better without a derivative that is not finite.
GROUP_CODE void fill_blocks(struct solver *solver, int f, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const packed *volume = array_at(solver, op->volume);
    EACH_FIELD(solver, g) {
        if (!has_block(solver, f, g))
            continue;
        packed *block = block_of(solver, f, g);
        bool has_source = op->fields[f].source_by[g];
        bool has_mass = is_summed(op, f, g);
        double multiple = has_mass ? multiple_of(op, solver->member, f, g) : 0;
        const struct factored_mass mass = factored_mass_of(solver, g);
        EACH_POINT(solver->group, i) {
            packed entry = has_mass ? multiple * mass_at_place(&mass, i) : broadcast(0);
            block[i] = has_source ? entry - weight * volume[i] * where_finite(block[i]) : entry;
        }
        if (g != f && op->fields[f].storage_by[g])
            EACH_POINT(solver->group, i)
                block[i] += volume[i] * array_at(solver, op->fields[f].storage_by[g])[i];
    }
}

// The derivatives of a flow by its own field. A mean conductivity makes the flow the integral of
// the conductivity over u, so they are the conductivities at the two points. Where one of those
// cannot be used, the mean stands in for it.
//
// The limiter reaches beyond a point's neighbours, so the Jacobian has the plain upwind flow.
// Newton's method then converges more slowly where the cell Peclet number is above 2.
GROUP_CODE void fill_own_flow_blocks(struct solver *solver, int f, double weight) {
    const struct field_terms *field = field_of(solver, f);
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    const packed *conductance = array_at(solver, field->conductance);
    bool is_mean = field->conductivity_form == CONDUCTIVITY_MEAN;
    EACH_OF(end, 2) {
        const packed *conductivity = array_at(solver, field->conductivity_at[end]);
        const packed *joint = array_at(solver, field->joint_by[end]);
        bool has_joints = field->joint_by[end];
        packed *block = flow_block(solver, end, f, f);
        EACH_INTERVAL(solver->group, i) {
            packed by = conductance[i];
            if (is_mean) {
                packed at_point = geometry[i] * conductivity[i];
                by = blend((at_point >= broadcast(0)) & (at_point < broadcast(INFINITY)), at_point,
                           by);
            }
            block[i] = weight * (has_joints ? by + joint[i] : by);
        }
    }
    if (!field->has_velocity)
        return;
    packed *behind = flow_block(solver, BEHIND, f, f);
    packed *ahead = flow_block(solver, AHEAD, f, f);
    EACH_INTERVAL(solver->group, i) {
        packed velocity = middle_velocity(solver, field, i);
        struct advection advection = {velocity, {velocity, velocity}, broadcast(0), velocity};
        if (field->gradient)
            advection = advection_at(solver, field, i);
        behind[i] += weight * (advection.upwinding + 0.5 * advection.speeds[BEHIND]);
        ahead[i] += weight * (advection.upwinding - 0.5 * advection.speeds[AHEAD]);
    }
}

// Another field steers a flow by its value in the interval's middle, and any field by its gradient.
// In an element so does the field's own value.
GROUP_CODE void fill_flow_blocks(struct solver *solver, int f, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    if (field->is_mobile && weight != 0)
        fill_own_flow_blocks(solver, f, weight);
    EACH_OF(link, op->link_count) {
        int g = op->links[link];
        packed *behind = flow_block(solver, BEHIND, f, g);
        packed *ahead = flow_block(solver, AHEAD, f, g);
        if (g != f || !field->is_mobile || weight == 0)
            EACH_INTERVAL(solver->group, i)
                behind[i] = ahead[i] = broadcast(0);
        if (weight == 0 || !(steers(field, g) || steers(field, op->field_count + g)))
            continue;
        EACH_INTERVAL(solver->group, i) {
            packed by_value = 0.5 * flow_steering(solver, field, g, i);
            packed by_rise = broadcast(0);
            if (steers(field, op->field_count + g))
                by_rise = flow_steering(solver, field, op->field_count + g, i) *
                          array_at(solver, op->inverse_width)[i];
            behind[i] += weight * (by_value - by_rise);
            ahead[i] -= weight * (by_value + by_rise);
        }
    }
}

// The size of each diagonal entry, before any joint is added.
GROUP_CODE void find_diagonal(struct solver *solver, int f) {
    packed *diagonal = array_at(solver, field_of(solver, f)->diagonal);
    EACH_POINT(solver->group, i) {
        diagonal[i] = magnitude(block_of(solver, f, f)[i]);
        if (field_of(solver, f)->link >= 0)
            diagonal[i] += magnitude(flow_block(solver, BEHIND, f, f)[i]) +
                           magnitude(flow_block(solver, AHEAD, f, f)[i - NEXT]);
    }
}

// A point at which the storage is nearly flat has far more noise than the others. It must not
// loosen their tolerance, so it counts for at most this part of the field's size.
#define MOST_STORAGE_NOISE 1e-8

// How far the rounding of its storage, and of the states in that, moves a field.
GROUP_CODE double find_storage_noise(struct solver *solver, int f) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const struct bounds range = solver->work->run.scales[f].range;
    packed noise = broadcast(0);
    EACH_POINT(solver->group, i) {
        packed push = magnitude(array_at(solver, field->stored)[i]);
        EACH_STATE(solver, k)
            if (field->storage_by[2 * op->field_count + k])
                push += magnitude(array_at(solver, field->storage_by[2 * op->field_count + k])[i] *
                                  state_value(solver->work, k));
        noise = larger(noise, where_finite(push * array_at(solver, op->volume)[i] /
                                           array_at(solver, field->diagonal)[i]));
    }
    return lesser(DBL_EPSILON * group_largest(solver->group, noise),
                  MOST_STORAGE_NOISE * greater(-range.low, range.high));
}

// How far the rounding of the other fields moves this one through its source. With no mass, only
// the flows hold it, as weakly as they do its longest wave.
GROUP_CODE double find_noise(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    bool is_driven = false;
    EACH_FIELD(solver, g)
        is_driven |= g != f && field->source_by[g];
    if (!is_driven)
        return 0;
    const struct factored_mass mass = factored_mass_of(solver, f);
    double points = (double)solver->member->points;
    packed noise = broadcast(0);
    EACH_POINT(solver->group, i) {
        packed push = broadcast(0);
        EACH_FIELD(solver, g)
            if (g != f && field->source_by[g])
                push += magnitude(block_of(solver, f, g)[i] *
                                  array_at(solver, field_of(solver, g)->next)[i]);
        packed hold = larger(mass_at_place(&mass, i), block_of(solver, f, f)[i]);
        if (field->diagonal)
            hold = larger(hold, array_at(solver, field->diagonal)[i] / (points * points));
        noise = larger(noise, push * reciprocal(hold));
    }
    return DBL_EPSILON * finite_or_zero(group_largest(solver->group, noise));
}

// The largest ratios of a diagonal entry to the mass.
struct ratios {
    packed flows, sources;
    packed exchanges; // The sources, with those that have cancelled in a field's sum.
    packed level;     // The flows over the mass that holds a field's level.
};

// Rounding in the flows shifts the whole field, so a small cell has the mass of the large ones
// behind it. They count for at most this many times its own, since they may be cut off from it.
#define MOST_BORROWED_MASS 1e4

GROUP_CODE void raise_ratios(struct solver *solver, int f, struct ratios *ratios) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const struct factored_mass factored = factored_mass_of(solver, f);
    const packed *own = block_of(solver, f, f);
    packed largest = broadcast(0);
    if (field->is_mobile)
        EACH_POINT(solver->group, i)
            largest = larger(largest, mass_at_place(&factored, i));
    packed least_inverse =
        broadcast(field->is_mobile ? 1 / group_largest(solver->group, largest) : 0);
    EACH_POINT(solver->group, i) {
        packed mass = mass_at_place(&factored, i);
        packed inverse = or_zero(mass > broadcast(0), reciprocal(mass));
        if (field->is_mobile) {
            packed flows = magnitude(flow_block(solver, BEHIND, f, f)[i]) +
                           magnitude(flow_block(solver, AHEAD, f, f)[i - NEXT]);
            ratios->flows = larger(ratios->flows, flows * inverse);
            ratios->level = larger(ratios->level,
                                   or_zero(mass > broadcast(0), flows) *
                                       larger(least_inverse, (1 / MOST_BORROWED_MASS) * inverse));
        }
        if (!field->source || field->has_given_source)
            continue;
        packed diagonal = magnitude(own[i] - mass);
        ratios->sources = larger(ratios->sources, diagonal * inverse);
        EACH_FIELD(solver, g)
            if (field->adds[g] && has_block(solver, g, f))
                diagonal +=
                    magnitude(multiple_of(op, solver->member, f, g) * block_of(solver, g, f)[i]);
        ratios->exchanges = larger(ratios->exchanges, diagonal * inverse);
    }
}

// A factorisation of fixed linear steps may serve many steps, so it takes nothing from the iterate.
GROUP_CODE void find_sizes(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    struct ratios ratios = {broadcast(0), broadcast(0), broadcast(0), broadcast(0)};
    bool has_sources = false;
    bool has_penalties = false;
    EACH_FIELD(solver, f) {
        if (!op->is_linear || !solver->control->fixed)
            solver->work->run.scales[f].noise = find_noise(solver, f);
        if (op->fields[f].amounts)
            solver->work->run.scales[f].noise += find_storage_noise(solver, f);
        has_penalties |= op->fields[f].gap != 0;
        raise_ratios(solver, f, &ratios);
        has_sources |= op->fields[f].source && !op->fields[f].has_given_source;
    }
    double of_sources = has_sources ? group_largest(solver->group, ratios.sources) : 0;
    double of_level = group_largest(solver->group, ratios.level);
    solver->stiffness = group_largest(solver->group, ratios.flows) + of_sources;
    solver->rounding_gain = of_level + of_sources + (has_penalties ? PENALTY : 0);
    solver->is_very_stiff = of_level > VERY_STIFF;
    solver->reacts_fast |= has_sources && op->may_branch &&
                           group_any(solver->group, largest_lane(ratios.exchanges) > 0.5);
}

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

// The Jacobian of a stage's equations, mass * Z - weight * (flows and sources), by each field's u.
//
// At each point the local fields, which neither flow nor steer a flow, are eliminated first. That
// leaves the linked fields to chain.h, so traps cost little however many there are. The Jacobian of
// the flows is itself a set of flows, so each of Newton's corrections conserves the totals.
#pragma once

#include "numerics/coupled/chain.h"
#include "numerics/coupled/flows.h"

PORTABLE double *block_of(const struct solver *solver, int f, int g) {
    return array_at(solver, field_of(solver, f)->block[g]);
}

PORTABLE bool has_block(const struct solver *solver, int f, int g) {
    return field_of(solver, f)->block[g] != 0;
}

PORTABLE bool outlasts(const struct solver *solver, int g, int f) {
    return outlasts_in(layout_of(solver), g, f);
}

// The derivative of mass * Z by u, as the Jacobian has it.
PORTABLE packed factored_mass(const struct solver *solver, int f, int i) {
    const struct field_layout *field = field_of(solver, f);
    packed mass = AT(array_at(solver, field->mass));
    if (field->enthalpy)
        mass *= AT(array_at(solver, field->factored_capacity));
    return mass;
}

// Turns the source's derivatives, which JOINT_POINTS has left there, into a row of the blocks.
// Newton's method does better without a derivative that is not finite.
PORTABLE void fill_blocks(const struct solver *solver, int f, double weight) {
    const double *volume = array_at(solver, layout_of(solver)->volume);
    EACH_FIELD(solver, g) {
        double *block = block_of(solver, f, g);
        bool has_source = field_of(solver, f)->source_by[g];
        bool has_mass = is_summed(solver, f, g);
        double multiple = has_mass ? multiple_of(solver, f, g) : 0;
        if (has_block(solver, f, g))
            EACH_POINT(solver, i) {
                packed entry = multiple * factored_mass(solver, has_mass ? g : f, i);
                if (has_source)
                    entry -= weight * AT(volume) * where_finite(AT(block));
                AT(block) = entry;
            }
    }
}

// Finds how far the rounding of the other fields moves this one through its source.
PORTABLE double find_noise(const struct solver *solver, int f) {
    packed noise = broadcast(0);
    bool is_driven = false;
    EACH_FIELD(solver, g)
    is_driven |= g != f && field_of(solver, f)->source_by[g];
    if (!is_driven)
        return 0;
    EACH_POINT(solver, i) {
        packed push = broadcast(0);
        EACH_FIELD(solver, g)
        if (g != f && field_of(solver, f)->source_by[g])
            push += magnitude(AT(block_of(solver, f, g)) *
                              AT(array_at(solver, field_of(solver, g)->next)));
        noise = larger(noise, push * reciprocal(larger(factored_mass(solver, f, i),
                                                       AT(block_of(solver, f, f)))));
    }
    return DBL_EPSILON * finite_or_zero(team_max(largest_lane(noise)));
}

PORTABLE void eliminate_local(const struct solver *solver, int pivot) {
    double *inverse = block_of(solver, pivot, pivot);
    EACH_POINT(solver, i)
        AT(inverse) = reciprocal(AT(inverse));
    EACH_FIELD(solver, f) {
        double *factor = block_of(solver, f, pivot);
        if (!outlasts(solver, f, pivot) || !has_block(solver, f, pivot))
            continue;
        EACH_POINT(solver, i)
            AT(factor) *= AT(inverse);
        EACH_FIELD(solver, g) {
            double *changed = block_of(solver, f, g);
            const double *subtracted = block_of(solver, pivot, g);
            if (outlasts(solver, g, pivot) && has_block(solver, pivot, g))
                EACH_POINT(solver, i)
                    AT(changed) -= AT(factor) * AT(subtracted);
        }
    }
}

PORTABLE double *flow_block(const struct solver *solver, int matrix, int f, int g) {
    return matrix_array(solver, 0, matrix,
                        field_of(solver, f)->link * layout_of(solver)->chain.links +
                            field_of(solver, g)->link);
}

// The derivative of f's flow by the value of field g in the interval's middle, or by its gradient,
// as far as that acts through the conductivity and the velocity.
PORTABLE packed steering(const struct solver *solver, int f, int g, int by, int i, packed carried) {
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    packed sum = broadcast(0);
    if (field->conductivity_by[by][g])
        sum += AT(array_at(solver, layout_of(solver)->geometry)) * (AT(u) - AT(u + 1)) *
               where_finite(AT(array_at(solver, field->conductivity_by[by][g])));
    if (field->velocity_by[by][g])
        sum += carried * where_finite(AT(array_at(solver, field->velocity_by[by][g])));
    return sum;
}

// The limiter reaches beyond a point's neighbours, so the Jacobian leaves it out and has the plain
// upwind flow. Newton's method then converges more slowly where the cell Peclet number is high.
PORTABLE void fill_flow_blocks(const struct solver *solver, int f, double weight) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct field_layout *field = field_of(solver, f);
    const double *u = array_at(solver, field->next);
    EACH_POINT(solver, i) {
        packed own[2] = {broadcast(0), broadcast(0)};
        packed carried = broadcast(0); // The flow per unit of velocity.
        if (field->is_mobile)
            EACH_OF(end, 2)
        own[end] = where_finite(conductances(solver, field->conductivity_at[end], i));
        if (field->gradient) {
            struct advection advection =
                advection_at(solver, field, i, conductances(solver, field->conductivity, i));
            packed upstream = blend(advection.direction > broadcast(0), AT(u), AT(u + 1));
            own[BEHIND] += advection.upwinding + 0.5 * advection.speeds[BEHIND];
            own[AHEAD] += advection.upwinding - 0.5 * advection.speeds[AHEAD];
            carried =
                AT(array_at(solver, layout->area)) *
                blend(advection.upwinding > broadcast(0), upstream, 0.5 * (AT(u) + AT(u + 1)));
        }
        EACH_OF(link, layout->chain.links) {
            int g = layout->chain.fields[link];
            packed by_value = 0.5 * steering(solver, f, g, BY_VALUE, i, carried);
            packed by_rise = broadcast(0);
            if (layout->inverse_width)
                by_rise = steering(solver, f, g, BY_GRADIENT, i, carried) *
                          AT(array_at(solver, layout->inverse_width));
            AT(flow_block(solver, CHAIN_BEHIND, f, g)) =
                weight * (g == f ? own[BEHIND] + (by_value - by_rise) : by_value - by_rise);
            AT(flow_block(solver, CHAIN_AHEAD, f, g)) =
                weight * (g == f ? own[AHEAD] - (by_value + by_rise) : -(by_value + by_rise));
        }
    }
}

// The largest ratio of a diagonal entry to the mass: with the flows, or of the sources alone. Those
// include the exchanges that have cancelled in this field's sum.
PORTABLE double find_stiffness(const struct solver *solver, int f, bool of_sources) {
    packed stiffness = broadcast(0);
    EACH_POINT(solver, i) {
        packed mass = factored_mass(solver, f, i);
        packed diagonal = magnitude(AT(block_of(solver, f, f)) - mass);
        if (field_of(solver, f)->is_mobile && !of_sources)
            diagonal += 2 * magnitude(AT(flow_block(solver, CHAIN_BEHIND, f, f)));
        EACH_FIELD(solver, g)
        if (of_sources && field_of(solver, f)->adds[g] && has_block(solver, g, f))
            diagonal += magnitude(multiple_of(solver, f, g) * AT(block_of(solver, g, f)));
        stiffness = larger(stiffness, diagonal * reciprocal(mass));
    }
    return largest_lane(stiffness);
}

PORTABLE void add_contacts(const struct solver *solver, int f, double weight) {
    EACH_TASK(number, layout_of(solver)->contact_count) {
        const struct contact *contact = contact_of(solver, number, f);
        for (int side = BEHIND; side <= AHEAD; side++)
            flow_block(solver, side == BEHIND ? CHAIN_BEHIND : CHAIN_AHEAD, f,
                       f)[(int)contact->behind] =
                contact->conductance == INFINITY
                    ? RIGID * (contact->partitions[BEHIND] / contact->partitions[side])
                    : weight * contact_coefficient(solver, f, contact, side);
    }
}

// A held end lets in whatever its point's equation lacks, so the derivatives of its inflow are that
// equation's row.
PORTABLE void add_end(const struct solver *solver, int f, int side, double weight) {
    const struct chain_layout *chain = &layout_of(solver)->chain;
    struct end *end = end_of(solver, f, side);
    int point = end_point(solver, side);
    int near = side == LEFT ? CHAIN_BEHIND : CHAIN_AHEAD;
    int far = side == LEFT ? CHAIN_AHEAD : CHAIN_BEHIND;
    EACH_OF(link, chain->links) {
        int g = chain->fields[link];
        double *own = block_of(solver, f, g) + point;
        if (end->is_held != 0) {
            end->by_own[link] = *own + flow_block(solver, near, f, g)[point - side];
            end->by_neighbour[link] = -flow_block(solver, far, f, g)[point - side];
            *own += g == f ? RIGID : 0;
        } else {
            end->by_own[link] = weight * end->area * finite_or_zero(end->flux_by[g]);
            end->by_neighbour[link] = 0;
            *own -= end->by_own[link];
        }
    }
}

// Needs the terms evaluated with their derivatives. Returns the stiffness.
PORTABLE double fill_jacobian(struct solver *solver, double weight) {
    double stiffness = 0;
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        if (field->enthalpy)
            EACH_POINT(solver, i)
                AT(array_at(solver, field->factored_capacity)) =
                    AT(array_at(solver, field->capacity));
    }
    EACH_FIELD(solver, f) {
        fill_blocks(solver, f, weight);
        if (field_of(solver, f)->link >= 0)
            fill_flow_blocks(solver, f, weight);
        if (solver->needs_sizes) {
            solver->scales[f].noise = find_noise(solver, f);
            stiffness = greater(stiffness, find_stiffness(solver, f, false));
        }
    }
    if (solver->needs_sizes) {
        bool reacts_fast = false;
        EACH_FIELD(solver, f)
        reacts_fast =
            reacts_fast || (layout_of(solver)->may_branch && find_stiffness(solver, f, true) > 0.5);
        solver->reacts_fast = team_any(reacts_fast);
        solver->stiffness = team_max(stiffness);
    }
    solver->needs_sizes = false;
    return solver->stiffness;
}

// Leaves the chain ready for chain_factor().
OUT_OF_LINE void assemble_jacobian(struct solver *solver, double weight) {
    fill_jacobian(solver, weight);
    EACH_FIELD(solver, f)
    if (field_of(solver, f)->link < 0)
        eliminate_local(solver, f);
    team_wait();
    EACH_FIELD(solver, f)
    if (field_of(solver, f)->is_mobile)
        add_contacts(solver, f, weight);
    EACH_END(solver, f, side)
    add_end(solver, f, side, weight);
}

// Whether each point's own block of the assembled Jacobian has a positive determinant, as it has in
// a short step. If not, something there grows faster than both the step and diffusion across a
// cell. A field that is exactly 0 has nothing to grow from.
PORTABLE bool points_are_stable(const struct solver *solver) {
    int links = layout_of(solver)->chain.links;
    struct chain_arrays matrices = matrices_of(solver, 0, links);
    bool is_stable = true;
    team_wait();
    EACH_POINT(solver, i) {
        struct block_matrix block;
        EACH_OF(n, links * links)
        block.entries[n] =
            AT(entry_array(matrices, CHAIN_OWN, n)) + AT(entry_array(matrices, CHAIN_BEHIND, n)) +
            or_zero(lane_numbers(i) > broadcast(0), AT(entry_array(matrices, CHAIN_AHEAD, n) - 1));
        EACH_OF(link, links) {
            const double *u =
                array_at(solver, field_of(solver, layout_of(solver)->chain.fields[link])->next);
            packed *own = &block.entries[link * links + link];
            *own = blend(AT(u) == broadcast(0), magnitude(*own), *own);
        }
        packed sign = invert_block(links, &block);
        EACH_FIELD(solver, f)
        if (field_of(solver, f)->link < 0)
            sign = blend((AT(block_of(solver, f, f)) < broadcast(0)) &
                             (AT(array_at(solver, field_of(solver, f)->next)) != broadcast(0)),
                         -sign, sign);
        is_stable &= !any_lane((sign < broadcast(0)) & lanes_before(i, layout_of(solver)->points));
    }
    return !team_any(!is_stable);
}

// A solve is reduce_local(), then chain_solve(), then substitute_local(), on each `correction`.
PORTABLE void reduce_local(const struct solver *solver) {
    EACH_FIELD(solver, pivot)
    EACH_FIELD(solver, f) {
        if (field_of(solver, pivot)->link >= 0 || !outlasts(solver, f, pivot) ||
            !has_block(solver, f, pivot))
            continue;
        const double *factor = block_of(solver, f, pivot);
        const double *given = array_at(solver, field_of(solver, pivot)->correction);
        double *side = array_at(solver, field_of(solver, f)->correction);
        EACH_POINT(solver, i)
            AT(side) -= AT(factor) * AT(given);
    }
}

// Leaves 0 in the padding.
PORTABLE void substitute_local(const struct solver *solver) {
    EACH_FIELD(solver, back) {
        int f = layout_of(solver)->field_count - 1 - back;
        double *side = array_at(solver, field_of(solver, f)->correction);
        const double *inverse = block_of(solver, f, f);
        if (field_of(solver, f)->link >= 0)
            continue;
        EACH_FIELD(solver, g) {
            const double *block = block_of(solver, f, g);
            const double *solved = array_at(solver, field_of(solver, g)->correction);
            if (outlasts(solver, g, f) && has_block(solver, f, g))
                EACH_POINT(solver, i)
                    AT(side) -= AT(block) * AT(solved);
        }
        EACH_POINT(solver, i)
            AT(side) = or_zero(AT(array_at(solver, layout_of(solver)->volume)) > broadcast(0),
                               AT(side) * AT(inverse));
    }
}

// How stiff a stage is, and how much rounding can move each field, from the Jacobian's blocks.
#pragma once

#include "numerics/operator/blocks.h"

// A point at which the storage is nearly flat has far more noise than the others. It must not
// loosen their tolerance, so it counts for at most this part of the field's size.
#define MOST_STORAGE_NOISE 1e-8

// How far the rounding of its storage, and of the states in that, moves a field.
GROUP_CODE double find_storage_noise(struct solver *solver, int f) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const struct bounds range = solver->work->run.scales[f].range;
    double farthest = 0; // Of the faces that move. A last digit of that sweeps over some of a cell.
    EACH_STATE(solver, k)
        if (op->state_kinds[k] == STATE_POSITION)
            farthest = greater(farthest, fabs(state_value(solver->work, k)));
    packed noise = broadcast(0);
    EACH_POINT(solver->group, i) {
        packed push = magnitude(array_at(solver, field->stored)[i]);
        if (op->moves)
            push *= 1 + farthest *
                            (array_at(solver, op->area)[i] + array_at(solver, op->area)[i - NEXT]) /
                            array_at(solver, op->volume)[i];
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

// The blocks of a stage's Jacobian: each point's own, and those of the flows; see jacobian.h.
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

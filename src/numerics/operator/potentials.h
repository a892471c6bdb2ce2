// Joints at which formulas of the two sides are compared: their *potentials*. The *gap* is that
// behind the joint less that ahead of it. Through a resistance it drives a flow like any other.
//
// With no resistance the gap must be 0. A tie cannot say that, since it only keeps a ratio that
// already holds. So a penalty does: each stage moves `coupling` times the gap across the joint.
#pragma once

#include "numerics/operator/solver.h"

// The coupling over the diagonal of the Jacobian. The gap that is left is the drop of the potential
// across a cell, over this number. A solve loses as many digits, which Newton's method wins back.
#define PENALTY 1e9

GROUP_CODE lane_set has_resistance_at(struct solver *solver, const struct field_terms *field,
                                      entry_index i) {
    packed conductance = array_at(solver, field->joint)[i];
    return (conductance > broadcast(0)) & (conductance < broadcast(INFINITY));
}

GROUP_CODE packed flow_by_gap(struct solver *solver, const struct field_terms *field,
                              entry_index i) {
    return or_zero(has_resistance_at(solver, field, i),
                   array_at(solver, field->joint)[i] * array_at(solver, field->gap)[i]);
}

// What a stage moves across a joint for each unit of one of the gap's arguments.
GROUP_CODE packed moved_by_gap(struct solver *solver, const struct field_terms *field, int argument,
                               entry_index i) {
    return array_at(solver, field->coupling)[i] *
           where_finite(array_at(solver, field->gap_by[argument])[i]);
}

// Sets the couplings, and adds the joints to the Jacobian. It needs the `diagonal`.
STEP_CODE void fill_potential_blocks(struct solver *solver, int f, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const packed *conductance = array_at(solver, field->joint);
    const packed *diagonal = array_at(solver, field->diagonal);
    share(solver, field->diagonal);
    EACH_INTERVAL(solver->group, i) {
        packed give =
            magnitude(where_finite(array_at(solver, field->gap_by[f])[i])) / diagonal[i] +
            magnitude(where_finite(array_at(solver, field->gap_by[op->field_count + f])[i])) /
                diagonal[i + NEXT];
        array_at(solver, field->coupling)[i] =
            blend(conductance[i] < broadcast(INFINITY), weight * conductance[i],
                  where_finite(PENALTY / give));
    }
    EACH_OF(link, op->link_count)
        EACH_OF(end, 2) {
            int argument = end * op->field_count + op->links[link];
            packed *block = array_at(solver, nth_place(end == BEHIND ? op->behind : op->ahead,
                                                       field->link * op->link_count + link));
            if (field->gap_by[argument])
                EACH_INTERVAL(solver->group, i)
                    block[i] +=
                        (end == BEHIND ? 1.0 : -1.0) * moved_by_gap(solver, field, argument, i);
        }
}

GROUP_CODE packed penalty_at(struct solver *solver, const struct field_terms *field,
                             entry_index i) {
    return or_zero(array_at(solver, field->joint)[i] == broadcast(INFINITY),
                   array_at(solver, field->coupling)[i] * array_at(solver, field->gap)[i]);
}

GROUP_CODE void add_penalties(struct solver *solver, int f, packed *residual) {
    EACH_POINT(solver->group, i)
        residual[i] += penalty_at(solver, field_of(solver, f), i - NEXT) -
                       penalty_at(solver, field_of(solver, f), i);
}

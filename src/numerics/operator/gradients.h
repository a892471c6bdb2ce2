// Gradients at the points, for a source or a storage that uses them. In an element it is that of
// the polynomial. With degree 1 it is the central difference, and a one-sided one on a layer's
// face.
//
// `inverse_span` is 1 over the width of that difference, or of the element.
#pragma once

#include "numerics/operator/elements.h"

// 1 for an interval within a layer, and otherwise 0.
GROUP_CODE packed real_interval(struct solver *solver, entry_index i) {
    return or_zero(array_at(solver, operator_of(solver)->geometry)[i] > broadcast(0), broadcast(1));
}

// `u` must have been shared.
STEP_CODE void find_point_gradients(struct solver *solver, const packed *u, packed *gradient) {
    const packed *inverse_span = array_at(solver, operator_of(solver)->inverse_span);
    if (!has_elements(solver)) {
        EACH_POINT(solver->group, i)
            gradient[i] = (real_interval(solver, i) * (u[i + NEXT] - u[i]) +
                           real_interval(solver, i - NEXT) * (u[i] - u[i - NEXT])) *
                          inverse_span[i];
        return;
    }
    EACH_ELEMENT(solver, first)
        EACH_PACK(p)
            EACH_OF(node, degree_of(solver) + 1) {
                entry_index i = place_of(first) + p;
                packed sum = broadcast(0);
                EACH_OF(j, degree_of(solver))
                    sum = packed_fma(rule_pack(rule_at(solver->work, first)->slope[node][j + 1], p),
                                     u[i + place_of(j + 1)] - u[i], sum);
                gradient[i + place_of(node)] = sum * inverse_span[i];
            }
}

// What the balance of a node gains with u of node j of its element. `by` is as below.
PORTABLE packed gradient_entry(const struct element_rule *rule, const packed *by, int node, int j,
                               int p) {
    return by[place_of(node)] * rule_pack(rule->slope[node][j], p);
}

// What all the element's balances gain together.
PORTABLE packed gradient_column(const struct element_rule *rule, const packed *by, int degree,
                                int j, int p) {
    packed sum = broadcast(0);
    EACH_OF(node, degree + 1)
        sum += gradient_entry(rule, by, node, j, p);
    return sum;
}

// Adds to the Jacobian what field f's equations do with the gradient of g. `by_gradient` has the
// source's derivative, and is left with that of the residual by the difference of u.
//
// The linear solver wants a balance of flows (linear/elimination.h), which this is not. So each
// column's sum goes to `own`, and the rest of it is then such a balance. In an element that rest
// is added later, by condensation.h.
STEP_CODE void fill_gradient_blocks(struct solver *solver, int f, int g, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    int block = field->link * op->link_count + op->fields[g].link;
    int of_storage = field->storage_by[op->field_count + g];
    packed *by = array_at(solver, field->by_gradient[g]);
    packed *own = array_at(solver, nth_place(op->own, block));
    EACH_POINT(solver->group, i)
        by[i] = array_at(solver, op->volume)[i] * array_at(solver, op->inverse_span)[i] *
                ((of_storage ? array_at(solver, of_storage)[i] : broadcast(0)) -
                 weight * where_finite(by[i]));
    if (has_elements(solver)) {
        EACH_ELEMENT(solver, first)
            EACH_PACK(p)
                EACH_OF(j, degree_of(solver) + 1)
                    own[place_of(first + j) + p] +=
                        gradient_column(rule_at(solver->work, first), by + place_of(first) + p,
                                        degree_of(solver), j, p);
        return;
    }
    share(solver, field->by_gradient[g]);
    EACH_INTERVAL(solver->group, i) {
        array_at(solver, nth_place(op->ahead, block))[i] -= by[i] * real_interval(solver, i);
        array_at(solver, nth_place(op->behind, block))[i] +=
            by[i + NEXT] * real_interval(solver, i);
    }
    EACH_POINT(solver->group, i)
        own[i] += (by[i] + by[i - NEXT]) * real_interval(solver, i - NEXT) -
                  (by[i] + by[i + NEXT]) * real_interval(solver, i);
}

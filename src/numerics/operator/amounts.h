// Fields whose storage is a formula of any unknowns, of t and of x. Newton's method corrects u, and
// the formula then gives Y, the *amount* in a unit of volume.
//
// The amounts have increments of their own, and go on from step to step beside u. A stage keeps the
// amounts that its last linear solve implies, and not the formula's. So the total is conserved to
// rounding, and what Newton's method has left between the two is taken up by the next stage. This
// is the mass-conservative form of Celia et al., Water Resources Research 26 (1990).
//
// A capacity that multiplies du/dt is here too. It only makes the mass change with the iterate.
#pragma once

#include "numerics/operator/gradients.h"

// After the fields' gradients.
GROUP_CODE void evaluate_storage(struct solver *solver, double t, bool with_derivatives) {
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    run_on_arrays(solver, FUSED_STORAGE, 1, group_length(solver->group), t, with_derivatives);
    EACH_FIELD(solver, f) {
        packed *mass = array_at(solver, field_of(solver, f)->mass);
        if (!field_of(solver, f)->start_rate)
            continue;
        EACH_POINT(solver->group, i)
            mass[i] = or_zero(volume[i] > broadcast(0), volume[i] * mass[i]);
        share(solver, field_of(solver, f)->mass);
    }
}

// Sets a field's `amount` to what the corrections of the fields and the states do to it, as the
// Jacobian has that. If it `adds`, it adds the formula's value.
STEP_CODE void linearise_amount(struct solver *solver, int f, bool adds, packed *amount) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    packed *gradient = array_at(solver, op->partial_sums);
    EACH_POINT(solver->group, i)
        amount[i] = adds ? array_at(solver, field->stored)[i] : broadcast(0);
    EACH_FIELD(solver, g) {
        const packed *correction = array_at(solver, op->fields[g].correction);
        if (field->storage_by[g])
            EACH_POINT(solver->group, i)
                amount[i] += array_at(solver, field->storage_by[g])[i] * correction[i];
        if (!field->storage_by[op->field_count + g])
            continue;
        share(solver, op->fields[g].correction);
        find_point_gradients(solver, correction, gradient);
        EACH_POINT(solver->group, i)
            amount[i] += array_at(solver, field->storage_by[op->field_count + g])[i] * gradient[i];
    }
    EACH_STATE(solver, k)
        if (field->storage_by[2 * op->field_count + k])
            EACH_POINT(solver->group, i)
                amount[i] += array_at(solver, field->storage_by[2 * op->field_count + k])[i] *
                             solver->work->states[k].correction;
}

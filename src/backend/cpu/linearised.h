// The functions of struct linearisation, for implicit.simd.c.
#pragma once

#include "backend/cpu/linearisation.h"
#include "numerics/integrate/begin.h"

// Copies the points' values into an array. The padding gets 0.
static void pack_points(const struct solver *solver, const double *values, packed *array) {
    int64_t length = group_length(solver->group);
    EACH_SEGMENT(segment) {
        int64_t first = point_at(solver->group, 1, segment);
        int64_t count = solver->member->points - first;
        for (int64_t i = 0; i < length; i++)
            *entry_at(array, i + 1, segment) = i < count ? values[first + i] : 0;
    }
}

static void unpack_points(const struct solver *solver, packed *array, double *values) {
    EACH_SEGMENT(segment) {
        int64_t first = point_at(solver->group, 1, segment);
        int64_t count = min64(group_length(solver->group), solver->member->points - first);
        for (int64_t i = 0; i < count; i++)
            values[first + i] = *entry_at(array, i + 1, segment);
    }
}

// Where a vector has what a field stores.
static int64_t stored_part(const struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    return field->enthalpy || field->amounts
               ? checkpoint_kept(solver->op, solver->member->points, f)
               : f * solver->member->points;
}

static bool has_negative_local_pivot(struct solver *solver) {
    lane_set is_negative = no_lanes();
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->link < 0)
            EACH_POINT(solver->group, i)
                is_negative |= block_of(solver, f, f)[i] < broadcast(0);
    return any_lane(is_negative);
}

static bool factor_about(struct solver *solver, const double *checkpoint, double weight) {
    load_checkpoint(solver->work, checkpoint);
    double t = integration_of(solver)->controller.t;
    struct trial_step rest = step_at(NO_STEP, t);
    const struct stage stage = {1, t, weight, 0, false};
    hold_ends(solver, t);
    return_to_start(solver, &rest);
    remember_start(solver, false);
    begin_stage(solver, stage.number);
    evaluate_terms(solver, t, true);
    assemble_jacobian(solver, weight);
    bool is_positive = !factor_linked(solver, weight) && !has_negative_local_pivot(solver);
    solver->factored_weight = weight;
    if (solver->op->state_count == 0)
        return is_positive;
    EACH_STATE(solver, k)
        find_response(solver, k, stage);
    correct_fields(solver, stage);
    return correct_states(solver, stage) && is_positive;
}

static void resolve_change(struct solver *solver, double *change) {
    const struct discrete_operator *op = solver->op;
    double *states = change + checkpoint_layout(op, solver->member->points).states;
    EACH_FIELD(solver, f) {
        const packed *mass = array_at(solver, op->fields[f].mass);
        packed *side = array_at(solver, op->fields[f].correction);
        pack_points(solver, change + stored_part(solver, f), side);
        EACH_POINT(solver->group, i)
            side[i] *= mass[i];
    }
    add_summed_sides(solver);
    EACH_STATE(solver, k)
        solver->work->states[k].residual = is_algebraic(op->state_kinds[k]) ? 0 : states[k];
    if (op->state_count > 0) {
        solve_bordered(solver);
    } else {
        reduce_local(solver);
        solve_linked(solver);
        substitute_local(solver);
    }
    EACH_STATE(solver, k)
        states[k] = solver->work->states[k].correction;
    EACH_FIELD(solver, f) {
        const struct field_terms *field = &op->fields[f];
        packed *correction = array_at(solver, field->correction);
        packed *gain = array_at(solver, field->base);
        unpack_points(solver, correction, change + f * solver->member->points);
        if (field->amounts)
            linearise_amount(solver, f, false, gain);
        if (field->enthalpy)
            EACH_POINT(solver->group, i)
                gain[i] = array_at(solver, field->factored_capacity)[i] * correction[i];
        if (field->amounts || field->enthalpy)
            unpack_points(solver, gain, change + stored_part(solver, f));
    }
}

// A second iteration wins back what a stiff step loses to rounding.
static void step_from(struct solver *solver, double *vector, double t) {
    const struct discrete_operator *op = solver->op;
    const struct checkpoint_layout layout = checkpoint_layout(op, solver->member->points);
    const struct stage stage = {1, t, solver->factored_weight, 0, false};
    EACH_FIELD(solver, f)
        pack_points(solver, vector + f * solver->member->points,
                    array_at(solver, op->fields[f].start));
    copy_doubles(integration_of(solver)->states, vector + layout.states, op->state_count);
    begin_stage(solver, stage.number);
    set_time(solver, t);
    for (int iteration = solver->rounding_gain > VERY_STIFF ? 2 : 1; iteration > 0; iteration--) {
        follow_storage(solver, false);
        evaluate_terms(solver, t, false);
        correct_fields(solver, stage);
        if (op->state_count > 0)
            correct_states(solver, stage);
        apply_correction(solver, stage.number, true);
    }
    EACH_FIELD(solver, f)
        unpack_points(solver, array_at(solver, op->fields[f].next),
                      vector + f * solver->member->points);
    EACH_STATE(solver, k)
        vector[layout.states + k] = state_value(solver->work, k);
    EACH_END(solver, f, side)
        ((struct end_totals *)(vector + layout.ends))[2 * f + side].uptake =
            solver->ends[f][side].inflow / stage.weight;
}

static bool follow_enthalpies(struct solver *solver, const double *checkpoint, double *vector) {
    enum { ITERATIONS = 3 };
    struct trial_step rest = step_at(NO_STEP, 0);
    bool is_valid = true;
    load_checkpoint(solver->work, checkpoint);
    return_to_start(solver, &rest);
    EACH_FIELD(solver, f) {
        const struct field_terms *field = field_of(solver, f);
        if (!field->enthalpy)
            continue;
        packed *stored = array_at(solver, field->stored);
        pack_points(solver, vector + stored_part(solver, f), stored);
        EACH_POINT(solver->group, i)
            stored[i] = or_zero(array_at(solver, solver->op->volume)[i] > broadcast(0),
                                stored[i] - array_at(solver, field->enthalpy)[i]);
        for (int n = 0; is_valid && n < ITERATIONS; n++)
            is_valid = follow_enthalpy(solver->work, f, 0, false);
        unpack_points(solver, array_at(solver, field->next), vector + f * solver->member->points);
    }
    return is_valid;
}

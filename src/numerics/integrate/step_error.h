// Estimates the error of a step whose stages have been solved, and how much it has changed.
#pragma once

#include "numerics/integrate/increments.h"
#include "numerics/integrate/newton.h"

// Where estimate_error() keeps the error of a field's dense output. Measuring a series takes
// `spare`.
PORTABLE int dense_error_of(const struct field_terms *field) {
    return field->diagonal ? field->diagonal : field->spare;
}

// Adds to each field's `correction` those of the equations that it adds.
GROUP_CODE void add_summed_sides(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    EACH_FIELD(solver, f)
        EACH_FIELD(solver, g) {
            packed *sum = array_at(solver, op->fields[f].correction);
            const packed *added = array_at(solver, op->fields[g].correction);
            if (!op->fields[f].adds[g])
                continue;
            double multiple = multiple_of(op, solver->member, f, g);
            EACH_POINT(solver->group, i)
                sum[i] += multiple * added[i];
        }
}

// Replaces the error so far by S times its sum with the other two, which have these weights.
GROUP_CODE void filter_error(struct solver *solver, double step_weight, double dense_weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct scheme *scheme = &solver->control->scheme;
    EACH_FIELD(solver, f)
        if (op->fields[f].amounts)
            linearise_amount(solver, f, false, array_at(solver, op->fields[f].amount));
    EACH_FIELD(solver, f) {
        const struct factored_mass mass = factored_mass_of(solver, f);
        const packed *of_step = array_at(solver, op->fields[f].base);
        const packed *of_dense = array_at(solver, dense_error_of(&op->fields[f]));
        packed *error = array_at(solver, op->fields[f].correction);
        const packed *so_far =
            op->fields[f].amounts ? array_at(solver, op->fields[f].amount) : error;
        bool has_enthalpy = op->fields[f].enthalpy;
        EACH_POINT(solver->group, i)
            error[i] = mass.mass[i] * (step_weight * of_step[i] + dense_weight * of_dense[i] +
                                       (has_enthalpy ? mass.capacity[i] * so_far[i] : so_far[i]));
    }
    add_summed_sides(solver);
    EACH_STATE(solver, k) {
        struct state_work *state = &solver->work->states[k];
        state->residual =
            is_algebraic(op->state_kinds[k])
                ? 0
                : state->correction +
                      step_weight * weigh_increments(scheme->error, state->increments) +
                      dense_weight *
                          weigh_increments(scheme->tableau.dense_error, state->increments);
    }
    if (op->is_constrained && op->state_count > 0) {
        solve_bordered(solver);
        return;
    }
    reduce_local(solver);
    solve_linked(solver);
    substitute_local(solver);
    if (op->state_count > 0)
        solve_states(solver->work);
}

// Beside amounts, u has a dense output of its own.
GROUP_CODE void add_dense_error(struct solver *solver, int f) {
    const struct field_terms *field = field_of(solver, f);
    const double *weights = solver->control->scheme.tableau.dense_error;
    const struct combination all = combination_of(solver->work, f, MAX_STAGES, weights, weights);
    const packed *capacity = array_at(solver, field->factored_capacity);
    const packed *of_dense = array_at(solver, dense_error_of(field));
    packed *error = array_at(solver, field->correction);
    double inverse_mean = field->amounts ? inverse_mean_capacity(&solver->work->run.scales[f]) : 0;
    EACH_POINT(solver->group, i) {
        packed sums[2] = {field->enthalpy ? of_dense[i] / capacity[i] : of_dense[i]};
        if (field->amounts)
            combine(&all, i, sums);
        if (field->amounts && field->melts) // This undoes the weight in largest_correction().
            sums[0] /= larger(capacity[i] * inverse_mean, broadcast(1));
        error[i] = larger(magnitude(error[i] + sums[0]), LEAST_DENSE_PART * magnitude(sums[0]));
    }
}

// The difference e from the embedded result is too small for a mode that the step half resolves,
// and far too large for a stiff one. With S = (mass - weight J)^-1 mass, which a solve applies, the
// filter S (16 - 15 S) brings it near the true error for a mode of any rate of decay.
//
// A stiff mode ends a step right however long that is, but its dense output does not. So the
// estimate adds (1 - S)^2 times that error. Of any other mode's dense output only LEAST_DENSE_PART
// counts. The filter treats the fields and the states each by themselves, unless constraints join
// them.
STEP_CODE double estimate_error(struct solver *solver, const struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(solver);
    const struct scheme *scheme = &solver->control->scheme;
    struct workspace *work = solver->work;
    EACH_FIELD(solver, f) {
        const struct combination all =
            op->fields[f].amounts
                ? amounts_combination(work, f, MAX_STAGES, scheme->error,
                                      scheme->tableau.dense_error)
                : combination_of(work, f, MAX_STAGES, scheme->error, scheme->tableau.dense_error);
        packed *of_step = array_at(solver, op->fields[f].base);
        packed *of_dense = array_at(solver, dense_error_of(&op->fields[f]));
        packed *error = array_at(solver, op->fields[f].correction);
        EACH_POINT(solver->group, i) {
            packed sums[2];
            combine(&all, i, sums);
            of_step[i] = sums[0];
            of_dense[i] = sums[1];
            error[i] = broadcast(0);
        }
    }
    EACH_STATE(solver, k)
        work->states[k].correction = 0;

    ROLLED
    for (int pass = 0; pass < 2; pass++)
        filter_error(solver, pass == 0 ? 1 - STIFF_GAIN : STIFF_GAIN, pass == 0 ? 1 : -2);

    EACH_FIELD(solver, f) {
        packed *error = array_at(solver, op->fields[f].correction);
        add_dense_error(solver, f);
        if (op->fields[f].amounts && op->fields[f].melts &&
            turns_flat(&work->run.controller, trial))
            EACH_POINT(solver->group, i)
                error[i] = or_zero(lanes_not(is_flat(solver, f, i)), error[i]);
    }
    clear_padding(solver);
    EACH_STATE(solver, k) {
        struct state_work *state = &work->states[k];
        state->correction = with_dense_error(
            state->correction, weigh_increments(scheme->tableau.dense_error, state->increments));
    }
    return correction_size(solver);
}

// A point that turns round within a step passes the ends by less than its first stage, which lies
// near the middle, departs from the chord.
GROUP_CODE double find_overshoot(struct solver *solver, int f) {
    const struct scheme *scheme = &solver->control->scheme;
    if (operator_of(solver)->errors_fade || field_of(solver, f)->enthalpy)
        return 0;
    const packed *middle = increment_of(solver->work, f, 1);
    const packed *whole = increment_of(solver->work, f, scheme->tableau.stages - 1);
    packed overshoot = broadcast(0);
    EACH_POINT(solver->group, i) {
        packed bulge = magnitude(middle[i] - scheme->times[1] * whole[i]);
        overshoot = larger(overshoot, or_zero(4 * bulge > magnitude(whole[i]), 1.25 * bulge));
    }
    return group_largest(solver->group, overshoot);
}

// Sets each field's largest change, and the trial's as a part of the range.
GROUP_CODE void find_changes(struct solver *solver, struct trial_step *trial) {
    const packed *volume = array_at(solver, operator_of(solver)->volume);
    EACH_FIELD(solver, f) {
        const packed *start = array_at(solver, field_of(solver, f)->start);
        const packed *next = array_at(solver, field_of(solver, f)->next);
        struct error_scale *scale = &solver->work->run.scales[f];
        packed change = broadcast(0);
        EACH_POINT(solver->group, i)
            change = larger(change,
                            operator_of(solver)->is_ring
                                ? or_zero(volume[i] > broadcast(0), magnitude(next[i] - start[i]))
                                : magnitude(next[i] - start[i]));
        scale->change = group_largest(solver->group, change);
        scale->overshoot = find_overshoot(solver, f);
        trial->change =
            greater(trial->change, scale->change / (scale->range.high - scale->range.low));
    }
}

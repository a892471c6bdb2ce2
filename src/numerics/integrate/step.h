// One step of the method in scheme.h.
#pragma once

#include "numerics/integrate/impulses.h"
#include "numerics/integrate/step_error.h"
#include "numerics/integrate/worst_point.h"

// Decides which ends are held from time t on. Returns whether one of those is far from its value.
STEP_CODE bool hold_ends(struct solver *solver, double t) {
    const struct discrete_operator *op = operator_of(solver);
    struct integration *run = integration_of(solver);
    bool is_far = false;
    EACH_STATE(solver, k)
        solver->numbers[op->inputs + k] = shown_state(op, k, run->states[k]);
    set_time(solver, t);
    if (op->ends_vary)
        run_on_numbers(solver, FUSED_ENDS, t);
    reset_scales(run);
    set_allowed(run, 1);
    EACH_END(solver, f, side) {
        const struct end_terms *terms = &op->fields[f].ends[side];
        struct site site = end_site(solver, side);
        enum row_kind row = terms->value && (!terms->held || solver->numbers[terms->held] != 0)
                                ? ROW_HELD
                                : ROW_BALANCE;
        solver->factored_weight = row == solver->ends[f][side].row ? solver->factored_weight : NAN;
        solver->ends[f][side].row = row;
        if (row == ROW_HELD && site.here)
            is_far |= !(fabs(solver->numbers[terms->value] -
                             *entry_at(array_at(solver, op->fields[f].start), site.entry,
                                       site.segment)) <= 0.01 * run->scales[f].allowed);
    }
    return group_any(solver->group, is_far);
}

// Puts Newton's iterate at the start of a step.
GROUP_CODE void return_to_start(struct solver *solver, struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    double contrast = 1;
    work->step = bounds_between(trial->from, trial->to);
    work->invalid.kind = FAULT_NONE;
    reset_scales(&work->run);
    if (op->state_count > 1) // The pivots among them must not depend on the step before.
        set_allowed(&work->run, NEWTON_PART);
    EACH_FIELD(solver, f) {
        const struct field_terms *field = &op->fields[f];
        struct windows *windows = &work->conductivity_windows[f];
        if (field->enthalpy) {
            set_allowed(&work->run, NEWTON_PART);
            begin_enthalpy(work, f);
        } else {
            copy_points(solver->group, array_at(solver, field->next),
                        array_at(solver, field->start));
        }
        if (field->amounts)
            copy_points(solver->group, array_at(solver, field->amount),
                        array_at(solver, field->amounts));
        if (!field->conducts_by_itself)
            continue;
        if (!windows_hold(work, f, FUNCTION_CONDUCTIVITY, windows))
            find_windows(work, f, FUNCTION_CONDUCTIVITY, windows);
        contrast = lesser(contrast, windows->contrast);
    }
    EACH_STATE(solver, k) {
        work->states[k].increment = 0;
        solver->numbers[op->inputs + k] = shown_state(op, k, work->run.states[k]);
    }
    if (op->errors_fade && trial->kind == REGULAR_STEP && !solver->control->fixed)
        trial->tolerance_factor = tolerance_factor(solver->control, trial, contrast);
    solver->contraction = 1;
    solver->needs_sizes = true;
    solver->reacts_fast = false;
    if (!op->is_linear || !solver->control->fixed)
        solver->factored_weight = NAN;
}

PORTABLE void begin_field(struct solver *solver, int f, int stage) {
    const struct scheme *scheme = &solver->control->scheme;
    const struct field_terms *field = field_of(solver, f);
    const struct combination earlier =
        combination_of(solver->work, f, stage, scheme->base[stage], scheme->tableau.guess[stage]);
    const packed *start = array_at(solver, field->start);
    lane_set has_start = broadcast(field->enthalpy) == broadcast(0);
    packed *base = array_at(solver, field->base);
    packed *stored = array_at(solver, iterate_of(field));
    packed *own = increment_of(solver->work, f, stage);
    EACH_POINT(solver->group, i) {
        packed sums[2];
        packed from = or_zero(has_start, start[i]);
        combine(&earlier, i, sums);
        base[i] = from + sums[0];
        stored[i] = from + sums[1];
        own[i] = sums[1];
    }
}

// Sets `base` and Newton's first iterate from the earlier stages. The CPU has a copy of the loop
// over the points for each stage.
GROUP_CODE void guess_stage(struct solver *solver, int stage) {
    struct workspace *work = solver->work;
    const double *to_base = solver->control->scheme.base[stage];
    const double *to_guess = solver->control->scheme.tableau.guess[stage];
    EACH_FIELD(solver, f) {
#ifdef __CUDACC__
        begin_field(solver, f, stage);
#else
        IN_REGISTERS
        for (int known = 1; known < MAX_STAGES; known++)
            if (known == stage)
                begin_field(solver, f, known);
#endif
        if (field_of(solver, f)->amounts)
            combine_amounts(work, f, stage, to_base, array_at(solver, field_of(solver, f)->base));
    }
    EACH_END(solver, f, side) {
        solver->ends[f][side].uptake = 0;
        for (int j = 1; j < stage; j++)
            solver->ends[f][side].uptake += to_base[j] * work->ends[f][side].uptakes[j];
    }
    EACH_STATE(solver, k) {
        struct state_work *state = &work->states[k];
        state->base = state->increment = 0;
        for (int j = 1; j < stage; j++) {
            state->base += to_base[j] * state->increments[j];
            state->increment += to_guess[j] * state->increments[j];
        }
        state->increments[stage] = state->increment;
    }
}

GROUP_CODE bool begin_stage(struct solver *solver, int stage) {
    guess_stage(solver, stage);
    return stage == 1 || follow_storage(solver, false);
}

// Keeps what later stages, dense output and events need of one that has been solved.
GROUP_CODE void end_stage(struct solver *solver, struct stage stage) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    if (stage.number == 0) {
        EACH_END(solver, f, side)
            solver->ends[f][side].uptake = solver->ends[f][side].inflow = 0;
    } else {
        EACH_FIELD(solver, f) {
            if (op->fields[f].enthalpy)
                copy_points(solver->group, increment_of(work, f, stage.number),
                            array_at(solver, op->fields[f].stored));
            if (op->fields[f].amounts)
                EACH_POINT(solver->group, i)
                    array_at(solver,
                             op->fields[f]
                                 .amount_increments)[(stage.number - 1) * pitch_of(solver) + i] =
                        array_at(solver, op->fields[f].amount)[i] -
                        array_at(solver, op->fields[f].amounts)[i];
        }
        EACH_STATE(solver, k)
            work->states[k].increments[stage.number] = work->states[k].increment;
        find_stage_flows(solver, stage);
    }
    EACH_END(solver, f, side) {
        const struct end *end = &solver->ends[f][side];
        work->ends[f][side].uptakes[stage.number] = end->uptake + end->inflow;
        if (op->fields[f].ends[side].flux_by)
            work->ends[f][side].flows[stage.number] = end->flow;
    }

    // With states, Newton's method has measured the watched series.
    if (op->watched_count > 0 && (stage.number == 0 || op->state_count == 0))
        show_watched(solver, AT_ITERATE, 0);
    EACH_OF(j, op->watched_count)
        work->watched[j].in_stage[stage.number] = solver->numbers[op->inputs + op->state_count + j];
    if (stage.number > 0 || op->state_count == 0)
        return;
    run_on_numbers(solver, FUSED_RATES, stage.t);
    EACH_STATE(solver, k)
        work->states[k].start_rate = rate_term(solver, k, -1);
}

// Takes the stages, and then checks the result's stability if need be. All go through one call of
// solve_stage(), so that a GPU's kernel has one copy of it.
GROUP_CODE bool take_stages(struct solver *solver, const struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(solver);
    const struct scheme *scheme = &solver->control->scheme;
    bool is_regular = trial->kind == REGULAR_STEP;
    int last = last_stage(scheme, trial);
    if (!is_regular)
        remember_start(solver, false);
    ROLLED
    for (int turn = !is_regular; turn <= last + (op->may_branch && is_regular); turn++) {
        int number = turn <= last ? turn : last;
        struct stage stage = {number, stage_time(scheme, trial, number),
                              (is_regular ? scheme->diagonal : 1) * trial->duration,
                              is_regular ? scheme->start[number] : 0,
                              op->may_branch && turn > last};
        if (stage.is_check && !solver->reacts_fast && op->state_count == 0)
            break;
        // Stage 1 begins at the start, with the terms that stage 0 has left if they still hold.
        bool has_interior = turn == 1 && is_regular && !op->interior_on_time;
        if ((turn > 0 && !stage.is_check && !begin_stage(solver, number)) ||
            !solve_stage(solver, trial, stage, has_interior))
            return false;
#ifndef __CUDACC__
        if (solver->team && !stage.is_check && !solver->lead_team(solver, stage))
            return false;
#endif
        if (turn == 0)
            remember_start(solver, true);
        if (!stage.is_check)
            end_stage(solver, stage);
    }
    return true;
}

// The dense output of an enthalpy needs u at the end of the step.
GROUP_CODE void keep_result(struct solver *solver) {
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->enthalpy)
            copy_points(solver->group, array_at(solver, field_of(solver, f)->result),
                        array_at(solver, field_of(solver, f)->next));
}

// Computes the stages, and the trial's errors. False if Newton's method fails, if it finds a false
// solution, or if a coefficient is out of range. A step of NO_STEP only prepares for observe().
STEP_CODE bool try_step(struct solver *solver, struct trial_step *trial) {
    const struct discrete_operator *op = operator_of(solver);
    const struct step_control *control = solver->control;
    struct workspace *work = solver->work;
    return_to_start(solver, trial);
    if (trial->kind == NO_STEP || takes_constant_steps(solver))
        return true;

    bool solved = take_stages(solver, trial);
    if (solved) {
        find_ranges(solver);
        set_allowed(&work->run, trial->tolerance_factor);
        keep_result(solver);
        EACH_STATE(solver, k)
            solved &= !op->is_rooted[k] ||
                      state_value(work, k) >= -100 * work->run.scales[op->field_count + k].allowed;
    }
    EACH_FIELD(solver, f)
        if (op->fields[f].storage_form >= STORAGE_BY_RATE)
            check_storage(solver, f);
    if (solved && op->search)
        trial->flat_points = count_flat_points(solver);
    solved &= !op->is_constrained || work->invalid.kind == FAULT_NONE;
    if (solved && trial->kind == REGULAR_STEP)
        solved = terms_are_valid(solver, time_inside(trial, trial->to)) &&
                 (!control->fixed || !op->may_branch || keeps_signs(solver));
    if (solved && op->moves) {
        const struct state_values states = state_values_of(work);
        solved = allows_deformation(
            control, trial, deformation_between(solver->member, work->run.states, states.of));
    }
    trial->invalid = work->invalid;
    if (!solved || trial->kind != REGULAR_STEP)
        return solved;

    if (!op->is_linear || op->on_time) {
        find_changes(solver, trial);
        find_sampling_error(solver, trial);
    }
    if (!control->fixed && trial->sampling_error <= 1)
        trial->error = estimate_error(solver, trial);
    return true;
}

// One step of the method in scheme.h, and the estimate of its error.
#pragma once

#include "numerics/integrate/newton.h"
#include "numerics/integrate/sampling_error.h"

// Two weighted sums of a field's first increments.
struct combination {
    const packed *increments;
    int64_t pitch;
    int stages; // Those before this one count.
    double weights[2][MAX_STAGES];
};

GROUP_CODE struct combination combination_of(const struct workspace *work, int f, int stages,
                                             const double *first, const double *second) {
    struct combination combination = {increment_of(work, f, 1), bare_pitch_of(work), stages, {{0}}};
    UNROLLED
    for (int j = 1; j < MAX_STAGES; j++) {
        combination.weights[0][j] = first[j];
        combination.weights[1][j] = second[j];
    }
    return combination;
}

// The same for the increments of its amounts.
GROUP_CODE struct combination amounts_combination(const struct workspace *work, int f, int stages,
                                                  const double *first, const double *second) {
    struct combination combination = combination_of(work, f, stages, first, second);
    combination.increments = memory_array(work, field_of(work, f)->amount_increments);
    combination.pitch = pitch_of(work);
    return combination;
}

PORTABLE void combine(const struct combination *combination, entry_index i, packed sums[2]) {
    sums[0] = sums[1] = broadcast(0);
    IN_REGISTERS
    for (int j = 1; j < MAX_STAGES; j++) {
        if (j >= combination->stages)
            break;
        packed increment = combination->increments[(j - 1) * combination->pitch + i];
        sums[0] = packed_fma(broadcast(combination->weights[0][j]), increment, sums[0]);
        sums[1] = packed_fma(broadcast(combination->weights[1][j]), increment, sums[1]);
    }
}

// Sets an array to a field's amounts at the start, plus a weighted sum of their increments.
GROUP_CODE void combine_amounts(const struct workspace *work, int f, int stages,
                                const double *weights, packed *result) {
    const struct combination all = amounts_combination(work, f, stages, weights, weights);
    const packed *amounts = memory_array(work, field_of(work, f)->amounts);
    EACH_POINT(work->group, i) {
        packed sums[2];
        combine(&all, i, sums);
        result[i] = amounts[i] + sums[0];
    }
}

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
GROUP_CODE bool begin_stage(struct solver *solver, int stage) {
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
            const packed *start = array_at(solver, op->fields[f].start);
            const packed *stored = array_at(solver, iterate_of(&op->fields[f]));
            packed *own = increment_of(work, f, stage.number);
            if (op->fields[f].enthalpy)
                copy_points(solver->group, own, stored);
            else
                EACH_POINT(solver->group, i)
                    own[i] = stored[i] - start[i];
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

// Where estimate_error() keeps the error of a field's dense output. Measuring a series takes
// `spare`.
PORTABLE int dense_error_of(const struct field_terms *field) {
    return field->diagonal ? field->diagonal : field->spare;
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
        if (turn == 0)
            remember_start(solver, true);
        if (!stage.is_check)
            end_stage(solver, stage);
    }
    return true;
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
        EACH_FIELD(solver, f)
            if (op->fields[f].enthalpy)
                copy_points(solver->group, array_at(solver, op->fields[f].result),
                            array_at(solver, op->fields[f].next));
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
        solved = allows_stretches(control, trial,
                                  stretches_between(solver->member, work->run.states, states.of));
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

// Takes the samples. The place is that of the largest error or correction. Where those are not
// finite, it is that of the largest value.
OUT_OF_LINE void find_worst_point(const struct workspace *work, struct fault *fault) {
    const struct discrete_operator *op = operator_of(work);
    const struct integration *run = &work->run;
    double points = (double)run->member->points;
    double worst = -1;
    double place = 0; // As unknown * points + point.
    ROLLED
    for (int f = 0; f < op->field_count; f++)
        EACH_SEGMENT(segment) {
            ROLLED
            for (entry_index entry = 1; entry <= group_length(work->group); entry++) {
                double point = (double)point_at(work->group, entry, segment);
                double size =
                    fabs(*entry_at(memory_array(work, op->fields[f].sample), entry, segment));
                double value =
                    fabs(*entry_at(memory_array(work, op->fields[f].start), entry, segment));
                size = size < INFINITY
                           ? lesser(0.25 * UNBOUNDED, size * run->scales[f].weight)
                           : UNBOUNDED * (1 + value / (DBL_MIN + run->scales[f].range.high -
                                                       run->scales[f].range.low + value));
                place = point < points && size > worst ? f * points + point : place;
                worst = point < points ? greater(worst, size) : worst;
            }
        }
    for (int k = 0; k < op->state_count; k++) {
        double size = lesser(
            UNBOUNDED, relative_size(run, op->field_count + k, fabs(work->states[k].correction)));
        place = size > worst ? (op->field_count + k) * points : place;
        worst = greater(worst, size);
    }
    place = -group_max(work->group, worst == group_max(work->group, worst) ? -place : -INFINITY);
    fault->unknown = (short)(place / points);
    fault->point = (int64_t)(place - fault->unknown * points);
}

// Says where a step has failed.
GROUP_CODE void locate_fault(struct solver *solver, struct fault *fault) {
    struct fault copy = *fault;
    EACH_FIELD(solver, f)
        copy_points(solver->group, array_at(solver, field_of(solver, f)->sample),
                    array_at(solver, field_of(solver, f)->correction));
    find_worst_point(solver->work, &copy);
    *fault = copy;
}

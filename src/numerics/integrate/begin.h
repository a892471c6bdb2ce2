// Completes a member's first checkpoint, and checks its start. The host does this for every device.
#pragma once

#include "numerics/integrate/constant_steps.h"
#include "numerics/integrate/dense_output.h"
#include "numerics/integrate/integrate.h"

// The first chosen step is at most this part of the time to the first snapshot, and this part of
// the shortest time in which a point can change.
static const double FIRST_OF_INTERVAL = 1e-3, FIRST_OF_SHORTEST = 0.1;

// A field's first function whose value at a point is not finite, or -1. It takes the samples.
static int invalid_function(const struct workspace *work, int f, struct site site, double t) {
    const struct member *member = work->run.member;
    int64_t point = point_at(work->group, site.entry, site.segment);
    struct cell cell = cell_at(member, point);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(&work->run, f, others);
    for (int which = 0; which < FUNCTION_BALANCE; which++) {
        bool on_interval = is_on_intervals(which);
        if (which == FUNCTION_CAPACITY || is_at_joint(which) || (on_interval && cell.width == 0) ||
            (is_at_end(which) && point != end_point(member, side_of(which))))
            continue;
        sample_others(work, site.entry, site.segment, on_interval, others);
        if (!isfinite(function_value(&functions, which, on_interval ? cell.midpoint : cell.x,
                                     other_at(others, field_variable(f))->range.low, t)))
            return which;
    }
    return -1;
}

// The first term that is not finite. Only the ends are searched if all else is known to be.
static struct fault find_infinite_term(struct solver *solver, double t, bool searches_all) {
    const struct workspace *work = solver->work;
    int64_t points = solver->member->points;
    int functions = solver->op->field_count * TABLE_SIZE;
    double first = INFINITY; // As point * functions + function.
    take_sample(solver);
    for (int64_t point = 0; point < points && first == INFINITY;
         point += searches_all ? 1 : points - 1) {
        struct site site = site_of(solver->group, point);
        for (int f = solver->op->field_count - 1; site.here && f >= 0; f--) {
            int which = invalid_function(work, f, site, t);
            first =
                which < 0 ? first : (double)(point * functions + (int64_t)f * TABLE_SIZE + which);
        }
    }
    first = -group_max(solver->group, -first);
    if (first == INFINITY)
        return (struct fault){.kind = FAULT_NONE};
    int function = (int)((int64_t)first % functions);
    return (struct fault){t, (int64_t)first / functions, FAULT_NOT_FINITE,
                          .function = (short)function, .unknown = (short)(function / TABLE_SIZE)};
}

static struct fault find_invalid_term(struct solver *solver, double t) {
    const struct discrete_operator *op = solver->op;
    const packed *volume = array_at(solver, op->volume);
    struct trial_step trial = step_at(NO_STEP, t);
    lane_set is_infinite = no_lanes();
    hold_ends(solver, t);
    try_step(solver, &trial);
    observe(solver, &trial, t);
    EACH_FIELD(solver, f) {
        int terms[] = {op->fields[f].source, op->fields[f].is_mobile ? op->fields[f].flow : 0,
                       op->fields[f].amounts};
        for (int n = 0; n < 3; n++)
            EACH_PLACE(i, 1, terms[n] ? group_length(solver->group) : 0)
                is_infinite |= lanes_not(is_finite(array_at(solver, terms[n])[i])) &
                               (volume[i] > broadcast(0));
    }
    struct fault fault = find_infinite_term(
        solver, t, group_any(solver->group, any_lane(is_infinite) || solver->has_clamped));
    if (fault.kind != FAULT_NONE && fault.function % TABLE_SIZE != FUNCTION_CONDUCTIVITY)
        return fault;
    set_allowed(integration_of(solver), 1);
    if (!terms_are_valid(solver, t))
        return solver->work->invalid;
    if (fault.kind != FAULT_NONE || op->state_count == 0)
        return fault;

    measure_inputs(solver, &solver->numbers[op->inputs]);
    run_on_numbers(solver, FUSED_RATES, t);
    EACH_STATE(solver, k)
        if (!isfinite(rate_term(solver, k, -1)))
            return (struct fault){t, 0, FAULT_NOT_FINITE,
                                  .function =
                                      (short)((op->field_count + k) * TABLE_SIZE + FUNCTION_SOURCE),
                                  .unknown = (short)(op->field_count + k)};
    return fault;
}

// Gives the amounts their formula's values, and the states that stand for series those. Each may
// need the other, so it goes round a few times.
static void take_up_start(struct solver *solver, double t) {
    const struct discrete_operator *op = solver->op;
    struct integration *run = integration_of(solver);
    struct trial_step trial = step_at(NO_STEP, t);
    double inputs[INPUT_ROOM];
    for (int round = 0; round < 3; round++) {
        hold_ends(solver, t);
        try_step(solver, &trial);
        set_time(solver, t);
        evaluate_terms(solver, t, true);
        EACH_FIELD(solver, f)
            if (op->fields[f].amounts)
                copy_points(solver->group, array_at(solver, op->fields[f].amounts),
                            array_at(solver, op->fields[f].stored));
        observe(solver, &trial, t);
        measure_inputs(solver, inputs);
        EACH_STATE(solver, k)
            if (op->state_kinds[k] == STATE_SERIES && round < 2)
                run->states[k] = finite_or_zero(inputs[op->state_count + op->state_of[k]]);
    }
}

static struct fault take_impulses(struct solver *solver) {
    struct integration *run = integration_of(solver);
    struct fault fault = {.kind = FAULT_NONE};
    run->controller.impulses = IMPULSES_AFTER_JUMP;
    run->controller.impulse = 0;
    while (run->controller.impulses > 0 && fault.kind == FAULT_NONE) {
        struct trial_step impulse = step_to_try(solver, step_at(NO_STEP, run->controller.t));
        finish_impulse(solver, &impulse, try_step(solver, &impulse), &fault);
    }
    return fault;
}

// Moves the guess of each field with a nonlinear storage, by a part of its size. The amounts stay.
static void shift_guesses(struct solver *solver, double part) {
    EACH_FIELD(solver, f) {
        const struct history *history = &integration_of(solver)->histories[f];
        double size = fmax(fabs(history->low), fabs(history->high));
        if (field_of(solver, f)->amounts && field_of(solver, f)->melts)
            EACH_POINT(solver->group, i)
                array_at(solver, field_of(solver, f)->start)[i] += part * (size > 0 ? size : 1);
    }
}

// A storage that is flat everywhere, as in a saturated soil, leaves the Jacobian singular unless an
// end fixes the level. Then guesses are tried at which it may be steep somewhere.
//
// The config's start may be only a guess, so the ranges begin again with what is solved for.
static struct fault solve_constraints(struct solver *solver) {
    static const double SHIFTS[] = {0, -1e-6, 1e-6, -0.1, 0.1, -1.1, 1.1};
    struct integration *run = integration_of(solver);
    struct fault fault = take_impulses(solver);
    for (size_t n = 1;
         n < sizeof SHIFTS / sizeof *SHIFTS && solver->op->search && fault.kind == FAULT_DIVERGED &&
         run->controller.impulses == IMPULSES_AFTER_JUMP;
         n++) {
        shift_guesses(solver, SHIFTS[n] - SHIFTS[n - 1]);
        if (take_impulses(solver).kind == FAULT_NONE)
            fault.kind = FAULT_NONE;
    }
    EACH_UNKNOWN(solver, n) {
        run->histories[n].low = INFINITY;
        run->histories[n].high = -INFINITY;
        run->histories[n].enthalpy = 0;
    }
    find_ranges(solver);
    update_histories(run, true);
    return fault;
}

// Gives each tie one value, and each held end its own. False if that cannot be solved for. A
// constrained problem leaves the ends to solve_constraints().
static bool make_consistent(struct solver *solver, double t) {
    struct integration *run = integration_of(solver);
    struct trial_step impulse = step_at(IMPULSE, t);
    bool has_ties = false;
    if (solver->op->is_constrained)
        take_up_start(solver, t);
    EACH_FIELD(solver, f) {
        has_ties |= solver->op->fields[f].tie;
        if (!solver->op->fields[f].enthalpy)
            join_starts(solver, f);
    }
    run->controller.consistent = t;
    if (solver->op->is_constrained || (!hold_ends(solver, t) && !has_ties))
        return true;
    if (!try_step(solver, &impulse))
        return false;
    accept_step(solver, &impulse, t);
    update_histories(run, true);
    return true;
}

// Finds how far each unknown would move in one linearised backward Euler step to the first
// snapshot. That gives a scale to one which only the others set going.
static void anticipate(struct solver *solver, double from, double to) {
    const struct discrete_operator *op = solver->op;
    struct integration *run = integration_of(solver);
    struct trial_step leap = step_at(NO_STEP, to);
    struct stage stage = {1, to, to - from, 0, false};
    hold_ends(solver, from);
    try_step(solver, &leap);
    remember_start(solver, false);
    begin_stage(solver, stage.number);
    set_time(solver, to);
    find_correction(solver, stage, false);
    heed_storage(solver, to, false);
    EACH_FIELD(solver, f) // So only the change of u counts, and not that of an amount.
        run->scales[f].enthalpy = 0;
    EACH_UNKNOWN(solver, n)
        run->histories[n].least_range =
            LEAST_RANGE *
            finite_or_zero(n < op->field_count
                               ? group_max(solver->group, largest_correction(solver, n))
                               : fabs(solver->work->states[n - op->field_count].correction));
    // The root of an empty state is too steep to linearise, so then that step is solved in full.
    leap.kind = STEADY_STEP;
    leap.duration = to - from;
    if (op->root_degree > 0 && try_step(solver, &leap))
        update_histories(run, false);
}

// `time` has the start, and a moment later if a formula may be singular at the start itself. A term
// that is out of range at the first is judged again at the second. Sets the shortest time in which
// any point can change.
static struct fault solver_begin(struct solver *solver, struct bounds time, double first_snapshot,
                                 double *shortest_time) {
    bool solved = make_consistent(solver, time.low);
    struct fault invalid = solver->work->invalid;
    struct fault fault = find_invalid_term(solver, time.low);
    double sound_time = fault.kind == FAULT_NONE ? time.low : time.high;
    if (sound_time > time.low && find_invalid_term(solver, sound_time).kind == FAULT_NONE)
        fault.kind = FAULT_NONE;
    if (fault.kind == FAULT_NONE && !solved)
        return invalid.kind != FAULT_NONE
                   ? invalid
                   : (struct fault){time.low, 0, FAULT_DIVERGED, .function = -1};
    if (fault.kind != FAULT_NONE)
        return fault;

    evaluate_terms(solver, sound_time, true);
    solver->needs_sizes = true;
    assemble_jacobian(solver, 1);
    solver->factored_weight = NAN;
    *shortest_time = 1 / solver->stiffness;
    // A steady state has no snapshots to go by, and a problem may have no time of its own.
    struct controller *controller = &integration_of(solver)->controller;
    double of_interval =
        first_snapshot > time.low ? FIRST_OF_INTERVAL * (first_snapshot - time.low) : 1;
    double first_step = first_snapshot > time.low || isinf(*shortest_time)
                            ? fmin(of_interval, FIRST_OF_SHORTEST * *shortest_time)
                            : FIRST_OF_SHORTEST * *shortest_time;
    controller->next_step = first_step;
    if (solver->op->is_constrained)
        fault = solve_constraints(solver);
    controller->next_step = solver->control->fixed ? 0 : first_step;
    if ((unknown_count(solver->op) > 1 || solver->op->is_constrained) && !solver->control->fixed &&
        fault.kind == FAULT_NONE)
        anticipate(solver, time.low, first_snapshot);
    return fault;
}

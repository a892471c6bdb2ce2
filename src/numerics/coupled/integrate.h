// Takes a coupled member through a run of implicit steps: implicit/control.h chooses them, and
// step.h takes them.
#pragma once

#include "numerics/coupled/step.h"

// Fills the memory from the coefficients and the member's vector (layout.h). The padding repeats
// the last point, so that formulas have values there.
PORTABLE void solver_load(struct solver *solver, const double *coefficients, const double *vector) {
    const struct coupled_layout *layout = layout_of(solver);
    int points = layout->points;
    EACH_TASK(i, layout->given_size)
    *array_at(solver, i) = coefficients[i];
    EACH_TASK(i, layout->size - layout->given_size)
    *array_at(solver, layout->given_size + i) = 0;
    team_wait();
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        const double *u = vector + (int64_t)f * points;
        EACH_TASK(i, round_up(points, WIDEST_PACK) + 1)
        array_at(solver, field->start)[i] = array_at(solver, field->next)[i] =
            u[i < points ? i : points - 1];
        if (field->enthalpy)
            EACH_TASK(i, points)
        array_at(solver, field->enthalpy)[i] = vector[kept_enthalpy(layout, f) + i];
    }
    EACH_TASK(i, series_count_of(layout))
    *series_of(solver, 0, i) = vector[kept_series(layout) + i];
    EACH_OF(n, unknown_count(solver)) {
        solver->scales[n].history = ((const struct history *)(vector + kept_histories(layout)))[n];
        solver->scales[n].noise = 0;
    }
    if (team_leads())
        *array_at(solver, layout->time) = NAN;
    solver->factored_weight = NAN;
    solver->stiffness = 0;
    team_wait();
}

PORTABLE void solver_store(const struct solver *solver, double *vector) {
    const struct coupled_layout *layout = layout_of(solver);
    team_wait();
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        EACH_TASK(i, layout->points) {
            vector[(int64_t)f * layout->points + i] = array_at(solver, field->start)[i];
            if (field->enthalpy)
                vector[kept_enthalpy(layout, f) + i] = array_at(solver, field->enthalpy)[i];
        }
    }
    EACH_TASK(i, series_count_of(layout))
    vector[kept_series(layout) + i] = *series_of(solver, 0, i);
    if (team_leads())
        EACH_OF(n, unknown_count(solver))
    ((struct history *)(vector + kept_histories(layout)))[n] = solver->scales[n].history;
}

// Sets the series for a snapshot at time t. An end whose value jumps at that very time is shown
// after the jump. False if that cannot be solved for.
OUT_OF_LINE bool solver_measure(struct solver *solver, double t, bool is_first) {
    solver->step = bounds_between(t, t);
    return_to_start(solver);
    bool jumps = hold_ends(solver, t) || is_first;
    bool solved = !jumps || take_jump(solver, t);
    if (!solved)
        return_to_start(solver);
    evaluate_terms(solver, t, jumps);
    solver->factored_weight = NAN; // The derivatives have overwritten it.
    if (jumps)
        find_first_storing(solver);
    measure_all(solver);
    return solved;
}

// An unknown that starts flat has no range by which to measure errors. Measured by the little that
// it has so far, the first whisper of a pulse, or the end of a long chain of reactions, would take
// thousands of steps. So this finds each one's *reach*: how far one linearised backward Euler step
// to the next snapshot would move it. That is crude, and counts only by LEAST_RANGE.
OUT_OF_LINE void anticipate(struct solver *solver, double from, double to) {
    struct stage leap = {1, to, to - from, 0};
    solver->step = bounds_between(from, to);
    return_to_start(solver);
    hold_ends(solver, from);
    begin_stage(solver, leap);
    follow_increments(solver, leap.number, false);
    find_correction(solver, leap);
    EACH_FIELD(solver, f) {
        solver->scales[f].history.reach = finite_or_zero(team_max(largest_correction(solver, f)));
        solver->scales[f].noise = 0;
    }
    EACH_STATE(solver, k)
    solver->scales[layout_of(solver)->field_count + k].history.reach =
        finite_or_zero(fabs(state_of(solver, k)->correction));
    // The root of an empty state is too steep to linearise, so that leap is solved in full.
    if (layout_of(solver)->root_degree > 0 && take_stage(solver, leap))
        finish_stages(solver, leap.number);
}

// Fixed steps land only on the times at which an end is taken or released.
OUT_OF_LINE double find_breakpoint(const struct solver *solver, double from, double to) {
    struct variation others[OTHER_ROOM];
    int task = 0;
    EACH_OF(unknown, unknown_count(solver)) {
        int breaks = layout_of(solver)->breaks[unknown];
        if (!breaks)
            continue;
        const struct functions functions = table_of(solver, unknown, others);
        ROLLED
        for (int which = solver->control->fixed ? FUNCTION_HELD : 0; breaks >> which; which++) {
            if (!(breaks >> which & 1) || !team_takes(task++))
                continue;
            for (int i = 0; i < OTHER_ROOM; i++)
                others[i] = fixed_at(NAN); // Only operations on t alone matter.
            to = first_breakpoint(&functions, which, from, to);
        }
    }
    return task > 0 ? -team_max(-to) : to;
}

// The unknown and point with the largest error or correction, as unknown * points + point.
OUT_OF_LINE int64_t find_worst_point(const struct solver *solver) {
    const struct coupled_layout *layout = layout_of(solver);
    double worst = -1;
    double place = 0;
    for (int n = 0; n < unknown_count(solver); n++) {
        bool is_field = n < layout->field_count;
        EACH_TASK(i, is_field ? layout->points : 1) {
            double correction = is_field ? array_at(solver, field_of(solver, n)->correction)[i]
                                         : state_of(solver, n - layout->field_count)->correction;
            double size = relative_size(solver, n, fabs(correction));
            place = size > worst ? (double)n * layout->points + i : place;
            worst = greater(worst, size);
        }
    }
    return (int64_t)-team_max(worst == team_max(worst) ? -place : -INFINITY);
}

// Goes on until the steps are done, there is a fault, or so many trial steps have been made.
PORTABLE void solver_integrate(struct solver *solver, const struct steps *steps, int64_t trials,
                               struct cursor *cursor, struct kernel_state *state) {
    const struct coupled_layout *layout = layout_of(solver);
    const struct step_control *control = solver->control;
    int last = control->scheme.tableau.stages - 1;
    double end = step_time(steps, steps->count);
    if (cursor->trials == 0 && !control->fixed && (layout->on_time || state->controller.steps == 0))
        anticipate(solver, step_time(steps, 0), end);
    ROLLED
    for (; cursor->step < steps->count && trials > 0; trials--) {
        struct trial_step trial = control_propose(control, steps, cursor, &state->controller);
        control_shorten(&trial, find_breakpoint(solver, trial.from, trial.to));
        bool solved = try_step(solver, &trial, control->tolerance * steps->dt);
        const struct functions rough =
            table_of(solver, trial.rough_function / COUPLED_FUNCTIONS, 0);
        bool rough_in_u = function_variables(&rough, trial.rough_function % COUPLED_FUNCTIONS) &
                          (OF_U | OF_OTHERS);
        trial.invalid = solver->invalid;
        enum verdict verdict = control_judge(control, steps, layout->points, &trial, solved,
                                             rough_in_u, cursor, state);
        if (verdict == GIVE_UP) {
            state->fault.kind = trial.invalid != NO_INDEX ? solver->fault : state->fault.kind;
            state->fault.point =
                trial.invalid != NO_INDEX ? trial.invalid : find_worst_point(solver);
            return;
        }
        if (verdict == ACCEPT) {
            find_storing(solver, stage_of(&control->scheme, &trial, last));
            accept_stage(solver, last);
        }
    }
    if (cursor->step == steps->count)
        solver_measure(solver, end, false);
}

// One step of the method in implicit/scheme.h for a coupled problem, and the estimate of its error.
#pragma once

#include "numerics/coupled/stages.h"
#include "numerics/coupled/unseen.h"
#include "numerics/coupled/validity.h"

// Puts Newton's iterate at the start of the step.
OUT_OF_LINE void return_to_start(struct solver *solver) {
    team_wait();
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        EACH_POINT(solver, i)
            AT(array_at(solver, field->next)) = AT(array_at(solver, field->start));
        if (field->conductivity_windows && !has_lasting_windows(solver, f))
            forget_windows(solver, field->conductivity_windows);
        if (!field->enthalpy)
            continue;
        run_capacity(solver, f);
        EACH_POINT(solver, i) {
            AT(array_at(solver, field->reached)) = broadcast(0);
            AT(array_at(solver, field->start_capacity)) = AT(array_at(solver, field->capacity));
            AT(array_at(solver, field->start_slope)) = AT(array_at(solver, field->capacity_slope));
        }
    }
    if (team_leads())
        EACH_STATE(solver, k)
    show_state(solver, k, 0);
    EACH_OF(n, unknown_count(solver)) {
        struct error_scale *scale = &solver->scales[n];
        scale->range = bounds_between(scale->history.low, scale->history.high);
        scale->enthalpy = scale->history.enthalpy;
    }
    solver->invalid = NO_INDEX;
    solver->contraction = 1;
    solver->needs_sizes = true;
    if (!layout_of(solver)->is_linear)
        solver->factored_weight = NAN;
    team_wait();
}

OUT_OF_LINE bool take_stage(struct solver *solver, struct stage stage) {
    begin_stage(solver, stage);
    if (!solve_stage(solver, stage))
        return false;
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        end->uptakes[stage.number] = end->uptakes[0] + end->inflow;
    }
    if (team_leads())
        for (int j = 0; j < layout_of(solver)->watched_count; j++)
            watched_of(solver, j)->in_stage[stage.number] = watched_of(solver, j)->value;
    return true;
}

// Brings u to rounding of its enthalpy, after the last stage, and finds the ranges. Even a trial
// that is rejected shows how far an unknown can reach, which gives a scale to one that is still
// flat. False if a capacity, or a state under a root, has left its range.
PORTABLE bool finish_stages(struct solver *solver, int last) {
    bool has_enthalpy = false;
    EACH_FIELD(solver, f)
    has_enthalpy |= field_of(solver, f)->enthalpy != 0;
    if (has_enthalpy && !follow_increments(solver, last, true))
        return false;
    find_ranges(solver);
    EACH_OF(n, unknown_count(solver)) {
        struct error_scale *scale = &solver->scales[n];
        scale->history.reach = greater(scale->history.reach, scale->range.high - scale->range.low);
    }
    set_allowed(solver, 1);
    EACH_STATE(solver, k)
    if (is_rooted(solver, k) &&
        state_in(solver, k, last) <
            -100 * solver->scales[layout_of(solver)->field_count + k].allowed)
        return false;
    return true;
}

// Makes a stage's result the start of the next step.
OUT_OF_LINE void accept_stage(struct solver *solver, int stage) {
    team_wait();
    EACH_FIELD(solver, f) {
        const struct field_layout *field = field_of(solver, f);
        EACH_POINT(solver, i) {
            AT(array_at(solver, field->start)) = AT(array_at(solver, field->next));
            if (field->enthalpy)
                AT(array_at(solver, field->enthalpy)) += AT(increment_of(solver, f));
        }
    }
    EACH_END(solver, f, side) {
        const struct end *end = end_of(solver, f, side);
        double *u = array_at(solver, field_of(solver, f)->start) + end_point(solver, side);
        *series_of(solver, f, SERIES_UPTAKE + side) += end->uptakes[stage];
        if (end->is_held != 0 &&
            (layout_of(solver)->state_count == 0 ||
             fabs(*u - end->value) <=
                 4 * rounding_margin(solver->scales[f].range.low, solver->scales[f].range.high)))
            *u = end->value + 0.0; // It is that but for rounding. Adding 0 turns -0 into 0.
    }
    if (team_leads())
        EACH_STATE(solver, k)
    *state_start(solver, k) = state_in(solver, k, stage);
    EACH_OF(n, unknown_count(solver)) {
        solver->scales[n].history.low = solver->scales[n].range.low;
        solver->scales[n].history.high = solver->scales[n].range.high;
        solver->scales[n].history.enthalpy = solver->scales[n].enthalpy;
    }
}

// Decides which ends are held from time t on. Returns whether one of those is far from its value.
OUT_OF_LINE bool hold_ends(struct solver *solver, double t) {
    double change = 0; // 1 if an end is taken or released, and 2 if one must jump.
    if (layout_of(solver)->on_time)
        set_time(solver, t);
    run_joint(solver, JOINT_ENDS, 1, t, false);
    team_wait();
    set_allowed(solver, 1);
    EACH_END(solver, f, side) {
        const struct field_layout *field = field_of(solver, f);
        struct end *end = end_of(solver, f, side);
        bool is_held = field->has_value[side] && (!field->has_held[side] || end->held != 0);
        double gap = fabs(end->value - array_at(solver, field->start)[end_point(solver, side)]);
        change = greater(change, is_held && !(gap <= 0.01 * solver->scales[f].allowed)
                                     ? 2
                                     : is_held != (end->is_held != 0));
        end->is_held = is_held;
    }
    change = team_max(change);
    solver->factored_weight = change > 0 ? NAN : solver->factored_weight;
    return change > 1;
}

// Takes each held end to its value at once, and the two sides of each perfect contact to one value.
// It is a stage in which no time passes, so what the ends let in reaches the uptakes and the
// states.
OUT_OF_LINE bool take_jump(struct solver *solver, double t) {
    struct stage jump = {1, t, 0, 0};
    if (!take_stage(solver, jump) || !finish_stages(solver, jump.number))
        return false;
    accept_stage(solver, jump.number);
    return_to_start(solver);
    return true;
}

// The filter is that of estimate_error() in implicit/step.h. It treats the fields and the states
// each by themselves.
OUT_OF_LINE double estimate_error(const struct solver *solver) {
    const struct scheme *scheme = &solver->control->scheme;
    const struct combination of_error =
        combination_of(solver, scheme->error, scheme->tableau.stages - 1);
    EACH_FIELD(solver, f) {
        const double *earlier = earlier_increment(solver, f, 1);
        double *difference = array_at(solver, field_of(solver, f)->start_rate);
        EACH_POINT(solver, i)
            AT(difference) = AT(array_at(solver, field_of(solver, f)->mass)) *
                             combine(&of_error, earlier, AT(increment_of(solver, f)), i);
    }
    ROLLED
    for (int pass = 0; pass < 2; pass++) {
        double weight = pass == 0 ? 1 - STIFF_GAIN : STIFF_GAIN;
        EACH_FIELD(solver, f) {
            const double *difference = array_at(solver, field_of(solver, f)->start_rate);
            double *error = array_at(solver, field_of(solver, f)->correction);
            EACH_POINT(solver, i) {
                packed side = weight * AT(difference);
                if (pass > 0)
                    side += factored_mass(solver, f, i) * AT(error);
                AT(error) = side;
            }
        }
        add_summed(solver, false);
        reduce_local(solver);
        chain_solve(solver);
        substitute_local(solver);
        if (layout_of(solver)->state_count == 0)
            continue;
        if (team_leads())
            EACH_STATE(solver, k) {
                struct state_work *state = state_of(solver, k);
                state->residual = pass == 0 ? 0 : state->correction;
                for (int stage = 1; stage < scheme->tableau.stages; stage++)
                    state->residual += weight * scheme->error[stage] * state->increments[stage];
            }
        solve_states(solver);
    }
    return correction_size(solver);
}

// Stage 0 is explicit, and only has its terms evaluated.
PORTABLE void take_first_stage(const struct solver *solver, double t) {
    evaluate_terms(solver, t, false);
    find_end_flows(solver, false);
    if (layout_of(solver)->state_count == 0)
        return;
    find_rates(solver, 0, t);
    if (!team_leads())
        return;
    EACH_STATE(solver, k)
    state_of(solver, k)->start_rate = state_of(solver, k)->rate;
    for (int j = 0; j < layout_of(solver)->watched_count; j++)
        watched_of(solver, j)->in_stage[0] = watched_of(solver, j)->value;
}

PORTABLE struct stage stage_of(const struct scheme *scheme, const struct trial_step *trial,
                               int number) {
    struct stage stage = {number, stage_time(scheme, trial, number),
                          scheme->diagonal * trial->duration, scheme->start[number]};
    return stage;
}

// Sets each field's largest change, and the trial's as a part of the range.
PORTABLE void find_changes(struct solver *solver, struct trial_step *trial) {
    EACH_FIELD(solver, f) {
        const double *start = array_at(solver, field_of(solver, f)->start);
        const double *next = array_at(solver, field_of(solver, f)->next);
        struct error_scale *scale = &solver->scales[f];
        packed change = broadcast(0);
        EACH_POINT(solver, i)
            change = larger(change, magnitude(AT(next) - AT(start)));
        scale->change = team_max(largest_lane(change));
        trial->change =
            greater(trial->change, scale->change / (scale->range.high - scale->range.low));
    }
    trial->range = bounds_between(0, 1);
}

// Computes the stages, and the trial's errors. False if Newton's method fails or a coefficient is
// out of range.
OUT_OF_LINE bool try_step(struct solver *solver, struct trial_step *trial, double event_time) {
    const struct scheme *scheme = &solver->control->scheme;
    int last = scheme->tableau.stages - 1;
    double t = stage_time(scheme, trial, 0);
    solver->step = bounds_between(trial->from, trial->to);
    return_to_start(solver);
    if (hold_ends(solver, t) && !take_jump(solver, t))
        return false;
    take_first_stage(solver, t);
    ROLLED
    for (int number = 1; number <= last; number++)
        if (!take_stage(solver, stage_of(scheme, trial, number)))
            return false;
    if (!finish_stages(solver, last) || !terms_are_valid(solver, stage_time(scheme, trial, last)))
        return false;
    if (solver->control->fixed && layout_of(solver)->may_branch && !keeps_signs(solver, last))
        return false;
    find_changes(solver, trial);
    find_unseen_error(solver, trial, event_time);
    if (!solver->control->fixed && trial->unseen <= 1)
        trial->error = estimate_error(solver);
    return !layout_of(solver)->may_branch || greater(trial->error, trial->unseen) > 1 ||
           result_is_stable(solver, stage_of(scheme, trial, last));
}

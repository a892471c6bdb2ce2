// Takes a team (twin_stages.h) through its rows, for implicit.simd.c.
//
// A parameter may move an event or a breakpoint. So each twin has a clock of its own: its steps are
// as long as the leader's, but they end at its own events and breakpoints. A twin that cannot keep
// in step is *lost*. It gets a fault, and its derivative must come from separate runs.
#pragma once

#include "backend/cpu/twin_stages.h"
#include "discretize/operator/assembly.h"

// A twin's step may differ from the leader's by this part.
static const double STEP_SLACK = 0.01;

// The steps grow only while the error of a twin's departure is within so many tolerances of that
// departure. They are not made shorter for it, since a kink in a formula is a jump in the
// derivative, which no step resolves. Beyond the second part, the twin has missed something.
static const double DEPARTURE_TOLERANCES = 300, LARGEST_DEPARTURE_ERROR = 0.05;

// A tie keeps the ratio that the Jacobian has, so twins must have the leader's.
static bool can_follow(struct solver *twin, struct solver *leader) {
    bool can = memcmp(twin->op, leader->op, operator_bytes(leader->op->field_count)) == 0;
    EACH_OF(f, can ? leader->op->field_count : 0)
        can &= !field_of(leader, f)->tie || field_of(leader, f)->gap ||
               !(largest_gap(twin, leader, field_of(leader, f)->tie) > 0);
    return can;
}

// `places` is room for the twin's second table of them.
static void join_team(struct twin *twin, struct solver *leader, packed **places) {
    const struct discrete_operator *op = twin->solver.op;
    twin->own_places = twin->work.places;
    twin->own_junctions = twin->work.junctions;
    twin->trial = step_at(NO_STEP, twin->work.run.controller.t);
    EACH_FIELD(leader, f)
        twin->departures[f] = 0;
    if (twin->state.fault.kind == FAULT_NONE && !can_follow(&twin->solver, leader))
        lose(twin);
    if (twin->state.fault.kind != FAULT_NONE)
        return;
    places += (ptrdiff_t)2 * op->memory_arrays;
    for (int place = -2 * op->memory_arrays; place < nth_place(2, op->register_arrays); place++)
        places[place] = twin->own_places[place];
    borrow_factors(places, leader);
    twin->solver.places = twin->work.places = places;
    twin->work.junctions = leader->work->junctions;
}

// A twin whose clock is behind may still have a row to write when the leader has written all.
static void finish_alone(struct twin *twin) {
    twin->solver.places = twin->work.places = twin->own_places;
    twin->work.junctions = twin->own_junctions;
    twin->solver.factored_weight = NAN;
    integrate_rows(&twin->solver, &twin->writer, INT64_MAX);
}

// Writes the rows that lie at the twin's present time.
static void write_due_rows(struct twin *twin) {
    struct solver *solver = &twin->solver;
    struct integration *run = integration_of(solver);
    while (request_is_open(twin->writer.request, &twin->state) &&
           twin->state.fault.kind == FAULT_NONE &&
           (has_ended(run) ||
            control_has_reached(run->control, &run->controller, next_instant(&twin->writer)))) {
        struct trial_step trial = step_to_try(solver, next_step(solver, &twin->writer));
        if (trial.kind != NO_STEP)
            return;
        try_step(solver, &trial);
        finish_step(solver, &twin->writer, &trial);
    }
}

// The leader's regular step on the twin's clock. False if it has no such step.
static bool match_step(struct twin *twin, const struct trial_step *leaders) {
    const struct integration *run = &twin->work.run;
    struct trial_step *own = &twin->wanted;
    *own = *leaders;
    own->from = run->controller.t;
    if (own->from != leaders->from && !(run->control->fixed && leaders->completes))
        own->to = own->from + (leaders->to - leaders->from);
    if (run->op->on_time) {
        double reach = own->to + (leaders->meets_breakpoint ? STEP_SLACK * own->duration : 0);
        double breakpoint = find_breakpoint(run, own->from, reach);
        if ((breakpoint < reach) != leaders->meets_breakpoint)
            return false;
        own->to = breakpoint;
    }
    own->duration += (own->to - own->from) - (leaders->to - leaders->from);
    return fabs(own->duration - leaders->duration) <=
           STEP_SLACK * leaders->duration + time_resolution(own->to);
}

// Readies a twin for the step that the leader is about to try. An impulse that only the leader
// needs does the twin no harm.
static void begin_with(struct twin *twin, const struct solver *leader,
                       const struct trial_step *wanted, const struct trial_step *trial) {
    struct solver *solver = &twin->solver;
    const struct controller *controller = &twin->work.run.controller;
    bool follows = controller->steps == leader->work->run.controller.steps;
    twin->wanted = step_at(NO_STEP, controller->t);
    if (wanted->kind == REGULAR_STEP && !(solver->op->is_constrained && trial->kind == IMPULSE))
        follows &= match_step(twin, wanted);
    twin->trial = step_to_try(solver, twin->wanted);
    if (trial->kind == IMPULSE && !solver->op->is_constrained)
        twin->trial = step_at(IMPULSE, time_inside(&twin->wanted, twin->wanted.from));
    EACH_END(solver, f, side)
        follows &= solver->ends[f][side].row == leader->ends[f][side].row;
    if (!follows || twin->trial.kind != trial->kind) {
        lose(twin);
        return;
    }
    return_to_start(solver, &twin->trial);
    if (trial->kind != REGULAR_STEP)
        remember_start(solver, false);
}

// The dense output's error in the twin's departure from the leader, over that departure. One that
// is only just beginning counts as a little more than it is.
static double departure_error(struct twin *twin, struct solver *leader) {
    const double LEAST_DEPARTURE = 1e-3 * TWIN_MOVE;
    const double *weights = leader->control->scheme.tableau.dense_error;
    double largest = 0;
    EACH_FIELD(leader, f) {
        const struct field_terms *field = field_of(leader, f);
        const struct bounds range = leader->work->run.scales[f].range;
        const struct combination own = combination_of(&twin->work, f, MAX_STAGES, weights, weights);
        const struct combination leaders =
            combination_of(leader->work, f, MAX_STAGES, weights, weights);
        packed error = broadcast(0);
        if (field->enthalpy || field->melts)
            continue;
        EACH_POINT(leader->group, i) {
            packed sums[2][2];
            combine(&own, i, sums[0]);
            combine(&leaders, i, sums[1]);
            error = larger(error, or_zero(array_at(leader, leader->op->volume)[i] > broadcast(0),
                                          magnitude(sums[0][0] - sums[1][0])));
        }
        twin->departures[f] =
            fmax(twin->departures[f], largest_gap(&twin->solver, leader, field->next));
        largest =
            fmax(largest, largest_lane(error) /
                              (twin->departures[f] + LEAST_DEPARTURE * (range.high - range.low) +
                               1e6 * rounding_margin(range.low, range.high) + DBL_MIN));
    }
    return largest;
}

static void heed_departures(struct solver *leader, struct trial_step *trial) {
    const double STOPS_GROWTH = 0.5; // As an error of the step.
    double allowed = DEPARTURE_TOLERANCES * leader->control->tolerance * trial->tolerance_factor;
    EACH_TWIN(leader->team, twin) {
        double error = departure_error(twin, leader);
        if (error > LARGEST_DEPARTURE_ERROR * trial->tolerance_factor && !trial->is_shortest)
            lose(twin);
        else
            trial->error = fmax(trial->error, fmin(STOPS_GROWTH, error / allowed));
    }
}

// The twin comes to the leader's verdict, since it is given the leader's errors. An event that
// changes the equations must then have come to both or to neither.
static void conclude_with(struct twin *twin, const struct solver *leader, struct trial_step verdict,
                          bool solved) {
    struct solver *solver = &twin->solver;
    const struct discrete_operator *op = solver->op;
    verdict.from = twin->trial.from;
    verdict.to = twin->trial.to;
    verdict.duration = twin->trial.duration;
    borrow_numbers(solver, leader);
    if (solved)
        keep_result(solver);
    conclude_step(solver, &twin->writer, twin->wanted, &verdict, solved);
    twin->state.steps = twin->work.run.controller.steps;
    for (int k = 0; k < op->event_count; k++) {
        double own = twin->work.run.events[k];
        double leaders = leader->work->run.events[k];
        bool is_stage = op->stage_count > 0 && k == op->protocol + PROTOCOL_STAGE;
        if (is_stage ? own != leaders : op->switches[k] && isinf(own) != isinf(leaders))
            lose(twin);
    }
}

// As integrate_rows(), for one step of the whole team.
static void take_team_step(struct solver *leader, const struct row_writer *writer) {
    struct team *team = leader->team;
    struct trial_step wanted = next_step(leader, writer);
    struct trial_step trial = step_to_try(leader, wanted);
    bool is_shared = trial.kind != NO_STEP;
    EACH_TWIN(team, twin) {
        write_due_rows(twin);
        if (is_shared && twin->state.fault.kind == FAULT_NONE)
            begin_with(twin, leader, &wanted, &trial);
    }
    bool solved = try_step(leader, &trial);
    if (solved && trial.kind == REGULAR_STEP && !leader->control->fixed &&
        greater(trial.error, trial.sampling_error) <= 1)
        heed_departures(leader, &trial);
    const struct trial_step verdict = trial;
    conclude_step(leader, writer, wanted, &trial, solved);
    writer->state->steps = greater(writer->state->steps, leader->work->run.controller.steps);
    EACH_TWIN(team, twin)
        if (is_shared)
            conclude_with(twin, leader, verdict, solved);
}

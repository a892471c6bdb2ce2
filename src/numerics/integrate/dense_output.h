// The solution at any time within a step that has been solved. Fields, states and uptakes are all
// the same weighted sum of their increments (scheme.h), so the balances that hold at the stages
// hold in between too, to rounding.
#pragma once

#include "numerics/integrate/step.h"
#include "numerics/measures/body.h"
#include "numerics/operator/load.h"

// That part of the rate at which a held point fills. It is far more accurate than the sources of
// the traps there, which are small differences of huge terms.
GROUP_CODE double storing_by_steps(const struct workspace *work, int f, int side,
                                   struct moment moment) {
    const struct discrete_operator *op = operator_of(work);
    const struct member *member = work->run.member;
    struct site site = work->sites[side];
    double storing = 0;
    EACH_FIELD(work, g) {
        if (!fills_by_steps(op, f, side, g) || !site.here)
            continue;
        const struct field_terms *field = &op->fields[g];
        const struct stage_weights weights = slope_weights_at(&work->run.control->scheme, moment);
        double rate = 0;
        for (int j = 1; j < moment.stages; j++)
            rate += weights.of[j] / moment.duration *
                    *entry_at(field->amounts ? memory_array(work, field->amount_increments) +
                                                   (j - 1) * pitch_of(work)
                                             : increment_of(work, g, j),
                              site.entry, site.segment);
        double mass = field->start_rate ? at_site(memory_array(work, field->mass), site, 0)
                                        : mass_of(member, g, end_point(member, side));
        storing += multiple_of(op, member, f, g) * mass * rate;
    }
    return storing;
}

// Puts the iterate of a field with an enthalpy at a moment.
OUT_OF_LINE void move_enthalpy(struct workspace *work, int f, struct moment moment) {
    const struct field_terms *field = field_of(work, f);
    const struct stage_weights weights = weights_at(&work->run.control->scheme, moment);
    const struct combination all = combination_of(work, f, moment.stages, weights.of, weights.of);
    const packed *start = memory_array(work, field->start);
    const packed *result = memory_array(work, field->result);
    packed *stored = memory_array(work, field->stored);
    packed *next = memory_array(work, field->next);
    if (moment.stages == 1)
        return;
    EACH_POINT(work->group, i) {
        packed sums[2];
        combine(&all, i, sums);
        stored[i] = sums[0];
        next[i] = result[i] + (1 - moment.part) * (start[i] - result[i]);
    }
    if (!(moment.part < 1))
        return;
    follow_enthalpy(work, f, 0, true);
    follow_enthalpy(work, f, 0, true);
    follow_enthalpy(work, f, 0, true);
    // Ahead of a front, the enthalpy may dip to where the capacity is not defined. Then u is that
    // at the nearer end of the step.
    EACH_POINT(work->group, i) {
        lane_set start_is_nearer = stored[i] * (result[i] - start[i]) < broadcast(0);
        next[i] = blend(is_finite(next[i]), next[i], blend(start_is_nearer, start[i], result[i]));
    }
}

// The flow in through a held end is what its point passes on, and what it keeps.
GROUP_CODE double held_inflow(struct solver *solver, int f, int side, struct moment moment) {
    const struct discrete_operator *op = operator_of(solver);
    const struct end_terms *terms = &op->fields[f].ends[side];
    const struct workspace *work = solver->work;
    struct site site = end_site(solver, side);
    bool has_history = moment.duration > 0 || work->run.controller.has_history != 0;
    double storing = moment.duration > 0 ? storing_by_steps(work, f, side, moment)
                                         : work->run.ends[f][side].storing;
    if (!has_history) {
        storing = 0;
        EACH_FIELD(solver, g)
            if (op->fields[f].adds[g] && op->fields[g].source)
                storing += multiple_of(op, solver->member, f, g) *
                           at_site(array_at(solver, op->volume), site, 0) *
                           at_site(array_at(solver, op->fields[g].source), site, 0);
    }
    if (terms->value_rate && (!fills_by_steps(op, f, side, f) || !has_history))
        storing += at_site(array_at(solver, op->fields[f].mass), site, 0) *
                   capacity_at_end(work, f, side) * solver->numbers[terms->value_rate];
    return storing - gain_at_end(solver, f, side, array_at(solver, op->fields[f].flow));
}

// A flux that depends strongly on u, as with a huge h, would magnify the error of an interpolated
// u. The stages have it right, so then it is interpolated itself. That is so if it answers a change
// of u more than STIFF_END times as strongly as the body does during the step.
#define STIFF_END 4

GROUP_CODE double free_inflow(struct solver *solver, int f, int side, struct moment moment,
                              const struct stage_weights *weights) {
    const struct field_terms *field = field_of(solver, f);
    struct site site = end_site(solver, side);
    if (!field->ends[side].flux_by || moment.duration == 0)
        return given_inflow(solver, f, side);
    double of_end = solver->member->areas[side] * solver->numbers[field->ends[side].flux_by + f];
    double of_body = 2 * at_site(array_at(solver, field->conductance), site, -side) *
                     at_site(array_at(solver, field->mass), site, 0) *
                     capacity_at_end(solver->work, f, side) / moment.duration;
    if (!(of_end * of_end > STIFF_END * STIFF_END * of_body))
        return given_inflow(solver, f, side);
    const double *flows = solver->work->ends[f][side].flows;
    double flow = flows[0];
    UNROLLED
    for (int j = 1; j < MAX_STAGES; j++)
        flow += j < moment.stages ? weights->of[j] * (flows[j] - flows[0]) : 0;
    return flow;
}

// Gives a held point exactly its value, and its end's uptake what that takes. With states that
// would upset their balance with the body, so then it mends only rounding.
GROUP_CODE void pin_end(struct solver *solver, int f, int side) {
    const struct field_terms *field = field_of(solver, f);
    const struct error_scale *scale = &solver->work->run.scales[f];
    struct site site = end_site(solver, side);
    packed *next = array_at(solver, field->next);
    double value = solver->numbers[field->ends[side].value] + 0.0;
    double gap = value - at_site(next, site, 0);
    if (gap == 0 || !(fabs(gap) < INFINITY) ||
        (operator_of(solver)->state_count > 0 &&
         fabs(gap) > 4 * rounding_margin(scale->range.low, scale->range.high)))
        return;
    set_at_site(next, site, 0, value);
    if (field->amounts)
        return;
    double gain = gap * capacity_at_end(solver->work, f, side);
    if (field->enthalpy) {
        packed *stored = array_at(solver, field->stored);
        set_at_site(stored, site, 0, at_site(stored, site, 0) + gain);
    }
    solver->ends[f][side].uptake += gain * at_site(array_at(solver, field->mass), site, 0);
}

// What a state has gained at a moment. The stages give a face's velocity only to second order, so
// it is taken from the dense output of the position.
GROUP_CODE double state_gain(const struct workspace *work, int k, struct moment moment,
                             const struct stage_weights *weights) {
    const struct discrete_operator *op = operator_of(work);
    if (!op->moves || op->state_kinds[k] != STATE_VELOCITY || moment.duration == 0)
        return weigh_increments(weights->of, work->states[k].increments);
    const struct stage_weights slopes = slope_weights_at(&work->run.control->scheme, moment);
    return weigh_increments(slopes.of, work->states[op->state_of[k]].increments) / moment.duration -
           work->run.states[k];
}

// Puts Newton's iterate at a time within the step, with its flows, ready to be measured.
STEP_CODE void observe(struct solver *solver, const struct trial_step *trial, double t) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    const struct moment moment = moment_at(&solver->control->scheme, trial, t);
    const struct stage_weights weights = weights_at(&solver->control->scheme, moment);
    EACH_FIELD(solver, f) {
        if (op->fields[f].enthalpy) {
            move_enthalpy(work, f, moment);
            continue;
        }
        const struct combination all =
            combination_of(work, f, moment.stages, weights.of, weights.of);
        const packed *start = array_at(solver, op->fields[f].start);
        packed *next = array_at(solver, op->fields[f].next);
        EACH_POINT(solver->group, i) {
            packed sums[2];
            combine(&all, i, sums);
            next[i] = start[i] + sums[0];
        }
        if (op->fields[f].amounts)
            combine_amounts(work, f, moment.stages, weights.of,
                            array_at(solver, op->fields[f].amount));
    }
    EACH_STATE(solver, k) {
        work->states[k].increment = state_gain(work, k, moment, &weights);
        solver->numbers[op->inputs + k] = shown_state(op, k, state_value(work, k));
    }

    set_time(solver, time_inside(trial, t));
    evaluate_terms(solver, time_inside(trial, t), false);
    EACH_FIELD(solver, f)
        if (op->fields[f].is_mobile)
            find_flow_array(solver, f, AT_ITERATE, 0);
    EACH_END(solver, f, side) {
        struct end *end = &solver->ends[f][side];
        end->uptake = weigh_increments(weights.of, work->ends[f][side].uptakes);
        end->inflow = 0;
        end->flow = is_held(solver, f, side) ? held_inflow(solver, f, side, moment)
                                             : free_inflow(solver, f, side, moment, &weights);
    }
    EACH_END(solver, f, side)
        if (is_held(solver, f, side))
            pin_end(solver, f, side);
    EACH_FIELD(solver, f)
        if (op->fields[f].is_mobile && op->probe_count > 0)
            add_end_flows(solver, f, AT_ITERATE);
}

// The states and the watched series but for the measures, after observe().
GROUP_CODE void measure_inputs(struct solver *solver, double values[INPUT_ROOM]) {
    const struct discrete_operator *op = operator_of(solver);
    EACH_STATE(solver, k)
        values[k] = state_value(solver->work, k);
    EACH_OF(j, op->watched_count)
        values[op->state_count + j] = measure_watched(solver, j, AT_ITERATE);
}

// The range of an input's values at the stages.
GROUP_CODE struct bounds input_range(struct solver *solver, int input) {
    return input_path(solver->work, input);
}

GROUP_CODE bool solver_leads(const struct solver *solver) {
    return group_first(solver->group) == 0;
}

// Writes a field's part of a report, after observe(). Each series comes from a thread that has it.
GROUP_CODE void write_series(struct solver *solver, int f, unsigned wanted, double *series) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const struct bounds so_far = solver->work->run.scales[f].range;
    UNROLLED
    for (int which = SERIES_MIN; which <= SERIES_TOTAL; which++) {
        double value = wanted >> which & 1 ? measure_body(solver, f, which, AT_ITERATE)
                                           : either(which == SERIES_MIN, so_far.low, so_far.high);
        if (is_reported(wanted, which) && solver_leads(solver))
            *series = value;
        series += is_reported(wanted, which);
    }
    UNROLLED
    for (int which = SERIES_INFLOW; which < SERIES_STEPS; which++) {
        if (is_reported(wanted, which) && end_site(solver, (which - SERIES_INFLOW) % 2).here)
            *series = measure_end(solver, f, which, AT_ITERATE);
        series += is_reported(wanted, which);
    }
    if (op->probe_count > 0)
        share(solver, field->next);
    ROLLED
    for (int n = 0; n < op->probe_count; n++, series += 2) {
        struct probe_weights room;
        const struct probe_weights *probe = probe_now(solver, n, true, &room);
        struct site site = site_of(solver->group, (point_index)probe->point);
        if (!site.here)
            continue;
        series[0] = measure_probe_value(solver, probe, site, array_at(solver, field->next));
        series[1] = field->is_mobile
                        ? measure_probe_flux(solver, probe, site, array_at(solver, field->flow))
                        : 0;
    }
}

// As in struct summary, after observe(). In an element it is the last Chebyshev coefficient.
GROUP_CODE double largest_bend(struct solver *solver, int f) {
    const packed *u = array_at(solver, field_of(solver, f)->next);
    const packed *geometry = array_at(solver, operator_of(solver)->geometry);
    packed largest = broadcast(0);
    if (has_elements(solver))
        return group_largest(solver->group, largest_tail(solver, u));
    share(solver, field_of(solver, f)->next);
    EACH_POINT(solver->group, i)
        largest = larger(largest,
                         or_zero((geometry[i - NEXT] > broadcast(0)) & (geometry[i] > broadcast(0)),
                                 magnitude(u[i - NEXT] - 2 * u[i] + u[i + NEXT])));
    return group_largest(solver->group, largest);
}

GROUP_CODE void write_field(struct solver *solver, int f, void *values, int value_bytes) {
    const struct member *member = solver->member;
    packed *u = array_at(solver, field_of(solver, f)->next);
    if (has_elements(solver)) {
        store_elements(solver->work, in_memory(solver, f, u), values, value_bytes);
        return;
    }
    EACH_SEGMENT(segment) {
        ROLLED
        for (entry_index entry = 1; entry <= group_length(solver->group); entry++) {
            int64_t point = point_at(solver->group, entry, segment);
            int64_t place = point < member->points ? stored_entry(member, point) : -1;
            if (place >= 0)
                store_value(values, value_bytes, place, value_at(u, entry, segment));
        }
    }
}

GROUP_CODE double observed_state(struct solver *solver, int k) {
    return state_value(solver->work, k);
}

// Sets a field's `start_rate` to du/dt at a moment.
GROUP_CODE void keep_rate(const struct workspace *work, int f, struct moment moment) {
    const struct stage_weights slopes = slope_weights_at(&work->run.control->scheme, moment);
    const struct combination all = combination_of(work, f, moment.stages, slopes.of, slopes.of);
    EACH_POINT(work->group, i) {
        packed sums[2];
        combine(&all, i, sums);
        memory_array(work, field_of(work, f)->start_rate)[i] =
            moment.duration > 0 ? sums[0] / moment.duration : broadcast(0);
    }
}

// Makes the solution at a time within the step the start of the next.
STEP_CODE void accept_step(struct solver *solver, const struct trial_step *trial, double t) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    const struct moment moment = moment_at(&solver->control->scheme, trial, t);
    const struct stage_weights weights = weights_at(&solver->control->scheme, moment);
    EACH_END(work, f, side) {
        struct end_totals *totals = &work->run.ends[f][side];
        add_uptake(totals, weigh_increments(weights.of, work->ends[f][side].uptakes));
        totals->storing = moment.duration > 0 ? storing_by_steps(work, f, side, moment) : 0;
    }
    EACH_STATE(work, k)
        work->run.states[k] += state_gain(work, k, moment, &weights);
    EACH_FIELD(work, f) {
        const struct field_terms *field = &op->fields[f];
        packed *start = memory_array(work, field->start);
        if (field->enthalpy) {
            move_enthalpy(work, f, moment);
            copy_points(work->group, start, memory_array(work, field->next));
            EACH_POINT(work->group, i)
                memory_array(work, field->enthalpy)[i] += memory_array(work, field->stored)[i];
            continue;
        }
        const struct combination all =
            combination_of(work, f, moment.stages, weights.of, weights.of);
        const packed *whole = increment_of(work, f, moment.stages - 1);
        EACH_POINT(work->group, i) {
            packed sums[2] = {whole[i]};
            if (moment.part < 1)
                combine(&all, i, sums);
            start[i] += sums[0];
        }
        join_starts(solver, f);
        if (field->amounts)
            combine_amounts(work, f, moment.stages, weights.of, memory_array(work, field->amounts));
        if (field->start_rate)
            keep_rate(work, f, moment);
    }
}

// Replaces the checkpoint.
GROUP_CODE void start_again(struct solver *solver, const double *vector) {
    load_checkpoint(solver->work, vector);
}

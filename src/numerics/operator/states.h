// The states' part of Newton's correction. Any formula may use a state, and a state's rate may use
// sums over the whole body, so the states border the Jacobian with full rows and columns.
//
// They are solved for by block elimination (Keller's bordering method). One solve for each state
// gives its *response*: how the fields' correction changes with that state. What the responses do
// to the rates gives a small matrix, the Schur complement. The rates see the same inflows as the
// body does, so a bath and the body conserve their sum to rounding.
#pragma once

#include "numerics/operator/measure.h"

// In an impulse, what a held end lets in counts as a flow that lasts for this instant. The rates'
// other terms then come to less than TINY_IMPULSE. A rate that grows faster than the flow, such as
// its square, has no meaning there, and comes to more than the reciprocal of that.
#define INSTANT 1e-100
#define TINY_IMPULSE 1e-65

PORTABLE double weight_for_states(struct stage stage) {
    return stage.weight != 0 ? stage.weight : INSTANT;
}

// A state's rate, or with `input` from 0 on its derivative by that.
GROUP_CODE double rate_term(struct solver *solver, int k, int input) {
    const struct discrete_operator *op = operator_of(solver);
    return solver->numbers[op->rates + k * (1 + operator_inputs(op)) + 1 + input];
}

// Sets the ends' flows from what the stage lets in.
GROUP_CODE void find_stage_flows(struct solver *solver, struct stage stage) {
    EACH_END(solver, f, side) {
        struct end *end = &solver->ends[f][side];
        end->flow = end->inflow / weight_for_states(stage) - stage.start * end->start_flow;
    }
}

// What multiplies a state's rate in its residual. An equation stands by itself.
PORTABLE double rate_weight(const struct discrete_operator *op, int k, double weight) {
    return is_algebraic(op->state_kinds[k]) ? 1 : weight;
}

// Makes the states' corrections 1 for one of them, if `k` is one, and 0 for the others. A storage
// that depends on them is measured with those.
GROUP_CODE void set_unit_correction(struct solver *solver, int k) {
    EACH_OF(n, operator_of(solver)->is_constrained ? operator_of(solver)->state_count : 0)
        solver->work->states[n].correction = n == k;
}

// The derivative of a field's residual by a state. FUSED_SOURCES has left that of the source in the
// place of the response. It leaves that of the flows in `flow`.
GROUP_CODE void differentiate_residual(struct solver *solver, int f, int k, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct field_terms *field = &op->fields[f];
    const packed *volume = array_at(solver, op->volume);
    const packed *by_state = array_at(solver, nth_place(field->responses, k));
    packed *side = array_at(solver, field->correction);
    packed *flow = array_at(solver, field->flow);
    bool has_source = field->source_by[op->field_count + k];
    EACH_POINT(solver->group, i)
        side[i] = has_source ? weight * volume[i] * where_finite(by_state[i]) : broadcast(0);
    int argument = 2 * op->field_count + k;
    if (field->storage_by[argument])
        EACH_POINT(solver->group, i)
            side[i] -= volume[i] * array_at(solver, field->storage_by[argument])[i];
    if (field->gap_by[argument])
        EACH_POINT(solver->group, i)
            side[i] += moved_by_gap(solver, field, argument, i - NEXT) -
                       moved_by_gap(solver, field, argument, i);
    if (!steers(field, argument) || weight == 0)
        return;
    EACH_INTERVAL(solver->group, i)
        flow[i] = flow_steering(solver, field, argument, i);
    spread_samples(solver, flow);
    EACH_POINT(solver->group, i)
        side[i] += weight * (flow[i - NEXT] - flow[i]);
}

// Readies the flows for measuring what the fields' corrections do to the watched series, together
// with a unit change of state k. That may be -1 for none.
GROUP_CODE void prepare_correction(struct solver *solver, int k, double weight) {
    const struct discrete_operator *op = operator_of(solver);
    const struct stage stage = {0, 0, weight, 0, false};
    find_stage_flows(solver, stage);
    set_unit_correction(solver, k);
    EACH_FIELD(solver, f) {
        const struct field_terms *field = &op->fields[f];
        if (!watches_probe_flux(op, f))
            continue;
        EACH_INTERVAL(solver->group, i)
            array_at(solver, field->flow)[i] =
                k < 0 ? broadcast(0) : flow_steering(solver, field, 2 * op->field_count + k, i);
        add_flow_corrections(solver, f, weight);
        add_end_flows(solver, f, OF_CORRECTION);
    }
}

// Finds the response of the fields, the inflows and the watched series to one state.
STEP_CODE void find_response(struct solver *solver, int k, struct stage stage) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    EACH_FIELD(solver, f)
        differentiate_residual(solver, f, k, stage.weight);
    reduce_local(solver);
    EACH_END(solver, f, side) {
        const struct end_terms *terms = &op->fields[f].ends[side];
        double value_by = terms->value_by ? solver->numbers[terms->value_by + k] : 0;
        double flux_by = terms->flux_by ? solver->numbers[terms->flux_by + op->field_count + k] : 0;
        close_end(solver, f, side, finite_or_zero(value_by),
                  stage.weight * solver->member->areas[side] * finite_or_zero(flux_by));
    }
    solve_fields(solver);

    prepare_correction(solver, k, stage.weight);
    EACH_END(solver, f, side)
        work->ends[f][side].responses[k] = solver->ends[f][side].inflow;
    EACH_FIELD(solver, f)
        copy_points(solver->group, array_at(solver, nth_place(op->fields[f].responses, k)),
                    array_at(solver, op->fields[f].correction));
    EACH_OF(j, op->watched_count)
        work->watched[j].responses[k] = measure_watched(solver, j, OF_CORRECTION);
}

// Sets the states' residuals and the Schur complement, for the fields with their correction.
STEP_CODE void linearise_states(struct solver *solver, struct stage stage) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    find_stage_flows(solver, stage);
    set_unit_correction(solver, -1);
    show_watched(solver, WITH_CORRECTION, stage.weight);
    run_on_numbers(solver, FUSED_RATES, stage.t);
    EACH_STATE(solver, k) {
        struct state_work *state = &work->states[k];
        bool has_rate = !is_algebraic(op->state_kinds[k]);
        double weight = rate_weight(op, k, weight_for_states(stage));
        double gain = weight * (rate_term(solver, k, -1) + stage.start * state->start_rate);
        if (stage.weight == 0) {
            gain = fabs(gain) > TINY_IMPULSE && fabs(gain) < INFINITY ? gain : 0;
            gain = fabs(gain) < 1 / TINY_IMPULSE ? gain : NAN;
        }
        state->residual = has_rate ? state->base - state->increment + gain : gain;
        EACH_STATE(solver, n) {
            double by = finite_or_zero(rate_term(solver, k, n));
            EACH_OF(j, op->watched_count)
                by += finite_or_zero(rate_term(solver, k, op->state_count + j) *
                                     work->watched[j].responses[n]);
            state->schur[n] = (has_rate && k == n) - weight * by;
        }
    }
}

// Sets each state's `correction` to what cancels the residuals, by Gaussian elimination. Each state
// is measured in its own range, which makes partial pivoting free of the units. Returns whether the
// determinant is positive, as it is in a short step. A state that is exactly 0 has nothing to grow
// from, and does not count in that.
OUT_OF_LINE bool solve_states(struct workspace *work) {
    const struct discrete_operator *op = operator_of(work);
    int count = op->state_count;
    double rows[STATE_ROOM][STATE_ROOM + 1];
    double units[STATE_ROOM];
    bool is_positive = true;
    for (int k = 0; k < count; k++) {
        const struct state_work *state = &work->states[k];
        is_positive ^= state_value(work, k) == 0 && state->schur[k] < 0;
        units[k] = greater(work->run.scales[op->field_count + k].allowed, 1e-100);
        for (int n = 0; n <= count; n++)
            rows[k][n] = n < count ? state->schur[n] : state->residual;
        if (!is_algebraic(op->state_kinds[k]))
            continue;
        units[k] = 1e-100; // An equation has units of its own, which its largest term shows.
        for (int n = 0; n < count; n++)
            units[k] =
                greater(units[k], fabs(rows[k][n]) * work->run.scales[op->field_count + n].allowed);
    }
    for (int pivot = 0; pivot < count; pivot++) {
        int best = pivot;
        for (int k = pivot + 1; k < count; k++)
            best =
                fabs(rows[k][pivot]) * units[best] > fabs(rows[best][pivot]) * units[k] ? k : best;
        is_positive ^= (best != pivot) != (rows[best][pivot] < 0);
        units[best] = units[pivot];
        for (int n = count; n >= pivot; n--) {
            double entry = rows[best][n] / rows[best][pivot];
            rows[best][n] = rows[pivot][n];
            rows[pivot][n] = entry;
        }
        for (int k = 0; k < count; k++)
            for (int n = count; k != pivot && n >= pivot; n--)
                rows[k][n] -= rows[k][pivot] * rows[pivot][n];
    }
    for (int k = 0; k < count; k++)
        work->states[k].correction = rows[k][count];
    return is_positive;
}

// Adds what the states' corrections do to everything else.
GROUP_CODE void add_responses(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    struct workspace *work = solver->work;
    EACH_STATE(solver, k) {
        double change = work->states[k].correction;
        EACH_FIELD(solver, f) {
            const packed *response = array_at(solver, nth_place(op->fields[f].responses, k));
            packed *correction = array_at(solver, op->fields[f].correction);
            EACH_POINT(solver->group, i)
                correction[i] += change * response[i];
        }
        EACH_END(solver, f, side)
            solver->ends[f][side].inflow += change * work->ends[f][side].responses[k];
        EACH_OF(j, op->watched_count)
            solver->numbers[op->inputs + op->state_count + j] +=
                change * work->watched[j].responses[k];
    }
}

// Completes Newton's correction, after correct_fields(). Returns what solve_states() does.
STEP_CODE bool correct_states(struct solver *solver, struct stage stage) {
    linearise_states(solver, stage);
    bool is_positive = solve_states(solver->work);
    add_responses(solver);
    return is_positive;
}

// Solves with the whole of the last Jacobian, for the fields' `correction` and the states'
// `residual`.
STEP_CODE void solve_bordered(struct solver *solver) {
    const struct discrete_operator *op = operator_of(solver);
    double weight = solver->factored_weight;
    reduce_local(solver);
    EACH_END(solver, f, side)
        close_end(solver, f, side, 0, 0);
    solve_fields(solver);
    prepare_correction(solver, -1, weight);
    EACH_OF(j, op->watched_count) {
        double change = measure_watched(solver, j, OF_CORRECTION);
        EACH_STATE(solver, k)
            solver->work->states[k].residual +=
                rate_weight(op, k, weight) *
                finite_or_zero(rate_term(solver, k, op->state_count + j) * change);
    }
    solve_states(solver->work);
    add_responses(solver);
}

// Newton's method overshoots the root of a small state from above, and creeps up on it from below.
// So a correction that is large beside its state is made to that root instead, unless the root too
// would pass 0. The state need never rise by more than its residual.
GROUP_CODE double tempered_correction(const struct workspace *work, int k) {
    const struct state_work *state = &work->states[k];
    int degree = operator_of(work)->root_degree;
    double value = state_value(work, k);
    double part = state->correction / value;
    if (degree < 2 ||
        (is_algebraic(operator_of(work)->state_kinds[k]) && !operator_of(work)->is_rooted[k]) ||
        !(value > 0 && fabs(part) > 0.5 && part > -degree))
        return state->correction;
    double tempered = value * (pow(1 + part / degree, (double)degree) - 1);
    return part < 0 ? tempered : lesser(tempered, greater(state->correction, state->residual));
}

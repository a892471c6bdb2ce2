// The states' part of Newton's correction. Any formula may use a state, and a state's rate may use
// sums over the whole body, so the states border the Jacobian with full rows and columns.
//
// They are solved for by block elimination (Keller's bordering method). The fields are corrected
// for the states as they are, and once more for each state nudged a little. What those corrections
// do to the states' residuals gives a small matrix, the Schur complement. The rates see the same
// inflows as the body does, so a bath and the body conserve their sum to rounding.
#pragma once

#include "numerics/coupled/measure.h"

#define NUDGE 1e-6

// In a jump, what a held end lets in counts as a flow that lasts for this instant. The rates'
// other terms then come to less than TINY_IMPULSE. A rate that grows faster than the flow, such as
// its square, has no meaning there, and comes to more than the reciprocal of that.
#define INSTANT 1e-100
#define TINY_IMPULSE 1e-65

// Sets the states' rates, from the series as measure.h gives them for this stage.
OUT_OF_LINE void find_rates(const struct solver *solver, int stage, double t) {
    const struct coupled_layout *layout = layout_of(solver);
    int each = series_per_field(layout->probe_count);
    team_wait();
    for (int j = 0; j < layout->watched_count; j++) {
        int f = layout->watched_series[j] / each;
        int series = layout->watched_series[j] % each;
        double value = series <= SERIES_TOTAL ? measure_body(solver, f, series, stage)
                                              : measure_place(solver, f, series, stage);
        if (team_leads())
            watched_of(solver, j)->value = value;
    }
    run_joint(solver, JOINT_RATES, 1, t, false);
    team_wait();
}

// Corrects the fields, and sets the states' residuals that go with that.
PORTABLE void respond(const struct solver *solver, struct stage stage) {
    correct_fields(solver, stage);
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        end->flow = stage.weight == 0 ? end->inflow / INSTANT
                                      : end->inflow / stage.weight - stage.start * end->start_flow;
    }
    find_rates(solver, stage.number, stage.t);
    EACH_TASK(k, layout_of(solver)->state_count) {
        struct state_work *state = state_of(solver, k);
        double impulse = INSTANT * state->rate;
        double gain = fabs(impulse) > TINY_IMPULSE && fabs(impulse) < INFINITY ? impulse : 0;
        gain = fabs(gain) < 1 / TINY_IMPULSE ? gain : NAN;
        if (stage.weight > 0)
            gain = stage.weight * (state->rate + stage.start * state->start_rate);
        state->residual = state->base - state->increments[stage.number] + gain;
    }
    team_wait();
}

// Keeps the response in hand as that of state k, or else `subtracts` it from that.
PORTABLE void keep_response(const struct solver *solver, int k, bool subtracts) {
    EACH_FIELD(solver, f) {
        double *response = nth_array(solver, field_of(solver, f)->responses, k);
        const double *correction = array_at(solver, field_of(solver, f)->correction);
        EACH_POINT(solver, i) {
            if (subtracts)
                AT(response) -= AT(correction);
            else
                AT(response) = AT(correction);
        }
    }
    EACH_END(solver, f, side) {
        struct end *end = end_of(solver, f, side);
        end->responses[k] = subtracts ? end->responses[k] - end->inflow : end->inflow;
    }
    EACH_TASK(row, layout_of(solver)->state_count) {
        struct state_work *state = state_of(solver, row);
        state->schur[k] = subtracts ? state->schur[k] - state->residual : state->residual;
    }
    team_wait();
}

// A nudge leads away from 0, where a root has its kink, and under a root it shrinks with its state.
PORTABLE void choose_nudges(const struct solver *solver, int stage) {
    team_wait();
    for (int k = 0; team_leads() && k < layout_of(solver)->state_count; k++) {
        struct bounds range = solver->scales[layout_of(solver)->field_count + k].range;
        double value = state_in(solver, k, stage);
        double increment = state_of(solver, k)->increments[stage];
        double span = layout_of(solver)->root_degree > 1 ? 0 : range.high - range.low;
        double size = greater(fabs(value), NUDGE * greater(span, fabs(increment)));
        double nudge = (value < 0 ? -NUDGE : NUDGE) * greater(size, 1e-100);
        state_of(solver, k)->nudge = (increment + nudge) - increment;
    }
}

// Enlarges each nudge that was lost in the rounding of its state's residual, as it is for a state
// that starts at 0. Returns whether there was one.
PORTABLE bool enlarge_nudges(const struct solver *solver) {
    bool is_lost = false;
    for (int k = 0; team_leads() && k < layout_of(solver)->state_count; k++) {
        struct state_work *state = state_of(solver, k);
        double effect = greater(fabs(state->schur[k]), fabs(state->nudge));
        if (effect < 1e-4 * NUDGE * fabs(state->residual)) {
            state->nudge *= NUDGE * fabs(state->residual) / effect;
            is_lost = true;
        }
    }
    return team_any(is_lost);
}

// Leaves the terms and the response as they are for the states themselves.
PORTABLE void find_responses(const struct solver *solver, struct stage stage) {
    ROLLED
    for (int k = 0; k <= layout_of(solver)->state_count; k++) {
        bool is_nudged = k < layout_of(solver)->state_count;
        struct state_work *state = state_of(solver, is_nudged ? k : 0);
        double increment = state->increments[stage.number];
        team_wait();
        if (is_nudged && team_leads()) {
            state->increments[stage.number] += state->nudge;
            show_state(solver, k, stage.number);
        }
        team_wait();
        evaluate_terms(solver, stage.t, false);
        respond(solver, stage);
        if (is_nudged && team_leads()) {
            state->increments[stage.number] = increment;
            show_state(solver, k, stage.number);
        }
        if (is_nudged)
            keep_response(solver, k, false);
    }
    EACH_STATE(solver, k)
    keep_response(solver, k, true);
}

// Sets each state's `correction` to what cancels the residuals, by Gaussian elimination. Each row
// is measured in its own state's nudge, which makes partial pivoting free of the units. Returns
// whether the determinant has the sign of a short step's, for the leading thread.
OUT_OF_LINE bool solve_states(const struct solver *solver) {
    bool is_stable = true;
    int count = layout_of(solver)->state_count;
    double rows[STATE_ROOM][STATE_ROOM + 1];
    team_wait();
    for (int k = 0; team_leads() && k < count;
         k++) // One that is exactly 0 has nothing to grow from.
        is_stable ^= state_of(solver, k)->next == 0 &&
                     state_of(solver, k)->schur[k] / state_of(solver, k)->nudge > 0;
    for (int k = 0; team_leads() && k < count; k++)
        for (int n = 0; n <= count; n++)
            rows[k][n] =
                (n < count ? state_of(solver, k)->schur[n] : -state_of(solver, k)->residual) /
                state_of(solver, k)->nudge;
    for (int pivot = 0; team_leads() && pivot < count; pivot++) {
        int best = pivot;
        for (int k = pivot + 1; k < count; k++)
            best = fabs(rows[k][pivot]) > fabs(rows[best][pivot]) ? k : best;
        is_stable ^= (best != pivot) != (rows[best][pivot] > 0);
        for (int n = count; n >= pivot; n--) {
            double entry = rows[best][n] / rows[best][pivot];
            rows[best][n] = rows[pivot][n];
            rows[pivot][n] = entry;
        }
        for (int k = 0; k < count; k++)
            for (int n = count; k != pivot && n >= pivot; n--)
                rows[k][n] -= rows[k][pivot] * rows[pivot][n];
    }
    for (int k = 0; team_leads() && k < count; k++)
        state_of(solver, k)->correction = rows[k][count] * state_of(solver, k)->nudge;
    team_wait();
    return is_stable;
}

// Newton's correction of all the unknowns. If the Jacobian `is_new`, so are the responses.
PORTABLE void correct_all(const struct solver *solver, struct stage stage, bool is_new) {
    enum { MAX_TRIALS = 4 };
    if (is_new)
        choose_nudges(solver, stage.number);
    else
        respond(solver, stage);
    ROLLED
    for (int trial = 1; is_new; trial++) {
        find_responses(solver, stage);
        is_new = trial < MAX_TRIALS && enlarge_nudges(solver);
    }
    solve_states(solver);
    EACH_STATE(solver, k) {
        double nudges = state_of(solver, k)->correction / state_of(solver, k)->nudge;
        EACH_FIELD(solver, f)
        EACH_POINT(solver, i)
            AT(array_at(solver, field_of(solver, f)->correction)) +=
                nudges * AT(nth_array(solver, field_of(solver, f)->responses, k));
        EACH_END(solver, f, side)
        end_of(solver, f, side)->inflow += nudges * end_of(solver, f, side)->responses[k];
    }
}

// Newton's method overshoots the root of a small state from above, and creeps up on it from below.
// So a correction that is large beside its state is made to that root instead, unless the root too
// would pass 0. The state need never rise by more than its residual.
PORTABLE double tempered_correction(const struct solver *solver, int k, int stage) {
    const struct state_work *state = state_of(solver, k);
    int degree = layout_of(solver)->root_degree;
    double value = state_in(solver, k, stage);
    double part = state->correction / value;
    if (degree < 2 || !(value > 0 && fabs(part) > 0.5 && part > -degree))
        return state->correction;
    double tempered = value * (pow(1 + part / degree, (double)degree) - 1);
    return part < 0 ? tempered : lesser(tempered, greater(state->correction, state->residual));
}

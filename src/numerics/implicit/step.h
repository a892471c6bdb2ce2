// One step of TR-BDF2: a trapezoidal stage, then a backward-difference stage. It is second order
// and L-stable, and the two stages give an estimate of the error.
#pragma once

#include "numerics/implicit/terms.h"

// The first stage covers twice this part of the step, so that both stages have one diagonal.
#define DIAGONAL (1 - M_SQRT2 / 2)
// The second stage starts from w + EXTRAPOLATION * (the first one's change).
#define EXTRAPOLATION ((1 + M_SQRT2) / 2)
// Newton's method stops within this part of the allowed error.
#define NEWTON_SHARE 1e-3
enum { MOST_ITERATIONS = 25 };

struct attempt {
    double from, to;
    double duration;  // For a fixed step it is dt itself, so that one factorisation serves all.
    double low, high; // The range of u so far; widened to include `next`.
    // Results:
    double error;     // Over what the tolerance allows.
    double inflow[2]; // Through each end that lies with this thread.
    int64_t invalid;  // An interval with an invalid conductivity, or NO_POINT.
};

// Laws are evaluated this far inside a step, so one that ends on a switch sees only its own side.
TEAMWORK double step_margin(double from, double to) {
    return 4 * DBL_EPSILON * fmax(fabs(from), fabs(to));
}

// The largest of sign * values, as u.
TEAMWORK double largest_u(const struct stepper *stepper, lanes *values, int sign) {
    lanes largest;
    EACH_LANE(lane)
        largest[lane] = -INFINITY;
    EACH_POINT(row, lane) {
        double u = values[row][lane] * stepper->scale[row][lane];
        u = sign == 0 ? fabs(u) : (sign < 0 ? -u : u);
        largest[lane] = u > largest[lane] ? u : largest[lane];
    }
    return largest_of(stepper, largest);
}

// A solve spreads a NaN or an infinity to every strand's last row.
TEAMWORK bool correction_is_finite(const struct stepper *stepper) {
    bool broken = false;
    for (int lane = 0; lane < LANES; lane++)
        broken |= !(fabs(stepper->correction[ROWS][lane]) < INFINITY);
    return !team_any(stepper, broken);
}

TEAMWORK struct bounds range_with_next(struct stepper *stepper, const struct attempt *attempt) {
    struct bounds range = {fmin(attempt->low, -largest_u(stepper, stepper->next, -1)),
                           fmax(attempt->high, largest_u(stepper, stepper->next, 1))};
    return range;
}

TEAMWORK double allowed_error(const struct stepper *stepper, struct bounds range, double share) {
    return share * stepper->rules.tolerance * (range.high - range.low) +
           64 * DBL_EPSILON * fmax(fabs(range.low), fabs(range.high)) + DBL_MIN;
}

TEAMWORK void remember_start(struct stepper *stepper) {
    EACH_INTERVAL(row, lane)
        stepper->start_flow[row][lane] = flow_at(stepper, row, lane);
    if (stepper->form & FORM_SOURCE_LAW)
        EACH_POINT(row, lane)
            stepper->start_source[row][lane] = stepper->source[row][lane];
    stepper->start_inflow[LEFT] = stepper->inflow[LEFT];
    stepper->start_inflow[RIGHT] = stepper->inflow[RIGHT];
}

// Sets `correction` to the net flows and sources: those at the step's start times `start`, plus
// those at `next` if `now`. The two are added interval by interval, before differencing: in a long
// step they are huge and nearly cancel.
TEAMWORK void sum_nets(struct stepper *stepper, bool now, double start) {
    lanes behind;
    EACH_LANE(lane)
        behind[lane] =
            fma(start, stepper->start_flow[0][lane], now ? flow_at(stepper, 0, lane) : 0);
    EACH_POINT(row, lane) {
        double ahead =
            fma(start, stepper->start_flow[row][lane], now ? flow_at(stepper, row, lane) : 0);
        double net = ahead - behind[lane];
        if (stepper->form & FORM_SOURCE_LAW)
            net +=
                fma(start, stepper->start_source[row][lane], now ? stepper->source[row][lane] : 0);
        else if (stepper->form & FORM_SOURCE)
            net = fma(start + now, stepper->source[row][lane], net);
        stepper->correction[row][lane] = net;
        behind[lane] = ahead;
    }
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_end(stepper, side, END_FLUX))
            set_at(stepper, stepper->correction, stepper->ends[side], 0,
                   value_at(stepper, stepper->correction, stepper->ends[side], 0) +
                       fma(start, stepper->start_inflow[side], now ? stepper->inflow[side] : 0));
}

// What the last linear solve itself let in, so that uptake and total balance to rounding however
// far Newton's method has come. `net` is the net flow into a held end's point before it.
TEAMWORK double stage_inflow(struct stepper *stepper, int side, double net, double start) {
    struct site end = stepper->ends[side];
    if (stepper->end_kinds[side] == END_FLUX)
        return fma(start, stepper->start_inflow[side], stepper->inflow[side]) +
               stepper->inflow_slope[side] * value_at(stepper, stepper->correction, end, 0);
    int inward = side == LEFT ? 1 : -1;
    double slope = value_at(stepper, stepper->conductance, end, -side);
    if (stepper->form & FORM_CONDUCTIVITY_LAW)
        slope += 0.5 * value_at(stepper, stepper->conductance_slope, end, -side) *
                 (value_at(stepper, stepper->next, end, inward) -
                  value_at(stepper, stepper->next, end, 0));
    return -net - slope * value_at(stepper, stepper->correction, end, inward);
}

// One round of Newton's method, with the terms evaluated and the Jacobian factored.
TEAMWORK void correct(struct stepper *stepper, double weight, double start, double inflow[2]) {
    double held_nets[2] = {0, 0};
    sum_nets(stepper, true, start);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (has_end(stepper, side, END_HELD))
            held_nets[side] = value_at(stepper, stepper->correction, stepper->ends[side], 0);
    EACH_POINT(row, lane)
        stepper->correction[row][lane] =
            fma(stepper->capacity[row][lane], stepper->base[row][lane] - stepper->next[row][lane],
                weight * stepper->correction[row][lane]);
    tridiagonal_solve(stepper);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->ends[side].here && stepper->end_kinds[side] != END_CLOSED)
            inflow[side] = weight * stage_inflow(stepper, side, held_nets[side], start);
    EACH_POINT(row, lane)
        stepper->next[row][lane] += stepper->correction[row][lane];
}

// Solves capacity * (next - base) = weight * (nets at next and t + start * nets at the start).
TEAMWORK bool solve_stage(struct stepper *stepper, const struct attempt *attempt, double t,
                          double weight, double start, double inflow[2]) {
    hold_ends(stepper, stepper->next, t);
    ROLLED
    for (int round = 1; round <= MOST_ITERATIONS; round++) {
        evaluate_terms(stepper, t);
        if (stepper->rules.nonlinear || weight != stepper->factored_weight ||
            (round == 1 && stepper->rules.switches))
            factor_jacobian(stepper, weight);
        correct(stepper, weight, start, inflow);
        if (!correction_is_finite(stepper))
            return false;
        if (round == stepper->rounds ||
            (stepper->rounds == 0 && round > 1 &&
             largest_u(stepper, stepper->correction, 0) <=
                 allowed_error(stepper, range_with_next(stepper, attempt), NEWTON_SHARE)))
            return true;
    }
    return false;
}

// The difference from a third-order formula on the same stages, passed through the stage's matrix
// so that stiff parts, which the step damps, do not count as errors many times their size.
TEAMWORK double estimate_error(struct stepper *stepper, double weight) {
    sum_nets(stepper, false, M_SQRT2 * weight);
    EACH_POINT(row, lane) {
        double changes =
            fma(2 * DIAGONAL, stepper->next[row][lane] - stepper->base[row][lane],
                (stepper->w[row][lane] - stepper->base[row][lane]) * (1 / EXTRAPOLATION));
        stepper->correction[row][lane] =
            fma(stepper->capacity[row][lane], changes, stepper->correction[row][lane]);
    }
    tridiagonal_solve(stepper);
    return correction_is_finite(stepper)
               ? largest_u(stepper, stepper->correction, 0) * (1 / (3 * DIAGONAL))
               : INFINITY;
}

TEAMWORK void extrapolate_base(struct stepper *stepper) {
    EACH_POINT(row, lane)
        stepper->base[row][lane] =
            fma(EXTRAPOLATION, stepper->next[row][lane] - stepper->base[row][lane],
                stepper->base[row][lane]);
}

TEAMWORK void add_inflows(const struct stepper *stepper, double factor, const double inflow[2],
                          struct tally tallies[2]) {
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper->ends[side].here && stepper->end_kinds[side] != END_CLOSED)
            sum_add(&tallies[side].inflow, factor * inflow[side]);
}

TEAMWORK void plain_stage(struct stepper *stepper, double weight, double start,
                          struct tally tallies[2]) {
    double inflow[2] = {0, 0};
    ROLLED
    for (int round = 0; round < stepper->rounds; round++) {
        correct(stepper, weight, start, inflow);
        evaluate_terms(stepper, 0);
    }
    add_inflows(stepper, start > 0 ? EXTRAPOLATION : 1, inflow, tallies);
}

// Plain steps share one matrix, and there is nothing to choose or to retry.
TEAMWORK void take_plain_steps(struct stepper *stepper, double dt, int64_t steps,
                               struct tally tallies[2]) {
    double weight = DIAGONAL * dt / stepper->rules.whole_step;
    EACH_POINT(row, lane)
        stepper->next[row][lane] = stepper->w[row][lane];
    evaluate_terms(stepper, 0);
    if (weight != stepper->factored_weight)
        factor_jacobian(stepper, weight);
    ROLLED
    for (int64_t step = 0; step < steps; step++) {
        EACH_POINT(row, lane)
            stepper->base[row][lane] = stepper->next[row][lane];
        remember_start(stepper);
        plain_stage(stepper, weight, 1, tallies);
        extrapolate_base(stepper);
        plain_stage(stepper, weight, 0, tallies);
    }
    EACH_POINT(row, lane)
        stepper->w[row][lane] = stepper->next[row][lane];
}

// Computes `next`. False if Newton's method fails or a law leaves its range.
TEAMWORK bool stepper_attempt(struct stepper *stepper, struct attempt *attempt) {
    double margin = step_margin(attempt->from, attempt->to);
    double weight = DIAGONAL * attempt->duration / stepper->rules.whole_step;
    hold_ends(stepper, stepper->w, attempt->from + margin);
    EACH_POINT(row, lane)
        stepper->next[row][lane] = stepper->base[row][lane] = stepper->w[row][lane];
    evaluate_terms(stepper, attempt->from + margin);
    remember_start(stepper);
    ROLLED
    for (int stage = 0; stage < 2; stage++) {
        double t = stage ? attempt->to - margin : attempt->from + 2 * DIAGONAL * attempt->duration;
        double inflow[2] = {0, 0};
        if (!solve_stage(stepper, attempt, t, weight, !stage, inflow))
            return false;
        attempt->inflow[LEFT] += (stage ? 1 : EXTRAPOLATION) * inflow[LEFT];
        attempt->inflow[RIGHT] += (stage ? 1 : EXTRAPOLATION) * inflow[RIGHT];
        if (stage == 0)
            extrapolate_base(stepper);
    }

    struct bounds range = range_with_next(stepper, attempt);
    attempt->low = range.low;
    attempt->high = range.high;
    if (!stepper->rules.fixed)
        attempt->error = estimate_error(stepper, weight) / allowed_error(stepper, range, 1);
    if ((stepper->form & FORM_CONDUCTIVITY_LAW) && stepper->suspect)
        attempt->invalid =
            find_invalid_interval(stepper, attempt->to - margin, allowed_error(stepper, range, 10));
    return attempt->invalid == NO_POINT;
}

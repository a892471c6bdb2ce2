#include "backend/implicit/step.h"

#include <float.h>
#include <string.h>

#include "model/balance.h"

// The first stage covers twice this part of the step, so that both stages have one diagonal.
static const double DIAGONAL = 1 - M_SQRT1_2;
// The second stage starts from w + EXTRAPOLATION * (middle - w).
static const double EXTRAPOLATION = (1 + M_SQRT2) / 2;

// Newton's method stops within this part of the allowed error.
static const double NEWTON_SHARE = 1e-3;
enum { MOST_ITERATIONS = 25 };

bool stepper_create(struct stepper *stepper, const struct problem *problem) {
    struct tridiagonal *system = &stepper->system;
    *system =
        (struct tridiagonal){.points = problem->chain.points, .cyclic = problem->chain.periodic};
    double **arrays[STEPPER_ARRAYS - TERMS_ARRAYS] = {
        &system->forward,       &system->backward, &system->excess,
        &system->inverse_pivot, &system->border,   &stepper->w,
        &stepper->middle,       &stepper->next,    &stepper->start_flow,
        &stepper->start_source, &stepper->base,    &stepper->correction};
    for (int i = 0; i < STEPPER_ARRAYS - TERMS_ARRAYS; i++)
        *arrays[i] = arena_array(problem->arena, (size_t)system->points, sizeof(double));
    return !failed(problem->arena->error) && terms_create(&stepper->terms, problem);
}

double step_margin(double from, double to) {
    return 4 * DBL_EPSILON * fmax(fabs(from), fabs(to));
}

static bool is_held(const struct problem *problem, int side) {
    return problem->chain.ends[side].kind == END_HELD;
}

static void hold_ends(const struct problem *problem, double *w, double t) {
    for (int side = LEFT; side <= RIGHT; side++)
        if (is_held(problem, side))
            w[end_point(problem, side)] = balance_end(problem, LAW_LEFT + side, 0, t);
}

// The largest of the values, as u. NaN is larger than anything.
static double largest_u(const struct problem *problem, const double *values, int64_t *where) {
    double largest = 0;
    for (const struct zone *zone = problem->sampling.zones;
         zone < problem->sampling.zones + problem->sampling.zone_count; zone++) {
        for (int64_t i = zone->points.first; i < zone->points.end; i++) {
            double size = fabs(values[i]) * zone->scale;
            if (!(size <= largest)) {
                largest = isnan(size) ? INFINITY : size;
                *where = i;
            }
        }
    }
    return largest;
}

static void widen_range(const struct problem *problem, const double *w, double *low, double *high) {
    for (const struct zone *zone = problem->sampling.zones;
         zone < problem->sampling.zones + problem->sampling.zone_count; zone++) {
        double least_w = INFINITY;
        double most_w = -INFINITY;
#pragma omp simd reduction(min : least_w) reduction(max : most_w)
        for (int64_t i = zone->points.first; i < zone->points.end; i++) {
            least_w = w[i] < least_w ? w[i] : least_w;
            most_w = w[i] > most_w ? w[i] : most_w;
        }
        *low = fmin(*low, least_w * zone->scale);
        *high = fmax(*high, most_w * zone->scale);
    }
}

static double allowed_error(const struct problem *problem, const struct attempt *attempt,
                            const double *w, double share) {
    double low = attempt->low;
    double high = attempt->high;
    widen_range(problem, w, &low, &high);
    return share * attempt->tolerance * (high - low) +
           64 * DBL_EPSILON * fmax(fabs(low), fabs(high)) + DBL_MIN;
}

// A held point drops out of the system, and its neighbour keeps what it would have passed to it.
static void factor_jacobian(struct stepper *stepper, const double *w, double weight) {
    const struct terms *terms = &stepper->terms;
    struct tridiagonal *system = &stepper->system;
    int64_t last = system->points - 1;
    for (int64_t i = 0; i <= last; i++) {
        double tilt = 0.5 * terms->conductance_slope[i] * (w[i < last ? i + 1 : 0] - w[i]);
        system->forward[i] = weight * (terms->conductance[i] - tilt);
        system->backward[i] = weight * (terms->conductance[i] + tilt);
        system->excess[i] = terms->capacity[i] - weight * terms->source_slope[i];
    }
    system->excess[0] -= weight * terms->inflow_slope[LEFT];
    system->excess[last] -= weight * terms->inflow_slope[RIGHT];
    if (is_held(terms->problem, LEFT)) {
        system->excess[1] += system->backward[0];
        system->forward[0] = system->backward[0] = 0;
    }
    if (is_held(terms->problem, RIGHT)) {
        system->excess[last - 1] += system->forward[last - 1];
        system->forward[last - 1] = system->backward[last - 1] = 0;
    }
    tridiagonal_factor(system);
}

static void solve_for_correction(struct stepper *stepper) {
    for (int side = LEFT; side <= RIGHT; side++)
        if (is_held(stepper->terms.problem, side))
            stepper->correction[end_point(stepper->terms.problem, side)] = 0;
    tridiagonal_solve(&stepper->system, stepper->correction);
}

// `now` and `start` weigh the terms at this state and at the step's start. The two are added
// interval by interval, before differencing: in a long step they are huge and nearly cancel.
static void weigh_nets(struct stepper *stepper, double now, double start) {
    const struct terms *terms = &stepper->terms;
    int64_t last = stepper->system.points - 1;
    double behind = now * terms->flow[last] + start * stepper->start_flow[last];
    for (int64_t i = 0; i <= last; i++) {
        double ahead = now * terms->flow[i] + start * stepper->start_flow[i];
        stepper->correction[i] =
            (ahead - behind) + (now * terms->source[i] + start * stepper->start_source[i]);
        behind = ahead;
    }
    stepper->correction[0] += now * terms->inflow[LEFT] + start * stepper->start_inflow[LEFT];
    stepper->correction[last] += now * terms->inflow[RIGHT] + start * stepper->start_inflow[RIGHT];
}

// What the last linear solve itself let in, so that uptake and total balance to rounding however
// far Newton's method has come. `net` is the weighted net flow into the end's point before it.
static double stage_inflow(const struct stepper *stepper, const double *w, int side, double net,
                           double now, double start) {
    const struct terms *terms = &stepper->terms;
    int64_t point = end_point(terms->problem, side);
    if (!is_held(terms->problem, side))
        return (now * terms->inflow[side] + start * stepper->start_inflow[side]) +
               now * terms->inflow_slope[side] * stepper->correction[point];
    int64_t neighbour = side == LEFT ? 1 : point - 1;
    int64_t interval = least(point, neighbour);
    double slope = terms->conductance[interval] +
                   0.5 * terms->conductance_slope[interval] * (w[neighbour] - w[point]);
    return -net - now * slope * stepper->correction[neighbour];
}

// Solves capacity * (w - base) = now * nets(w, t) + start * nets at the start, for w. A linear
// problem takes a second round too, which clears the first one's rounding from the total.
static bool solve_stage(struct stepper *stepper, struct attempt *attempt, double *w, double t,
                        double now, double start, double inflow[2]) {
    const struct problem *problem = stepper->terms.problem;
    int64_t points = stepper->system.points;
    bool nonlinear =
        (problem->laws[LAW_CONDUCTIVITY].variables | problem->laws[LAW_SOURCE_SLOPE].variables |
         problem->laws[LAW_LEFT_SLOPE].variables | problem->laws[LAW_RIGHT_SLOPE].variables) &
        OF_U;
    hold_ends(problem, w, t);
    for (int iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
        terms_evaluate(&stepper->terms, w, t);
        if (iteration == 0 || nonlinear)
            factor_jacobian(stepper, w, now);
        weigh_nets(stepper, now, start);
        double end_nets[2] = {stepper->correction[0], stepper->correction[points - 1]};
        for (int64_t i = 0; i < points; i++)
            stepper->correction[i] -= stepper->terms.capacity[i] * (w[i] - stepper->base[i]);
        solve_for_correction(stepper);
        for (int side = LEFT; side <= RIGHT; side++)
            inflow[side] = stage_inflow(stepper, w, side, end_nets[side], now, start);
        for (int64_t i = 0; i < points; i++)
            w[i] += stepper->correction[i];
        double size = largest_u(problem, stepper->correction, &attempt->trouble);
        if (isinf(size))
            return false;
        if (iteration > 0 && size <= allowed_error(problem, attempt, w, NEWTON_SHARE))
            return true;
    }
    return false;
}

// The difference from a third-order formula on the same stages, passed through the stage's matrix
// so that stiff parts, which the step damps, do not count as errors many times their size.
static double estimate_error(struct stepper *stepper, struct attempt *attempt, double weight) {
    const struct problem *problem = stepper->terms.problem;
    weigh_nets(stepper, 0, M_SQRT2 * weight);
    for (int64_t i = 0; i < stepper->system.points; i++) {
        double changes = 2 * DIAGONAL * (stepper->next[i] - stepper->base[i]) -
                         (stepper->middle[i] - stepper->w[i]);
        stepper->correction[i] =
            (stepper->correction[i] + stepper->terms.capacity[i] * changes) / (3 * DIAGONAL);
    }
    solve_for_correction(stepper);
    return largest_u(problem, stepper->correction, &attempt->trouble) /
           allowed_error(problem, attempt, stepper->next, 1);
}

bool stepper_attempt(struct stepper *stepper, struct attempt *attempt) {
    const struct problem *problem = stepper->terms.problem;
    size_t bytes = (size_t)stepper->system.points * sizeof(double);
    double margin = step_margin(attempt->from, attempt->to);
    double weight = DIAGONAL * (attempt->to - attempt->from);
    double first_inflow[2];
    attempt->fault = NO_POINT;
    widen_range(problem, stepper->w, &attempt->low, &attempt->high);
    hold_ends(problem, stepper->w, attempt->from + margin);
    terms_evaluate(&stepper->terms, stepper->w, attempt->from + margin);
    memcpy(stepper->start_flow, stepper->terms.flow, bytes);
    memcpy(stepper->start_source, stepper->terms.source, bytes);
    memcpy(stepper->start_inflow, stepper->terms.inflow, sizeof stepper->start_inflow);
    memcpy(stepper->base, stepper->w, bytes);
    memcpy(stepper->middle, stepper->w, bytes);
    if (!solve_stage(stepper, attempt, stepper->middle, attempt->from + 2 * weight, weight, weight,
                     first_inflow))
        return false;
    for (int64_t i = 0; i < stepper->system.points; i++)
        stepper->base[i] += EXTRAPOLATION * (stepper->middle[i] - stepper->w[i]);
    memcpy(stepper->next, stepper->middle, bytes);
    if (!solve_stage(stepper, attempt, stepper->next, attempt->to - margin, weight, 0,
                     attempt->inflow))
        return false;
    for (int side = LEFT; side <= RIGHT; side++)
        attempt->inflow[side] += EXTRAPOLATION * first_inflow[side];
    attempt->error = problem->schedule.fixed ? 0 : estimate_error(stepper, attempt, weight);
    attempt->fault = terms_find_fault(&stepper->terms, stepper->next, attempt->to - margin,
                                      allowed_error(problem, attempt, stepper->next, 10));
    widen_range(problem, stepper->next, &attempt->low, &attempt->high);
    return attempt->fault == NO_POINT;
}

void stepper_accept(struct stepper *stepper, double t) {
    double *old = stepper->w;
    stepper->w = stepper->next;
    stepper->next = old;
    hold_ends(stepper->terms.problem, stepper->w, t);
}

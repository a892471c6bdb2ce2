#include "backend/reference/stage.h"

#include <string.h>

enum { MAX_ITERATIONS = 60 };

// A difference is taken over this part of an unknown's size.
static const double DIFFERENCE = 1e-7;

// Corrections count in what is allowed. They end below the first of these, or below the second if
// they have stopped shrinking.
static const double CONVERGED = 1e-5, STALLED = 0.3;

// In an impulse, what comes in counts as a flow that lasts for this instant. What the rates' other
// terms come to in that time is less than the second.
static const double INSTANT = 1e-100, NEGLIGIBLE = 1e-65;

// A flow depends on so many points on each side of its interval.
static int flow_reach(const struct discrete_operator *op) {
    int reach = op->degree;
    for (int f = 0; f < op->field_count; f++)
        reach = op->fields[f].gradient ? 3 : reach;
    return reach;
}

// Tied points share a row, which then reaches one further.
struct banded stage_matrix(const struct discrete_operator *op, int64_t points) {
    int64_t reach = (int64_t)(flow_reach(op) + op->has_joints) * (1 + op->is_ring);
    return (struct banded){points * op->field_count, .reach = (reach + 1) * op->field_count - 1};
}

// A ring's points are taken from both ends in turn, which keeps its matrix banded.
static int64_t column_of(const struct solver *solver, int64_t point, int f) {
    int64_t points = solver->run.member->points;
    if (solver->run.op->is_ring)
        point = 2 * point < points ? 2 * point : 2 * (points - point) - 1;
    return plain_index(&solver->run, point, f);
}

static bool is_held(const struct solver *solver, int f, int64_t point) {
    return (point == 0 && solver->now.held[f][LEFT]) ||
           (point == solver->run.member->points - 1 && solver->now.held[f][RIGHT]);
}

// The row that has a point's balance, or -1. The own row of a held or tied point has its condition.
static int64_t balance_row(const struct solver *solver, int f, int64_t point) {
    if (point < 0 || is_held(solver, f, point))
        return -1;
    const struct member *member = solver->run.member;
    return column_of(solver, is_tied(member, f, point) ? point_after(member, point) : point, f);
}

static double tie_of(const struct solver *solver, int f, int64_t point) {
    const struct member *member = solver->run.member;
    return partition_at(member, f, point) / partition_at(member, f, point_after(member, point));
}

wide stage_storage(const struct solver *solver, const wide *gains, int f, int64_t point) {
    const struct integration *run = &solver->run;
    wide sum = 0;
    for (int g = 0; g < run->op->field_count; g++)
        if (is_summed(run->op, f, g))
            sum += (wide)multiple_of(run->op, run->member, f, g) * mass_of(run->member, g, point) *
                   gains[plain_index(run, point, g)];
    return sum;
}

void stage_find_scales(struct solver *solver, double multiple) {
    struct integration *run = &solver->run;
    int fields = run->op->field_count;
    reset_scales(run);
    for (int n = 0; n < unknown_count(run->op); n++) {
        struct bounds now = {INFINITY, -INFINITY};
        for (int64_t point = 0; point < (n < fields ? run->member->points : 1); point++) {
            double value = (double)(n < fields ? solver->now.u[plain_index(run, point, n)]
                                               : solver->now.states[n - fields]);
            now = bounds_with(now, (struct bounds){value, value});
        }
        note_range(run, n, now);
    }
    set_allowed(run, multiple);
}

static double body_series(const struct solver *solver, int f, int which) {
    const struct member *member = solver->run.member;
    wide sum = which == SERIES_MIN ? INFINITY : (which == SERIES_MAX ? -INFINITY : 0);
    for (int64_t point = 0; point < member->points; point++) {
        int64_t i = plain_index(&solver->run, point, f);
        wide u = solver->now.u[i];
        if (which <= SERIES_MAX && has_elements(&solver->run) &&
            point % (degree_of(&solver->run) + 1) == 0) {
            struct polynomial polynomial = plain_polynomial(&solver->now, f, point);
            double sign = which == SERIES_MIN ? -1 : 1;
            u = sign * polynomial_peak(&polynomial, sign, -INFINITY);
        }
        if (which <= SERIES_MAX)
            sum = which == SERIES_MIN ? fminl(sum, u) : fmaxl(sum, u);
        else if (which == SERIES_MEAN)
            sum += u * cell_at(member, point).volume / member->volume;
        else
            sum += mass_of(member, f, point) * (solver->run.op->fields[f].enthalpy
                                                    ? solver->enthalpy[i] + solver->gained.fields[i]
                                                    : u);
    }
    return (double)sum;
}

static double probe_flow(const struct solver *solver, int f, int64_t interval) {
    const struct integration *run = &solver->run;
    if (!run->op->is_ring && (interval < 0 || interval == run->member->points - 1))
        return (double)(interval < 0 ? solver->flows[f][LEFT] : -solver->flows[f][RIGHT]);
    return (double)plain_flow(&solver->now, f, interval);
}

static double element_probe(const struct solver *solver, int f, const struct probe_weights *probe,
                            bool of_flux) {
    wide sum = 0;
    for (int n = 0; n <= solver->run.op->degree + of_flux; n++)
        if (!of_flux)
            sum +=
                probe->of_nodes[n] * solver->now.u[plain_index(&solver->run, probe->point + n, f)];
        else if (probe->of_flows[n] != 0)
            sum += probe->of_flows[n] * probe_flow(solver, f, probe->point + n - 1);
    return (double)sum;
}

double stage_series(const struct solver *solver, int number) {
    const struct integration *run = &solver->run;
    int f = number / series_per_field(run->op->probe_count);
    int which = number % series_per_field(run->op->probe_count);
    int side = (which - SERIES_INFLOW) % 2;
    if (which <= SERIES_TOTAL)
        return body_series(solver, f, which);
    if (which < SERIES_STEPS && !is_open(&run->op->fields[f].ends[side]))
        return 0;
    if (which < SERIES_UPTAKE)
        return (double)(solver->flows[f][side] / run->member->areas[side]);
    if (which < SERIES_PROBES)
        return which == SERIES_STEPS
                   ? 0
                   : (double)(run->ends[f][side].uptake + solver->gained.ends[f][side]);
    const struct probe_weights *probe = probe_of(run->member, (which - SERIES_PROBES) / 2);
    if (has_elements(run))
        return element_probe(solver, f, probe, series_is_flux(which));
    if (series_is_flux(which))
        return probe_flux(probe, probe_flow(solver, f, probe->point + probe->intervals[0]),
                          probe_flow(solver, f, probe->point + probe->intervals[1]));
    return probe_value(probe, (double)solver->now.u[plain_index(run, probe->point, f)],
                       (double)solver->now.u[plain_index(run, probe->point + 1, f)]);
}

void stage_find_inputs(struct solver *solver) {
    const struct discrete_operator *op = solver->run.op;
    for (int i = 0; i < operator_inputs(op); i++)
        solver->inputs[i] = i < op->state_count
                                ? (double)solver->now.states[i]
                                : stage_series(solver, op->watched_series[i - op->state_count]);
}

double stage_rate(const struct solver *solver, int k) {
    const struct discrete_operator *op = solver->run.op;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(&solver->run, op->field_count + k, others);
    for (int i = 0; i < operator_inputs(op); i++)
        inputs_among(op, others)[i] = fixed_at(
            i < op->state_count ? shown_state(op, i, solver->inputs[i]) : solver->inputs[i]);
    return function_value(&functions, FUNCTION_SOURCE, 0, inputs_among(op, others)[k].range.low,
                          solver->now.t);
}

// A term of the balances. It comes into one point, and may leave another.
struct plain_term {
    wide (*value)(const struct plain_state *state, int f, int64_t point);
    int f;
    int64_t point;
    struct span offsets; // Of the points that it depends on.
    int64_t enters, leaves;
};

static wide given_inflow(const struct plain_state *state, int f, int64_t point) {
    int side = point > 0;
    return state->run->member->areas[side] * plain_at_end(state, f, FUNCTION_LEFT + side, side);
}

static void add_entry(const struct solver *solver, int64_t row, int64_t column, wide entry) {
    if (row >= 0)
        *banded_at(&solver->matrix, row, column) += entry;
}

// The slope of a term, which now has this value, over a change of one u.
static wide difference_of(const struct solver *solver, const struct plain_term *term, wide value,
                          wide *u, double change) {
    wide kept = *u;
    *u = (double)kept + change;
    wide slope = (term->value(&solver->now, term->f, term->point) - value) / (*u - kept);
    *u = kept;
    return slope;
}

// Adds weight * term to the right-hand sides, and if asked takes its derivatives from the matrix.
// An unknown that is exactly 0 has nothing to grow from.
static void add_term(struct solver *solver, struct plain_term term, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int64_t rows[] = {balance_row(solver, term.f, term.enters),
                      balance_row(solver, term.f, term.leaves)};
    wide value = term.value(&solver->now, term.f, term.point);
    for (int n = 0; n < 2; n++)
        if (rows[n] >= 0)
            solver->sides[rows[n]] += (n == 0 ? 1 : -1) * solver->weight * value;
    int64_t count =
        min64(span_size(term.offsets), run->op->is_ring ? run->member->points : INT32_MAX);
    for (int64_t i = 0; with_derivatives && i < count * run->op->field_count; i++) {
        int g = (int)(i % run->op->field_count);
        int64_t point =
            plain_neighbour(run, term.point, (int)(term.offsets.first + i / run->op->field_count));
        if (point < 0)
            continue;
        wide *u = &solver->now.u[plain_index(run, point, g)];
        wide kept = *u;
        const struct error_scale *scale = &run->scales[g];
        double size =
            fmax(fabs((double)kept), DIFFERENCE * scale->allowed / run->control->tolerance);
        wide derivative = difference_of(solver, &term, value, u, fmax(DIFFERENCE * size, 1e-150));
        if (term.leaves < 0) { // A source may jump just beside u, on one side.
            wide other = difference_of(solver, &term, value, u, -fmax(DIFFERENCE * size, 1e-150));
            derivative = fabsl(other) < 0.5 * fabsl(derivative) && kept != 0 ? other : derivative;
        }
        if (!isfinite(derivative) ||
            (term.leaves < 0 && g == term.f && kept == 0 && derivative > 0 && run->op->may_branch))
            continue;
        for (int n = 0; n < 2; n++)
            add_entry(solver, rows[n], column_of(solver, point, g),
                      (n == 0 ? -1 : 1) * solver->weight * derivative);
    }
}

static void add_storage(struct solver *solver, int f, int64_t point, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int64_t row = balance_row(solver, f, point);
    if (row >= 0)
        solver->sides[row] += solver->known.fields[plain_index(run, point, f)] -
                              stage_storage(solver, solver->gained.fields, f, point);
    for (int g = 0; with_derivatives && g < run->op->field_count; g++) {
        wide u = solver->now.u[plain_index(run, point, g)];
        if (is_summed(run->op, f, g))
            add_entry(solver, row, column_of(solver, point, g),
                      (wide)multiple_of(run->op, run->member, f, g) *
                          mass_of(run->member, g, point) *
                          plain_storage(run, g, point, u, u).capacity);
    }
}

static void add_condition(struct solver *solver, int f, int64_t point, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int64_t row = column_of(solver, point, f);
    int64_t after = point_after(run->member, point);
    bool is_tie = !is_held(solver, f, point);
    wide wanted = is_tie ? tie_of(solver, f, point) * solver->now.u[plain_index(run, after, f)]
                         : plain_at_end(&solver->now, f, FUNCTION_VALUE + (point > 0), point > 0);
    solver->sides[row] = wanted - solver->now.u[plain_index(run, point, f)];
    if (with_derivatives)
        add_entry(solver, row, row, 1);
    if (with_derivatives && is_tie)
        add_entry(solver, row, column_of(solver, after, f), -tie_of(solver, f, point));
}

// Of the points that the flow after a point depends on.
static struct span flow_offsets(const struct integration *run, int64_t point) {
    int reach = flow_reach(run->op);
    if (!has_elements(run) || width_after(run->member, point) == 0)
        return (struct span){1 - reach, 1 + reach};
    return span_shift((struct span){0, reach + 1}, -(point % (reach + 1)));
}

// Sets the right-hand sides, and if asked factors the matrix.
static void assemble(struct solver *solver, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int reach = flow_reach(run->op);
    memset(solver->sides, 0, (size_t)plain_values(solver) * sizeof(wide));
    if (with_derivatives)
        memset(solver->matrix.entries, 0, (size_t)banded_size(&solver->matrix) * sizeof(wide));
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        int64_t point = i / run->op->field_count;
        int64_t after = plain_neighbour(run, point, 1);
        add_storage(solver, f, point, with_derivatives);
        if (balance_row(solver, f, point) != column_of(solver, point, f))
            add_condition(solver, f, point, with_derivatives);
        if (solver->weight == 0)
            continue;
        add_term(solver, (struct plain_term){plain_source, f, point, {0, 1}, point, -1},
                 with_derivatives);
        if (after >= 0 && run->op->fields[f].is_mobile)
            add_term(
                solver,
                (struct plain_term){plain_flow, f, point, flow_offsets(run, point), after, point},
                with_derivatives);
        if ((point == 0 || after < 0) && run->op->fields[f].ends[point > 0].flux)
            add_term(solver,
                     (struct plain_term){given_inflow, f, point, {1 - reach, reach}, point, -1},
                     with_derivatives);
    }
    if (with_derivatives)
        solver->has_negative_pivot = banded_factor(&solver->matrix);
}

// Solves for `correction`, and returns its size.
static double solve_correction(struct solver *solver) {
    const struct integration *run = &solver->run;
    double size = 0;
    banded_solve(&solver->matrix, solver->sides);
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        solver->correction[i] = solver->sides[column_of(solver, i / run->op->field_count, f)];
        size = isfinite(solver->correction[i])
                   ? fmax(size, (double)fminl(UNBOUNDED,
                                              fabsl(solver->correction[i]) * run->scales[f].weight))
                   : INFINITY;
    }
    return size;
}

// Moves from `before` by the correction. It is Y that takes it, so that an iterate cannot
// leap over a melting range, except at a point whose u has a condition.
static bool apply_correction(struct solver *solver) {
    const struct integration *run = &solver->run;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        int64_t point = i / run->op->field_count;
        wide *u = &solver->now.u[i];
        wide change = solver->correction[i];
        struct plain_storage storage =
            plain_storage(run, f, point, solver->start[i], solver->before[i]);
        *u = solver->before[i] + change;
        solver->gained.fields[i] = storage.gain + storage.capacity * change;
        if (is_held(solver, f, point))
            solver->gained.fields[i] = plain_storage(run, f, point, solver->start[i], *u).gain;
        else if (run->op->fields[f].enthalpy)
            *u = plain_invert(run, f, point, solver->start[i], solver->gained.fields[i], *u);
        if (isnan(*u) && run->op->fields[f].enthalpy) {
            solver->invalid = (struct fault){solver->now.t, point, FAULT_CAPACITY, .unknown = (short)f};
            return false;
        }
    }
    return true;
}

// What Newton's method has left of the balances of the points for which this held end is nearest.
static wide leftover(const struct solver *solver, int f, int side) {
    int64_t points = solver->run.member->points;
    wide sum = 0;
    for (int64_t point = 0; point < points; point++)
        if (balance_row(solver, f, point) == column_of(solver, point, f) &&
            (!solver->now.held[f][!side] || (2 * point >= points) == side))
            sum += solver->sides[column_of(solver, point, f)];
    return sum;
}

// What comes in at a held end is what its point's balance lacks. It also makes up for the leftover,
// so that the total balances to rounding.
static void find_inflows(struct solver *solver) {
    const struct integration *run = &solver->run;
    assemble(solver, false);
    for (int f = 0; f < run->op->field_count; f++)
        for (int side = LEFT; side <= RIGHT; side++) {
            int64_t point = end_point(run->member, side);
            wide amount = 0;
            if (solver->now.held[f][side])
                amount =
                    stage_storage(solver, solver->gained.fields, f, point) -
                    solver->known.fields[plain_index(run, point, f)] - leftover(solver, f, side) -
                    (solver->weight != 0 ? solver->weight * plain_gain(&solver->now, f, point) : 0);
            else if (run->op->fields[f].ends[side].flux && solver->weight != 0)
                amount = solver->weight * given_inflow(&solver->now, f, point);
            solver->flows[f][side] = amount / (solver->weight != 0 ? solver->weight : INSTANT);
            solver->gained.ends[f][side] = solver->known.ends[f][side] + amount;
        }
}

// For the states as they are. If a correction grows, only a part of the one before is taken.
static bool solve_fields(struct solver *solver) {
    size_t bytes = (size_t)plain_values(solver) * sizeof(wide);
    double before = INFINITY;
    bool is_slow = true;
    for (int iteration = 0; iteration < MAX_ITERATIONS; iteration++) {
        assemble(solver, is_slow);
        memcpy(solver->last_correction, solver->correction, bytes);
        double size = solve_correction(solver);
        if (iteration > 1 && size > STALLED && !(size < DIVERGING * before)) {
            for (int64_t i = 0; i < plain_values(solver); i++)
                solver->correction[i] = solver->last_correction[i] / 2;
            size = before = INFINITY;
        } else if (size == INFINITY) {
            return false;
        } else {
            memcpy(solver->before, solver->now.u, bytes);
        }
        if (!apply_correction(solver))
            return false;
        stage_find_scales(solver, 1);
        if (size <= CONVERGED || (size <= STALLED && size >= 0.5 * before && is_slow)) {
            find_inflows(solver);
            return true;
        }
        is_slow = !(size < SLOW_CONTRACTION * before) || size > 1 / solver->run.control->tolerance;
        before = size;
    }
    return false;
}

// Solves for the fields, and gives what the states' equations then lack.
static bool find_state_residuals(struct solver *solver, wide residuals[MAX_STATES]) {
    const struct integration *run = &solver->run;
    for (int k = 0; k < run->op->state_count; k++)
        solver->now.states[k] = run->states[k] + solver->gained.states[k];
    if (!solve_fields(solver))
        return false;
    stage_find_inputs(solver);
    for (int k = 0; k < run->op->state_count; k++) {
        wide gain = (solver->weight != 0 ? solver->weight : INSTANT) * stage_rate(solver, k);
        if (solver->weight == 0 && !(fabsl(gain) > NEGLIGIBLE && isfinite(gain)))
            gain = 0;
        residuals[k] = solver->known.states[k] + gain - solver->gained.states[k];
        if (!isfinite(residuals[k]))
            return false;
    }
    return true;
}

static void solve_states(const struct solver *solver, wide sides[MAX_STATES]) {
    wide entries[MAX_STATES * (2 * MAX_STATES + 1)] = {0};
    int count = solver->run.op->state_count;
    const struct banded matrix = {count, count, entries};
    for (int i = 0; i < count * count; i++)
        *banded_at(&matrix, i / count, i % count) = solver->state_matrix[i / count][i % count];
    banded_factor(&matrix);
    banded_solve(&matrix, sides);
}

// The nested solves are less exact than a term, so their differences are wider.
static bool differentiate_states(struct solver *solver, const wide residuals[MAX_STATES]) {
    const struct integration *run = &solver->run;
    for (int k = 0; k < run->op->state_count; k++) {
        wide moved[MAX_STATES];
        wide size = fmaxl(fabsl(solver->now.states[k]), fabsl(solver->gained.states[k]));
        wide difference = 100 * DIFFERENCE * (size > 0 ? size : fmaxl(fabsl(residuals[k]), 1e-150));
        solver->gained.states[k] += difference;
        if (!find_state_residuals(solver, moved))
            return false;
        solver->gained.states[k] -= difference;
        for (int n = 0; n < run->op->state_count; n++)
            solver->state_matrix[n][k] = (residuals[n] - moved[n]) / difference;
    }
    return true;
}

// A state under a root does not pass 0 in one correction.
bool stage_solve(struct solver *solver) {
    const struct integration *run = &solver->run;
    int count = run->op->state_count;
    double before = INFINITY;
    wide residuals[MAX_STATES];
    bool is_solved = find_state_residuals(solver, residuals);
    for (int iteration = 0; is_solved && count > 0; iteration++) {
        if (iteration == MAX_ITERATIONS || !differentiate_states(solver, residuals))
            return false;
        solve_states(solver, residuals);
        wide corrections[MAX_STATES];
        for (int k = 0; k < count; k++) {
            wide value = run->states[k] + solver->gained.states[k];
            bool passes_zero = run->op->is_rooted[k] &&
                               value > run->scales[run->op->field_count + k].allowed &&
                               value + residuals[k] < 0;
            solver->gained.states[k] += corrections[k] = passes_zero ? -0.9 * value : residuals[k];
        }
        is_solved = find_state_residuals(solver, residuals);
        double size = 0;
        for (int k = 0; k < count; k++)
            size = fmax(size,
                        (double)fminl(UNBOUNDED, fabsl(corrections[k]) *
                                                     run->scales[run->op->field_count + k].weight));
        if (size <= 100 * CONVERGED || (size <= STALLED && size >= 0.5 * before))
            break;
        before = size;
    }
    return is_solved;
}

void stage_filter(struct solver *solver, struct amounts *change) {
    const struct integration *run = &solver->run;
    memset(solver->sides, 0, (size_t)plain_values(solver) * sizeof(wide));
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        int64_t row = balance_row(solver, f, i / run->op->field_count);
        if (row >= 0)
            solver->sides[row] +=
                stage_storage(solver, change->fields, f, i / run->op->field_count);
    }
    solve_correction(solver);
    for (int64_t i = 0; i < plain_values(solver); i++)
        change->fields[i] =
            solver->correction[i] * plain_storage(run, (int)(i % run->op->field_count),
                                                  i / run->op->field_count, solver->now.u[i],
                                                  solver->now.u[i])
                                        .capacity;
    solve_states(solver, change->states);
}

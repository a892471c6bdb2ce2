#include "backend/reference/stage.h"

#include "numerics/physics.h"

#include <string.h>

// A difference is taken over this part of an unknown's size.
static const double DIFFERENCE = 1e-7;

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

// Whether a point shares its balance with the next.
static bool is_joined(const struct solver *solver, int f, int64_t point) {
    const struct member *member = solver->run.member;
    return is_tied(member, f, point) ||
           given_at(member, field_coefficient(f, GIVEN_JOINT), point) == INFINITY;
}

// The row that has a point's balance, or -1. The own row of a held or tied point has its condition.
static int64_t balance_row(const struct solver *solver, int f, int64_t point) {
    if (point < 0 || is_held(solver, f, point))
        return -1;
    const struct member *member = solver->run.member;
    return column_of(solver, is_joined(solver, f, point) ? point_after(member, point) : point, f);
}

static double tie_of(const struct solver *solver, int f, int64_t point) {
    const struct member *member = solver->run.member;
    return partition_at(member, f, point) / partition_at(member, f, point_after(member, point));
}

wide stage_storage(const struct solver *solver, const wide *gains, int f, int64_t point) {
    const struct integration *run = &solver->run;
    wide sum = 0;
    if (run->op->fields[f].start_rate)
        return plain_mass(&solver->now, f, point) * gains[plain_index(run, point, f)];
    for (int g = 0; g < run->op->field_count; g++)
        if (is_summed(run->op, f, g))
            sum += (wide)multiple_of(run->op, run->member, f, g) * mass_of(run->member, g, point) *
                   gains[plain_index(run, point, g)];
    return sum;
}

// What a point has stored beyond what the earlier stages fix.
static wide storage_excess(const struct solver *solver, int f, int64_t point) {
    wide known = solver->run.op->fields[f].start_rate
                     ? stage_storage(solver, solver->known.fields, f, point)
                     : solver->known.fields[plain_index(&solver->run, point, f)];
    return stage_storage(solver, solver->gained.fields, f, point) - known;
}

// Makes `gained` that of `now`, for the fields whose u does not follow from it.
static void follow_values(struct solver *solver) {
    const struct integration *run = &solver->run;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        solver->gained.values[i] = solver->now.u[i] - solver->start[i];
        if (run->op->fields[f].amounts)
            solver->gained.fields[i] =
                plain_amount(&solver->now, f, i / run->op->field_count).value - solver->kept[i];
    }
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

// Takes the derivatives of factor * term from the matrix. The term is added to the first row, and
// taken from the second. An unknown that is exactly 0 has nothing to grow from.
static void add_derivatives(struct solver *solver, struct plain_term term, const int64_t rows[2],
                            wide factor) {
    const struct integration *run = &solver->run;
    wide value = term.value(&solver->now, term.f, term.point);
    int64_t count =
        min64(span_size(term.offsets), run->op->is_ring ? run->member->points : INT32_MAX);
    for (int64_t i = 0; i < count * run->op->field_count; i++) {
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
        if (!isfinite(derivative) || (factor > 0 && term.leaves < 0 && g == term.f && kept == 0 &&
                                      derivative > 0 && run->op->may_branch))
            continue;
        for (int n = 0; n < 2; n++)
            add_entry(solver, rows[n], column_of(solver, point, g),
                      (n == 0 ? -1 : 1) * factor * derivative);
    }
}

// Adds weight * term to the right-hand sides, and if asked to the matrix.
static void add_term(struct solver *solver, struct plain_term term, bool with_derivatives) {
    int64_t rows[] = {balance_row(solver, term.f, term.enters),
                      balance_row(solver, term.f, term.leaves)};
    wide value = term.value(&solver->now, term.f, term.point);
    for (int n = 0; n < 2; n++)
        if (rows[n] >= 0)
            solver->sides[rows[n]] += (n == 0 ? 1 : -1) * solver->weight * value;
    if (with_derivatives)
        add_derivatives(solver, term, rows, solver->weight);
}

// Of the points that a source or a storage depends on.
static struct span point_offsets(const struct integration *run, int64_t point) {
    int degree = run->op->degree;
    if (!run->op->has_point_gradients)
        return (struct span){0, 1};
    return degree == 1 ? (struct span){-1, 2}
                       : span_shift((struct span){0, degree + 1}, -(point % (degree + 1)));
}

static wide amount_in_cell(const struct plain_state *state, int f, int64_t point) {
    return (wide)mass_of(state->run->member, f, point) * plain_amount(state, f, point).value;
}

static void add_storage(struct solver *solver, int f, int64_t point, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int64_t row = balance_row(solver, f, point);
    if (row >= 0)
        solver->sides[row] -= storage_excess(solver, f, point);
    if (with_derivatives && run->op->fields[f].amounts)
        add_derivatives(
            solver,
            (struct plain_term){amount_in_cell, f, point, point_offsets(run, point), point, -1},
            (int64_t[]){row, -1}, -1);
    for (int g = 0; with_derivatives && !run->op->fields[f].amounts && g < run->op->field_count;
         g++)
        if (is_summed(run->op, f, g))
            add_entry(solver, row, column_of(solver, point, g),
                      (wide)multiple_of(run->op, run->member, f, g) *
                          plain_mass(&solver->now, g, point));
}

static void add_condition(struct solver *solver, int f, int64_t point, bool with_derivatives) {
    const struct integration *run = &solver->run;
    int64_t row = column_of(solver, point, f);
    int64_t after = point_after(run->member, point);
    bool is_tie = !is_held(solver, f, point);
    if (is_tie && !is_tied(run->member, f, point)) {
        solver->sides[row] = -plain_gap(&solver->now, f, point);
        if (with_derivatives)
            add_derivatives(solver, (struct plain_term){plain_gap, f, point, {0, 2}, point, after},
                            (int64_t[]){row, -1}, -1);
        return;
    }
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
    follow_values(solver);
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
        add_term(solver,
                 (struct plain_term){plain_source, f, point, point_offsets(run, point), point, -1},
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

// A correction must not leap from where the storage is flat far into where it is steep. This is the
// part of it that stores twice what its slope says, or that goes just beyond the flat range.
static wide tolerable_part(struct solver *solver, int f, int64_t point, wide change) {
    enum { HALVINGS = 40 };
    static const double JUST_BEYOND = 1e-6;
    wide *u = &solver->now.u[plain_index(&solver->run, point, f)];
    wide from = *u = solver->before[plain_index(&solver->run, point, f)];
    struct term start = plain_amount(&solver->now, f, point);
    *u = from + change;
    double whole = fabs(plain_amount(&solver->now, f, point).value - start.value);
    double most =
        fmax(2 * fabs(finite_or_zero(start.derivative) * (double)change), JUST_BEYOND * whole) +
        rounding_margin(start.value, start.value);
    struct bounds part = {0, 1};
    for (int n = 0; whole > most && n < HALVINGS; n++) {
        double middle = 0.5 * (part.low + part.high);
        *u = from + middle * change;
        *(fabs(plain_amount(&solver->now, f, point).value - start.value) > most ? &part.high
                                                                                : &part.low) =
            middle;
    }
    return part.high;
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
        if (run->op->fields[f].amounts && run->op->fields[f].melts && !is_held(solver, f, point))
            change *= tolerable_part(solver, f, point, change);
        struct plain_storage storage =
            plain_storage(run, f, point, solver->start[i], solver->before[i]);
        *u = solver->before[i] + change;
        solver->gained.fields[i] = storage.gain + storage.capacity * change;
        if (is_held(solver, f, point))
            solver->gained.fields[i] = plain_storage(run, f, point, solver->start[i], *u).gain;
        else if (run->op->fields[f].enthalpy)
            *u = plain_invert(run, f, point, solver->start[i], solver->gained.fields[i], *u);
        if (isnan(*u) && run->op->fields[f].enthalpy) {
            solver->invalid =
                (struct fault){solver->now.t, point, FAULT_CAPACITY, .unknown = (short)f};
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
                    storage_excess(solver, f, point) - leftover(solver, f, side) -
                    (solver->weight != 0 ? solver->weight * plain_gain(&solver->now, f, point) : 0);
            else if (run->op->fields[f].ends[side].flux && solver->weight != 0)
                amount = solver->weight * given_inflow(&solver->now, f, point);
            solver->flows[f][side] =
                amount / (solver->weight != 0 ? solver->weight : PLAIN_INSTANT);
            solver->gained.ends[f][side] = solver->known.ends[f][side] + amount;
        }
}

// For the states as they are. If a correction grows, only a part of the one before is taken.
bool stage_solve_fields(struct solver *solver) {
    size_t bytes = (size_t)plain_values(solver) * sizeof(wide);
    double before = INFINITY;
    bool is_slow = true;
    for (int iteration = 0; iteration < PLAIN_ITERATIONS; iteration++) {
        assemble(solver, is_slow);
        memcpy(solver->last_correction, solver->correction, bytes);
        double size = solve_correction(solver);
        if (iteration > 1 && size > PLAIN_STALLED && !(size < DIVERGING * before)) {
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
        if (size <= PLAIN_CONVERGED || (size <= PLAIN_STALLED && size >= 0.5 * before && is_slow)) {
            find_inflows(solver);
            return true;
        }
        is_slow = !(size < SLOW_CONTRACTION * before) || size > 1 / solver->run.control->tolerance;
        before = size;
    }
    return false;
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
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % run->op->field_count);
        int64_t point = i / run->op->field_count;
        double slope =
            run->op->fields[f].amounts
                ? finite_or_zero(plain_amount(&solver->now, f, point).derivative)
                : plain_storage(run, f, point, solver->now.u[i], solver->now.u[i]).capacity;
        change->values[i] = solver->correction[i];
        change->fields[i] = solver->correction[i] * slope;
    }
    for (int k = 0; k < run->op->state_count; k++)
        change->states[k] = is_algebraic(run->op->state_kinds[k]) ? 0 : change->states[k];
    stage_solve_states(solver, change->states);
}

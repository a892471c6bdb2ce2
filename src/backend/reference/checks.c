#include "backend/reference/checks.h"

#include "numerics/integrate/features.h"

struct bounds plain_input_range(const struct solver *solver, int input) {
    double changes[MAX_STAGES];
    for (int stage = 0; stage < MAX_STAGES; stage++)
        changes[stage] = solver->stage_inputs[stage][input] - solver->stage_inputs[0][input];
    return path_through(&solver->run.control->scheme, solver->stage_inputs[0][input], changes);
}

static bool conducts(const struct solver *solver, int f, int64_t point) {
    const struct integration *run = &solver->run;
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(run, f, others);
    bool is_valid = width_after(run->member, point) == 0 ||
                    run->op->fields[f].conductivity_form == CONDUCTIVITY_GIVEN;
    for (int sign = -1; sign <= 1 && !is_valid; sign++) {
        plain_others(&solver->now, point, true, others);
        double u = other_at(others, field_variable(f))->range.low;
        for (int g = 0; g < run->op->field_count; g++)
            other_at(others, field_variable(g))->range.low += sign * 10 * run->scales[g].allowed;
        is_valid = conductivity_is_valid(&functions, cell_at(run->member, point).midpoint, u,
                                         solver->now.t, 10 * run->scales[f].allowed);
    }
    return is_valid;
}

// The slope of the flux by u.
static double plain_speed_at_end(const struct solver *solver, int f, int side) {
    int64_t point = end_point(solver->run.member, side);
    struct variation others[OTHER_ROOM];
    const struct functions functions = table_of(&solver->run, f, others);
    plain_others(&solver->now, point - side, true, others);
    return function_at(&functions, FUNCTION_FLUX, cell_at(solver->run.member, point).x,
                       (double)solver->now.u[plain_index(&solver->run, point, f)], solver->now.t)
        .derivative;
}

static bool flows_back(const struct solver *solver, int f, int side) {
    const struct member *member = solver->run.member;
    const struct field_terms *field = &solver->run.op->fields[f];
    if (!field->ends[side].is_outflow || solver->now.held[f][side])
        return false;
    double velocity =
        field->has_given_velocity
            ? given_at(member, field_coefficient(f, GIVEN_VELOCITY), side * (member->points - 2))
            : plain_at_end(&solver->now, f, FUNCTION_VELOCITY, side);
    velocity += plain_speed_at_end(solver, f, side);
    return (side == LEFT ? velocity : -velocity) > member->slight_velocity[side];
}

bool plain_result_is_valid(struct solver *solver) {
    const struct integration *run = &solver->run;
    const struct discrete_operator *op = run->op;
    bool may_dive = run->control->fixed && op->may_branch;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = (int)(i % op->field_count);
        int64_t point = i / op->field_count;
        bool is_end = point == 0 || point == run->member->points - 1;
        if (!conducts(solver, f, point))
            solver->invalid =
                (struct fault){solver->now.t, point, FAULT_CONDUCTIVITY, .unknown = (short)f};
        else if (op->fields[f].storage_form >= STORAGE_BY_RATE &&
                 plain_mass(&solver->now, f, point) < 0)
            solver->invalid =
                (struct fault){solver->now.t, point, FAULT_CAPACITY, .unknown = (short)f};
        else if (is_end && flows_back(solver, f, point > 0))
            solver->invalid =
                (struct fault){solver->now.t, point, FAULT_BACKFLOW, .unknown = (short)f};
        if (solver->invalid.kind != FAULT_NONE ||
            (may_dive && dives(run, f, (double)solver->start[i], (double)solver->now.u[i])))
            return false;
    }
    for (int k = 0; k < op->state_count; k++)
        if ((op->may_branch && solver->now.states[k] != 0 && op->state_count == 1 &&
             solver->state_matrix[k][k] < 0) ||
            (may_dive &&
             dives(run, op->field_count + k, run->states[k], (double)solver->now.states[k])))
            return false;
    return !(op->may_branch && solver->has_negative_pivot &&
             (run->control->fixed || op->field_count == 1));
}

// Of a field with an enthalpy, only the first and the last u are known.
static struct bounds point_path(const struct solver *solver, int f, int64_t point) {
    const struct scheme *scheme = &solver->run.control->scheme;
    int64_t i = plain_index(&solver->run, point, f);
    double changes[MAX_STAGES] = {0};
    if (solver->run.op->fields[f].enthalpy)
        return bounds_between((double)solver->start[i], (double)solver->now.u[i]);
    for (int stage = 1; stage < scheme->tableau.stages; stage++)
        changes[stage] = (double)solver->increments[stage].values[i];
    return path_through(scheme, (double)solver->start[i], changes);
}

static struct variation variation_over(struct bounds range, double least_change) {
    return (struct variation){range,
                              range.high - range.low > least_change ? range.high - range.low : 0};
}

// How all that a function may use has varied during the step, at a point or in an interval.
static void vary(const struct solver *solver, int64_t point, bool of_interval,
                 struct variation *others) {
    const struct discrete_operator *op = solver->run.op;
    struct plain_state before = solver->now;
    struct variation earlier[OTHER_ROOM];
    before.u = solver->start;
    plain_others(&before, point, of_interval, earlier);
    plain_others(&solver->now, point, of_interval, others);
    for (int n = 0; n < 2 * op->field_count; n++)
        others[n] =
            variation_over(n < op->field_count && !of_interval
                               ? point_path(solver, n, point)
                               : bounds_between(earlier[n].range.low, others[n].range.low),
                           n < op->field_count ? TINY_PART * solver->run.scales[n].allowed : 0);
    for (int i = 0; op->state_count > 0 && i < operator_inputs(op); i++)
        if (i >= op->state_count || !is_of_mesh(op, i))
            inputs_among(op, others)[i] = variation_over(plain_input_range(solver, i), 0);
}

// The change of an unknown that one function's roughness may have made at a point.
static double rough_change_at(const struct solver *solver, const struct trial_step *trial,
                              int unknown, int64_t point, struct inspection *inspection,
                              struct variation *others) {
    const struct integration *run = &solver->run;
    int which = inspection->which;
    struct cell cell = cell_at(run->member, point);
    double x = is_on_intervals(which) ? cell.midpoint : given_at(run->member, GIVEN_PEAK, point);
    if (is_at_joint(which)) {
        if (given_at(run->member, field_coefficient(unknown, GIVEN_JOINT), point) == 0)
            return 0;
        x = cell.x;
        point = which == FUNCTION_POTENTIAL + AHEAD ? point_after(run->member, point) : point;
    }
    vary(solver, point, is_on_intervals(which), others);
    struct bounds path = other_at(others, unknown_variable(run->op, unknown))->range;
    double weight = is_at_end(which) ? run->member->areas[side_of(which)] : cell.volume;
    double mass = weight;
    double u = path.high;
    if (unknown < run->op->field_count) {
        u = (double)solver->now.u[plain_index(run, point, unknown)];
        mass = plain_mass(&solver->now, unknown, point);
    }
    if (is_solved_for(run->op, unknown, which))
        path = (struct bounds){u, u};
    if (which == FUNCTION_STORAGE)
        weight *= storing_weight(run->op->fields[unknown].storage_form == STORAGE_BY_RATE,
                                 u - (double)solver->start[plain_index(run, point, unknown)],
                                 trial->duration);
    if (is_on_intervals(which)) {
        double ahead = (double)solver->now.u[plain_index(run, point + 1, unknown)];
        path.high = interval_path_end(path.low, path.high, ahead - u);
        weight = which == FUNCTION_CONDUCTIVITY
                     ? cell.geometry * fabs(ahead - u)
                     : cell.area * (which == FUNCTION_FLUX ? 1 : fmax(fabs(u), fabs(ahead)));
    }
    double rough = path_roughness(inspection, x, path.low, path.high);
    if (!(rough > 0))
        return 0;
    if (which >= FUNCTION_HELD)
        return run->scales[unknown].allowed *
               (trial->duration / switching_time(run->control, trial));
    if (which >= FUNCTION_VALUE)
        return solver->now.held[unknown][side_of(which)] ? lesser(UNBOUNDED, rough) : 0;
    double derivative =
        is_on_intervals(which) || which == FUNCTION_STORAGE
            ? 0
            : function_at(&inspection->functions, which, x, u, trial->to).derivative;
    if (is_at_joint(which))
        return rough_change_at_once(rough, derivative);
    if (unknown >= run->op->field_count)
        return rough_state_change(run->op->state_kinds[unknown - run->op->field_count], rough,
                                  trial->duration, finite_or_zero(derivative));
    return rough_change(bound_product(rough, weight), trial->duration, mass,
                        weight * finite_or_zero(derivative));
}

void plain_sampling_error(const struct solver *solver, struct trial_step *trial) {
    const struct integration *run = &solver->run;
    for (int function = 0; function < unknown_count(run->op) * TABLE_SIZE; function++) {
        int unknown = function / TABLE_SIZE;
        int which = function % TABLE_SIZE;
        if (!(run->op->tables[unknown].may_be_rough >> which & 1) ||
            (run->control->fixed && !(variables_of(run, unknown, which) & (OF_U | OF_OTHERS))))
            continue;
        struct variation others[OTHER_ROOM];
        struct inspection inspection = {table_of(run, unknown, others), which, trial->from,
                                        trial->to,
                                        .tiny = TINY_PART * run->scales[unknown].allowed};
        struct span points = {0, unknown < run->op->field_count ? run->member->points : 1};
        if (is_at_end(which))
            points = span_shift((struct span){0, 1}, end_point(run->member, side_of(which)));
        double change = 0;
        for (int64_t point = points.first; point < points.end; point++)
            if (!is_on_intervals(which) || width_after(run->member, point) > 0)
                change = greater(
                    change, rough_change_at(solver, trial, unknown, point, &inspection, others));
        note_sampling_error(run->control, trial, function, which >= FUNCTION_HELD, change,
                            allowed_roughness(run, unknown), inspection.meets_pole);
    }
}

// The implicit method written plainly, as a check on the tuned solver. It works from the Butcher
// table itself (numerics/integrate/scheme.h), in long double, and has a residual, a Jacobian and a
// linear solver of its own. It shares the first checkpoint, the controller and the search for
// events.
//
// This file gives numerics/integrate/integrate.h what that needs of a solver.
#include <string.h>

#include "backend/cost.h"
#include "backend/host.h"
#include "backend/reference/checks.h"
#include "discretize/operator/assembly.h"
#include "numerics/integrate/impulses.h"
#include "numerics/measures/cells.h"
#include "numerics/operator/motion.h"

#define GROUP_CODE static
#define STEP_CODE static

static struct integration *integration_of(struct solver *solver) {
    return &solver->run;
}

static bool solver_leads(const struct solver *solver) {
    return solver != NULL;
}

static int field_at(const struct solver *solver, int64_t i) {
    return (int)(i % solver->run.op->field_count);
}

static int64_t point_at(const struct solver *solver, int64_t i) {
    return i / solver->run.op->field_count;
}

// sum = the first `count` amounts, each times its weight.
static void combine(const struct solver *solver, const struct amounts *amounts,
                    const double *weights, int count, struct amounts *sum) {
    *sum = (struct amounts){
        .fields = memset(sum->fields, 0, (size_t)plain_values(solver) * sizeof(wide)),
        .values = memset(sum->values, 0, (size_t)plain_values(solver) * sizeof(wide))};
    for (int j = 0; j < count; j++) {
        for (int64_t i = 0; weights[j] != 0 && i < plain_values(solver); i++) {
            sum->fields[i] += weights[j] * amounts[j].fields[i];
            sum->values[i] += weights[j] * amounts[j].values[i];
        }
        for (int k = 0; weights[j] != 0 && k < solver->run.op->state_count; k++)
            sum->states[k] += weights[j] * amounts[j].states[k];
        for (int i = 0; weights[j] != 0 && i < 2 * solver->run.op->field_count; i++)
            sum->ends[i / 2][i % 2] += weights[j] * amounts[j].ends[i / 2][i % 2];
    }
}

// Puts `now` where it has gained this weighted sum of the stages' increments.
static void move_to(struct solver *solver, const double *weights, int stages, double t) {
    const struct integration *run = &solver->run;
    combine(solver, solver->increments, weights, stages, &solver->gained);
    solver->now.t = t;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        wide gain = solver->gained.fields[i];
        wide last = solver->now.u[i];
        wide u = gain == 0 || run->op->fields[field_at(solver, i)].amounts
                     ? solver->start[i] + solver->gained.values[i]
                     : plain_invert(run, field_at(solver, i), point_at(solver, i), solver->start[i],
                                    gain, last);
        // An enthalpy between the stages may have no u. The nearer of two known values stands in.
        solver->now.u[i] = isnan(u) && run->op->fields[field_at(solver, i)].enthalpy
                               ? (gain < 0 ? fminl : fmaxl)(solver->start[i], last)
                               : u;
    }
    for (int k = 0; k < run->op->state_count; k++)
        solver->now.states[k] = run->states[k] + solver->gained.states[k];
}

static bool hold_ends(struct solver *solver, double t) {
    const struct integration *run = &solver->run;
    bool is_far = false;
    move_to(solver, NULL, 0, t);
    stage_find_scales(solver, 1);
    for (int f = 0; f < run->op->field_count; f++)
        for (int side = LEFT; side <= RIGHT; side++) {
            const struct end_terms *end = &run->op->fields[f].ends[side];
            wide u = solver->start[plain_index(run, end_point(run->member, side), f)];
            solver->now.held[f][side] =
                end->value &&
                (!end->held || plain_at_end(&solver->now, f, FUNCTION_HELD + side, side) != 0);
            is_far |= solver->now.held[f][side] &&
                      !(fabsl(plain_at_end(&solver->now, f, FUNCTION_VALUE + side, side) - u) <=
                        0.01 * run->scales[f].allowed);
        }
    return is_far;
}

static wide given_inflow(const struct solver *solver, int f, int side) {
    return solver->run.op->fields[f].ends[side].flux
               ? solver->run.member->areas[side] *
                     plain_at_end(&solver->now, f, FUNCTION_LEFT + side, side)
               : 0;
}

static void remember_stage(struct solver *solver, int stage) {
    combine(solver, &solver->gained, &(double){1}, 1, &solver->increments[stage]);
    memcpy(solver->stage_flows[stage], solver->flows, sizeof solver->flows);
    memcpy(solver->stage_inputs[stage], solver->inputs, sizeof solver->inputs);
}

static void take_explicit_stage(struct solver *solver, double h) {
    const struct integration *run = &solver->run;
    struct amounts *slopes = &solver->slopes[0];
    for (int64_t i = 0; i < plain_values(solver); i++)
        slopes->fields[i] = h * plain_gain(&solver->now, field_at(solver, i), point_at(solver, i));
    memset(slopes->values, 0, (size_t)plain_values(solver) * sizeof(wide));
    for (int f = 0; f < run->op->field_count; f++)
        for (int side = LEFT; side <= RIGHT; side++) {
            int64_t point = end_point(run->member, side);
            wide *slope = &slopes->fields[plain_index(run, point, f)];
            wide filling =
                run->op->fields[f].start_rate ? stage_storage(solver, solver->kept, f, point) : 0;
            solver->flows[f][side] =
                solver->now.held[f][side] ? filling - *slope / h : given_inflow(solver, f, side);
            *slope += slopes->ends[f][side] = h * solver->flows[f][side];
        }
    for (int64_t i = 0; i < plain_values(solver); i++)
        if (run->op->fields[field_at(solver, i)].start_rate)
            slopes->fields[i] = h * solver->kept[i];
    stage_find_inputs(solver);
    for (int k = 0; k < run->op->state_count; k++)
        slopes->states[k] = h * stage_rate(solver, k);
    remember_stage(solver, 0);
}

// A stage's slopes follow from its equation. Evaluating them would magnify its rounding errors.
static void find_slopes(struct solver *solver, int stage, double diagonal) {
    struct amounts *slopes = &solver->slopes[stage];
    const struct amounts both[] = {solver->gained, solver->known};
    combine(solver, both, (double[]){1 / diagonal, -1 / diagonal}, 2, slopes);
    for (int k = 0; k < solver->run.op->state_count; k++)
        if (is_algebraic(solver->run.op->state_kinds[k]))
            slopes->states[k] = -solver->known.states[k] / diagonal;
    for (int64_t i = 0; i < plain_values(solver); i++)
        if (!solver->run.op->fields[field_at(solver, i)].start_rate)
            slopes->fields[i] = (stage_storage(solver, solver->gained.fields, field_at(solver, i),
                                               point_at(solver, i)) -
                                 solver->known.fields[i]) /
                                diagonal;
}

static bool take_stages(struct solver *solver, const struct trial_step *trial) {
    const struct scheme *scheme = &solver->run.control->scheme;
    bool is_regular = trial->kind == REGULAR_STEP;
    if (is_regular)
        take_explicit_stage(solver, trial->duration);
    for (int stage = 1; stage <= last_stage(scheme, trial); stage++) {
        combine(solver, solver->slopes, scheme->tableau.a[stage], is_regular ? stage : 0,
                &solver->known);
        solver->weight = (wide)trial->duration * (is_regular ? scheme->diagonal : 1);
        solver->now.t = stage_time(scheme, trial, stage);
        if (!stage_solve(solver))
            return false;
        find_slopes(solver, stage, scheme->diagonal);
        remember_stage(solver, stage);
    }
    return true;
}

// As estimate_error() in numerics/integrate/step.h: with S for the filter, it is
// S (16 - 15 S) e + (1 - S)^2 d, for the errors e of the embedded result and d of the dense output.
static double estimate_error(struct solver *solver) {
    const struct integration *run = &solver->run;
    const struct scheme *scheme = &run->control->scheme;
    struct amounts parts[] = {solver->slopes[0], solver->slopes[1], solver->slopes[2]}; // As room.
    struct amounts *sum = &solver->known;
    combine(solver, solver->increments, scheme->error, scheme->tableau.stages, &parts[0]);
    combine(solver, solver->increments, scheme->tableau.dense_error, scheme->tableau.stages,
            &parts[1]);
    combine(solver, parts, (double[]){1 - STIFF_GAIN, 1}, 2, &parts[2]);
    stage_filter(solver, &parts[2]);
    combine(solver, parts, (double[]){STIFF_GAIN, -2, 1}, 3, sum);
    stage_filter(solver, sum);

    double error = 0;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        wide u = solver->now.u[i];
        solver->correction[i] =
            run->op->fields[field_at(solver, i)].amounts
                ? with_dense_error((double)sum->values[i], (double)parts[1].values[i])
                : with_dense_error((double)sum->fields[i], (double)parts[1].fields[i]) /
                      plain_storage(run, field_at(solver, i), point_at(solver, i), u, u).capacity;
        error =
            greater(error, (double)fminl(UNBOUNDED, fabsl(solver->correction[i]) *
                                                        run->scales[field_at(solver, i)].weight));
    }
    for (int k = 0; k < run->op->state_count; k++)
        error = greater(error,
                        (double)fminl(UNBOUNDED, with_dense_error((double)sum->states[k],
                                                                  (double)parts[1].states[k]) *
                                                     run->scales[run->op->field_count + k].weight));
    return error;
}

static bool try_step(struct solver *solver, struct trial_step *trial) {
    const struct integration *run = &solver->run;
    hold_ends(solver, time_inside(trial, trial->kind == IMPULSE ? trial->to : trial->from));
    solver->invalid.kind = FAULT_NONE;
    bool solved = take_stages(solver, trial) &&
                  (trial->kind != REGULAR_STEP || plain_result_is_valid(solver));
    if (solved && run->op->moves)
        solved = allows_deformation(
            run->control, trial,
            deformation_between(run->member, run->states, plain_states_of(&solver->now).of));
    trial->invalid = solver->invalid;
    if (!solved || trial->kind != REGULAR_STEP)
        return solved;
    for (int64_t i = 0; i < plain_values(solver); i++) {
        struct bounds range = run->scales[field_at(solver, i)].range;
        trial->change = greater(trial->change, (double)fabsl(solver->now.u[i] - solver->start[i]) /
                                                   (range.high - range.low));
    }
    plain_sampling_error(solver, trial);
    if (!run->control->fixed && trial->sampling_error <= 1)
        trial->error = estimate_error(solver);
    return true;
}

// The rate at which a held point fills, as far as only the steps show it.
static double storing_by_steps(const struct solver *solver, const struct trial_step *trial,
                               double t, int f, int side) {
    const struct integration *run = &solver->run;
    const struct moment moment = moment_at(&run->control->scheme, trial, t);
    const struct stage_weights weights = slope_weights_at(&run->control->scheme, moment);
    int64_t point = end_point(run->member, side);
    wide rate = 0;
    if (moment.duration == 0)
        return 0;
    for (int j = 1; j < moment.stages; j++) {
        const wide *gains = solver->increments[j].fields;
        rate += weights.of[j] * stage_storage(solver, gains, f, point);
        if (!fills_by_steps(run->op, f, side, f))
            rate -=
                weights.of[j] * mass_of(run->member, f, point) * gains[plain_index(run, point, f)];
    }
    return (double)rate / trial->duration;
}

static wide held_inflow(const struct solver *solver, const struct trial_step *trial, double t,
                        int f, int side) {
    const struct integration *run = &solver->run;
    int64_t point = end_point(run->member, side);
    bool has_history = trial->kind == REGULAR_STEP || run->controller.has_history != 0;
    wide storing = trial->kind == REGULAR_STEP ? storing_by_steps(solver, trial, t, f, side)
                                               : (has_history ? run->ends[f][side].storing : 0);
    for (int g = 0; !has_history && g < run->op->field_count; g++)
        if (run->op->fields[f].adds[g])
            storing +=
                multiple_of(run->op, run->member, f, g) * plain_source(&solver->now, g, point);
    if (!has_history || !fills_by_steps(run->op, f, side, f))
        storing += plain_mass(&solver->now, f, point) *
                   plain_at_end(&solver->now, f, FUNCTION_VALUE_RATE + side, side);
    return storing - plain_gain(&solver->now, f, point);
}

// A flux that depends on u is interpolated itself, since it may magnify the error of u.
static void observe_end(struct solver *solver, const struct trial_step *trial, double t, int f,
                        int side) {
    const struct integration *run = &solver->run;
    const struct stage_weights weights =
        weights_at(&run->control->scheme, moment_at(&run->control->scheme, trial, t));
    int64_t point = end_point(run->member, side);
    wide *flow = &solver->flows[f][side];
    if (!solver->now.held[f][side]) {
        bool interpolates = run->op->fields[f].ends[side].flux_by && trial->kind == REGULAR_STEP;
        *flow = interpolates ? solver->stage_flows[0][f][side] : given_inflow(solver, f, side);
        for (int j = 1; interpolates && j <= last_stage(&run->control->scheme, trial); j++)
            *flow +=
                weights.of[j] * (solver->stage_flows[j][f][side] - solver->stage_flows[0][f][side]);
        return;
    }
    *flow = held_inflow(solver, trial, t, f, side);
    if (run->op->state_count > 0)
        return;
    int64_t i = plain_index(run, point, f);
    wide value = plain_at_end(&solver->now, f, FUNCTION_VALUE + side, side);
    wide gain = plain_storage(run, f, point, solver->now.u[i], value).gain;
    solver->now.u[i] = value;
    if (run->op->fields[f].storage_form >= STORAGE_BY_RATE)
        return;
    solver->gained.fields[i] += gain;
    solver->gained.ends[f][side] += gain * mass_of(run->member, f, point);
}

static void move_within(struct solver *solver, const struct trial_step *trial, double t) {
    const struct scheme *scheme = &solver->run.control->scheme;
    const struct discrete_operator *op = solver->run.op;
    const struct moment moment = moment_at(scheme, trial, t);
    const struct stage_weights slopes = slope_weights_at(scheme, moment);
    move_to(solver, weights_at(scheme, moment).of, moment.stages, time_inside(trial, t));
    // A face's velocity is the slope of its position's dense output.
    for (int k = 0; moment.duration > 0 && k < op->state_count; k++) {
        if (op->state_kinds[k] != STATE_VELOCITY)
            continue;
        solver->now.states[k] = 0;
        for (int j = 1; j < moment.stages; j++)
            solver->now.states[k] +=
                slopes.of[j] * solver->increments[j].states[op->state_of[k]] / moment.duration;
    }
}

static void observe(struct solver *solver, const struct trial_step *trial, double t) {
    move_within(solver, trial, t);
    for (int i = 0; i < 2 * solver->run.op->field_count; i++)
        observe_end(solver, trial, t, i / 2, i % 2);
}

static void measure_inputs(struct solver *solver, double values[INPUT_ROOM]) {
    stage_find_inputs(solver);
    memcpy(values, solver->inputs, sizeof solver->inputs);
}

static double measure_over_body(const struct solver *solver, int measure, double t,
                                const double *inputs) {
    const struct integration *run = &solver->run;
    int kind = run->op->measure_kinds[measure];
    struct signs_met met = {{INFINITY, INFINITY}};
    wide sum = 0;
    struct path path;
    path_open(&path, run, measure, inputs);
    path.t = bounds_between(t, t);
    for (int64_t point = 0; point < run->member->points; point++) {
        if (!begins_cell(run, point))
            continue;
        for (int f = 0; f < run->op->field_count; f++)
            for (int j = 0; j <= degree_of(run); j++)
                path.curves[f].nodal[j] = (double)solver->now.u[plain_index(run, point + j, f)];
        path_across_cell(&path, run, point, inputs);
        if (kind == MEASURE_INTEGRAL)
            sum += cell_integral(&path, run, point);
        else
            note_signs(&path, kind, &met);
    }
    return kind == MEASURE_INTEGRAL ? (double)sum : crossing_of(kind, met);
}

static struct bounds input_range(const struct solver *solver, int input) {
    return plain_input_range(solver, input);
}

static double observed_state(const struct solver *solver, int k) {
    return (double)solver->now.states[k];
}

static void write_series(const struct solver *solver, int f, unsigned wanted, double *series) {
    int each = series_per_field(solver->run.op->probe_count);
    for (int which = 0; which < each; which++)
        if (is_reported(wanted, which))
            *series++ = stage_series(solver, f * each + which);
}

static double largest_bend(const struct solver *solver, int f) {
    const struct integration *run = &solver->run;
    int degree = degree_of(run);
    double largest = 0;
    for (int64_t point = 0; has_elements(run) && point < run->member->points; point += degree + 1) {
        struct polynomial polynomial = plain_polynomial(&solver->now, f, point);
        polynomial_fit(&polynomial);
        largest = fmax(largest, last_chebyshev_part(degree) * fabs(polynomial.of_power[degree]));
    }
    for (int64_t point = 0; !has_elements(run) && point < run->member->points; point++)
        if (width_after(run->member, point - 1) > 0 && width_after(run->member, point) > 0)
            largest = fmax(largest, fabs((double)(solver->now.u[plain_index(run, point - 1, f)] -
                                                  2 * solver->now.u[plain_index(run, point, f)] +
                                                  solver->now.u[plain_index(run, point + 1, f)])));
    return largest;
}

static void write_field(const struct solver *solver, int f, void *values, int value_bytes) {
    const struct member *member = solver->run.member;
    for (int64_t point = 0; point < member->points; point++) {
        if (!member->has_elements && stored_entry(member, point) >= 0) {
            store_value(values, value_bytes, stored_entry(member, point),
                        (double)solver->now.u[plain_index(&solver->run, point, f)]);
        } else if (member->has_elements && point % (degree_of(&solver->run) + 1) == 0) {
            struct polynomial polynomial = plain_polynomial(&solver->now, f, point);
            polynomial_store(&polynomial, member, point, values, value_bytes);
        }
    }
}

// du/dt. The last stage's slope is that at the end, and damps a stiff mode as the step does.
static wide rate_of(const struct solver *solver, const struct trial_step *trial, double t,
                    int64_t i) {
    const struct scheme *scheme = &solver->run.control->scheme;
    const struct moment moment = moment_at(scheme, trial, t);
    const struct stage_weights weights = slope_weights_at(scheme, moment);
    wide rate = 0;
    if (moment.part == 1 && trial->kind == REGULAR_STEP)
        return solver->slopes[moment.stages - 1].fields[i] / moment.duration;
    for (int j = 1; moment.duration > 0 && j < moment.stages; j++)
        rate += weights.of[j] * solver->increments[j].fields[i] / moment.duration;
    return rate;
}

// A checkpoint holds doubles, so each step starts from those.
static void accept_step(struct solver *solver, const struct trial_step *trial, double t) {
    struct integration *run = &solver->run;
    move_within(solver, trial, t);
    for (int i = 0; i < 2 * run->op->field_count; i++) {
        add_uptake(&run->ends[i / 2][i % 2], (double)solver->gained.ends[i / 2][i % 2]);
        run->ends[i / 2][i % 2].storing = storing_by_steps(solver, trial, t, i / 2, i % 2);
    }
    for (int k = 0; k < run->op->state_count; k++)
        run->states[k] = (double)solver->now.states[k];
    for (int64_t i = 0; i < plain_values(solver); i++) {
        solver->start[i] = (double)solver->now.u[i];
        solver->kept[i] = (double)(run->op->fields[field_at(solver, i)].start_rate
                                       ? rate_of(solver, trial, t, i)
                                       : solver->kept[i] + solver->gained.fields[i]);
    }
}

static void start_again(struct solver *solver, const double *vector) {
    const struct discrete_operator *op = solver->run.op;
    int64_t points = solver->run.member->points;
    integration_load(&solver->run, vector);
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = field_at(solver, i);
        solver->start[i] = vector[f * points + point_at(solver, i)];
        solver->kept[i] =
            op->fields[f].kept ? vector[checkpoint_kept(op, points, f) + point_at(solver, i)] : 0;
    }
}

static void store_checkpoint(const struct solver *solver) {
    const struct integration *run = &solver->run;
    int64_t points = run->member->points;
    integration_store(run, (bool[]){true, true});
    for (int64_t i = 0; i < plain_values(solver); i++) {
        int f = field_at(solver, i);
        run->vector[f * points + point_at(solver, i)] = (double)solver->start[i];
        if (run->op->fields[f].kept)
            run->vector[checkpoint_kept(run->op, points, f) + point_at(solver, i)] =
                (double)solver->kept[i];
    }
}

// At the largest error or correction. Where those are not finite, it is at the largest value.
static void locate_fault(const struct solver *solver, struct fault *fault) {
    const wide *sizes = isfinite(solver->correction[0]) ? solver->correction : solver->start;
    const struct error_scale *scales = solver->run.scales;
    int64_t worst = 0;
    for (int64_t i = 1; i < plain_values(solver); i++)
        if (fabsl(sizes[i]) * scales[field_at(solver, i)].weight >
            fabsl(sizes[worst]) * scales[field_at(solver, worst)].weight)
            worst = i;
    fault->unknown = (short)field_at(solver, worst);
    fault->point = point_at(solver, worst);
}

// It takes every step in full.
#define takes_constant_steps(solver) false
#define take_constant_steps(solver, duration, steps) ((void)0)

#include "numerics/integrate/integrate.h"

// `solver` is the start of the workspace, or NULL.
static size_t lay_out(const struct system *system, struct solver *solver) {
    struct solver unused;
    struct carver carver = {(char *)solver, 0};
    carve(&carver, 1, sizeof *solver);
    solver = solver ? solver : &unused;
    solver->matrix = stage_matrix(system->op, system->mesh.points);
    solver->matrix.entries = carve(&carver, (size_t)banded_size(&solver->matrix), sizeof(wide));
    size_t values = (size_t)solver->matrix.order;
    wide **arrays[] = {&solver->now.u,         &solver->start,           &solver->kept,
                       &solver->gained.values, &solver->known.values,    &solver->sides,
                       &solver->correction,    &solver->last_correction, &solver->before,
                       &solver->gained.fields, &solver->known.fields};
    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++)
        *arrays[i] = carve(&carver, values, sizeof(wide));
    for (int stage = 0; stage < MAX_STAGES; stage++) {
        solver->increments[stage].fields = carve(&carver, values, sizeof(wide));
        solver->slopes[stage].fields = carve(&carver, values, sizeof(wide));
        solver->increments[stage].values = carve(&carver, values, sizeof(wide));
        solver->slopes[stage].values = carve(&carver, values, sizeof(wide));
    }
    return carver.used;
}

static size_t workspace_bytes(const struct workload *workload, int threads) {
    (void)threads;
    return lay_out(workload->system, NULL);
}

static bool advance(struct host_task *task) {
    const struct system *system = task->system;
    struct solver *solver = task->workspace;
    const struct row_writer writer = {task->request, task->index, task->state};
    lay_out(system, solver);
    solver->run =
        (struct integration){system->op,    system->member, operator_functions(system),
                             task->control, task->field,    .rules = system->mesh.layers->rules};
    solver->now.run = &solver->run;
    start_again(solver, task->field);

    bool going = true;
    while (going && request_is_open(task->request, task->state)) {
        double taken = task->state->steps;
        integrate_rows(solver, &writer, 1);
        going = task_report(task, solver->run.controller.t, (int64_t)(task->state->steps - taken));
    }
    store_checkpoint(solver);
    return going;
}

const struct host_kernel REFERENCE_IMPLICIT_KERNEL = {workspace_bytes, advance,
                                                      .cost = 100 * IMPLICIT_COST};

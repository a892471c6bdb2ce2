#include "accuracy/comparison.h"

#include <string.h>

#include "backend/cost.h"
#include "driver/solve.h"

enum { MOST_STORED_VALUES = 1 << 26 };

struct step_options step_options_of(const struct stepping *stepping) {
    const struct method *method = stepping->method;
    const struct schedule *schedule = &stepping->schedule;
    struct step_options step_options = {method->name, .tolerance = stepping->tolerance};
    if (method->is_exact || method->settles)
        return step_options;

    step_options.fixed = schedule->dt > 0 && !stepping->has_velocity;
    // A comparison run stops only at the checked snapshots, but all snapshots cut fixed steps.
    step_options.dt =
        step_options.fixed ? fmin(schedule->dt, schedule_longest_gap(schedule)) : schedule->dt;
    step_options.order = !method->control ? 1 : (step_options.fixed ? 2 : 4);
    return step_options;
}

struct step_options halved_steps(const struct problem *problem, struct step_options step_options) {
    step_options.dt /= 2;
    if (!steps_are_chosen(step_options))
        return step_options;
    step_options.tolerance =
        fmax(1e-14, step_options.tolerance / (step_options.tolerance > 1e-6 ? 64 : 16));
    if (problem->longest_step > 0 &&
        !(step_options.dt > 0 && step_options.dt < problem->longest_step))
        step_options.dt = problem->longest_step;
    return step_options;
}

double modelled_cost(const struct plan *plan, double steps) {
    struct workload workload = plan->workload;
    workload.simd = SIMD_AVX2;
    bool chooses_steps = plan->stepping.method->control && !workload.control.fixed;
    return steps * (chooses_steps ? 2.5 : 1) * cost_step_seconds(&workload, 1);
}

struct cost_parts modelled_cost_parts(const struct plan *plan, double steps) {
    struct system point = *plan->workload.system;
    struct plan smallest = *plan;
    point.mesh.points = point.stencil.points = 1;
    smallest.workload.system = &point;
    double overhead = modelled_cost(&smallest, steps);
    return (struct cost_parts){overhead, modelled_cost(plan, steps) - overhead};
}

// Lists the stops as the schedule's times, and the rows that the record is to have.
static bool list_stops(const struct comparison_run *comparison, const struct problem *problem,
                       struct schedule *schedule, struct selection *selection,
                       struct arena *arena) {
    int64_t stops = max64(1, comparison->stops);
    size_t most = (size_t)(stops * problem->row_count);
    struct checked_row *rows = arena_array(arena, most, sizeof *rows);
    double *times = arena_array(arena, most, sizeof *times);
    if (!rows || !times)
        return false;
    *schedule = (struct schedule){
        schedule->start, schedule->end, comparison->step_options.dt, comparison->step_options.fixed,
        CADENCE_TIMES,   .times = times};
    int64_t kept = 1;
    int64_t count = 0;
    rows[0] = problem->rows[0];
    for (int64_t row = 1; row < problem->row_count; row++) {
        double from = problem->rows[row - 1].time;
        double to = problem->rows[row].time;
        for (int64_t stop = to - from > 1e-9 * fabs(to) ? 1 : stops; stop <= stops; stop++) {
            times[count++] = stop == stops ? to : from + (to - from) * (double)stop / (double)stops;
            if (stop == stops || comparison->keeps_stops)
                rows[kept++] = (struct checked_row){count, .time = times[count - 1]};
        }
    }
    schedule->time_count = count - 1;
    *selection = (struct selection){.rows = rows, .row_count = kept, .most_points = INT32_MAX};
    return schedule_complete(schedule, arena) &&
           (schedule->rows == count + 1 ||
            fail(arena->error, "its snapshots lie too close together"));
}

static void configure(const struct comparison_run *comparison, bool is_in_foreground,
                      struct config *config) {
    struct options *options = &config->options;
    options->method.text =
        options->is_steady ? options->method.text : comparison->step_options.method;
    options->tolerance = comparison->step_options.tolerance;
    options->step_origin = "the trial's step";
    options->output =
        (struct output_options){.stride = 1, .stores_field = true, .value_bytes = sizeof(double)};
    options->device = is_in_foreground ? options->device : DEVICE_CPU;
    options->real_bytes = comparison->keeps_precision ? options->real_bytes : (int)sizeof(double);
    options->event_times = NULL;
    options->grids = comparison->grids ? comparison->grids : options->grids;
}

static bool solve_within_limit(struct comparison_run *comparison, struct problem *problem,
                               struct simulation *simulation, struct memory_sink *memory) {
    struct plan *plan = &simulation->plan;
    plan->starts = problem->starts;
    simulation->most_enclosed = problem->most_enclosed;
    if (!plan_outline(plan, &simulation->state))
        return false;
    comparison->was_too_costly =
        isfinite(comparison->limit) && datasets_bytes(&plan->datasets, 1) > MOST_STORED_VALUES;
    if (comparison->was_too_costly || !plan_complete(plan, &simulation->state, true))
        return false;

    comparison->is_exact = plan->stepping.method->is_exact || plan->stepping.method->settles;
    simulation->most_steps = (comparison->limit - problem->spent) / modelled_cost(plan, 1);
    const struct schedule *schedule = &plan->stepping.schedule;
    bool knows_steps = plan->config->model.until == NO_NAME &&
                       !(plan->stepping.method->control && schedule->dt == 0);
    comparison->was_too_costly = knows_steps && plan->workload.steps > simulation->most_steps;
    if (comparison->was_too_costly)
        return false;

    bool solved = solve_all(simulation, memory);
    double steps = comparison->steps = (double)simulation->monitor.steps;
    comparison->was_too_costly =
        steps > simulation->most_steps || enclosed_operations() > problem->most_enclosed;
    comparison->cost = modelled_cost(plan, fmin(steps, simulation->most_steps));
    problem->spent += comparison->cost;
    return solved && !comparison->was_too_costly;
}

bool comparison_solve(struct comparison_run *comparison, struct problem *problem,
                      struct record *record) {
    const struct environment *outer = problem->environment;
    struct environment environment = {.progress =
                                          problem->is_in_foreground ? outer->progress : NULL,
                                      .progress_context = outer->progress_context,
                                      .outer_stops = &outer->stops};
    struct config config = problem->config;
    config.model.averages_start |= comparison->averages_start;
    configure(comparison, problem->is_in_foreground, &config);
    *record = (struct record){.rows = 0};
    comparison->was_too_costly = false;

    struct simulation *simulation =
        simulation_create(&environment, &config, problem->parameters, NULL);
    struct selection selection;
    struct memory_sink memory;
    bool solved =
        simulation &&
        list_stops(comparison, problem, &config.options.schedule, &selection, &simulation->arena) &&
        solve_within_limit(comparison, problem, simulation, &memory);
    if (solved) {
        selection.system = &simulation->plan.first;
        memcpy(problem->settling_ranges, simulation->settling_ranges,
               sizeof problem->settling_ranges);
        solved = record_read(record, problem, &memory.sink, selection);
    }
    simulation_destroy(simulation);
    comparison->error = environment.error;
    return solved;
}

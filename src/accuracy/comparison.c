#include "accuracy/comparison.h"

#include <string.h>

#include "backend/cost.h"
#include "base/machine.h"
#include "driver/solve.h"

enum { MOST_STORED_VALUES = 1 << 26 };

// For one operation, with the samples and the searches that go with it.
static const double ENCLOSING_SECONDS = 4e-8;

// For planning a run, for setting up each of its points, and for each value that it stores.
static const double PLANNING_SECONDS = 1e-4, POINT_SECONDS = 1e-7, STORING_SECONDS = 5e-9;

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

struct step_options halved_steps(struct step_options step_options) {
    step_options.dt /= 2;
    if (steps_are_chosen(step_options))
        step_options.tolerance =
            fmax(1e-14, step_options.tolerance / (step_options.tolerance > 1e-6 ? 64 : 16));
    return step_options;
}

// Intervals are rounded down, so that an explicit step which is scaled with the grid stays stable.
const struct layer_grid *rescaled_grids(struct problem *problem, double ratio) {
    const struct mesh *mesh = &problem->system.mesh;
    struct layer_grid *grids =
        arena_array(&problem->system.arena, (size_t)mesh->layer_count, sizeof *grids);
    for (int i = 0; grids && i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        int64_t cells = layer->intervals / (layer->degree > 1 ? layer->per_element : 1);
        grids[i] =
            (struct layer_grid){max64(1, (int64_t)((double)cells / ratio + 1e-9)) * layer->degree,
                                layer->positions, layer->degree, layer->degree};
    }
    return grids;
}

double modelled_cost(const struct plan *plan, double steps, double unforeseen) {
    struct workload workload = plan->workload;
    workload.simd = SIMD_AVX2;
    return steps * (workload_chooses_steps(&workload) ? CHOSEN_STEP_COST : 1) *
               cost_step_seconds(&workload, 1) +
           unforeseen * ENCLOSING_SECONDS;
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
    options->method.text = options->is_steady || options->is_periodic
                               ? options->method.text
                               : comparison->step_options.method;
    options->tolerance = comparison->step_options.tolerance;
    options->step_origin = "the trial's step";
    options->output = (struct output_options){
        .stride = 1, .stores_field = true, .stores_measures = true, .value_bytes = sizeof(double)};
    options->threads = is_in_foreground ? options->threads : 1; // Each thread counts its own cost.
    options->device = is_in_foreground ? options->device : DEVICE_CPU;
    options->real_bytes = comparison->keeps_precision ? options->real_bytes : (int)sizeof(double);
    options->event_times = NULL;
    options->grids = comparison->grids ? comparison->grids : options->grids;
}

static bool solve_within_limit(struct comparison_run *comparison, struct problem *problem,
                               struct simulation *simulation, struct memory_sink *memory) {
    struct plan *plan = &simulation->plan;
    plan->starts = problem->starts;
    double unforeseen = unforeseen_work();
    simulation->most_unforeseen =
        unforeseen + (comparison->limit - problem->spent) / ENCLOSING_SECONDS;
    if (!plan_outline(plan, &simulation->state))
        return false;
    comparison->was_too_costly =
        isfinite(comparison->limit) && datasets_bytes(&plan->datasets, 1) > MOST_STORED_VALUES;
    if (comparison->was_too_costly || !plan_complete(plan, &simulation->state, true))
        return false;

    if (comparison->only_starts)
        return solve_open(simulation, memory, false) &&
               solve(simulation, memory, &memory->sink, plan->stepping.schedule.start);
    comparison->is_exact = plan->stepping.method->is_exact || plan->stepping.method->settles;
    simulation->most_steps = (comparison->limit - problem->spent) / modelled_cost(plan, 1, 0);
    const struct schedule *schedule = &plan->stepping.schedule;
    bool knows_steps = plan->config->model.until == NO_NAME &&
                       !(plan->stepping.method->control && schedule->dt == 0);
    comparison->was_too_costly = knows_steps && plan->workload.steps > simulation->most_steps;
    if (comparison->was_too_costly)
        return false;

    bool solved = solve_all(simulation, memory);
    double steps = comparison->steps = (double)simulation->monitor.steps;
    comparison->was_too_costly =
        steps > simulation->most_steps || unforeseen_work() > simulation->most_unforeseen;
    // A run notices its limit only now and then, so what it has done beyond that must not count.
    comparison->cost = comparison->was_too_costly
                           ? fmax(0, comparison->limit - problem->spent)
                           : modelled_cost(plan, steps, unforeseen_work() - unforeseen) +
                                 PLANNING_SECONDS +
                                 POINT_SECONDS * (double)plan->first.mesh.points +
                                 STORING_SECONDS * datasets_bytes(&plan->datasets, 1);
    problem->spent += comparison->cost;
    return solved && !comparison->was_too_costly;
}

// How long the comparison runs will go on is not known.
static void report_activity(void *context, double fraction, double updates_per_second,
                            double seconds_left) {
    struct problem *problem = context;
    const struct environment *outer = problem->environment;
    if (problem->is_in_foreground) {
        outer->progress(outer->progress_context, fraction, updates_per_second, seconds_left);
    } else if (clock_seconds() >= problem->last_report + PROGRESS_SECONDS) {
        problem->last_report = clock_seconds();
        outer->progress(outer->progress_context, problem->run_fraction, updates_per_second, NAN);
    }
}

bool comparison_solve(struct comparison_run *comparison, struct problem *problem,
                      struct record *record) {
    const struct environment *outer = problem->environment;
    bool shows_progress = outer->progress && pthread_equal(pthread_self(), problem->caller);
    struct environment environment = {.progress = shows_progress ? report_activity : NULL,
                                      .progress_context = problem,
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
        selection.row_count = comparison->only_starts ? 1 : selection.row_count;
        memcpy(problem->settling_ranges, simulation->settling_ranges,
               sizeof problem->settling_ranges);
        solved = record_read(record, problem, &memory.sink, selection);
    }
    if (solved && comparison->keeps_stops)
        record_note_ranges(record, problem->seen_ranges);
    if (solved && shows_progress && !problem->is_in_foreground)
        report_activity(problem, 1,
                        comparison->steps * (double)simulation->plan.first.mesh.points /
                            simulation->statistics.solve_seconds,
                        0);
    simulation_destroy(simulation);
    comparison->error = environment.error;
    return solved;
}

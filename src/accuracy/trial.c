#include "accuracy/trial.h"

#include <string.h>

#include "backend/cost.h"
#include "driver/events.h"
#include "output/memory.h"

enum { MOST_TRIAL_VALUES = 1 << 26 };

struct pace pace_of(const struct subject *subject, const struct stepping *stepping) {
    const struct method *method = stepping->method;
    const struct schedule *schedule = &stepping->schedule;
    struct pace pace = {method->name, .tolerance = stepping->tolerance};
    if (method->is_exact || method->settles)
        return pace;

    // A trial stops only at the checked snapshots, but all snapshots cut the run's steps.
    double gap = schedule_longest_gap(schedule);
    pace.fixed = schedule->dt > 0 && !stepping->has_velocity;
    pace.dt =
        schedule->dt > 0 ? fmin(schedule->dt, gap) : (subject->row_count < schedule->rows) * gap;
    pace.order = !method->control ? 1 : (pace.fixed ? 2 : 4);
    return pace;
}

struct pace pace_halved(const struct subject *subject, struct pace pace) {
    pace.dt /= 2;
    if (!pace_chooses_steps(pace))
        return pace;
    pace.tolerance = fmax(1e-14, pace.tolerance / (pace.tolerance > 1e-6 ? 64 : 16));
    if (subject->longest_step > 0 && !(pace.dt > 0 && pace.dt < subject->longest_step))
        pace.dt = subject->longest_step;
    return pace;
}

double trial_cost(const struct plan *plan, double steps) {
    struct workload workload = plan->workload;
    workload.simd = SIMD_AVX2;
    bool chooses_steps = plan->stepping.method->control && !workload.control.fixed;
    return steps * (chooses_steps ? 2.5 : 1) * cost_step_seconds(&workload, 1);
}

struct cost_parts trial_cost_parts(const struct plan *plan, double steps) {
    struct system point = *plan->workload.system;
    struct plan smallest = *plan;
    point.stencil.points = 1;
    smallest.workload.system = &point;
    double overhead = trial_cost(&smallest, steps);
    return (struct cost_parts){overhead, trial_cost(plan, steps) - overhead};
}

// Lists the stops as the schedule's times, and the rows that the record is to have.
static bool list_stops(const struct trial *trial, const struct subject *subject,
                       struct schedule *schedule, struct selection *selection,
                       struct arena *arena) {
    int64_t stops = max64(1, trial->stops);
    size_t most = (size_t)(stops * subject->row_count);
    struct checked_row *rows = arena_array(arena, most, sizeof *rows);
    double *times = arena_array(arena, most, sizeof *times);
    if (!rows || !times)
        return false;
    *schedule = (struct schedule){schedule->start,   schedule->end, trial->pace.dt,
                                  trial->pace.fixed, CADENCE_TIMES, .times = times};
    int64_t kept = 1;
    int64_t count = 0;
    rows[0] = subject->rows[0];
    for (int64_t row = 1; row < subject->row_count; row++) {
        double from = subject->rows[row - 1].time;
        double to = subject->rows[row].time;
        for (int64_t stop = to - from > 1e-9 * fabs(to) ? 1 : stops; stop <= stops; stop++) {
            times[count++] = stop == stops ? to : from + (to - from) * (double)stop / (double)stops;
            if (stop == stops || trial->keeps_stops)
                rows[kept++] = (struct checked_row){count, .time = times[count - 1]};
        }
    }
    schedule->time_count = count - 1;
    *selection = (struct selection){.rows = rows, .row_count = kept, .most_points = INT32_MAX};
    return schedule_complete(schedule, arena) &&
           (schedule->rows == count + 1 ||
            fail(arena->error, "its snapshots lie too close together"));
}

static void configure(const struct trial *trial, bool is_in_foreground, struct config *config) {
    struct options *options = &config->options;
    options->method.text = options->is_steady ? options->method.text : trial->pace.method;
    options->tolerance = trial->pace.tolerance;
    options->step_origin = "the trial's step";
    options->output =
        (struct output_options){.stride = 1, .stores_field = true, .value_bytes = sizeof(double)};
    options->device = is_in_foreground ? options->device : DEVICE_CPU;
    options->real_bytes = trial->keeps_precision ? options->real_bytes : (int)sizeof(double);
    options->event_times = NULL;
    options->grids = trial->grids ? trial->grids : options->grids;
}

// The search comes before the plan, so a plan without it tells what its steps cost.
static bool find_events(struct trial *trial, struct subject *subject,
                        struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    if (event_count(&plan->config->model) == 0)
        return true;
    struct simulation *draft =
        simulation_create(plan->environment, plan->config, plan->parameters, NULL);
    if (draft) {
        draft->plan.starts = plan->starts;
        if (plan_outline(&draft->plan, &draft->state) &&
            plan_complete(&draft->plan, &draft->state, false))
            simulation->most_steps = (trial->limit - subject->spent) / trial_cost(&draft->plan, 1);
    }
    simulation_destroy(draft);
    if (!failed(plan->arena->error) && events_find(simulation))
        return true;
    trial->was_too_costly = plan->arena->error->status == DIFF1D_STOPPED;
    subject->spent = trial->was_too_costly ? fmax(subject->spent, trial->limit) : subject->spent;
    return false;
}

static bool solve(struct trial *trial, struct subject *subject, struct simulation *simulation,
                  struct memory_sink *memory) {
    struct plan *plan = &simulation->plan;
    plan->starts = subject->starts;
    simulation->deadline = subject->deadline;
    if (!find_events(trial, subject, simulation) || !plan_outline(plan, &simulation->state))
        return false;
    trial->was_too_costly =
        isfinite(trial->limit) && datasets_bytes(&plan->datasets, 1) > MOST_TRIAL_VALUES;
    if (trial->was_too_costly || !plan_complete(plan, &simulation->state, true))
        return false;

    trial->is_exact = plan->stepping.method->is_exact || plan->stepping.method->settles;
    simulation->most_steps = (trial->limit - subject->spent) / trial_cost(plan, 1);
    const struct schedule *schedule = &plan->stepping.schedule;
    double part_run = (plan->until - schedule->start) / (schedule->end - schedule->start);
    double fewest_steps = plan->stepping.method->control && schedule->dt == 0
                              ? (double)plan->datasets.rows
                              : plan->workload.steps * part_run;
    trial->was_too_costly = fewest_steps > simulation->most_steps;
    if (trial->was_too_costly || !memory_sink_open(memory, &plan->datasets, plan->arena))
        return false;

    bool solved = simulation_start(simulation) && simulation_open(simulation) &&
                  simulation_advance(simulation, &memory->sink, INFINITY);
    double steps = trial->steps = (double)simulation->monitor.steps;
    trial->was_too_costly =
        steps > simulation->most_steps || (!solved && thread_seconds() > subject->deadline);
    trial->cost = trial_cost(plan, fmin(steps, simulation->most_steps));
    subject->spent += trial->cost;
    return solved && !trial->was_too_costly;
}

bool trial_run(struct trial *trial, struct subject *subject, struct record *record) {
    const struct environment *outer = subject->environment;
    struct environment environment = {.progress =
                                          subject->is_in_foreground ? outer->progress : NULL,
                                      .progress_context = outer->progress_context,
                                      .outer_stops = &outer->stops};
    struct config config = subject->config;
    config.model.averages_start |= trial->averages_start;
    configure(trial, subject->is_in_foreground, &config);
    *record = (struct record){.rows = 0};
    trial->was_too_costly = false;

    struct simulation *simulation =
        simulation_create(&environment, &config, subject->parameters, NULL);
    struct selection selection;
    struct memory_sink memory;
    bool solved =
        simulation &&
        list_stops(trial, subject, &config.options.schedule, &selection, &simulation->arena) &&
        solve(trial, subject, simulation, &memory);
    if (solved) {
        selection.system = &simulation->plan.first;
        memcpy(subject->settling_ranges, simulation->settling_ranges,
               sizeof subject->settling_ranges);
        solved = record_read(record, subject, &memory.sink, selection);
    }
    simulation_destroy(simulation);
    trial->error = environment.error;
    return solved;
}

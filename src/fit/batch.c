#include "fit/batch.h"

#include <string.h>

#include "base/sorting.h"
#include "driver/solve.h"

// An argument that the solve gives is first looked at so many times. Then the run stops just before
// and after the time that each of its measured values seems to have, until all lie within those.
// They are this part of the run apart, or the second part of the time so far.
enum { FIRST_STOPS = 200, MOST_PASSES = 8 };
static const double BRACKET_OF_RUN = 2e-4, BRACKET_OF_AGE = 2e-3;

bool observer_open(struct observer *observer, const struct fit_batch *batch,
                   const struct point *point, struct arena *arena) {
    const struct config *config = &batch->experiment->config;
    const struct fit_definition *fit = batch->predictor->data->definition;
    const struct schedule *schedule = &config->options.schedule;
    struct forest *forest = &observer->formulas;
    struct binding_values given = {
        point_parameters(point, &config->model, batch->experiment->like, arena), .time = NAN};
    const formula *copies = given.values ? model_bind(&config->model, given, forest, arena) : NULL;
    if (!copies)
        return false;
    const struct quantity *end = &config->options.timing.end;
    observer->end = end->swept ? formula_value(forest, copies[end->formula]) : schedule->end;
    if (!isfinite(observer->end) || !schedule_separates(schedule, schedule->start, observer->end))
        return refuse_quantity(arena->error, end, "give a time after the start");
    double last = config->options.is_steady ? schedule->start : observer->end;
    for (int s = 0; s < fit->set_count; s++) {
        const struct data_definition *set = &fit->sets[s];
        double time = observer->times[s] =
            set->time.formula ? formula_value(forest, copies[set->time.formula]) : last;
        observer->blurs[s] = formula_value(forest, copies[set->blur.formula]);
        if (set->kind != SET_PROFILE || !batch->experiment->has[s])
            continue;
        if (!(time >= schedule->start) || !isfinite(time) ||
            schedule_separates(schedule, last, time))
            return refuse_quantity(arena->error, &set->time,
                                   "this lies outside the run, from %.12g to %.12g",
                                   schedule->start, last);
        if (!(observer->blurs[s] >= 0))
            return refuse_quantity(arena->error, &set->blur,
                                   "this cannot be negative. Give 0 or more");
        if (!program_compile(forest, copies[set->profile.formula], NO_FORMULA,
                             &observer->profiles[s]))
            return false;
    }
    return true;
}

// The run ends at the last measurement, unless it is one period.
static bool list_stops(struct fit_batch *batch) {
    const struct experiment *experiment = batch->experiment;
    const struct observer *observer = batch->observer;
    const double *stops = batch->panels.count ? batch->panels.stops : experiment->times;
    int64_t count = batch->panels.count ? batch->panels.stop_count : experiment->time_count;
    const struct fit_definition *fit = batch->predictor->data->definition;
    struct schedule *schedule = &batch->config.options.schedule;
    *schedule = experiment->config.options.schedule;
    double *times = arena_array(&batch->arena,
                                (size_t)(count + batch->found_count + FIRST_STOPS + fit->set_count),
                                sizeof *times);
    if (!times)
        return false;
    for (int64_t i = 0; i < count; i++)
        times[i] = batch_time(batch, stops[i]);
    for (int64_t i = 0; i < batch->found_count; i++)
        times[count++] = batch->found_stops[i];
    for (int i = 0; experiment->finds_times && i < FIRST_STOPS; i++)
        times[count++] = observer->end - (observer->end - schedule->start) * i / FIRST_STOPS;
    for (int s = 0; s < fit->set_count; s++)
        if (fit->sets[s].kind != SET_SERIES && experiment->has[s])
            times[count++] = observer->times[s];
    sort_numbers(times, count);
    // If the config gives the number of steps, that stays as the end moves, and not their length.
    double stretch = batch->config.options.timing.steps.formula
                         ? (observer->end - schedule->start) / (schedule->end - schedule->start)
                         : 1;
    double end = schedule_separates(schedule, schedule->start, times[count - 1]) &&
                         !batch->config.options.is_periodic
                     ? times[count - 1]
                     : observer->end;
    *schedule = (struct schedule){schedule->start,    end,           stretch * schedule->dt,
                                  schedule->fixed,    CADENCE_TIMES, .times = times,
                                  .time_count = count};
    return schedule_complete(schedule, &batch->arena);
}

static bool bind_points(struct fit_batch *batch, const struct point *points, int count) {
    struct model *model = &batch->config.model;
    size_t slots = model->parameter_names.count;
    double *table = arena_array(&batch->arena, (size_t)count * slots, sizeof *table);
    for (int i = 0; table && i < count; i++) {
        double *values =
            point_parameters(&points[i], model, batch->experiment->like, &batch->arena);
        if (!values)
            return false;
        memcpy(table + (size_t)i * slots, values, slots * sizeof *table);
    }
    if (count > 1)
        model->sweep = (struct sweep){count, .table = table};
    else
        batch->parameters = table;
    return table != NULL;
}

bool batch_open(struct fit_batch *batch, const struct predictor *predictor,
                const struct experiment *experiment, const struct point *points, int count) {
    *batch = (struct fit_batch){predictor,
                                experiment,
                                {.outer_stops = &predictor->environment->stops},
                                .config = experiment->config,
                                .panels = experiment->panels};
    batch->arena.error = &batch->environment.error;
    if (isfinite(experiment->most_steps) &&
        !experiment->is_exact) // An earlier solve has shown that.
        batch->panels.count = 0;
    batch->observer = arena_array(&batch->arena, 1, sizeof *batch->observer);
    return batch->observer && observer_open(batch->observer, batch, points, &batch->arena) &&
           list_stops(batch) && bind_points(batch, points, count);
}

static bool plan_batch(struct fit_batch *batch) {
    simulation_destroy(batch->simulation);
    batch->simulation =
        simulation_create(&batch->environment, &batch->config, batch->parameters, NULL);
    return batch->simulation && plan_make(&batch->simulation->plan, &batch->simulation->state);
}

// Only the plan shows whether the problem is one that panels serve.
static bool solve_once(struct fit_batch *batch) {
    if (!plan_batch(batch))
        return false;
    const struct stepping *stepping = &batch->simulation->plan.stepping;
    if (batch->panels.count > 0 && (!stepping->method->is_exact || stepping->on_time)) {
        batch->panels.count = 0;
        if (!list_stops(batch) || !plan_batch(batch))
            return false;
    }
    batch->simulation->most_steps =
        batch->experiment->most_steps * (double)model_members(&batch->config.model);
    return solve_all(batch->simulation, &batch->memory);
}

static void add_stop(struct fit_batch *batch, double time) {
    batch->found_stops =
        arena_grow(&batch->arena, batch->found_stops, (size_t)batch->found_count, sizeof(double));
    if (batch->found_stops)
        batch->found_stops[batch->found_count++] = time;
}

// Adds stops round each of a set's arguments that lies between two rows far apart.
static bool bracket_arguments(struct fit_batch *batch, int set) {
    const struct data_set *data = &batch->predictor->data->sets[set];
    const struct schedule *schedule = &batch->config.options.schedule;
    struct course course;
    if (!batch_course(batch, 0, set, &course, &batch->arena))
        return false;
    for (int64_t i = 0; i < data->count && !failed(batch->arena.error); i++) {
        double time = course_time(&course, data->columns[DATA_ARGUMENT][i]);
        double width = fmin(BRACKET_OF_RUN * (schedule->end - schedule->start),
                            BRACKET_OF_AGE * (time - schedule->start));
        int64_t row = schedule_row_at(schedule, time);
        if (row == 0 ||
            schedule_time(schedule, row) - schedule_time(schedule, row - 1) <= 2 * width)
            continue;
        add_stop(batch, time - 0.5 * width);
        add_stop(batch, fmin(time + 0.5 * width, schedule->end));
    }
    return !failed(batch->arena.error);
}

bool batch_solve(struct fit_batch *batch, int threads) {
    const struct measurements *data = batch->predictor->data;
    batch->config.options.threads = threads;
    for (int pass = 1; solve_once(batch); pass++) {
        int64_t known = batch->found_count;
        for (int s = 0; pass < MOST_PASSES && s < data->definition->set_count; s++)
            if (batch->experiment->has[s] && data->definition->sets[s].kind == SET_SERIES &&
                !data->times[s] && !bracket_arguments(batch, s))
                return false;
        if (batch->found_count == known)
            return true;
        if (!list_stops(batch))
            break;
    }
    return false;
}

void batch_close(struct fit_batch *batch) {
    simulation_destroy(batch->simulation);
    arena_free(&batch->arena);
}

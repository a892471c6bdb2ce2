#include "fit/batch.h"

#include "base/sorting.h"
#include "driver/solve.h"
#include "fit/profile.h"

const double *point_parameters(const struct point *point, const struct model *model,
                               struct arena *arena) {
    double *values = arena_array(arena, model->parameter_names.count, sizeof *values);
    for (int i = 0; values && i < (int)model->parameter_names.count; i++)
        values[i] = i < model->fit.count ? point->values[i] : NAN;
    return values;
}

bool observer_open(struct observer *observer, const struct config *config,
                   const struct point *point, struct arena *arena) {
    const struct model *model = &config->model;
    const struct schedule *schedule = &config->options.schedule;
    struct forest *forest = &observer->formulas;
    struct binding_values given = {point_parameters(point, model, arena), .time = NAN};
    const formula *copies = given.values ? model_bind(model, given, forest, arena) : NULL;
    if (!copies)
        return false;
    const struct quantity *end = &config->options.timing.end;
    observer->end = end->swept ? formula_value(forest, copies[end->formula]) : schedule->end;
    if (!isfinite(observer->end) || !schedule_separates(schedule, schedule->start, observer->end))
        return refuse_quantity(arena->error, end, "give a time after the start");
    double last = config->options.is_steady ? schedule->start : observer->end;
    for (int s = 0; s < model->fit.set_count; s++) {
        const struct data_definition *set = &model->fit.sets[s];
        double time = observer->times[s] =
            set->time.formula ? formula_value(forest, copies[set->time.formula]) : last;
        observer->blurs[s] = formula_value(forest, copies[set->blur.formula]);
        if (set->series != NO_NAME)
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

// The run ends at the last measurement.
static bool list_stops(struct fit_batch *batch) {
    const struct predictor *predictor = batch->predictor;
    const struct observer *observer = batch->observer;
    const double *stops = batch->panels.count ? batch->panels.stops : predictor->times;
    int64_t count = batch->panels.count ? batch->panels.stop_count : predictor->time_count;
    const struct fit_definition *fit = &batch->config.model.fit;
    struct schedule *schedule = &batch->config.options.schedule;
    *schedule = predictor->config.options.schedule;
    double *times = arena_array(&batch->arena, (size_t)(count + fit->set_count), sizeof *times);
    if (!times)
        return false;
    for (int64_t i = 0; i < count; i++)
        times[i] = stops[i];
    for (int s = 0; s < fit->set_count; s++)
        if (fit->sets[s].series == NO_NAME)
            times[count++] = observer->times[s];
    sort_numbers(times, count);
    // If the config gives the number of steps, that stays as the end moves, and not their length.
    double stretch = batch->config.options.timing.steps.formula
                         ? (observer->end - schedule->start) / (schedule->end - schedule->start)
                         : 1;
    double end = schedule_separates(schedule, schedule->start, times[count - 1]) ? times[count - 1]
                                                                                 : observer->end;
    *schedule = (struct schedule){schedule->start,    end,           stretch * schedule->dt,
                                  schedule->fixed,    CADENCE_TIMES, .times = times,
                                  .time_count = count};
    return schedule_complete(schedule, &batch->arena);
}

static bool make_sweep(struct fit_batch *batch, const struct point *points, int count) {
    struct model *model = &batch->config.model;
    struct swept *swept = arena_array(&batch->arena, (size_t)model->fit.count, sizeof *swept);
    double *values =
        arena_array(&batch->arena, (size_t)model->fit.count * (size_t)count, sizeof *values);
    for (int j = 0; swept && values && j < model->fit.count; j++, values += count) {
        for (int i = 0; i < count; i++)
            values[i] = points[i].values[j];
        swept[j] = (struct swept){model->fit.parameters[j].name, SPREAD_LIST, .values = values,
                                  .count = count, .repeats = 1};
    }
    model->sweep = (struct sweep){count, swept, .count = model->fit.count};
    return !failed(batch->arena.error);
}

bool batch_open(struct fit_batch *batch, const struct predictor *predictor,
                const struct point *points, int count) {
    *batch = (struct fit_batch){predictor,
                                {.outer_stops = &predictor->environment->stops},
                                .config = predictor->config,
                                .panels = predictor->panels};
    batch->arena.error = &batch->environment.error;
    if (isfinite(predictor->most_steps) && !predictor->is_exact) // An earlier solve has shown that.
        batch->panels.count = 0;
    batch->observer = arena_array(&batch->arena, 1, sizeof *batch->observer);
    if (count == 1)
        batch->parameters = point_parameters(points, &batch->config.model, &batch->arena);
    return !failed(batch->arena.error) &&
           observer_open(batch->observer, &predictor->config, points, &batch->arena) &&
           list_stops(batch) && (count == 1 || make_sweep(batch, points, count));
}

static bool plan_batch(struct fit_batch *batch) {
    simulation_destroy(batch->simulation);
    batch->simulation =
        simulation_create(&batch->environment, &batch->config, batch->parameters, NULL);
    return batch->simulation && plan_make(&batch->simulation->plan, &batch->simulation->state);
}

// Only the plan shows whether the problem is one that panels serve.
bool batch_solve(struct fit_batch *batch, int threads) {
    batch->config.options.threads = threads;
    if (!plan_batch(batch))
        return false;
    const struct stepping *stepping = &batch->simulation->plan.stepping;
    if (batch->panels.count > 0 && (!stepping->method->is_exact || stepping->on_time)) {
        batch->panels.count = 0;
        if (!list_stops(batch) || !plan_batch(batch))
            return false;
    }
    batch->simulation->most_steps =
        batch->predictor->most_steps * (double)model_members(&batch->config.model);
    return solve_all(batch->simulation, &batch->memory);
}

void batch_close(struct fit_batch *batch) {
    simulation_destroy(batch->simulation);
    arena_free(&batch->arena);
}

// After an event has ended a run, its last row stands for all later times.
static const double *line_at(const struct fit_batch *batch, int id, int member, double time) {
    struct block all = dataset_block(&batch->memory.datasets, id);
    int64_t row = min64(schedule_row_at(&batch->config.options.schedule, time), all.rows.end - 1);
    return batch->memory.arrays[id] +
           (row * all.members.end + member % all.members.end) * all.entries.end;
}

bool batch_series(const struct fit_batch *batch, int member, int set, double *values,
                  struct arena *arena) {
    const struct data_set *data = &batch->predictor->data->sets[set];
    const struct panels *panels = &batch->panels;
    int id = DATASET_SERIES + batch->config.model.fit.sets[set].series;
    double(*polynomials)[PANEL_NODES] =
        arena_array(arena, (size_t)panels->count, sizeof *polynomials);
    if (!polynomials)
        return false;
    for (int k = 0; k < panels->count; k++) {
        for (int node = 0; node < PANEL_NODES; node++)
            polynomials[k][node] = *line_at(batch, id, member, panel_node(panels->list[k], node));
        panel_transform(polynomials[k], panels->is_truncated);
    }
    for (int64_t i = 0; i < data->count; i++) {
        double time = data->columns[DATA_ARGUMENT][i];
        const struct bounds *panel = panel_at(panels, time);
        values[i] = panel ? panel_value(*panel, polynomials[panel - panels->list], time)
                          : *line_at(batch, id, member, time);
    }
    return true;
}

// A ring's first point is also its last.
bool batch_profile(const struct fit_batch *batch, int member, const struct observer *observer,
                   int set, double *values, struct arena *arena) {
    const struct model *model = &batch->config.model;
    const struct system *first = &batch->simulation->plan.first;
    const struct data_set *data = &batch->predictor->data->sets[set];
    int64_t stored = first->sampling.positions;
    const struct layer *last = boundary_layer(&first->mesh, RIGHT);
    int64_t count = stored + (last->stored == last->intervals);
    double *x = arena_array(arena, 2 * (size_t)count, sizeof *x);
    if (!x)
        return false;
    const double *positions =
        line_at(batch, batch->memory.arrays[DATASET_POSITION] ? DATASET_POSITION : DATASET_X,
                member, observer->times[set]);
    const double *fields[MAX_FIELDS];
    for (int f = 0; f < model->field_count; f++)
        fields[f] = line_at(batch, DATASET_U + f, member, observer->times[set]);
    for (int64_t i = 0; i < count; i++) {
        struct variation others[MAX_FIELDS] = {{.change = 0}};
        for (int f = 0; f < model->field_count; f++)
            others[f].range.low = fields[f][i % stored];
        x[i] = i < stored ? positions[i] : mesh_boundary(&first->mesh, RIGHT);
        x[count + i] =
            program_term(&observer->profiles[set], (double[]){x[i], others->range.low, 0},
                         (struct inputs){.others = others}, false)
                .value;
    }
    for (int64_t i = 0; i < data->count; i++)
        values[i] = profile_seen_at((struct profile){x, x + count, count}, model->periodic,
                                    observer->blurs[set], data->columns[DATA_ARGUMENT][i]);
    return true;
}

// Reads what was measured off a batch that has been solved.
#include "fit/batch.h"
#include "fit/profile.h"

// After an event has ended a run, its last row stands for all later times.
static const double *line_at(const struct fit_batch *batch, int id, int member, double time) {
    struct block all = dataset_block(&batch->memory.datasets, id);
    int64_t row = min64(schedule_row_at(&batch->config.options.schedule, time), all.rows.end - 1);
    return batch->memory.arrays[id] +
           (row * all.members.end + member % all.members.end) * all.entries.end;
}

static bool observe_series(const struct fit_batch *batch, int member, int set, double *values,
                           struct arena *arena) {
    const struct data_set *data = &batch->predictor->data->sets[set];
    const struct panels *panels = &batch->panels;
    int id = DATASET_SERIES + batch->predictor->data->definition->sets[set].series;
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
        double time = batch_time(batch, batch->predictor->data->times[set][i]);
        const struct bounds *panel = panel_at(panels, time);
        values[i] = panel ? panel_value(*panel, polynomials[panel - panels->list], time)
                          : *line_at(batch, id, member, time);
    }
    return true;
}

// A ring's first point is also its last.
static bool observe_profile(const struct fit_batch *batch, int member,
                            const struct observer *observer, int set, double *values,
                            struct arena *arena) {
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

static double value_in_row(const struct fit_batch *batch, int series, int member, int64_t row) {
    return batch->memory
        .arrays[DATASET_SERIES + series][row * batch->memory.datasets.members + member];
}

bool batch_course(const struct fit_batch *batch, int member, int set, struct course *course,
                  struct arena *arena) {
    int series = batch->predictor->data->definition->sets[set].argument;
    int64_t rows = batch->memory.datasets.rows;
    double *times = arena_array(arena, 2 * (size_t)rows, sizeof *times);
    for (int64_t row = 0; times && row < rows; row++) {
        times[row] = schedule_time(&batch->config.options.schedule, row);
        times[rows + row] = value_in_row(batch, series, member, row);
    }
    return times && course_open(course, times, times + rows, rows,
                                &batch->config.model.series[series].definition, arena->error);
}

// Each argument lies between two rows that are close together.
static bool observe_against_argument(const struct fit_batch *batch, int member, int set,
                                     double *values, struct arena *arena) {
    const struct data_set *data = &batch->predictor->data->sets[set];
    const struct schedule *schedule = &batch->config.options.schedule;
    int series = batch->predictor->data->definition->sets[set].series;
    struct course course;
    if (!batch_course(batch, member, set, &course, arena))
        return false;
    for (int64_t i = 0; i < data->count; i++) {
        double time = course_time(&course, data->columns[DATA_ARGUMENT][i]);
        int64_t row = max64(1, schedule_row_at(schedule, time));
        double before = schedule_time(schedule, row - 1);
        double part = (time - before) / (schedule_time(schedule, row) - before);
        values[i] = (1 - part) * value_in_row(batch, series, member, row - 1) +
                    part * value_in_row(batch, series, member, row);
    }
    return true;
}

// A result is only looked at, and may be NaN. A goal needs a value.
static bool observe_outcome(const struct fit_batch *batch, int member,
                            const struct data_definition *set, double *value, struct error *error) {
    int64_t rows = dataset_block(&batch->memory.datasets, DATASET_SERIES + set->series).rows.end;
    *value = value_in_row(batch, set->series, member, rows - 1);
    return isfinite(*value) || !set->goal.formula ||
           fail(error,
                set->series >= batch->config.model.first_event
                    ? "the event '%s' does not come before the end. Raise time.end, or give "
                      "another guess"
                    : "'%s' is not finite. Check its formula, or give another guess",
                set->name);
}

static bool observe_set(const struct fit_batch *batch, int member, const struct observer *observer,
                        int set, double *values, struct arena *arena) {
    const struct measurements *data = batch->predictor->data;
    const struct data_definition *definition = &data->definition->sets[set];
    if (definition->kind == SET_OUTCOME)
        return observe_outcome(batch, member, definition, values, arena->error);
    if (definition->kind == SET_PROFILE
            ? !observe_profile(batch, member, observer, set, values, arena)
        : data->times[set] ? !observe_series(batch, member, set, values, arena)
                           : !observe_against_argument(batch, member, set, values, arena))
        return false;
    const char *name = definition->argument != NO_NAME
                           ? "the argument"
                           : (definition->kind == SET_PROFILE ? "x" : "t");
    for (int64_t i = 0; i < data->sets[set].count; i++)
        if (!isfinite(values[i]))
            return fail(
                arena->error,
                "the model of [data.%s] is not finite at or near %s = %g. Check its formula",
                definition->name, name, data->sets[set].columns[DATA_ARGUMENT][i]);
    return true;
}

bool batch_observe(const struct fit_batch *batch, int member, const struct point *point,
                   double *values, struct arena *arena) {
    const struct measurements *data = batch->predictor->data;
    struct observer *observer = arena_array(arena, 1, sizeof *observer);
    if (member_has_failed(member_state(&batch->simulation->state, member)))
        return fail(arena->error, "the solver fails there");
    bool going = observer && observer_open(observer, batch, point, arena);
    for (int s = 0; going && s < data->definition->set_count; s++)
        going = !batch->experiment->has[s] ||
                observe_set(batch, member, observer, s, values + data->rows[s].first, arena);
    return going;
}

#include "accuracy/record.h"

#include <string.h>

// The entries of /x that a record keeps: every so many, and the last.
struct thinning {
    int64_t pitch, entries;
};

static int64_t entry_of(struct thinning thinning, int64_t point) {
    return min64(point * thinning.pitch, thinning.entries - 1);
}

static int64_t kept_points(struct thinning thinning) {
    return divide_up(thinning.entries - 1, thinning.pitch) + 1;
}

static bool place_points(struct record *record, const struct system *system,
                         struct thinning thinning) {
    const struct mesh *mesh = &system->mesh;
    const struct layer *last = boundary_layer(mesh, RIGHT);
    int64_t kept = kept_points(thinning);
    record->points = kept + (last->stored == last->intervals);
    record->x = arena_array(&record->arena, (size_t)record->points, sizeof *record->x);
    if (!record->x)
        return false;
    for (int64_t i = 0; i < record->points; i++)
        record->x[i] = i < kept ? sampling_position(&system->sampling, mesh, entry_of(thinning, i))
                                : mesh_boundary(mesh, RIGHT);
    int64_t pitch = thinning.pitch * system->sampling.stride;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct layer *layer = &mesh->layers[i];
        record->layers[i] = (struct span){
            divide_up(layer->first_stored, pitch),
            layer == last ? record->points : (layer->first_stored + layer->intervals) / pitch + 1};
    }
    return true;
}

// Half the second derivative of the parabola through a point and its neighbours.
static double bend(const double *x, const double *u) {
    return ((u[1] - u[0]) / (x[1] - x[0]) - (u[0] - u[-1]) / (x[0] - x[-1])) / (x[1] - x[-1]);
}

// A kink or the edge of a plateau is no parabola: the neighbours bend differently.
static struct miss find_miss(const struct record *record, const double *u, double extreme) {
    for (int i = 0; i < record->model->layer_count; i++) {
        for (int64_t at = record->layers[i].first + 2; at < record->layers[i].end - 2; at++) {
            if (u[at] != extreme)
                continue;
            const double *x = record->x + at;
            double middle = bend(x, u + at);
            if (!(fabs(bend(x - 1, u + at - 1) / middle - 1) < 0.6 &&
                  fabs(bend(x + 1, u + at + 1) / middle - 1) < 0.6))
                return (struct miss){0, 0};
            double slope = (u[at] - u[at - 1]) / (x[0] - x[-1]) + middle * (x[0] - x[-1]);
            return (struct miss){slope * slope / (4 * middle),
                                 fabs(middle) * pow(0.25 * (x[1] - x[-1]), 2)};
        }
    }
    return (struct miss){0, 0};
}

static bool read_field(struct record *record, const struct sink *sink, struct block block,
                       struct thinning thinning, int64_t row, int field, double *line) {
    block.entries = (struct span){0, thinning.entries};
    if (!sink->read(sink, DATASET_U + field, block, line, record->arena.error))
        return false;
    double *u = record_field(record, row, field);
    for (int64_t i = 0; i < record->points; i++)
        u[i] = line[i < kept_points(thinning) ? entry_of(thinning, i) : 0];
    return true;
}

// After a run has ended early, its last row stands for all later ones.
static int64_t stored_row(const struct sink *sink, const struct checked_row *row) {
    return min64(row->number, sink->datasets->rows - 1);
}

// It reads each run of consecutive rows at once.
static bool read_series(struct record *record, const struct sink *sink, struct selection selection,
                        int series, double *line) {
    const struct checked_row *rows = selection.rows;
    for (int64_t first = 0, end = 1; first < record->rows; first = end++) {
        while (end < record->rows &&
               stored_row(sink, &rows[end]) == stored_row(sink, &rows[end - 1]) + 1)
            end++;
        struct block block = {
            {stored_row(sink, &rows[first]), stored_row(sink, &rows[end - 1]) + 1},
            {selection.member, selection.member + 1},
            {0, 1}};
        if (!sink->read(sink, DATASET_SERIES + series, block, line, record->arena.error))
            return false;
        for (int64_t row = first; row < end; row++)
            record_series(record, row)[series] = line[row - first];
    }
    return true;
}

// An event that does not happen counts as at the end. One that formulas use may make a flux jump, a
// little sooner or later in each comparison run, so the fluxes close to it are left out.
static void read_event(struct record *record, const struct sink *sink, struct selection selection,
                       int series) {
    const struct model *model = record->model;
    struct bounds run = selection.system->time;
    struct block block = {{0, 1}, {selection.member, selection.member + 1}, {0, 1}};
    double time = NAN;
    sink->read(sink, DATASET_SERIES + series, block, &time, record->arena.error);
    for (int64_t row = 0; row < record->rows; row++) {
        double *values = record_series(record, row);
        bool is_close = model->symbols.uses_events &&
                        fabs(fmin(selection.rows[row].time, system_until(selection.system)) -
                             time) < 0.01 * (time - run.low);
        values[series] = fmin(time, run.high);
        for (int i = 0; is_close && i < model->first_event; i++)
            values[i] =
                quantity_is_flux(model, i) || quantity_is_defined(model, i) ? NAN : values[i];
    }
}

static void polish_extremes(struct record *record, int64_t row, int field) {
    for (int extreme = SERIES_MIN; extreme <= SERIES_MAX; extreme++) {
        double *value = record_series(record, row) + field_series(record->model, field, extreme);
        struct miss *miss = record_miss(record, row, field, extreme);
        *miss = find_miss(record, record_field(record, row, field), *value);
        *value -= miss->amount;
    }
}

bool record_read(struct record *record, const struct problem *problem, const struct sink *sink,
                 struct selection selection) {
    const struct model *model = &problem->config.model;
    const struct sampling *sampling = &selection.system->sampling;
    *record =
        (struct record){{.error = problem->system.arena.error}, model, .rows = selection.row_count};
    struct arena *arena = &record->arena;
    size_t rows = (size_t)record->rows;
    struct thinning thinning = {divide_up(sampling->positions, selection.most_points),
                                sampling->positions};
    record->layers = arena_array(arena, (size_t)model->layer_count, sizeof *record->layers);
    if (!record->layers ||
        (sampling->sizes[STORED_U] > 0 && !place_points(record, selection.system, thinning)))
        return false;
    record->times = arena_array(arena, rows, sizeof *record->times);
    record->values = arena_array(arena, rows * (size_t)record_width(record), sizeof(double));
    record->misses = arena_array(arena, rows * 2 * (size_t)model->field_count, sizeof(struct miss));
    double *line =
        arena_array(arena, (size_t)max64(record->points > 0 ? thinning.entries : 0, record->rows),
                    sizeof *line);

    for (int i = 0; i < model->series_count && !failed(arena->error); i++)
        if (quantity_is_event(model, i))
            read_event(record, sink, selection, i);
        else if (dataset_is_public(&sink->datasets->list[DATASET_SERIES + i]))
            read_series(record, sink, selection, i, line);
    for (int64_t row = 0; row < record->rows && !failed(arena->error); row++) {
        int64_t number = stored_row(sink, &selection.rows[row]);
        struct block block = {{number, number + 1},
                              .members = {selection.member, selection.member + 1}};
        record->times[row] = selection.rows[row].time;
        for (int f = 0; record->points > 0 && f < model->field_count; f++)
            if (read_field(record, sink, block, thinning, row, f, line) &&
                thinning.pitch * sampling->stride == 1)
                polish_extremes(record, row, f);
    }
    arena_release(arena, line);
    return !failed(arena->error);
}

enum { STENCIL_POINTS = 4 };

// A value between points, from the cubic through the nearest ones in the layer.
struct interpolation {
    struct span points;
    double weights[STENCIL_POINTS];
};

// `next` is a point of the layer that lies before x, and is moved on to the first that does not.
static struct interpolation interpolate_at(const struct record *record, struct span layer,
                                           int64_t *next, double x) {
    while (*next < layer.end && record->x[*next] < x)
        ++*next;
    int64_t first = max64(layer.first, min64(*next - 2, layer.end - STENCIL_POINTS));
    struct interpolation at = {.points = {first, min64(first + STENCIL_POINTS, layer.end)}};
    for (int64_t i = first; i < at.points.end; i++) {
        at.weights[i - first] = 1;
        for (int64_t j = first; j < at.points.end; j++)
            if (j != i)
                at.weights[i - first] *= (x - record->x[j]) / (record->x[i] - record->x[j]);
    }
    return at;
}

static double interpolated(const struct interpolation *at, const double *u) {
    double sum = 0;
    for (int64_t i = 1; i < span_size(at->points); i++)
        sum += at->weights[i] * (u[at->points.first + i] - u[at->points.first]);
    return u[at->points.first] + sum;
}

static bool add(struct record *sum, const struct record *term, double sign) {
    const struct model *model = sum->model;
    struct interpolation *at = arena_array(&sum->arena, (size_t)sum->points + 1, sizeof *at);
    for (int i = 0; at && i < model->layer_count; i++)
        for (int64_t point = sum->layers[i].first, next = term->layers[i].first;
             point < sum->layers[i].end; point++)
            at[point] = interpolate_at(term, term->layers[i], &next, sum->x[point]);
    for (int64_t row = 0; at && row < sum->rows; row++) {
        for (int i = 0; i < model->series_count; i++)
            record_series(sum, row)[i] += sign * record_series(term, row)[i];
        for (int f = 0; f < model->field_count; f++) {
            const double *from = record_field(term, row, f);
            double *to = record_field(sum, row, f);
            for (int64_t point = 0; point < sum->points; point++)
                to[point] +=
                    sign * (term->x == sum->x ? from[point] : interpolated(&at[point], from));
        }
    }
    return at != NULL;
}

bool record_subtract(struct record *difference, const struct record *shape, const struct record *a,
                     const struct record *b) {
    *difference = *shape;
    difference->arena = (struct arena){.error = shape->arena.error};
    difference->values = arena_array(&difference->arena,
                                     (size_t)(shape->rows * record_width(shape)), sizeof(double));
    return difference->values && add(difference, a, 1) && add(difference, b, -1);
}

struct bounds record_range(const struct record *record, int field) {
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t row = 0; row < record->rows; row++) {
        const double *series = record_series(record, row) + field_series(record->model, field, 0);
        range = bounds_with(range, (struct bounds){series[SERIES_MIN], series[SERIES_MAX]});
    }
    return range;
}

const struct profile *record_start(const struct record *record, struct arena *arena) {
    size_t points = (size_t)record->points;
    size_t fields = (size_t)record->model->field_count;
    struct profile *starts = arena_array(arena, fields, sizeof *starts);
    double *values = arena_array(arena, points * (fields + 1), sizeof *values);
    if (!starts || !values)
        return NULL;
    memcpy(values, record->x, points * sizeof *values);
    memcpy(values + points, record_field(record, 0, 0), fields * points * sizeof *values);
    for (size_t f = 0; f < fields; f++)
        starts[f] = (struct profile){values, values + (f + 1) * points, record->points};
    return starts;
}

double record_evaluate(const struct record *record, const struct program *program,
                       struct record_point where) {
    const struct model *model = record->model;
    const double *series = record_series(record, where.row);
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    int fields = model->field_count;
    for (int f = 0; f < fields; f++)
        others[field_variable(f) - VARIABLE_COUNT].range.low =
            record->points > 0 ? record_field(record, where.row, f)[where.point]
                               : series[field_series(model, f, SERIES_MEAN)];
    model_show_series(model, series, 1, others);
    return program_term(program, (double[]){where.x, others->range.low, where.t},
                        (struct inputs){.others = others}, false)
        .value;
}

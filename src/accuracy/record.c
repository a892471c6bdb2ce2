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

static double read_single(const struct record *record, const struct sink *sink,
                          struct selection selection, int series) {
    struct block block = {{0, 1}, {selection.member, selection.member + 1}, {0, 1}};
    double value = NAN;
    sink->read(sink, DATASET_SERIES + series, block, &value, record->arena.error);
    return value;
}

// Only the last row has it.
static void read_result(struct record *record, const struct sink *sink, struct selection selection,
                        int series) {
    for (int64_t row = 0; row < record->rows; row++)
        record_series(record, row)[series] =
            row < record->rows - 1 ? NAN : read_single(record, sink, selection, series);
}

// An event that does not happen counts as at the end. One that formulas use may make a flux jump, a
// little sooner or later in each comparison run, so the fluxes close to it are left out.
static void read_event(struct record *record, const struct sink *sink, struct selection selection,
                       int series) {
    const struct model *model = record->model;
    struct bounds run = selection.system->time;
    double time = read_single(record, sink, selection, series);
    for (int64_t row = 0; row < record->rows; row++) {
        double *values = record_series(record, row);
        bool is_close = model->symbols.uses_events &&
                        fabs(fmin(selection.rows[row].time, system_until(selection.system)) -
                             time) < 0.01 * (time - run.low);
        values[series] = fmin(time, run.high);
        for (int i = 0; is_close && i < model->first_result; i++)
            values[i] = quantity_may_be_missing(model, i) ? NAN : values[i];
    }
}

// Gives each row the protocol's numbers, from the stages' ends. A comparison run switches a little
// sooner or later, so what can jump is left out of the rows that are close to that, or come after
// the last end that is known. `stage_time` then shows how far the switches have drifted.
static void read_protocol(struct record *record, const struct sink *sink,
                          struct selection selection) {
    static const double CLOSE_PART = 0.01; // Of a stage.
    const struct model *model = record->model;
    int64_t cycles = recorded_cycles(model);
    int64_t count = cycles * model->stage_count;
    double *ends = arena_array(&record->arena, (size_t)count, sizeof *ends);
    for (int k = 0; ends && k < model->stage_count; k++)
        sink->read(sink, sink->datasets->first_stage_end + k,
                   (struct block){{0, 1}, {selection.member, selection.member + 1}, {0, cycles}},
                   ends + k * cycles, record->arena.error);
    double began = selection.system->time.low;
    double earlier = began;
    for (int64_t row = 0, next = 0; ends && row < record->rows; row++) {
        double t = fmin(record->times[row], system_until(selection.system));
        double end = NAN;
        for (; next < count &&
               (end = ends[next % model->stage_count * cycles + next / model->stage_count]) <= t;
             next++) {
            earlier = end > began ? began : earlier;
            began = end;
        }
        double *values = record_series(record, row);
        double *slots = values + first_protocol_slot(model);
        slots[PROTOCOL_STAGE] = (double)(next % model->stage_count);
        slots[PROTOCOL_BEGAN] = began;
        slots[PROTOCOL_CYCLE] = floor((double)next / model->stage_count);
        values[stage_series_number(model, SERIES_STAGE_TIME)] = t - began;
        bool is_close = next == count || t - began < CLOSE_PART * (began - earlier) ||
                        end - t < CLOSE_PART * (end - began);
        for (int i = 0; is_close && i < model->first_result; i++)
            values[i] = quantity_may_be_missing(model, i) ? NAN : values[i];
    }
    int stage_time = stage_series_number(model, SERIES_STAGE_TIME);
    for (int i = model->first_stage; i < first_data_series(model); i++)
        record->has[i] = i == stage_time && model->series[i].name;
    arena_release(&record->arena, ends);
}

// Rows that are whole and consecutive are read at once. `line` has room for `room` rows.
static void read_field(struct record *record, const struct sink *sink, struct selection selection,
                       struct thinning thinning, int field, double *line, int64_t room) {
    for (int64_t first = 0, end = 1; first < record->rows; first = end++) {
        int64_t number = stored_row(sink, &selection.rows[first]);
        while (end < min64(record->rows, first + room) &&
               stored_row(sink, &selection.rows[end]) == number + end - first)
            end++;
        struct block block = {{number, number + end - first},
                              {selection.member, selection.member + 1},
                              {0, thinning.entries}};
        if (!sink->read(sink, DATASET_U + field, block, line, record->arena.error))
            return;
        int64_t kept = kept_points(thinning);
        for (int64_t row = first; row < end; row++) {
            const double *from = line + (row - first) * thinning.entries;
            double *u = record_field(record, row, field);
            for (int64_t i = 0; i < record->points; i++)
                u[i] = from[i < kept ? entry_of(thinning, i) : 0];
        }
    }
}

bool record_read(struct record *record, const struct problem *problem, const struct sink *sink,
                 struct selection selection) {
    enum { VALUES_AT_ONCE = 2048 };
    const struct model *model = &problem->config.model;
    const struct mesh *mesh = &selection.system->mesh;
    const struct sampling *sampling = &selection.system->sampling;
    const struct dataset *datasets = sink->datasets->list;
    *record =
        (struct record){{.error = problem->system.arena.error}, model, .rows = selection.row_count};
    struct arena *arena = &record->arena;
    struct thinning thinning = {divide_up(sampling->positions, max64(1, selection.most_points)),
                                sampling->positions};
    bool has_fields = selection.most_points > 0 && row_bytes(sampling) > 0;
    record->degree = thinning.pitch * sampling->stride == 1 ? mesh->degree : 1;
    for (int i = 0; i < mesh->layer_count; i++)
        record->degree = mesh->layers[i].per_element == mesh->degree ? record->degree : 1;
    record->layers = arena_array(arena, (size_t)model->layer_count, sizeof *record->layers);
    if (!record->layers || (has_fields && !place_points(record, selection.system, thinning)))
        return false;
    int64_t room = has_fields ? divide_up(VALUES_AT_ONCE, thinning.entries) : 0;
    record->times = arena_array(arena, (size_t)record->rows, sizeof *record->times);
    record->values =
        arena_array(arena, (size_t)(record->rows * record_width(record)), sizeof(double));
    record->has = arena_array(arena, (size_t)quantity_total(model), sizeof *record->has);
    double *line =
        arena_array(arena, (size_t)max64(room * thinning.entries, record->rows), sizeof *line);

    for (int64_t row = 0; row < record->rows && !failed(arena->error); row++)
        record->times[row] = selection.rows[row].time;
    for (int i = 0; i < quantity_total(model) && !failed(arena->error); i++) {
        int field = i - model->series_count;
        bool is_stored = field < 0 ? dataset_is_public(&datasets[DATASET_SERIES + i])
                                   : has_fields && datasets[DATASET_U + field].name;
        record->has[i] = is_stored && quantity_is_kept(problem, i) && quantity_name(model, i);
        if (is_stored && field >= 0)
            read_field(record, sink, selection, thinning, field, line, room);
        else if (is_stored && quantity_is_event(model, i))
            read_event(record, sink, selection, i);
        else if (is_stored && quantity_is_result(model, i))
            read_result(record, sink, selection, i);
        else if (is_stored)
            read_series(record, sink, selection, i, line);
    }
    if (model->stage_count > 0 && !failed(arena->error))
        read_protocol(record, sink, selection);
    arena_release(arena, line);
    return !failed(arena->error);
}

void record_drop_stops(struct record *record, const struct problem *problem) {
    int64_t kept = 0;
    for (int64_t row = 0; row < record->rows && kept < problem->row_count; row++) {
        if (record->times[row] != problem->rows[kept].time)
            continue;
        memmove(record_series(record, kept), record_series(record, row),
                (size_t)record_width(record) * sizeof(double));
        record->times[kept++] = record->times[row];
    }
    record->rows = kept;
}

bool record_counts_row(const struct record *record, const struct problem *problem, int64_t row) {
    int64_t checked = min64(row, problem->row_count - 1);
    while (checked > 0 && problem->rows[checked].time > record->times[row])
        checked--;
    return problem->rows[checked].counts_flux || problem->rows[checked].time < record->times[row];
}

// `next` is a point of the layer that lies before x, and is moved on to the first that does not.
static struct interpolation interpolate_at(const struct record *record, struct span layer,
                                           int64_t *next, double x) {
    enum { CUBIC_POINTS = 4 };
    while (*next < layer.end - 1 && record->x[*next] < x)
        ++*next;
    for (int64_t i = *next; i >= max64(*next - 1, layer.first); i--)
        if (fabs(record->x[i] - x) <= 4 * DBL_EPSILON * fabs(x))
            return (struct interpolation){.points = {i, i + 1}};
    int64_t count = record->degree > 1 ? record->degree + 1 : CUBIC_POINTS;
    int64_t first = record->degree > 1
                        ? layer.first + (*next - 1 - layer.first) / record->degree * record->degree
                        : *next - CUBIC_POINTS / 2;
    first = max64(layer.first, min64(first, layer.end - count));
    struct interpolation at = {.points = {first, min64(first + count, layer.end)}};
    for (int64_t i = first; i < at.points.end; i++) {
        at.weights[i - first] = 1;
        for (int64_t j = first; j < at.points.end; j++)
            if (j != i)
                at.weights[i - first] *= (x - record->x[j]) / (record->x[i] - record->x[j]);
    }
    return at;
}

const struct interpolation *record_locate(const struct record *record, const struct record *other,
                                          struct arena *arena) {
    struct interpolation *at = arena_array(arena, (size_t)other->points + 1, sizeof *at);
    for (int i = 0; at && i < record->model->layer_count; i++)
        for (int64_t point = other->layers[i].first, next = record->layers[i].first;
             point < other->layers[i].end; point++)
            at[point] = interpolate_at(record, record->layers[i], &next, other->x[point]);
    return at;
}

struct span record_points_around(const struct record *record, int layer, struct bounds x) {
    struct span near = record->layers[layer];
    while (span_size(near) > 2 && record->x[near.first + 1] < x.low)
        near.first++;
    while (span_size(near) > 2 && record->x[near.end - 2] > x.high)
        near.end--;
    return near;
}

struct bounds record_range(const struct record *record, int field) {
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t row = 0; row < record->rows; row++) {
        const double *series = record_series(record, row) + field_series(record->model, field, 0);
        range = bounds_with(range, (struct bounds){series[SERIES_MIN], series[SERIES_MAX]});
    }
    return range;
}

void record_note_ranges(const struct record *record, double *widths) {
    const struct model *model = record->model;
    for (int i = 0; i < quantity_total(model); i++) {
        struct bounds range = {INFINITY, -INFINITY};
        if (i >= model->series_count)
            range = record_range(record, i - model->series_count);
        for (int64_t row = 0;
             i < model->first_defined && !quantity_is_flux(model, i) && row < record->rows; row++)
            range = bounds_with(range, bounds_between(record_series(record, row)[i],
                                                      record_series(record, row)[i]));
        widths[i] = fmax(0, range.high - range.low);
    }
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
    for (int f = 0; where.part > 0 && f < fields; f++) {
        const double *u = record_field(record, where.row, f) + where.point;
        others[field_variable(f) - VARIABLE_COUNT].range.low += where.part * (u[1] - u[0]);
    }
    model_show_series(model, series, 1, others);
    const double *times = series + model->first_event;
    return program_term(program, (double[]){where.x, others->range.low, where.t},
                        (struct inputs){others, times}, false)
        .value;
}

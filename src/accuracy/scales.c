#include "accuracy/scales.h"

#include "accuracy/defined_scales.h"
#include "discretize/restate.h"
#include "numerics/physics.h"

// The floors, as parts of: the field's range, for its extremes; the largest value or flux nearby,
// for a probe; a flux's own size; and the largest of its kind anywhere, for a signal that has
// hardly arrived.
static const double EXTREME_FLOOR = 0.02, NEARBY_FLOOR = 0.05, SIZE_FLOOR = 0.1, TAIL_FLOOR = 1e-3;

// A mean or a total is conserved if it changes by less than the first part of the field's spread.
// It still counts, with the second as its scale, or a dose that the grid has lost would not.
static const double CONSERVED = 3e-3, CONSERVED_SCALE = 2;

// What is near a probe, as a part of its layer.
static const double NEARBY = 0.05;

// The errors of rounding in a value, and in one that is summed over all the steps.
static const double ROUNDING = 1e-13, SUMMED_ROUNDING = 1e-11;

// The error of stage_time is that of the stages' ends. They are times, and count by the run's
// length as events do, but by no more than so many stages. So a warning comes before a run is out
// of phase.
static const double STAGES_IN_SCALE = 10;

// The floors come from so many rows.
enum { FLOOR_ROWS = 8 };

static struct bounds series_range(const struct problem *problem, const struct record *record,
                                  int series) {
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t row = 0; row < record->rows; row++) {
        double value = record_series(record, row)[series];
        if (isfinite(value) && row_counts(problem, series, row))
            range = bounds_with(range, (struct bounds){value, value});
    }
    return range.low <= range.high ? range : (struct bounds){0, 0};
}

static double size_of(struct bounds range) {
    return fmax(fabs(range.low), fabs(range.high));
}

// 0 if it is constant to rounding.
static double width_of(const struct problem *problem, struct bounds range) {
    double rounding = problem->config.options.real_bytes == sizeof(float) ? 1e-6 : 1e-11;
    return range.high - range.low > rounding * size_of(range) + 1e3 * DBL_MIN
               ? range.high - range.low
               : 0;
}

static double series_scale(const struct problem *problem, const struct record *record, int series) {
    struct bounds range = series_range(problem, record, series);
    if (quantity_is_event(record->model, series))
        return range.high - problem->system.time.low;
    // A few snapshots may all find a flux at the same value.
    double floor = quantity_is_flux(record->model, series)
                       ? fmax(SIZE_FLOOR, 1.0 / (double)(record->rows - 1))
                       : 0;
    return fmax(width_of(problem, range), floor * size_of(range));
}

// One field of one row.
struct field_row {
    const struct problem *problem;
    const struct record *record;
    int64_t row;
    int field;
};

// With what a flux adds to it.
static double conductivity_at(struct field_row view, int layer, int64_t point) {
    const struct properties *properties = problem_properties(view.problem, layer, view.field);
    struct record_point where = record_point_at(view.record, view.row, point);
    return record_evaluate(view.record, &properties->conductivity, where) +
           fabs(record_evaluate(view.record, &properties->by_gradient, where));
}

static double flux_size(struct field_row view, int layer, int64_t interval) {
    const struct record *record = view.record;
    const double *u = record_field(record, view.row, view.field) + interval;
    double conductivity =
        0.5 * (conductivity_at(view, layer, interval) + conductivity_at(view, layer, interval + 1));
    double flux = conductivity * (u[1] - u[0]) / (record->x[interval + 1] - record->x[interval]);
    return isfinite(flux) ? fabs(flux) : 0;
}

// What the floors are taken from.
struct activity {
    double spread; // The mean distance from the mean.
    double amount; // The same, in the units of the total.
    double flux;   // Where the field is steepest.
};

static void note_activity(struct field_row view, struct activity *most) {
    const struct record *record = view.record;
    const struct mesh *mesh = &view.problem->system.mesh;
    const double *u = record_field(record, view.row, view.field);
    const double *x = record->x;
    double mean =
        record_series(record, view.row)[field_series(record->model, view.field, SERIES_MEAN)];
    double spread = 0;
    double amount = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        struct span points = record->layers[i];
        int64_t steepest = points.first;
        double sum = 0;
        for (int64_t at = points.first; at < points.end - 1; at++) {
            sum += fabs(0.5 * (u[at] + u[at + 1]) - mean) *
                   shell_volume(mesh->geometry, x[at], x[at + 1] - x[at]);
            if (fabs(u[at + 1] - u[at]) * (x[steepest + 1] - x[steepest]) >
                fabs(u[steepest + 1] - u[steepest]) * (x[at + 1] - x[at]))
                steepest = at;
        }
        spread += sum / mesh_volume(mesh);
        amount += sum * record_evaluate(
                            record, &problem_properties(view.problem, i, view.field)->capacity,
                            record_point_at(record, view.row, (points.first + points.end) / 2));
        // A flux that is left out of the comparison still sets the level of rounding.
        most->flux = fmax(most->flux, (view.problem->rows[view.row].counts_flux ? 1 : 1e-6) *
                                          flux_size(view, i, steepest));
    }
    most->spread = fmax(most->spread, spread);
    most->amount = fmax(most->amount, amount);
}

// Raises the scales of a probe's value and flux to their floors.
static void note_nearby(struct field_row view, const struct probe *probe, double scales[2]) {
    const struct record *record = view.record;
    const double *u = record_field(record, view.row, view.field);
    int layer = (int)(probe->layer - view.problem->system.mesh.layers);
    double radius = NEARBY * probe->layer->thickness;
    struct span near =
        record_points_around(record, layer, (struct bounds){probe->x - radius, probe->x + radius});
    struct bounds range = {INFINITY, -INFINITY};
    for (int64_t at = near.first; at < near.end; at++)
        range = bounds_with(range, (struct bounds){u[at], u[at]});
    scales[0] = fmax(scales[0], NEARBY_FLOOR * (range.high - range.low));
    if (view.problem->rows[view.row].counts_flux)
        scales[1] = fmax(scales[1], NEARBY_FLOOR * fmax(flux_size(view, layer, near.first),
                                                        flux_size(view, layer, near.end - 2)));
}

// For a mean or a total. `turnover` is the largest amount that has moved, over the spread.
static double integral_floor(double range, double spread, double turnover) {
    return fmax((range < CONSERVED * spread) * CONSERVED_SCALE * spread,
                TAIL_FLOOR * turnover * spread);
}

// With many corners or jumps in x, the extremes lie at those. Only the mean error counts there.
static bool has_many_corners(const struct problem *problem) {
    enum { MANY = 100 };
    size_t count = problem->features.kink_count;
    for (size_t i = 0; i < problem->features.count; i++)
        count += problem->features.list[i].layer && is_discontinuity(&problem->features.list[i]);
    return count > MANY || problem->features.misses_some_in_x;
}

// `scales` is the field's block of series. It holds their ranges.
static void raise_to_floors(struct field_row view, double field_range, double *scales) {
    const struct sampling *sampling = &view.problem->system.sampling;
    struct activity most = {0, 0, 0};
    for (int i = 0; i <= FLOOR_ROWS; i++) {
        view.row = divide_up((view.record->rows - 1) * i * i, (int64_t)FLOOR_ROWS * FLOOR_ROWS);
        note_activity(view, &most);
        for (int p = 0; p < sampling->probe_count; p++)
            note_nearby(view, &sampling->probes[p], scales + SERIES_PROBES + 2 * (size_t)p);
    }
    double amount = fmax(fmax(most.amount, scales[SERIES_TOTAL]),
                         fmax(scales[SERIES_UPTAKE + LEFT], scales[SERIES_UPTAKE + RIGHT]));
    double flux =
        fmax(most.flux, fmax(scales[SERIES_INFLOW + LEFT], scales[SERIES_INFLOW + RIGHT]));
    const struct system *system = &view.problem->system;
    double total =
        fabs(record_series(view.record, 0)[field_series(system->model, view.field, SERIES_TOTAL)]);
    flux = fmax(flux, fmax(scales[SERIES_UPTAKE + LEFT], scales[SERIES_UPTAKE + RIGHT]) /
                          ((system->time.high - system->time.low) *
                           mesh_area(&system->mesh, system_body(system).high)));
    for (int i = 0; i < series_per_field(sampling->probe_count); i++) {
        double floor = TAIL_FLOOR * (i < SERIES_PROBES ? amount : field_range);
        if (series_is_flux(i))
            floor = TAIL_FLOOR * flux;
        else if (view.problem->config.options.is_steady)
            floor = i == SERIES_TOTAL ? CONSERVED_SCALE * most.amount + total : field_range;
        else if (i <= SERIES_MAX)
            floor = (has_many_corners(view.problem) ? 1 : EXTREME_FLOOR) * field_range;
        else if (i <= SERIES_TOTAL)
            floor = integral_floor(scales[i], i == SERIES_MEAN ? most.spread : most.amount,
                                   amount / most.amount);
        scales[i] = fmax(scales[i], floor);
    }
}

// The flux that the rounding of u drives along the interval at x.
static double flux_rounding(struct field_row view, double x) {
    const struct record *record = view.record;
    int layer = 0;
    while (layer + 1 < record->model->layer_count && record->x[record->layers[layer].end - 1] < x)
        layer++;
    int64_t at = record_points_around(record, layer, (struct bounds){x, x}).first;
    const double *u = record_field(record, view.row, view.field) + at;
    double conductivity = conductivity_at(view, layer, at);
    return finite_or_zero(ROUNDING * fmax(fabs(u[0]), fabs(u[1])) * conductivity /
                          (record->x[at + 1] - record->x[at]));
}

double scales_rounding(const struct problem *problem, const struct record *record, int series,
                       int64_t row) {
    const struct model *model = record->model;
    const double *values = record_series(record, row);
    int kind = quantity_kind(model, series);
    if (quantity_is_defined(model, series)) {
        double changes[MAX_STATES + MAX_WATCHED];
        for (int i = 0; i < input_count(model); i++)
            changes[i] = scales_rounding(problem, record, input_series(model, i), row);
        return defined_response(problem, record, series, row, changes) +
               ROUNDING * fabs(values[series]);
    }
    if (quantity_is_measure(model, series))
        return SUMMED_ROUNDING * measure_size(problem, record, series, row);
    if (kind < 0)
        return ROUNDING * fabs(values[series]);

    struct field_row view = {problem, record, row, series / series_per_field(model->probe_count)};
    const struct system *system = &problem->system;
    const double *own = values + field_series(model, view.field, 0);
    double size = fmax(fabs(own[SERIES_MIN]), fabs(own[SERIES_MAX]));
    // Terms that cancel, as a drift and diffusion do, or the sources that other fields give, leave
    // their rounding in a steady flux everywhere.
    if (series_is_flux(kind) && problem->config.options.is_steady &&
        (model->field_count > 1 || field_is_advected(system, view.field)))
        return ROUNDING * fabs(values[series]) +
               flux_rounding(view, mesh_boundary(&system->mesh, LEFT)) +
               flux_rounding(view, mesh_boundary(&system->mesh, RIGHT));
    if (series_is_flux(kind))
        return ROUNDING * fabs(values[series]) +
               flux_rounding(view, kind < SERIES_PROBES
                                       ? mesh_boundary(&system->mesh, kind - SERIES_INFLOW)
                                       : system->sampling.probes[(kind - SERIES_PROBES) / 2].x);
    if (kind < SERIES_TOTAL || kind >= SERIES_PROBES)
        return ROUNDING * size;
    double capacity = record_evaluate(record, &problem_properties(problem, 0, view.field)->capacity,
                                      record_point_at(record, row, 0));
    return SUMMED_ROUNDING * (fabs(values[series]) + (kind == SERIES_TOTAL) * size * capacity *
                                                         mesh_volume(&system->mesh));
}

// What is tiny beside some scale in a steady state may be only what the way to it has left. Two
// runs then do not agree on it.
static bool is_leftover(double own, double other, double scale) {
    static const double TINY = 1e-5;
    return fmax(own, other) < TINY * scale &&
           !(fabs(own - other) < 0.5 * own && own > ROUNDING * scale);
}

void scales_find(const struct problem *problem, const struct record *reference,
                 const struct record *run, double *scales) {
    const struct model *model = &problem->config.model;
    bool is_steady = problem->config.options.is_steady;
    for (int i = 0; i < model->series_count; i++)
        scales[i] =
            fmax(fmax(series_scale(problem, reference, i), TAIL_FLOOR * problem->seen_ranges[i]),
                 run->has[i] ? series_scale(problem, run, i) : 0);
    for (int i = field_series(model, model->field_count, 0); is_steady && i < model->series_count;
         i++)
        scales[i] = fmax(scales[i], fabs(record_series(reference, 0)[i]));
    for (int f = 0; f < model->field_count; f++) {
        int first = field_series(model, f, 0);
        struct bounds own = record_range(reference, f);
        struct bounds other = run->has[first + SERIES_MIN] && run->has[first + SERIES_MAX]
                                  ? record_range(run, f)
                                  : own;
        double range = width_of(problem, bounds_with(own, other));
        double size =
            range > 0 ? fmax(range, TAIL_FLOOR * problem->seen_ranges[model->series_count + f]) : 0;
        // A uniform steady field has no range, so its magnitude is the scale.
        if (is_steady && is_leftover(own.high - own.low, other.high - other.low, size_of(own)) &&
            is_leftover(range, 0, size_of(own)))
            range = 0;
        if (is_steady)
            size = is_leftover(size_of(own), size_of(other), problem->settling_ranges[f])
                       ? 0
                       : (range > 0 ? range : size_of(own));
        scales[model->series_count + f] = size;
        raise_to_floors((struct field_row){problem, reference, 0, f}, size, scales + first);
        for (int i = first; i < field_series(model, f + 1, 0); i++)
            if (size == 0 || (is_steady && range == 0 && series_is_flux(i - first)))
                scales[i] = 0;
    }
    if (model->stage_count > 0) {
        double *scale = &scales[stage_series_number(model, SERIES_STAGE_TIME)];
        double duration = fmin(problem->system.time.high, reference->times[reference->rows - 1]) -
                          problem->system.time.low;
        *scale = *scale > 0 ? fmin(duration, STAGES_IN_SCALE * *scale) : duration;
    }
    for (int i = first_measure(model); i < model->first_defined; i++)
        scales[i] = measure_scale(problem, reference, i);
    for (int i = model->first_defined; i < model->first_stage; i++) {
        double floor = SIZE_FLOOR * defined_reach(problem, reference, i, scales);
        scales[i] = floor > 0 || !is_steady ? fmax(scales[i], floor) : 0;
    }
    // A result that is 0 but for the solver's errors cannot be judged by its own size.
    for (int i = model->first_result; i < model->first_event; i++)
        scales[i] = fmax(size_of(series_range(problem, reference, i)),
                         TAIL_FLOOR * defined_reach(problem, reference, i, scales));
    for (int i = 0; i < model->first_result; i++) {
        if (!quantity_is_named(problem, i) || !run->has[i] ||
            (i >= model->first_stage && i < first_data_series(model)))
            continue;
        struct bounds range =
            bounds_with(series_range(problem, reference, i), series_range(problem, run, i));
        scales[i] = fmin(scales[i], fmax(size_of(range), range.high - range.low));
    }
}

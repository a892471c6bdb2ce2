#include "accuracy/measure.h"

// The floors, as parts of: the field's range, for its extremes; the largest value or flux nearby,
// for a probe; a flux's own size; and the largest of its kind anywhere, for a signal that has
// hardly arrived.
static const double EXTREME_FLOOR = 0.02, NEARBY_FLOOR = 0.05, SIZE_FLOOR = 0.1, TAIL_FLOOR = 1e-3;

// A mean or a total is conserved if it changes by less than the first part of the field's spread.
// It still counts, with the second as its scale, or a dose that the grid has lost would not.
static const double CONSERVED = 3e-3, CONSERVED_SCALE = 2;

// What is near a probe, as a part of its layer.
static const double NEARBY = 0.05;

// The floors come from so many rows.
enum { FLOOR_ROWS = 8 };

static bool may_be_infinite(const struct model *model, int quantity) {
    return quantity_is_flux(model, quantity) || quantity_is_defined(model, quantity);
}

static bool row_counts(const struct problem *problem, int quantity, int64_t row) {
    return !may_be_infinite(&problem->config.model, quantity) || problem->rows[row].counts_flux;
}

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

static bool is_flat(struct bounds range) {
    return range.high - range.low < 1e-6 * size_of(range);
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

static double flux_size(struct field_row view, int layer, int64_t interval) {
    const struct record *record = view.record;
    const double *u = record_field(record, view.row, view.field) + interval;
    const struct program *program =
        &problem_properties(view.problem, layer, view.field)->conductivity;
    double conductivity = 0;
    for (int i = 0; i < 2; i++)
        conductivity +=
            0.5 * record_evaluate(record, program, record_point_at(record, view.row, interval + i));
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
    struct span near = record->layers[layer];
    while (span_size(near) > 2 && record->x[near.first + 1] < probe->x - radius)
        near.first++;
    while (span_size(near) > 2 && record->x[near.end - 2] > probe->x + radius)
        near.end--;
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
            floor = EXTREME_FLOOR * field_range;
        else if (i <= SERIES_TOTAL)
            floor = integral_floor(scales[i], i == SERIES_MEAN ? most.spread : most.amount,
                                   amount / most.amount);
        scales[i] = fmax(scales[i], floor);
    }
}

// A formula such as a balance may have no range of its own. Its floor is a part of what the scales
// of its inputs would do to it. A floor of 0 means that none of its inputs is checked, and then
// neither is the formula.
static double defined_floor(const struct problem *problem, const struct record *record, int series,
                            const double *scales) {
    static const double NUDGE = 1e-6;
    const struct model *model = record->model;
    const struct program *program = &problem->system.definitions[series - model->first_defined];
    struct variation others[MAX_OTHERS];
    double largest = 0;
    for (int64_t row = 1; row < record->rows; row++) {
        double variables[] = {0, 0, record->times[row]};
        model_show_series(model, record_series(record, row), 1, others);
        double value =
            program_term(program, variables, (struct inputs){.others = others}, false).value;
        for (int i = 0; row_counts(problem, series, row) && i < input_count(model); i++) {
            double *input = &model_inputs(model, others)[i].range.low;
            double kept = *input;
            *input += NUDGE * scales[input_series(model, i)];
            double change = fabs(
                program_term(program, variables, (struct inputs){.others = others}, false).value -
                value);
            largest = fmax(largest, isfinite(change) ? change / NUDGE : 0);
            *input = kept;
        }
    }
    return SIZE_FLOOR * largest;
}

// A uniform steady field has no range, so its magnitude is the scale, unless it has decayed to 0.
// The range of the transient sets a floor.
static double steady_scale(struct bounds range, double transient, double scale) {
    if (size_of(range) < 1e-5 * transient)
        return 0;
    return fmax(TAIL_FLOOR * transient, is_flat(range) ? size_of(range) : scale);
}

void measure_scales(const struct problem *problem, const struct record *solution,
                    const struct record *other, double *scales) {
    const struct model *model = &problem->config.model;
    bool is_steady = problem->config.options.is_steady;
    for (int i = 0; i < model->series_count; i++)
        scales[i] = fmax(series_scale(problem, solution, i), series_scale(problem, other, i));
    for (int i = field_series(model, model->field_count, 0); is_steady && i < model->series_count;
         i++)
        scales[i] = fmax(scales[i], fabs(record_series(solution, 0)[i]));
    for (int f = 0; f < model->field_count; f++) {
        int first = field_series(model, f, 0);
        struct bounds own = record_range(solution, f);
        double size = width_of(problem, bounds_with(own, record_range(other, f)));
        size = size > 0 ? fmax(size, TAIL_FLOOR * problem->seen_ranges[f]) : 0;
        if (is_steady)
            size = steady_scale(own, problem->settling_ranges[f], size);
        scales[model->series_count + f] = size;
        raise_to_floors((struct field_row){problem, solution, 0, f}, size, scales + first);
        for (int i = first; i < field_series(model, f + 1, 0); i++)
            if (size == 0 || (is_steady && is_flat(own) && series_is_flux(i - first)))
                scales[i] = 0;
    }
    for (int i = model->first_defined; i < model->first_event && model->series[i].name; i++) {
        double floor = defined_floor(problem, solution, i, scales);
        scales[i] = floor > 0 ? fmax(scales[i], floor) : 0;
    }
}

// An immobile field never smooths a discontinuity, so points beside one are not compared.
static bool is_beside_discontinuity(const struct problem *problem, const struct record *record,
                                    int64_t point) {
    double from = record->x[max64(point - 1, 0)];
    double to = record->x[min64(point + 1, record->points - 1)];
    for (size_t i = 0; i < problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i];
        if (feature->layer && is_discontinuity(feature) && feature->extent.low >= from &&
            feature->extent.low <= to)
            return true;
    }
    return false;
}

static double largest_of_field(const struct problem *problem, const struct record *difference,
                               int field) {
    bool is_mobile = difference->model->fields[field].is_mobile;
    double largest = 0;
    for (int64_t row = 1; row < difference->rows; row++) {
        const double *values = record_field(difference, row, field);
        for (int64_t i = 0; i < difference->points; i++)
            if (!(fabs(values[i]) <= largest) &&
                (is_mobile || !is_beside_discontinuity(problem, difference, i)))
                largest = isnan(values[i]) ? INFINITY : fabs(values[i]);
    }
    return largest;
}

// A flux that is not finite has a warning of its own.
static double largest_of_series(const struct problem *problem, const struct record *difference,
                                int series) {
    double largest = 0;
    for (int64_t row = 1; row < difference->rows; row++) {
        double size = fabs(record_series(difference, row)[series]);
        if (isfinite(size) ? row_counts(problem, series, row)
                           : !may_be_infinite(difference->model, series))
            largest = fmax(largest, isnan(size) ? INFINITY : size);
    }
    return largest;
}

void measure_errors(const struct problem *problem, const struct record *difference,
                    const double *scales, double *errors) {
    int series = difference->model->series_count;
    for (int i = 0; i < quantity_total(difference->model); i++)
        errors[i] = scales[i] == 0
                        ? 0
                        : (i < series ? largest_of_series(problem, difference, i)
                                      : largest_of_field(problem, difference, i - series)) /
                              scales[i];
}

bool measure_between(const struct problem *problem, const struct record *a, const struct record *b,
                     const double *scales, double *errors) {
    struct record difference;
    bool done = record_subtract(&difference, a, a, b);
    if (done)
        measure_errors(problem, &difference, scales, errors);
    record_free(&difference);
    return done;
}

void measure_add_misses(struct record *difference, const struct record *run) {
    for (int64_t row = 0; row < run->rows; row++)
        for (int f = 0; f < run->model->field_count; f++)
            for (int extreme = SERIES_MIN; extreme <= SERIES_MAX; extreme++)
                record_series(difference, row)[field_series(run->model, f, extreme)] +=
                    record_miss(run, row, f, extreme)->amount;
}

int measure_worst(const struct model *model, const double *errors) {
    int worst = model->series_count;
    for (int i = 0; i < quantity_total(model); i++)
        if (errors[i] > (1 + 1e-6) * errors[worst])
            worst = i;
    return worst;
}

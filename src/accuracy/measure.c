#include "accuracy/measure.h"

#include "accuracy/scales.h"

// A front or a corner bends a field at one place: its second differences there are over
// FRONT_CONTRAST times those from FRONT_POINTS to twice as many points away.
enum { FRONT_POINTS = 5 };
static const double FRONT_CONTRAST = 8;

static double largest_bend(const struct record *record, const double *u, struct span layer,
                           struct span points, int64_t *where) {
    double largest = 0;
    for (int64_t at = max64(points.first, layer.first + 1); at < min64(points.end, layer.end - 1);
         at++) {
        double bend = second_difference(record->x + at, u + at);
        *where = bend > largest ? at : *where;
        largest = fmax(largest, bend);
    }
    return largest;
}

// Whether a field of the reference has one within a range of x. Elements have none.
static bool has_front(const struct record *reference, const double *u, int layer, struct bounds x) {
    struct span all = reference->layers[layer];
    struct span near = record_points_around(reference, layer, x);
    int64_t at = near.first;
    int64_t unused = 0;
    double bend = largest_bend(reference, u, all, near, &at);
    struct span before = {at - (int64_t)2 * FRONT_POINTS, at - FRONT_POINTS + 1};
    struct span after = span_shift(before, (int64_t)3 * FRONT_POINTS);
    return reference->degree == 1 && (before.first > all.first || after.end < all.end) &&
           bend > FRONT_CONTRAST * fmax(largest_bend(reference, u, all, before, &unused),
                                        largest_bend(reference, u, all, after, &unused));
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

struct field_comparison {
    const struct problem *problem;
    const struct record *run, *reference;
    const struct interpolation *places; // Of each of the run's points in the reference.
    double *sizes;                      // Room for the differences at those.
};

// At a front, a small error of its place is a large one of the field. So there it is the mean over
// x that counts, as it is at the instant of a discontinuity. It returns `known` if the row's error
// is no larger.
static double row_error(const struct field_comparison *comparison, int field, int64_t row,
                        double known) {
    const struct record *run = comparison->run;
    const double *u = record_field(run, row, field);
    const double *reference = record_field(comparison->reference, row, field);
    bool is_mobile = run->model->fields[field].is_mobile;
    double largest = known;
    int64_t worst = -1;
    for (int64_t i = 0; i < run->points; i++) {
        double size = comparison->sizes[i] =
            fabs(u[i] - interpolated(&comparison->places[i], reference));
        if (size <= largest || (!is_mobile && is_beside_discontinuity(comparison->problem, run, i)))
            continue;
        largest = isnan(size) ? INFINITY : size;
        worst = i;
    }
    if (worst < 0 || largest == INFINITY)
        return largest;

    int layer = 0;
    while (run->layers[layer].end <= worst && layer + 1 < run->model->layer_count)
        layer++;
    struct bounds near = {run->x[max64(worst - 3, 0)], run->x[min64(worst + 3, run->points - 1)]};
    // A grid that is graded to a front spreads its bend. It is in place to within an interval if
    // the error is less than the field's change from one point to the next.
    double change = fmax(fabs(u[worst] - u[max64(worst - 1, 0)]),
                         fabs(u[worst] - u[min64(worst + 1, run->points - 1)]));
    if (comparison->problem->rows[row].counts_flux &&
        !(comparison->problem->has_front && largest < change) &&
        !has_front(comparison->reference, reference, layer, near))
        return largest;
    double sum = 0;
    for (int64_t i = 1; i < run->points; i++)
        sum +=
            0.5 * (comparison->sizes[i - 1] + comparison->sizes[i]) * (run->x[i] - run->x[i - 1]);
    return fmax(known, sum / (run->x[run->points - 1] - run->x[0]));
}

// Over many cycles two runs drift out of phase, which counts as an error of stage_time. This is the
// part of any other range that the drift can explain. Things change fastest as a stage begins.
static double explained_by_drift(const struct record *run, const struct record *reference,
                                 int64_t row) {
    const struct model *model = run->model;
    if (model->stage_count == 0)
        return 0;
    int began = first_protocol_slot(model) + PROTOCOL_BEGAN;
    double own = record_series(run, row)[began];
    double other = record_series(reference, row)[began];
    return own == other ? 0 : fmin(1, fabs(own - other) / fabs(run->times[row] - fmax(own, other)));
}

// A flux that is not finite has a warning of its own.
static double series_error(const struct problem *problem, const struct record *run,
                           const struct record *reference, int series, double scale) {
    bool drifts = series < run->model->first_event &&
                  series != stage_series_number(run->model, SERIES_STAGE_TIME);
    bool is_named = quantity_is_named(problem, series);
    double largest = 0;
    for (int64_t row = 1; row < run->rows; row++) {
        double size = fabs(record_series(run, row)[series] - record_series(reference, row)[series]);
        if (size <= largest || (isfinite(size) ? !row_counts(problem, series, row)
                                               : quantity_may_be_missing(run->model, series)))
            continue;
        size -= is_named ? scales_rounding(problem, reference, series, row) : 0;
        size -= drifts ? scale * explained_by_drift(run, reference, row) : 0;
        largest = fmax(largest, isnan(size) ? INFINITY : size);
    }
    return largest;
}

bool measure_errors(const struct problem *problem, const struct record *run,
                    const struct record *reference, const double *scales, double *errors) {
    const struct model *model = run->model;
    struct arena arena = {.error = problem->system.arena.error};
    double *own_scales = scales ? NULL : measure_array(model, &arena);
    struct field_comparison comparison = {
        problem, run, reference, record_locate(reference, run, &arena),
        arena_array(&arena, (size_t)run->points + 1, sizeof(double))};
    bool has_room = comparison.places && comparison.sizes && (scales || own_scales);
    if (has_room && !scales)
        scales_find(problem, reference, run, own_scales);
    scales = scales ? scales : own_scales;
    for (int i = 0; has_room && i < quantity_total(model); i++) {
        errors[i] = 0;
        if (scales[i] == 0 || !run->has[i])
            continue;
        if (i < model->series_count)
            errors[i] = series_error(problem, run, reference, i, scales[i]);
        for (int64_t row = 1; i >= model->series_count && row < run->rows; row++) {
            double explained = scales[i] * explained_by_drift(run, reference, row);
            double error =
                row_error(&comparison, i - model->series_count, row, errors[i] + explained);
            errors[i] = fmax(errors[i], error - explained);
        }
        errors[i] /= scales[i];
    }
    arena_free(&arena);
    return has_room;
}

struct estimate measure_worst(const struct model *model, const double *errors) {
    int worst = model->series_count;
    for (int i = 0; i < quantity_total(model); i++)
        if (errors[i] > (1 + 1e-6) * errors[worst])
            worst = i;
    return (struct estimate){errors[worst], worst, CAUSE_GRID};
}

struct noisy_flux measure_noisy_flux(const struct problem *problem, const struct record *run,
                                     const struct record *reference, const double *scales) {
    // A flux is noisy if it is off by the first part of its value, and by the second of its range.
    static const double NOISY_PART = 0.05;
    static const double VISIBLE_PART = 5e-4;
    struct noisy_flux noisy = {.part = 0};
    for (int i = 0; i < run->model->series_count; i++) {
        for (int64_t row = 1; quantity_is_flux(run->model, i) && row < run->rows; row++) {
            double right = record_series(reference, row)[i];
            double error = fabs(record_series(run, row)[i] - right);
            if (run->has[i] && problem->rows[row].counts_flux && scales[i] > 0 &&
                error > VISIBLE_PART * scales[i] &&
                error > fmax(NOISY_PART, noisy.part) * fabs(right))
                noisy = (struct noisy_flux){error / fabs(right), i, run->times[row]};
        }
    }
    return noisy;
}

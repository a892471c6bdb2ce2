#include "accuracy/growth.h"

enum { SAMPLED_TIMES = 48, SAMPLED_POINTS = 12, MOST_LIMITED_STEPS = 2000 };

static const double E_FOLDS = 7; // A factor of about a thousand.

// The e-folds in a step that still follows growth or decay to about a millionth.
static const double E_FOLDS_IN_STEP = 0.25;

// The largest in the body.
static double growth_rate(const struct problem *problem, const struct record *record, int field,
                          struct record_point where) {
    const struct mesh *mesh = &problem->system.mesh;
    double largest = -INFINITY;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct properties *properties = problem_properties(problem, i, field);
        struct span points = record->layers[i];
        int64_t samples =
            min64(span_size(points), divide_up(SAMPLED_POINTS, mesh->layer_count) + 1);
        for (int64_t n = 0; n < max64(1, samples); n++) {
            where.point = min64(points.first + n * (span_size(points) - 1) / max64(1, samples - 1),
                                record->points - 1);
            where.x = record->points > 0 ? record->x[where.point]
                                         : mesh->layers[i].left + 0.5 * mesh->layers[i].thickness;
            double rate = record_evaluate(record, &properties->growth, where);
            largest =
                fmax(largest,
                     rate == 0 ? 0 : rate / record_evaluate(record, &properties->capacity, where));
        }
    }
    return isfinite(largest) ? largest : 0;
}

static double field_size(const struct record *record, int64_t row, int field) {
    const double *series = record_series(record, row) + field_series(record->model, field, 0);
    return fmax(fabs(series[SERIES_MIN]), fabs(series[SERIES_MAX]));
}

// A trough shows in the snapshots, or else in the rates between them.
static bool assess_field(struct problem *problem, const struct record *record, int field) {
    struct bounds time = problem->system.time;
    double step = (time.high - time.low) / SAMPLED_TIMES;
    double decayed = 0; // In e-folds, as are the next two.
    double grown = 0;
    double regrown = 0;
    double fastest = 0;
    double largest = field_size(record, 0, field);
    bool had_trough = false;
    struct record_point where = {.row = 0};
    for (int i = 0; i < SAMPLED_TIMES; i++) {
        where.t = time.low + (i + 0.5) * step;
        while (record->times[where.row + 1] <= where.t) {
            double size = field_size(record, ++where.row, field);
            largest = fmax(largest, size);
            had_trough |= size < exp(-E_FOLDS) * largest;
        }
        double rate = growth_rate(problem, record, field, where);
        decayed = fmax(0, decayed - rate * step);
        had_trough |= decayed > E_FOLDS;
        grown += fmax(0, rate * step);
        regrown += had_trough * fmax(0, rate * step);
        fastest = fmax(fastest, fabs(rate));
    }
    double longest = fmax(E_FOLDS_IN_STEP / fastest, (time.high - time.low) / MOST_LIMITED_STEPS);
    if (regrown > E_FOLDS && !(problem->longest_step > 0 && problem->longest_step < longest))
        problem->longest_step = longest;
    return grown > E_FOLDS;
}

bool growth_assess(struct problem *problem, const struct record *record) {
    bool amplifies = false;
    for (int f = 0; !problem->config.options.is_steady && f < record->model->field_count; f++)
        amplifies |= assess_field(problem, record, f);
    return amplifies;
}

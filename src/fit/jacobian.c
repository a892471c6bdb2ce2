#include "fit/jacobian.h"

#include <string.h>

// A step should change the predictions by the first part of their spread, and be at most the
// second. Chosen time steps add noise of about their tolerance, so they need long steps, to both
// sides.
struct stepping_rule {
    double response, longest;
    int sides;
};
static const struct stepping_rule EXACT = {1e-6, 1e-4, 1}, NOISY = {1e-3, 2e-2, 2};

// A derivative is taken again if the response is so many times too strong.
static const double TOO_STRONG = 30;

static struct stepping_rule stepping_rule_of(const struct jacobian *jacobian) {
    return jacobian->predictor->is_exact ? EXACT : NOISY;
}

double coordinate_move(const struct coordinate *coordinate, double value, double step) {
    value = coordinate->is_log ? value * exp(step) : value + coordinate->size * step;
    return fmin(fmax(value, coordinate->parameter->low), coordinate->parameter->high);
}

// Either its bounds say so, or the model refuses the other sign, as it does for a diffusivity.
static bool keeps_sign(const struct predictor *predictor, int j) {
    const struct fit_definition *fit = predictor->data->definition;
    const struct fitted *parameter = &fit->parameters[j];
    if (parameter->low > 0 || parameter->high < 0)
        return fmax(parameter->high / parameter->low, parameter->low / parameter->high) > 10;
    struct point mirrored;
    for (int i = 0; i < fit->count; i++)
        mirrored.values[i] = fit->parameters[i].guess * (i == j ? -1 : 1);
    struct point zero = mirrored;
    zero.values[j] = 1e-3 * parameter->guess;
    return parameter->guess != 0 && !predictor_accepts(predictor, &mirrored) &&
           predictor_accepts(predictor, &zero);
}

bool jacobian_open(struct jacobian *jacobian, struct predictor *predictor, struct arena *arena) {
    const struct fit_definition *fit = predictor->data->definition;
    size_t size = (size_t)fit->count * (size_t)predictor->data->count;
    *jacobian = (struct jacobian){predictor, fit->count,
                                  .columns = arena_array(arena, size, sizeof(double)),
                                  .room = arena_array(arena, 2 * size, sizeof(double))};
    for (int j = 0; j < fit->count; j++)
        jacobian->coordinates[j] =
            (struct coordinate){&fit->parameters[j], .is_log = keeps_sign(predictor, j)};
    return !failed(arena->error);
}

// The weighted distance between two predictions, over the spread.
static double response_of(const struct measurements *data, const double *a, const double *b,
                          double spread) {
    double sum = 0;
    for (int64_t i = 0; i < data->count; i++)
        sum += data->weights[i] * (a[i] - b[i]) * data->weights[i] * (a[i] - b[i]);
    return sqrt(sum) / spread;
}

static double spread_at(const struct measurements *data, const struct position *position) {
    return fmax(data->spread, measurements_spread(data, position->values)) + DBL_MIN;
}

// A value of 0 has no size, so this finds the change that matters about as much as the data vary.
static bool find_size(struct jacobian *jacobian, const struct position *position, int j) {
    enum { MOST_ATTEMPTS = 24 };
    const struct measurements *data = jacobian->predictor->data;
    struct coordinate *coordinate = &jacobian->coordinates[j];
    struct bounds known = {0, INFINITY}; // Brackets the step.
    double step = 1;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && known.high > 10 * known.low; attempt++) {
        struct point point = position->point;
        point.values[j] = coordinate->parameter->high > 0 ? step : -step;
        if (!predict(jacobian->predictor, &point, 1, jacobian->room))
            return false;
        double response =
            response_of(data, jacobian->room, position->values, spread_at(data, position));
        if (response > 1e-4 && response < 0.1) {
            coordinate->size = step / response;
            return true;
        }
        *(response <= 1e-4 ? &known.low : &known.high) = step;
        step = known.low > 0 && isfinite(known.high) ? sqrt(known.low * known.high)
                                                     : step * (known.low > 0 ? 1e3 : 1e-3);
    }
    coordinate->size = known.low > 0 && isfinite(known.high) ? known.low : 1;
    return true;
}

bool jacobian_scale(struct jacobian *jacobian, const struct position *position) {
    jacobian->is_known = false;
    for (int j = 0; j < jacobian->count; j++) {
        struct coordinate *coordinate = &jacobian->coordinates[j];
        const struct fitted *parameter = coordinate->parameter;
        double width = parameter->high - parameter->low;
        double least =
            parameter->low < 0 && parameter->high > 0 && isfinite(width) ? 0.01 * width : 0;
        coordinate->size = fmin(width, fmax(fabs(position->point.values[j]), least));
        coordinate->step = stepping_rule_of(jacobian).response;
        if (coordinate->size == 0 && !find_size(jacobian, position, j))
            return false;
        coordinate->size = fmin(coordinate->size, width);
    }
    return true;
}

// The two points of a difference, as indices of a batch's points; -1 for the position itself.
struct difference {
    int ends[2];
};

struct batch_of_steps {
    struct point points[2 * MAX_FITTED];
    int count;
    struct difference differences[MAX_FITTED];
};

// A coordinate that is not logarithmic may have grown far beyond its size.
static void add_steps(const struct jacobian *jacobian, int j, int sides,
                      struct batch_of_steps *batch) {
    const struct coordinate *coordinate = &jacobian->coordinates[j];
    double value = jacobian->point.values[j];
    batch->differences[j] = (struct difference){{-1, -1}};
    for (int side = 0, taken = 0; side < 2 && taken < sides; side++) {
        double moved =
            coordinate_move(coordinate, value, side ? -coordinate->step : coordinate->step);
        if (!(fabs(moved - value) >
              0.01 * fabs(coordinate->step * coordinate_slope(coordinate, value))))
            continue;
        batch->differences[j].ends[side] = batch->count;
        batch->points[batch->count] = jacobian->point;
        batch->points[batch->count++].values[j] = moved;
        taken++;
    }
}

// Returns the response to a step to one side, or NaN if the solver has failed on each that was
// tried.
static double take_difference(struct jacobian *jacobian, const struct position *position, int j,
                              const struct batch_of_steps *batch) {
    const struct measurements *data = jacobian->predictor->data;
    const struct coordinate *coordinate = &jacobian->coordinates[j];
    const double *values[2];
    double places[2];
    for (int side = 0; side < 2; side++) {
        int end = batch->differences[j].ends[side];
        bool has_failed = end >= 0 && isnan(jacobian->room[end * data->count]);
        jacobian->is_one_sided[j] |= has_failed;
        values[side] =
            end < 0 || has_failed ? position->values : jacobian->room + end * data->count;
        places[side] = (end < 0 || has_failed ? &position->point : &batch->points[end])->values[j];
    }
    double length = coordinate->is_log ? log(places[0] / places[1])
                                       : (places[0] - places[1]) / coordinate->size;
    double *column = jacobian_column(jacobian, j);
    for (int64_t i = 0; i < data->count; i++)
        column[i] = length != 0 ? data->weights[i] * (values[0][i] - values[1][i]) / length : 0;
    return length != 0 ? response_of(data, values[0], values[1], spread_at(data, position)) *
                             coordinate->step / fabs(length)
                       : NAN;
}

bool jacobian_find(struct jacobian *jacobian, const struct position *position) {
    enum { MOST_ROUNDS = 5 };
    if (jacobian->is_known &&
        memcmp(&jacobian->point, &position->point, (size_t)jacobian->count * sizeof(double)) == 0)
        return true;
    struct stepping_rule rule = stepping_rule_of(jacobian);
    bool is_done[MAX_FITTED] = {false};
    jacobian->point = position->point;
    jacobian->is_known = false;
    memset(jacobian->is_one_sided, 0, sizeof jacobian->is_one_sided);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        struct batch_of_steps batch = {.count = 0};
        for (int j = 0; j < jacobian->count; j++)
            if (!is_done[j])
                add_steps(jacobian, j, jacobian->is_one_sided[j] ? 2 : rule.sides, &batch);
        if (batch.count > 0 &&
            !predict(jacobian->predictor, batch.points, batch.count, jacobian->room))
            return false;
        for (int j = 0; j < jacobian->count; j++) {
            if (is_done[j])
                continue;
            struct coordinate *coordinate = &jacobian->coordinates[j];
            double response = take_difference(jacobian, position, j, &batch);
            double growth = coordinate->is_log
                                ? 1
                                : fmax(1, fabs(position->point.values[j]) / coordinate->size);
            double step = fmin(rule.longest * growth,
                               fmax(1e-12 * growth, coordinate->step * rule.response / response));
            is_done[j] = response <= TOO_STRONG * rule.response &&
                         step < 100 * TOO_STRONG * coordinate->step;
            coordinate->step = isnan(response) ? coordinate->step / 4 : step;
        }
    }
    jacobian->is_known = true;
    return true;
}

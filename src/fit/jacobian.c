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
    return predictor_is_exact(jacobian->predictor) ? EXACT : NOISY;
}

double coordinate_move(const struct coordinate *coordinate, double value, double step) {
    value = coordinate->is_log ? value * exp(step) : value + coordinate->size * step;
    return fmin(fmax(value, coordinate->parameter->low), coordinate->parameter->high);
}

static double coordinate_distance(const struct coordinate *coordinate, double from, double to) {
    return coordinate->is_log ? log(to / from) : (to - from) / coordinate->size;
}

// Either its bounds say so, or the model refuses the other sign, as it does for a diffusivity.
static bool keeps_sign(const struct predictor *predictor, int j) {
    const struct fit_definition *fit = predictor->data->definition;
    const struct fitted *parameter = &fit->parameters[j];
    if (parameter->low > 0 || parameter->high < 0)
        return fmax(parameter->high / parameter->low, parameter->low / parameter->high) > 10;
    struct point mirrored = point_of_guesses(fit);
    mirrored.values[j] *= -1;
    struct point zero = mirrored;
    zero.values[j] = 1e-3 * parameter->guess;
    return parameter->guess != 0 && !predictor_accepts(predictor, &mirrored) &&
           predictor_accepts(predictor, &zero);
}

bool jacobian_open(struct jacobian *jacobian, struct predictor *predictor, struct arena *arena) {
    const struct fit_definition *fit = predictor->data->definition;
    size_t size = (size_t)fit->count * (size_t)predictor->data->count;
    *jacobian = (struct jacobian){
        predictor, fit->count, .columns = arena_array(arena, size, sizeof(double)),
        .room = arena_array(arena, 2 * size, sizeof(double)),
        .moved = arena_array(arena, 2 * (size_t)fit->count, sizeof(struct point))};
    for (int j = 0; j < fit->count; j++)
        jacobian->coordinates[j] = (struct coordinate){
            &fit->parameters[j], .is_log = j < fit->named_count && keeps_sign(predictor, j)};
    return !failed(arena->error);
}

// The weighted distance between two predictions, or the length of a change, over the spread.
static double response_of(const struct measurements *data, const double *a, const double *b,
                          double spread) {
    double sum = 0;
    for (int64_t i = 0; i < data->observed; i++)
        sum += data->given_weights[i] != 0 || i == 0
                   ? pow(data->given_weights[i] * (a[i] - (b ? b[i] : 0)), 2)
                   : 0;
    return sqrt(sum) / spread;
}

static double spread_at(const struct measurements *data, const struct position *position) {
    return fmax(data->spread, measurements_spread(data, position->values)) + DBL_MIN;
}

// A value of 0 has no size, so this finds the change that matters about as much as the data vary.
// It moves some coordinates together, and sizes the first.
static bool find_size(struct jacobian *jacobian, const struct position *position,
                      struct span some) {
    enum { MOST_ATTEMPTS = 24 };
    const struct measurements *data = jacobian->predictor->data;
    struct coordinate *coordinate = &jacobian->coordinates[some.first];
    struct bounds known = {0, INFINITY}; // Brackets the step.
    double step = 1;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && known.high > 10 * known.low; attempt++) {
        struct point point = position->point;
        for (int64_t j = some.first; j < some.end; j++)
            point.values[j] += coordinate->parameter->high > 0 ? step : -step;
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

// All the values of a curve have one size.
static bool scale_curve(struct jacobian *jacobian, const struct position *position,
                        const struct fitted_curve *curve) {
    struct coordinate *first = &jacobian->coordinates[curve->first];
    first->size = 0;
    for (int k = 0; k < curve->count; k++)
        first->size = fmax(first->size, fabs(position->point.values[curve->first + k]));
    if (first->size == 0 &&
        !find_size(jacobian, position, (struct span){curve->first, curve->first + curve->count}))
        return false;
    for (int k = 0; k < curve->count; k++) {
        first[k].size = first->size;
        first[k].step = stepping_rule_of(jacobian).longest;
    }
    return true;
}

bool jacobian_scale(struct jacobian *jacobian, const struct position *position) {
    const struct fit_definition *fit = jacobian->predictor->data->definition;
    jacobian->is_known = false;
    for (int c = 0; c < fit->curve_count; c++)
        if (!scale_curve(jacobian, position, &fit->curves[c]))
            return false;
    for (int j = 0; j < fit->named_count; j++) {
        struct coordinate *coordinate = &jacobian->coordinates[j];
        const struct fitted *parameter = coordinate->parameter;
        double width = parameter->high - parameter->low;
        double least =
            parameter->low < 0 && parameter->high > 0 && isfinite(width) ? 0.01 * width : 0;
        coordinate->size = fmin(width, fmax(fabs(position->point.values[j]), least));
        coordinate->step = stepping_rule_of(jacobian).response;
        coordinate->size = fmax(coordinate->size, parameter->prior_deviation);
        if (coordinate->size == 0 && !find_size(jacobian, position, (struct span){j, j + 1}))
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
    struct point *points;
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
    double length = coordinate_distance(coordinate, places[1], places[0]);
    double *column = jacobian_column(jacobian, j);
    for (int64_t i = 0; i < data->count; i++)
        column[i] = length != 0 ? (values[0][i] - values[1][i]) / length : 0;
    return length != 0 ? response_of(data, values[0], values[1], spread_at(data, position)) *
                             coordinate->step / fabs(length)
                       : NAN;
}

// Marks the columns that twins give. A named parameter that is 0 may hide a term from the leader's
// steps, and a twin that changes very little shows mostly rounding.
static bool find_by_twins(struct jacobian *jacobian, const struct position *position,
                          bool *is_done) {
    const double LEAST_RESPONSE = 1e-12;
    const struct measurements *data = jacobian->predictor->data;
    int which[MAX_FITTED];
    int count = 0;
    for (int j = 0; j < jacobian->count; j++) {
        const struct coordinate *coordinate = &jacobian->coordinates[j];
        double value = position->point.values[j];
        double move =
            TWIN_MOVE * (coordinate->is_log ? 1 : fmax(1, fabs(value) / coordinate->size));
        double up = coordinate_move(coordinate, value, move);
        if (value == 0 && j < data->definition->named_count)
            continue;
        jacobian->moved[count] = position->point;
        jacobian->moved[count].values[j] =
            up < coordinate->parameter->high ? up : coordinate_move(coordinate, value, -move);
        which[count++] = j;
    }
    if (count > 0 && !predict_changes(jacobian->predictor, &position->point, jacobian->moved, count,
                                      jacobian->room))
        return false;
    for (int n = 0; n < count; n++) {
        int j = which[n];
        const double *change = jacobian->room + n * data->count;
        double length = coordinate_distance(&jacobian->coordinates[j], position->point.values[j],
                                            jacobian->moved[n].values[j]);
        double response = response_of(data, change, NULL, spread_at(data, position));
        is_done[j] =
            response > LEAST_RESPONSE || (j >= data->definition->named_count && !isnan(response));
        for (int64_t i = 0; is_done[j] && i < data->count; i++)
            jacobian_column(jacobian, j)[i] = change[i] / length;
    }
    return true;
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
    if (predictor_has_twins(jacobian->predictor) && !find_by_twins(jacobian, position, is_done))
        return false;
    for (int round = 0; round < MOST_ROUNDS; round++) {
        struct batch_of_steps batch = {jacobian->moved, .count = 0};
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

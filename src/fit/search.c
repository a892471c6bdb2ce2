#include "fit/search.h"

enum { POINTS_A_PARAMETER = 32, MOST_POINTS = 256 };

// Starts differ by at least this part of the way between some parameter's bounds.
static const double APART = 0.15;

// Below a bound of 0, the search reaches down to this part of the other bound, or of the guess.
static const double SMALLEST_PART = 1e-3;

struct sample {
    struct point parts; // Of the way between the bounds.
    double chi_square;
};

static bool is_bounded(const struct fitted *parameter) {
    return isfinite(parameter->high - parameter->low);
}

// Evenly in the logarithm, unless the bounds allow both signs.
static double value_at(const struct fitted *parameter, double part) {
    double far = fmax(fabs(parameter->low), fabs(parameter->high));
    double near = fmin(fabs(parameter->low), fabs(parameter->high));
    if (parameter->low < 0 && parameter->high > 0)
        return parameter->low + part * (parameter->high - parameter->low);
    near = near > 0 ? near : SMALLEST_PART * (parameter->guess != 0 ? fabs(parameter->guess) : far);
    return copysign(near * pow(far / near, part), parameter->low + parameter->high);
}

// The multiples of the powers of a generalised golden ratio fill a cube evenly.
static void spread(const struct fit_definition *fit, int bounded, struct sample *samples,
                   int count) {
    double ratio = 2;
    for (int i = 0; i < 64; i++)
        ratio = pow(1 + ratio, 1.0 / (bounded + 1));
    double stride = 1;
    for (int j = 0; j < fit->count; j++) {
        if (!is_bounded(&fit->parameters[j]))
            continue;
        stride /= ratio;
        for (int i = 0; i < count; i++)
            samples[i].parts.values[j] = fmod(0.5 + stride * i, 1);
    }
}

static struct point point_of(const struct fit_definition *fit, struct point guess,
                             const struct sample *sample) {
    for (int j = 0; j < fit->count; j++)
        if (is_bounded(&fit->parameters[j]))
            guess.values[j] = value_at(&fit->parameters[j], sample->parts.values[j]);
    return guess;
}

static bool rate(struct predictor *predictor, const struct fit_definition *fit,
                 const struct point *guess, struct sample *samples, int count) {
    enum { MOST_VALUES = 1 << 24 };
    const struct measurements *data = predictor->data;
    int size = (int)max64(1, min64(count, MOST_VALUES / data->count));
    struct point *points = arena_array(predictor->arena, (size_t)size, sizeof *points);
    double *values =
        arena_array(predictor->arena, (size_t)size * (size_t)data->count, sizeof *values);
    for (int first = 0; first < count && !failed(predictor->arena->error); first += size) {
        int some = (int)min64(size, count - first);
        for (int i = 0; i < some; i++)
            points[i] = point_of(fit, *guess, &samples[first + i]);
        predict(predictor, points, some, values);
        for (int i = 0; i < some; i++)
            samples[first + i].chi_square = measurements_chi_square(data, values + i * data->count);
    }
    arena_release(predictor->arena, values);
    arena_release(predictor->arena, points);
    return !failed(predictor->arena->error);
}

// Takes the best that is left, and rules out those near it. NULL if none is left.
static const struct sample *take_best(struct sample *samples, int count, int parameters) {
    struct sample *best = NULL;
    for (struct sample *sample = samples; sample < samples + count; sample++)
        best = sample->chi_square < (best ? best->chi_square : INFINITY) ? sample : best;
    for (struct sample *sample = samples; best && sample < samples + count; sample++) {
        double distance = 0;
        for (int j = 0; j < parameters; j++)
            distance = fmax(distance, fabs(sample->parts.values[j] - best->parts.values[j]));
        sample->chi_square = distance < APART ? INFINITY : sample->chi_square;
    }
    return best;
}

int search_bounds(struct predictor *predictor, const struct fit_definition *fit,
                  const struct point *guess, struct point starts[MOST_STARTS]) {
    int bounded = 0;
    for (int j = 0; j < fit->count; j++)
        bounded += is_bounded(&fit->parameters[j]);
    int count = (int)min64(MOST_POINTS, (int64_t)POINTS_A_PARAMETER * bounded);
    struct sample *samples =
        count > 0 ? arena_array(predictor->arena, (size_t)count, sizeof *samples) : NULL;
    if (!samples)
        return 0;
    tell(&predictor->environment->messenger, DIFF1D_NEWS, "searching for starts among %d points",
         count);
    spread(fit, bounded, samples, count);
    int found = 0;
    for (bool going = rate(predictor, fit, guess, samples, count); going && found < MOST_STARTS;) {
        const struct sample *best = take_best(samples, count, fit->count);
        going = best != NULL;
        if (best)
            starts[found++] = point_of(fit, *guess, best);
    }
    return found;
}

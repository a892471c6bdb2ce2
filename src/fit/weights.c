// The weights that depend on the fit itself. They are iterated on the linearised model, which takes
// no solves.
//
// With Huber's loss, a row beyond 1.345 robust deviations counts in proportion to its distance, and
// not to the square of that (Huber, Robust Statistics, 1981, sections 7.6 and 7.8).
//
// The errors are scaled by the data's scatter. A prior's weight has that scatter as a factor, so
// its own deviation stays as it was given.
//
// A curve's smoothing is the one under which the data are most likely (restricted maximum
// likelihood), by the update of Wood and Fasiolo, Biometrics 73 (2017).
#include "base/sorting.h"
#include "fit/fit.h"

static const double HUBER_LIMIT = 1.345;

// Data with no noise would make a prior or a smoothing vanish beside the rounding of the Jacobian.
// So for those the scatter counts as at least this part of the data's spread.
static const double LEAST_SCATTER = 1e-5;

// The iteration stops once no weight changes by this part.
static const double SETTLED_CHANGE = 0.01;
enum { MOST_ROUNDS = 100 };

// A curve keeps at least so many degrees of freedom beside its level and slope. Data that cannot
// show a bend would otherwise make it straight, with errors that leave no room for one.
static const double LEAST_BENDING = 1;

static double noise_of(const struct fit *fit) {
    return fmax(fit->scatter, LEAST_SCATTER * fit->data.spread / sqrt((double)fit->data.observed));
}

// Returns the relative change.
static double set_weight(const struct measurements *data, int64_t row, double weight) {
    double change =
        fabs(weight - data->weights[row]) / (fmax(weight, data->weights[row]) + DBL_MIN);
    data->weights[row] = weight;
    return change;
}

static double weigh_priors(const struct fit *fit) {
    const struct measurements *data = &fit->data;
    double change = 0;
    for (int64_t row = data->priors.first; row < data->priors.end; row++)
        change = fmax(change, set_weight(data, row, data->given_weights[row] * noise_of(fit)));
    return change;
}

static double set_smoothing(struct fit *fit, int c, double smoothing) {
    double change = 0;
    fit->smoothings[c] = smoothing;
    for (int64_t row = fit->data.curvatures[c].first; row < fit->data.curvatures[c].end; row++)
        change = set_weight(&fit->data, row, sqrt(smoothing));
    return change;
}

// At first the smoothing weighs as much as the data do, knot by knot.
static double first_smoothing(const struct fit *fit, const struct fitted_curve *curve,
                              struct span curvatures) {
    double of_data = 0;
    double of_curvatures = 0;
    for (int j = curve->first; j < curve->first + curve->count; j++) {
        const double *column = jacobian_column(&fit->jacobian, j);
        for (int64_t row = 0; row < fit->data.observed; row++)
            of_data += pow(fit->data.given_weights[row] * column[row], 2);
        for (int64_t row = curvatures.first; row < curvatures.end; row++)
            of_curvatures += column[row] * column[row];
    }
    return of_curvatures > 0 ? of_data / of_curvatures : 0;
}

// A goal counts by its own size, or if it is 0 by that of the value at the guess.
static void weigh_goals(struct fit *fit) {
    struct measurements *data = &fit->data;
    for (int s = 0; s < data->definition->set_count; s++) {
        int64_t row = data->rows[s].first;
        double size = fabs(data->measured[row] != 0 ? data->measured[row] : fit->best.values[row]);
        data->given_weights[row] = data->weights[row] = isnormal(size) ? 1 / size : 1;
    }
    data->spread = 1;
}

bool fit_begin_weights(struct fit *fit) {
    const struct fit_definition *definition = fit->data.definition;
    bool has_deviations = true;
    for (int s = 0; !fit_has_goals(definition) && s < definition->set_count; s++)
        has_deviations &= fit->data.sets[s].columns[DATA_DEVIATION] != NULL;
    fit->scatter = has_deviations ? 1 : 0.01 * fit->data.spread / sqrt((double)fit->data.observed);
    if (fit_has_goals(definition))
        weigh_goals(fit);
    weigh_priors(fit);
    bool has_solved = isfinite(fit->best.chi_square);
    if (definition->curve_count > 0 && has_solved &&
        !(jacobian_scale(&fit->jacobian, &fit->best) && jacobian_find(&fit->jacobian, &fit->best)))
        return false;
    for (int c = 0; c < definition->curve_count; c++) {
        const struct fitted_curve *curve = &definition->curves[c];
        set_smoothing(fit, c,
                      isnan(curve->smoothing) ? first_smoothing(fit, curve, fit->data.curvatures[c])
                                              : curve->smoothing);
    }
    if (has_solved)
        fit->best.chi_square = measurements_chi_square(&fit->data, fit->best.values);
    return true;
}

// Those that the Gauss-Newton step would leave, with no weights.
static void find_residuals(const struct fit *fit, const bool *is_free, double *residuals) {
    const struct measurements *data = &fit->data;
    double gradient[MAX_FITTED];
    double step[MAX_FITTED];
    normal_gradient(&fit->jacobian, fit->best.values, data->measured, gradient);
    normal_step(&fit->normal, gradient, step);
    for (int64_t row = 0; row < data->count; row++)
        residuals[row] = data->measured[row] - fit->best.values[row];
    for (int j = 0; j < fit->jacobian.count; j++)
        for (int64_t row = 0; is_free[j] && row < data->count; row++)
            residuals[row] -= step[j] * jacobian_column(&fit->jacobian, j)[row];
}

// How many parameters some rows determine.
static double leverage_of(const struct fit *fit, struct span rows) {
    double sum = 0;
    for (int64_t row = rows.first; row < rows.end; row++)
        sum += pow(fit->data.weights[row], 2) * normal_form(&fit->normal, &fit->jacobian, row);
    return sum;
}

// A set's rows, as Huber's loss counts them.
struct robust_set {
    double limit;   // Of the weighted residuals; infinite for plain squares.
    double inliers; // The part of its rows that lie within that.
    double squares; // Its part of chi-square, for the errors.
};

// `sizes` is room for the set's rows.
static struct robust_set judge_set(const struct fit *fit, int s, const double *residuals,
                                   double *sizes) {
    const struct measurements *data = &fit->data;
    struct span rows = data->rows[s];
    struct robust_set set = {INFINITY, 0, 0};
    for (int64_t row = rows.first; row < rows.end; row++)
        sizes[row - rows.first] = fabs(data->given_weights[row] * residuals[row]);
    if (data->definition->sets[s].is_robust)
        set.limit = HUBER_LIMIT / DEVIATIONS_IN_MEDIAN * quantile_of(sizes, span_size(rows), 0.5) *
                        sqrt((double)data->observed / fit->freedom) +
                    DBL_MIN;
    for (int64_t i = 0; i < span_size(rows); i++) {
        set.inliers += (sizes[i] <= set.limit) / (double)span_size(rows);
        set.squares += pow(fmin(sizes[i], set.limit), 2);
    }
    set.squares /= set.inliers;
    return set;
}

static double weigh_smoothing(struct fit *fit, int c, const double *residuals) {
    struct span rows = fit->data.curvatures[c];
    double squares = 0;
    if (!isnan(fit->data.definition->curves[c].smoothing))
        return 0;
    for (int64_t row = rows.first; row < rows.end; row++)
        squares += residuals[row] * residuals[row];
    double bending = (double)span_size(rows) - leverage_of(fit, rows);
    double factor = pow(noise_of(fit), 2) * bending / squares / fit->smoothings[c];
    double least = fmin(LEAST_BENDING, 0.5 * (double)span_size(rows));
    factor = fmin(factor, fmax(bending, 0) / least * fmax(1, bending / least));
    if (!(factor >= 0) || span_size(rows) == 0)
        return 0;
    return set_smoothing(fit, c, fit->smoothings[c] * fmin(100, fmax(0.01, factor)));
}

// One round. Returns the largest relative change of a weight. `room` is for two vectors.
static double reweigh(struct fit *fit, const bool *is_free, struct robust_set *sets, double *room) {
    const struct measurements *data = &fit->data;
    double *residuals = room;
    double squares = 0;
    double change = 0;
    normal_solve(&fit->normal, &fit->jacobian, is_free);
    find_residuals(fit, is_free, residuals);
    fit->freedom = fmax(1, (double)(data->observed - fit->jacobian.count) +
                               leverage_of(fit, (struct span){data->observed, data->count}));
    for (int s = 0; s < data->definition->set_count; s++) {
        sets[s] = judge_set(fit, s, residuals, room + data->count);
        squares += sets[s].squares;
    }
    fit->scatter = sqrt(squares / fit->freedom);
    for (int c = 0; c < data->definition->curve_count; c++)
        change = fmax(change, weigh_smoothing(fit, c, residuals));
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t row = data->rows[s].first; isfinite(sets[s].limit) && row < data->rows[s].end;
             row++) {
            double given = data->given_weights[row];
            change = fmax(
                change,
                set_weight(data, row,
                           given * sqrt(fmin(1, sets[s].limit / fabs(given * residuals[row])))));
        }
    return fmax(change, weigh_priors(fit));
}

// For the errors, every row of a set with Huber's loss counts by the part that are inliers.
static void solve_for_errors(struct fit *fit, const struct robust_set *sets, double *weights) {
    struct measurements *data = &fit->data;
    double *for_descent = data->weights;
    for (int64_t row = 0; row < data->count; row++)
        weights[row] = for_descent[row];
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t row = data->rows[s].first; isfinite(sets[s].limit) && row < data->rows[s].end;
             row++)
            weights[row] = data->given_weights[row] * sqrt(sets[s].inliers);
    data->weights = weights;
    normal_solve(&fit->normal, &fit->jacobian, NULL);
    data->weights = for_descent;
}

bool fit_weigh(struct fit *fit) {
    const struct measurements *data = &fit->data;
    struct robust_set sets[MAX_DATA_SETS] = {{0}};
    bool is_free[MAX_FITTED];
    double *room = arena_array(fit->predictor.arena, 2 * (size_t)data->count, sizeof *room);
    if (!room)
        return false;
    for (int j = 0; j < fit->jacobian.count; j++) {
        const struct fitted *parameter = &data->definition->parameters[j];
        is_free[j] = fit->best.point.values[j] > parameter->low &&
                     fit->best.point.values[j] < parameter->high;
    }
    int rounds = 1;
    while (reweigh(fit, is_free, sets, room) > SETTLED_CHANGE && rounds < MOST_ROUNDS)
        rounds++;
    // The scatter is that of the residuals as they are, and not as a step would leave them.
    double squares = 0;
    for (int64_t row = 0; row < data->count; row++)
        room[row] = data->measured[row] - fit->best.values[row];
    for (int s = 0; s < data->definition->set_count; s++)
        squares += judge_set(fit, s, room, room + data->count).squares;
    fit->scatter = sqrt(squares / fit->freedom);
    solve_for_errors(fit, sets, room);
    arena_release(fit->predictor.arena, room);
    fit->best.chi_square = measurements_chi_square(data, fit->best.values);
    return true;
}

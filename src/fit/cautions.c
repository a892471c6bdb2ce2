// Standard errors rest on assumptions. This tests them, and warns of each that fails.
#include <strings.h>

#include "accuracy/estimate.h"
#include "base/sorting.h"
#include "fit/fit.h"

// A parameter is not determined if its standard error is over this part of its size.
static const double LARGEST_ERROR = 0.5;

static const double LARGEST_CORRELATION = 0.999;

// Of the residuals, over the standard deviations that the data give.
static const double LARGEST_SCATTER = 5;

// A discretisation error above this part of the residuals gets a warning.
static const double LARGEST_DISCRETISATION_ERROR = 0.3;

static const struct messenger *messenger_of(const struct fit *fit) {
    return &fit->predictor.environment->messenger;
}

// The other parameter that it is most correlated with, if that is almost wholly; otherwise -1.
static int partner_of(const struct fit *fit, int i) {
    int partner = -1;
    double largest = LARGEST_CORRELATION;
    for (int j = 0; j < fit->outcome.count; j++) {
        double size = fabs(fit_correlation(fit, i, j));
        partner = j != i && size > largest ? j : partner;
        largest = j != i ? fmax(largest, size) : largest;
    }
    return partner;
}

// An offset may well be near 0, so its size is also that of its guess.
static void check_parameter(const struct fit *fit, int i) {
    const struct coordinate *coordinate = &fit->jacobian.coordinates[i];
    const struct fitted *parameter = coordinate->parameter;
    double value = fit->outcome.values[i];
    double error = fit->outcome.errors[i];
    double size =
        coordinate->is_log
            ? fabs(value)
            : fmax(fabs(value), parameter->guess != 0 ? fabs(parameter->guess) : coordinate->size);
    int partner = partner_of(fit, i);
    if (value <= parameter->low || value >= parameter->high)
        warn(messenger_of(fit),
             "%s ends on its %s bound, %g, so the best fit lies beyond that, and the errors do not "
             "hold. Widen the bounds, or check the model",
             parameter->name, value <= parameter->low ? "lower" : "upper", value);
    if (partner > i || (partner >= 0 && partner_of(fit, partner) != i))
        warn(messenger_of(fit),
             "%s and %s act only together: their correlation is %.6f, so the data determine a "
             "combination of them far better than either. Fix one, fit that combination, or add "
             "data that tell them apart",
             parameter->name, fit->outcome.names[partner], fit_correlation(fit, i, partner));
    if (isinf(fit->normal.inflation[i]))
        warn(messenger_of(fit),
             "the data do not determine %s: near %g it has no effect on the model. Fix it, try "
             "another guess, or give it bounds to search",
             parameter->name, value);
    else if (!(error <= LARGEST_ERROR * fmin(size, parameter->high - parameter->low)))
        warn(messenger_of(fit),
             "the data do not determine %s: it is %.3g with a standard error of %.2g. Try another "
             "guess, or bounds. If that changes nothing, fix it, or add data that depend on it",
             parameter->name, value, error);
}

// Of each weighted residual with the next, in the order of the argument. Returns their mean square.
static double correlate(const struct fit *fit, int s, double *correlation) {
    const struct data_set *set = &fit->outcome.sets[s];
    struct numbered_pair *readings =
        arena_array(fit->predictor.arena, (size_t)set->count, sizeof *readings);
    double squares = 0;
    double products = 0;
    for (int64_t i = 0; readings && i < set->count; i++)
        readings[i] = (struct numbered_pair){
            set->columns[DATA_ARGUMENT][i],
            set->columns[DATA_RESIDUAL][i] * fit->data.weights[fit->data.rows[s].first + i], i};
    if (readings)
        sort_pairs(readings, set->count);
    for (int64_t i = 0; readings && i < set->count; i++) {
        squares += readings[i].value * readings[i].value;
        products += i > 0 ? readings[i].value * readings[i - 1].value : 0;
    }
    arena_release(fit->predictor.arena, readings);
    *correlation = products / squares;
    return squares / (double)set->count;
}

// Independent residuals pass three standard deviations of their correlation about once in 1,000
// fits.
static void check_residuals(const struct fit *fit) {
    struct bounds scatter = {INFINITY, 0};
    int widest = 0;
    for (int s = 0; s < fit->outcome.set_count; s++) {
        const struct data_set *set = &fit->outcome.sets[s];
        double correlation = 0;
        double size = sqrt(correlate(fit, s, &correlation));
        bool is_noise = size * sqrt((double)fit->data.count) < 1e-6 * fit->data.spread;
        widest = size > scatter.high ? s : widest;
        scatter = set->count >= 5 ? bounds_with(scatter, (struct bounds){size, size}) : scatter;
        if (!is_noise && correlation > fmax(0.2, 3 / sqrt((double)set->count)))
            warn(messenger_of(fit),
                 "the residuals of [data.%s] are correlated, by %.2f from one to the next. The "
                 "model misses something, or the noise is not independent, so the errors may be "
                 "too small by a factor of %.1f or more. Look at them with 'diff1d plot'",
                 set->name, correlation, sqrt((1 + correlation) / (1 - correlation)));
    }
    if (scatter.high > 10 * scatter.low)
        warn(messenger_of(fit),
             "the weighted residuals of [data.%s] are %.2g times those of another set, so it "
             "outweighs that one, and the errors do not hold. Give each set a column of its "
             "standard deviations",
             fit->outcome.sets[widest].name, scatter.high / scatter.low);
}

// The errors are scaled by the scatter, so they alone would not show a model that is far from its
// data.
static void check_scatter(const struct fit *fit) {
    bool has_deviations = true;
    for (int s = 0; s < fit->outcome.set_count; s++)
        has_deviations &= fit->outcome.sets[s].columns[DATA_DEVIATION] != NULL;
    if (has_deviations && fit->outcome.reduced_chi_square > LARGEST_SCATTER * LARGEST_SCATTER)
        warn(messenger_of(fit),
             "the residuals are %.2g times their standard deviations. The model misses something, "
             "or those are too small. Look at them with 'diff1d plot'",
             sqrt(fit->outcome.reduced_chi_square));
}

// The data were checked against the body at the guesses, and a fitted length may have moved its
// ends.
static void check_body(const struct fit *fit, const struct system *system) {
    struct bounds body = system_body(system);
    double slack = 1e-12 * (fabs(body.low) + fabs(body.high));
    for (int s = 0; s < fit->outcome.set_count; s++) {
        const struct data_set *set = &fit->outcome.sets[s];
        int64_t outside = 0;
        for (int64_t i = 0; fit->data.definition->sets[s].series == NO_NAME && i < set->count; i++)
            outside += set->columns[DATA_ARGUMENT][i] < body.low - slack ||
                       set->columns[DATA_ARGUMENT][i] > body.high + slack;
        if (outside > 0)
            warn(messenger_of(fit),
                 "[data.%s] has %lld of its rows outside the fitted body, from %g to %g. They were "
                 "compared with the nearest end. Give the length a bound",
                 set->name, (long long)outside, body.low, body.high);
    }
}

// Compares the predictions with those of a `finer` predictor. A small difference is taken to fall
// at second order, and a large one at first.
static void check_refinement(struct fit *fit, struct predictor *finer, const char *cause,
                             const char *remedy) {
    const struct measurements *data = &fit->data;
    double *exact = fit->jacobian.room;
    finer->most_steps *= 8;
    if (!predict(finer, &fit->best.point, 1, exact) || isnan(*exact))
        return;
    double size = 0;
    for (int64_t i = 0; i < data->count; i++)
        size = hypot(size, data->weights[i] * (exact[i] - fit->best.values[i]));
    double factor = size < 0.01 * data->spread ? 4.0 / 3 : 2;
    double gradient[MAX_FITTED];
    double shifts[MAX_FITTED];
    normal_gradient(&fit->jacobian, exact, fit->best.values, gradient);
    normal_step(&fit->normal, fit->outcome.count, gradient, shifts);
    int worst = 0;
    for (int j = 0; j < fit->outcome.count; j++) {
        shifts[j] = factor *
                    fabs(shifts[j] *
                         coordinate_slope(&fit->jacobian.coordinates[j], fit->outcome.values[j])) /
                    fit->outcome.errors[j];
        worst = shifts[j] > shifts[worst] ? j : worst;
    }
    double part = factor * size / sqrt(fit->best.chi_square);
    if (size > 1e-9 * data->spread && (part > LARGEST_DISCRETISATION_ERROR || shifts[worst] > 1 ||
                                       factor * size > WARNED_ERROR * data->spread))
        warn(messenger_of(fit),
             "the %s error is about %.2g times the residuals, and may move %s by %.2g standard "
             "errors or more. %s",
             cause, part, fit->outcome.names[worst], shifts[worst], remedy);
}

// The stops at the measured times cut the steps, and the first steps matter most.
static double first_gap(const struct predictor *predictor) {
    double start = predictor->config.options.schedule.start;
    int64_t first = predictor->time_count > 0 && predictor->times[0] <= start;
    return first < predictor->time_count ? predictor->times[first] - start : INFINITY;
}

// An explicit step must shrink with the square of the spacing, so a fixed one is refined first.
static void check_discretisation(struct fit *fit, const struct system *system) {
    struct predictor finer = fit->predictor;
    struct options *options = &finer.config.options;
    struct layer_grid *grids =
        arena_array(finer.arena, (size_t)system->mesh.layer_count, sizeof *grids);
    if (!grids || !options->verifies)
        return;
    bool is_explicit =
        strcasecmp(options->method.text, "implicit") != 0 && !finer.config.model.coupling;
    if (options->schedule.fixed && !finer.is_exact) {
        double dt = options->schedule.dt;
        options->schedule.dt = fmax(dt / 64, fmin(dt, first_gap(&finer))) / (is_explicit ? 4 : 2);
        check_refinement(fit, &finer, "time step's", "Lower time.dt, or give time.end alone");
        options->schedule.dt = dt / (is_explicit ? 4 : 1);
    }
    for (int i = 0; i < system->mesh.layer_count; i++)
        grids[i] = layer_refined(&system->mesh.layers[i], 2);
    options->grids = grids;
    if (!finer.config.model.has_stored_start)
        check_refinement(fit, &finer, "grid's",
                         model_chooses_grid(&finer.config.model)
                             ? "Lower grid.tolerance"
                             : "Use more points, or give grid.length alone");
}

void fit_caution(struct fit *fit) {
    const struct config *config = &fit->predictor.config;
    struct system system = {.arena.error = fit->predictor.arena->error, .threads = 1};
    if (fit->log.ending == INTERRUPTED)
        return;
    for (int i = 0; i < fit->outcome.count; i++)
        check_parameter(fit, i);
    check_residuals(fit);
    check_scatter(fit);
    if (system_bind(&system, &config->model, &config->options,
                    point_parameters(&fit->best.point, &config->model, &system.arena), 0)) {
        check_body(fit, &system);
        check_discretisation(fit, &system);
    }
    arena_free(&system.arena);
}

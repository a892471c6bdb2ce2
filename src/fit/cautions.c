// Standard errors rest on assumptions. This tests them, and warns of each that fails.
#include "accuracy/estimate.h"
#include "base/sorting.h"
#include "fit/batch.h"
#include "fit/fit.h"

// A parameter is not determined if its standard error is over this part of its size.
static const double LARGEST_ERROR = 0.5;

static const double LARGEST_CORRELATION = 0.999;

static const double LARGEST_SURPRISE = 3.5; // In the deviations of a prior.

// Of the residuals, over the standard deviations that the data give.
static const double LARGEST_SCATTER = 5;

// A discretisation error above this part of the residuals gets a warning.
static const double LARGEST_DISCRETISATION_ERROR = 0.3;

// A weighted residual lies far outside the rest if it is so many robust deviations beyond the
// largest that is to be expected of so many rows.
static const double FAR_DEVIATIONS = 2.5;
enum { FEWEST_FOR_FAR = 8, MOST_NAMED_ROWS = 8 };

struct cautioner {
    const struct fit *fit;
    struct messenger messenger; // It gathers warnings of one kind.
};

// The other parameter that it is most correlated with, if that is almost wholly; otherwise -1. A
// prior is there to tell two such parameters apart.
static int partner_of(const struct fit *fit, int i) {
    int partner = -1;
    double largest = LARGEST_CORRELATION;
    for (int j = 0; j < fit->outcome.count; j++) {
        const struct fitted *parameters = fit->data.definition->parameters;
        bool has_prior = parameters[i].prior_deviation > 0 || parameters[j].prior_deviation > 0;
        double size = has_prior ? 0 : fabs(fit_correlation(fit, i, j));
        partner = j != i && size > largest ? j : partner;
        largest = j != i ? fmax(largest, size) : largest;
    }
    return partner;
}

// An offset may well be near 0, so its size is also that of its guess.
static void check_parameter(const struct cautioner *self, int i) {
    const struct fit *fit = self->fit;
    const struct coordinate *coordinate = &fit->jacobian.coordinates[i];
    const struct fitted *parameter = coordinate->parameter;
    double value = fit->outcome.parameters[i].value;
    double error = fit->outcome.parameters[i].error;
    double size =
        coordinate->is_log
            ? fabs(value)
            : fmax(fabs(value), parameter->guess != 0 ? fabs(parameter->guess) : coordinate->size);
    int partner = partner_of(fit, i);
    if (value <= parameter->low || value >= parameter->high)
        warn(&self->messenger,
             "%s ends on its %s bound, %g, so the best fit lies beyond that, and the errors do not "
             "hold. Widen the bounds, or check the model",
             parameter->name, value <= parameter->low ? "lower" : "upper", value);
    if (partner > i || (partner >= 0 && partner_of(fit, partner) != i))
        warn(&self->messenger,
             "%s and %s act only together: their correlation is %.6f, so the data determine a "
             "combination of them far better than either. Fix one, fit that combination, or add "
             "data that tell them apart",
             parameter->name, fit->outcome.parameters[partner].name,
             fit_correlation(fit, i, partner));
    if (isinf(fit->normal.inflation[i]))
        warn(&self->messenger,
             "the data do not determine %s: near %g it has no effect on the model. Fix it, try "
             "another guess, or give it bounds to search",
             parameter->name, value);
    else if (parameter->prior_deviation > 0 &&
             fabs(value - parameter->prior_mean) > LARGEST_SURPRISE * parameter->prior_deviation)
        warn(&self->messenger,
             "the data contradict the prior of %s: it ends %.2g of its deviations from its mean. "
             "Check the prior, or the model",
             parameter->name, fabs(value - parameter->prior_mean) / parameter->prior_deviation);
    else if (parameter->prior_deviation == 0 &&
             !(error <= LARGEST_ERROR * fmin(size, parameter->high - parameter->low)))
        warn(&self->messenger,
             "the data do not determine %s: it is %.3g with a standard error of %.2g. Try another "
             "guess, or bounds. If that changes nothing, fix it, or add data that depend on it",
             parameter->name, value, error);
}

// Smoothing favours a small curve. So if the data say nothing of its size, it shrinks, and its
// errors with it.
static void check_curve(const struct cautioner *self, int c) {
    const struct fit *fit = self->fit;
    const struct fitted_curve *curve = &fit->data.definition->curves[c];
    struct predictor predictor = fit->predictor;
    struct point larger = fit->best.point;
    double *values = fit->jacobian.room;
    double size = 0;
    double least_error = INFINITY;
    for (int j = curve->first; j < curve->first + curve->count; j++) {
        size = fmax(size, fabs(larger.values[j]));
        least_error = fmin(least_error, fit_error(fit, j));
        larger.values[j] *= 1 + LARGEST_ERROR;
    }
    double response = predict(&predictor, &larger, 1, values) ? 0 : NAN;
    for (int64_t row = 0; row < fit->data.observed; row++)
        response = hypot(response, fit->data.weights[row] * (values[row] - fit->best.values[row]));
    if (response < fit->scatter || !(least_error <= LARGEST_ERROR * size))
        warn(&self->messenger,
             "the data do not determine the size of the curve %s, so its values and errors do not "
             "hold. "
             "Try another guess, fix one of its values in the formula, or add data that depend on "
             "it",
             curve->name);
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
static void check_residuals(const struct cautioner *self) {
    const struct fit *fit = self->fit;
    struct bounds scatter = {INFINITY, 0};
    int widest = 0;
    // Made-up data with no noise leave only the solver's own error, which is smooth.
    double of_solver = 1e-6 * fit->data.spread;
    for (enum refined what = 0; what < REFINED_COUNT; what++)
        of_solver += fit_chooses(fit, what) ? 2 * fit->refinements[what].size : 0;
    for (int s = 0; s < fit->outcome.set_count; s++) {
        const struct data_set *set = &fit->outcome.sets[s];
        double correlation = 0;
        double size = sqrt(correlate(fit, s, &correlation));
        widest = size > scatter.high ? s : widest;
        scatter = set->count >= 5 ? bounds_with(scatter, (struct bounds){size, size}) : scatter;
        if (size * sqrt((double)set->count) > of_solver &&
            correlation > fmax(0.2, 3 / sqrt((double)set->count)))
            warn(&self->messenger,
                 "the residuals of [data.%s] are correlated, by %.2f from one to the next. The "
                 "model misses something, or the noise is not independent, so the errors may be "
                 "too small by a factor of %.1f or more. Look at them with 'diff1d plot'",
                 set->name, correlation, sqrt((1 + correlation) / (1 - correlation)));
    }
    if (scatter.high > 10 * scatter.low)
        warn(&self->messenger,
             "the weighted residuals of [data.%s] are %.2g times those of another set, so it "
             "outweighs that one, and the errors do not hold. Give each set a column of its "
             "standard deviations",
             fit->outcome.sets[widest].name, scatter.high / scatter.low);
}

// The errors are scaled by the scatter, so they alone would not show a model that is far from its
// data.
static void check_scatter(const struct cautioner *self) {
    const struct fit *fit = self->fit;
    bool has_deviations = true;
    for (int s = 0; s < fit->outcome.set_count; s++)
        has_deviations &= fit->outcome.sets[s].columns[DATA_DEVIATION] != NULL;
    if (has_deviations && fit->outcome.reduced_chi_square > LARGEST_SCATTER * LARGEST_SCATTER)
        warn(&self->messenger,
             "the residuals are %.2g times their standard deviations. The model misses something, "
             "or those are too small. Look at them with 'diff1d plot'",
             sqrt(fit->outcome.reduced_chi_square));
}

// Such rows are named even if Huber's loss has dealt with them, but then that is only news. Many of
// them are no wild rows, but a wrong model or unequal noise.
static void check_far_rows(const struct cautioner *self, int s, double *sizes) {
    const struct fit *fit = self->fit;
    const struct data_set *set = &fit->outcome.sets[s];
    const double *weights = fit->data.given_weights + fit->data.rows[s].first;
    for (int64_t i = 0; i < set->count; i++)
        sizes[i] = fabs(weights[i] * set->columns[DATA_RESIDUAL][i]);
    double deviation = fmax(quantile_of(sizes, set->count, 0.5) / DEVIATIONS_IN_MEDIAN,
                            1e-4 * fit->data.spread / sqrt((double)fit->data.observed));
    double limit = deviation * (FAR_DEVIATIONS + sqrt(2 * log((double)set->count))) *
                   (1 + FEWEST_FOR_FAR / (double)set->count);
    struct text_buffer lines = {0};
    int64_t count = 0;
    double furthest = 0;
    for (int64_t i = 0; i < set->count; i++) {
        double size = fabs(weights[i] * set->columns[DATA_RESIDUAL][i]);
        if (size > limit && count++ < MOST_NAMED_ROWS)
            text_add(&lines, "%s%d", count > 1 ? ", " : "", fit->data.lines[s][i]);
        furthest = fmax(furthest, size);
    }
    bool is_robust = fit->data.definition->sets[s].is_robust;
    if (count > 0 && set->count >= FEWEST_FOR_FAR && count <= max64(2, set->count / 10))
        tell(&self->messenger, is_robust ? DIFF1D_NEWS : DIFF1D_WARNING,
             "%s: %lld row%s far outside the rest, by up to %.0f times their scatter, on line%s "
             "%s%s. %s",
             fit->data.definition->sets[s].table.path, (long long)count,
             count > 1 ? "s lie" : " lies", furthest / deviation, count > 1 ? "s" : "", lines.text,
             count > MOST_NAMED_ROWS ? " and others" : "",
             is_robust ? "Huber's loss lets such rows count less"
                       : "Such rows pull the fit. Check them, or give the data set 'loss = huber'");
}

// The range of a set's argument at the best point: the body's, or that of an argument which the
// solve gives. It is unbounded if it cannot be found.
static struct bounds range_covered(const struct fit *fit, const struct experiment *experiment,
                                   int s) {
    struct bounds range = {-INFINITY, INFINITY};
    struct fit_batch batch;
    struct course course;
    bool is_open = batch_open(&batch, &fit->predictor, experiment, &fit->best.point, 1);
    struct system system = {.arena.error = batch.arena.error, .threads = 1};
    if (fit->data.definition->sets[s].kind == SET_PROFILE) {
        if (is_open &&
            system_bind(&system, &batch.config.model, &batch.config.options, batch.parameters, 0))
            range = system_body(&system);
    } else if (is_open && batch_solve(&batch, fit->predictor.threads) &&
               batch_course(&batch, 0, s, &course, &batch.arena)) {
        range = course_range(&course);
    }
    arena_free(&system.arena);
    batch_close(&batch);
    return range;
}

// The data were checked at the guesses, if at all, and the fit may have moved that range.
static void check_coverage(const struct cautioner *self, const struct experiment *experiment,
                           int s) {
    const struct fit *fit = self->fit;
    const struct data_set *set = &fit->outcome.sets[s];
    bool is_profile = fit->data.definition->sets[s].kind == SET_PROFILE;
    struct bounds range = range_covered(fit, experiment, s);
    double slack = 1e-12 * (fabs(range.low) + fabs(range.high));
    int64_t outside = 0;
    for (int64_t i = 0; i < set->count; i++)
        outside += set->columns[DATA_ARGUMENT][i] < range.low - slack ||
                   set->columns[DATA_ARGUMENT][i] > range.high + slack;
    if (outside > 0)
        warn(
            &self->messenger,
            "[data.%s] has %lld of its rows outside the %s, from %g to %g. They were compared with "
            "the nearest end. %s",
            set->name, (long long)outside, is_profile ? "fitted body" : "range of its argument",
            range.low, range.high,
            is_profile ? "Give the length a bound" : "Raise time.end, or give a range");
}

static void check_refinement(const struct cautioner *self, enum refined what) {
    const struct fit *fit = self->fit;
    const struct options *options = &fit->config->options;
    const struct refinement *found = &fit->refinements[what];
    bool is_chosen = fit_chooses(fit, what);
    double part = found->size / sqrt(fit->best.chi_square);
    const char *remedy = "diff1d cannot afford more. Give larger standard deviations to the "
                         "smallest values, or give the grid and time.tolerance yourself";
    if (!is_chosen && what == REFINED_GRID)
        remedy = "Use more points, or give grid.length alone";
    else if (!is_chosen)
        remedy = options->schedule.fixed ? "Lower time.dt, or give time.end alone"
                                         : "Lower time.tolerance, or remove it";
    if (failed(&found->failure))
        warn(&self->messenger, "the %s error is not known, since a finer solve failed: %s",
             what == REFINED_GRID ? "grid's" : "time step's", found->failure.message);
    struct text_buffer text = {0};
    text_add(&text,
             "the %s error is about %.2g times the residuals, and may move %s by %.2g standard "
             "errors or more. %s",
             what == REFINED_GRID ? "grid's" : "time step's", part,
             fit->data.definition->parameters[found->worst].name, found->shift, remedy);
    if (found->size > 1e-9 * fit->data.spread &&
        (found->shift > (is_chosen ? LARGEST_SHIFT : 1) ||
         (!is_chosen && part > LARGEST_DISCRETISATION_ERROR) ||
         found->size > WARNED_ERROR * fit->data.spread))
        warn(&self->messenger, "%s", text.text);
}

void fit_caution(struct fit *fit) {
    struct digest digest;
    const struct cautioner self = {fit,
                                   digest_open(&digest, &fit->predictor.environment->messenger)};
    if (fit->log.ending == INTERRUPTED || fit_has_goals(fit->data.definition))
        return;
    for (int i = 0; i < fit->outcome.count; i++)
        check_parameter(&self, i);
    for (int c = 0; c < fit->outcome.curve_count; c++)
        check_curve(&self, c);
    check_residuals(&self);
    check_scatter(&self);
    for (int s = 0; s < fit->outcome.set_count; s++) {
        check_far_rows(&self, s, fit->jacobian.room);
        EACH_EXPERIMENT(&fit->predictor, each)
            if (each->has[s] && !fit->data.times[s])
                check_coverage(&self, each, s);
    }
    digest_close(&digest);
    for (enum refined what = 0; what < REFINED_COUNT; what++)
        check_refinement(&self, what);
}

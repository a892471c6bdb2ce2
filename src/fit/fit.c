#include "fit/fit.h"

#include <string.h>

#include "base/machine.h"
#include "fit/search.h"

enum { ITERATIONS_A_START = 30, MOST_ITERATIONS = 200 };

// Beyond this inflation of its variance, a parameter's derivative is a mix of the others' to within
// the error of the finite differences, and it has no finite error.
static const double SINGULAR = 1e8;

static const char *const REASONS[] = {
    [AT_MINIMUM] = "one more step would change no parameter by 1% of its error",
    [AT_NOISE] = "no step lowers chi-square any further",
    [OUT_OF_ITERATIONS] = "chi-square was still falling after the most iterations that are allowed",
    [BLOCKED] = "chi-square falls toward parameters at which the solver fails",
    [FLAT] = "no parameter changes the model at this point",
    [INTERRUPTED] = "it was interrupted"};

static bool check_config(const struct config *config, struct error *error) {
    const struct model *model = &config->model;
    if (!descend_is_available())
        return refuse(error, "this diff1d was built without cminpack, which a fit needs. Install "
                             "libcminpack-dev, and build diff1d again");
    if (model->fit.count == 0)
        return refuse(error, "there is nothing to fit. Add [fit], with a line such as 'D = 1e-9' "
                             "for each parameter");
    if (model->fit.set_count == 0)
        return refuse(error, "there are no measurements to fit. Add [data.NAME], with a file and a "
                             "series or a profile");
    for (int s = 0; fit_ends_at_event(model) && s < model->fit.set_count; s++)
        if (model->fit.sets[s].series != NO_NAME || model->fit.sets[s].time.formula)
            return refuse(
                error,
                "a profile is taken at the event of time.until, which may come before the times "
                "of [data.%s]. Give that profile a time, or remove time.until",
                model->fit.sets[s].name);
    if (config->options.timing.end.swept && config->options.schedule.cadence == CADENCE_TIMES)
        return refuse_quantity(
            error, &config->options.timing.end,
            "the end is fitted, so output.times might lie beyond it. Use output.snapshots");
    return (names_find(&model->symbols.names, "fit") == NO_NAME) ||
           refuse(error,
                  "'fit' names a dataset, but the result needs it for the group /fit. Rename that");
}

static bool load_data(struct fit *fit, const struct config *config,
                      const struct messenger *messenger, struct arena *arena) {
    struct system system = {.arena.error = arena->error, .threads = 1};
    bool read = system_bind(&system, &config->model, &config->options, NULL, 0) &&
                measurements_read(&fit->data, fit->outcome.sets, &system, messenger, arena);
    arena_free(&system.arena);
    return read;
}

// A stop leaves the position as it was.
static bool place(struct fit *fit, struct position *position, struct point point) {
    if (!predict(&fit->predictor, &point, 1, fit->jacobian.room))
        return false;
    memcpy(position->values, fit->jacobian.room, (size_t)fit->data.count * sizeof(double));
    position->point = point;
    position->chi_square = fmin(measurements_chi_square(&fit->data, position->values), INFINITY);
    return true;
}

// A later start must be clearly better, so that of two equal minima, such as two traps that have
// changed places, the one nearer the guess stays.
static void keep_better(struct fit *fit, struct position *other) {
    double margin =
        0.01 * other->chi_square / (double)fit->data.count + 1e-10 * pow(fit->data.spread, 2);
    if (!(other->chi_square + margin < fit->best.chi_square))
        return;
    struct position spare = fit->best;
    fit->best = *other;
    *other = spare;
}

// Descends a little from the best few points within the bounds of `region`, and from `first`
// itself.
static bool try_starts(struct fit *fit, const struct fit_definition *region, struct point first) {
    struct point starts[1 + MOST_STARTS] = {first};
    struct error *error = fit->predictor.arena->error;
    struct position other = {
        .values = arena_array(fit->predictor.arena, (size_t)fit->data.count, sizeof(double)),
        .chi_square = INFINITY};
    int count = 1 + search_bounds(&fit->predictor, region, &first, starts + 1);
    for (int i = 0; count > 1 && i < count && !failed(error); i++) {
        if (place(fit, &other, starts[i]) && isfinite(other.chi_square) &&
            jacobian_scale(&fit->jacobian, &other))
            descend(&fit->jacobian, &other, ITERATIONS_A_START, &fit->log);
        keep_better(fit, &other);
    }
    return !failed(error);
}

// Panels err by a part of what a series was at the start, which may dwarf late or precise readings.
static bool panels_are_too_coarse(struct fit *fit) {
    const double MOST_STANDARD_ERRORS = 0.1; // By which they may move a parameter.
    struct panels *panels = &fit->predictor.panels;
    double *rough = fit->jacobian.room;
    if (panels->count == 0 || !fit->predictor.is_exact)
        return false;
    panels->is_truncated = true;
    bool is_known = predict(&fit->predictor, &fit->best.point, 1, rough);
    panels->is_truncated = false;
    double sum = 0;
    for (int64_t i = 0; is_known && i < fit->data.count; i++)
        sum += pow(fit->data.weights[i] * (rough[i] - fit->best.values[i]), 2);
    return !(sum <= pow(MOST_STANDARD_ERRORS, 2) * fit->best.chi_square / (double)fit->data.count);
}

// After the predictions have changed.
static bool descend_again(struct fit *fit) {
    fit->jacobian.is_known = false;
    if (!place(fit, &fit->best, fit->best.point))
        return false;
    if (isinf(fit->best.chi_square))
        return fail(fit->predictor.arena->error,
                    "the best fit fails when it is solved more finely: %s",
                    fit->predictor.failure.message);
    return descend(&fit->jacobian, &fit->best, MOST_ITERATIONS, &fit->log);
}

// The grid suited the guess, so it is chosen again for the minimum.
static bool polish(struct fit *fit) {
    if (!descend(&fit->jacobian, &fit->best, MOST_ITERATIONS, &fit->log))
        return false;
    if (model_chooses_grid(&fit->predictor.config.model) &&
        !(predictor_choose_grid(&fit->predictor, &fit->best.point, true) && descend_again(fit)))
        return false;
    if (panels_are_too_coarse(fit)) {
        fit->predictor.panels.count = 0;
        if (!descend_again(fit))
            return false;
    }
    return !failed(fit->predictor.arena->error) && jacobian_find(&fit->jacobian, &fit->best);
}

// A descent can lose a parameter, by carrying it to where it has no effect, such as a trap too deep
// to empty. So each that is not determined is sought again within a `factor` of its guess, with the
// others as they are.
static bool recover_lost(struct fit *fit, double factor) {
    struct fitted near[MAX_FITTED];
    struct fit_definition region = {near, .count = fit->jacobian.count};
    struct point first = fit->best.point;
    bool has_lost = false;
    normal_solve(&fit->normal, &fit->jacobian, NULL);
    for (int j = 0; j < region.count; j++) {
        const struct fitted *given = &fit->data.definition->parameters[j];
        double variance =
            fit->normal.inverse[j][j] * fit->best.chi_square / (double)fit->data.count;
        bool is_lost = (isinf(fit->normal.inflation[j]) || variance > 1) && given->guess != 0;
        near[j] = (struct fitted){given->name, given->guess, -INFINITY, INFINITY};
        if (is_lost) {
            near[j].low = fmax(given->low, fmin(given->guess / factor, given->guess * factor));
            near[j].high = fmin(given->high, fmax(given->guess / factor, given->guess * factor));
            first.values[j] = given->guess;
        }
        has_lost |= is_lost;
    }
    return !has_lost || (try_starts(fit, &region, first) &&
                         jacobian_scale(&fit->jacobian, &fit->best) && polish(fit));
}

static bool fail_at_guess(const struct fit *fit, struct error reason) {
    error_set(fit->predictor.arena->error, reason.status, "%s%s",
              reason.status == DIFF1D_BAD_INPUT ? "" : "the fit cannot start from its guesses: ",
              reason.message);
    return false;
}

static bool minimise(struct fit *fit) {
    const struct fit_definition *definition = fit->data.definition;
    struct point guess = {{0}};
    for (int j = 0; j < definition->count; j++)
        guess.values[j] = definition->parameters[j].guess;
    if (!predictor_choose_grid(&fit->predictor, &guess, false) || !place(fit, &fit->best, guess))
        return false;
    struct error reason = fit->predictor.failure;
    if (!try_starts(fit, definition, guess))
        return false;
    if (isinf(fit->best.chi_square))
        return fail_at_guess(
            fit, failed(&reason) ? reason : (struct error){DIFF1D_FAILED, "chi-square overflows"});
    return jacobian_scale(&fit->jacobian, &fit->best) && polish(fit) && recover_lost(fit, 2) &&
           recover_lost(fit, 1e5);
}

static void conclude(struct fit *fit, struct arena *arena) {
    struct fit_outcome *outcome = &fit->outcome;
    const struct measurements *data = &fit->data;
    int count = outcome->count = data->definition->count;
    outcome->set_count = data->definition->set_count;
    outcome->converged = fit->log.ending < FIRST_FAILURE;
    outcome->reason = REASONS[fit->log.ending];
    outcome->reduced_chi_square = fit->best.chi_square / (double)fit_degrees_of_freedom(fit);
    bool has_errors = fit->log.ending != INTERRUPTED;
    if (has_errors)
        normal_solve(&fit->normal, &fit->jacobian, NULL);
    for (int i = 0; i < count; i++) {
        outcome->names[i] = data->definition->parameters[i].name;
        outcome->values[i] = fit->best.point.values[i];
    }
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < count; j++)
            outcome->covariance[i * count + j] =
                !has_errors
                    ? NAN
                    : outcome->reduced_chi_square * fit->normal.inverse[i][j] *
                          coordinate_slope(&fit->jacobian.coordinates[i], outcome->values[i]) *
                          coordinate_slope(&fit->jacobian.coordinates[j], outcome->values[j]);
        if (has_errors && fit->normal.inflation[i] > SINGULAR)
            outcome->covariance[i * count + i] = INFINITY;
        outcome->errors[i] = sqrt(outcome->covariance[i * count + i]);
    }
    for (int s = 0; s < outcome->set_count; s++) {
        double **columns = outcome->sets[s].columns;
        columns[DATA_FITTED] = fit->best.values + data->rows[s].first;
        columns[DATA_RESIDUAL] = arena_array(arena, (size_t)outcome->sets[s].count, sizeof(double));
        for (int64_t i = 0; columns[DATA_RESIDUAL] && i < outcome->sets[s].count; i++)
            columns[DATA_RESIDUAL][i] = columns[DATA_MEASURED][i] - columns[DATA_FITTED][i];
    }
}

bool fit_find(struct fit *fit, const struct config *config, struct environment *environment,
              struct arena *arena) {
    struct error *error = arena->error;
    double began = clock_seconds();
    if (!check_config(config, error) || !load_data(fit, config, &environment->messenger, arena) ||
        !predictor_open(&fit->predictor, config, &fit->data, environment, arena) ||
        !jacobian_open(&fit->jacobian, &fit->predictor, arena))
        return false;
    fit->best =
        (struct position){.values = arena_array(arena, (size_t)fit->data.count, sizeof(double)),
                          .chi_square = INFINITY};
    tell(&environment->messenger, DIFF1D_NEWS, "fitting %d parameter%s to %lld measurements",
         config->model.fit.count, config->model.fit.count > 1 ? "s" : "",
         (long long)fit->data.count);
    if (!fit->best.values || !minimise(fit)) {
        if (error->status != DIFF1D_STOPPED || isinf(fit->best.chi_square))
            return false;
        *error = (struct error){0};
        environment->stops--;
        fit->log.ending = INTERRUPTED;
    }
    conclude(fit, arena);
    fit->seconds = clock_seconds() - began;
    return !failed(error);
}

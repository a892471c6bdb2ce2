#include "fit/fit.h"

#include <string.h>

#include "base/machine.h"
#include "fit/search.h"

enum { ITERATIONS_A_START = 30, MOST_ITERATIONS = 200 };

// Of changing the weights, and of refining the grid or the steps.
enum { MOST_WEIGHINGS = 12, MOST_REFINEMENTS = 8 };

// A goal is met to within this part of its size.
static const double GOAL_TOLERANCE = 1e-4;

static const struct messenger SILENCE = {0};

static bool check_goals(const struct fit_definition *fit, struct error *error) {
    for (int j = 0; j < fit->count; j++)
        if (fit->parameters[j].prior_deviation > 0)
            return refuse_quantity(
                error, &fit->sets->goal,
                "a goal is met exactly, so the prior of '%s' would have no effect. Give it a guess",
                fit->parameters[j].name);
    return fit->set_count == fit->count ||
           refuse_quantity(error, &fit->sets->goal,
                           "%d goal%s cannot determine %d parameters. Add a goal, or move a "
                           "parameter to [parameters]",
                           fit->set_count, fit->set_count > 1 ? "s" : "", fit->count);
}

// The curve that a formula is proportional to, if that is 0 everywhere at its guess. Otherwise
// NULL.
static const struct fitted_curve *vanishing_factor(const struct model *model, formula root) {
    const struct node *node = &model->formulas.nodes[root];
    for (const struct fitted_curve *curve = model->fit.curves;
         root && curve < model->fit.curves + model->fit.curve_count; curve++) {
        bool vanishes = node->operation == OP_TABLE && node->index == curve->table;
        for (int k = 0; k < curve->count; k++)
            vanishes &= model->fit.parameters[curve->first + k].guess == 0;
        if (vanishes)
            return curve;
    }
    const struct fitted_curve *found = NULL;
    for (int i = 0;
         root && !found && i < (node->operation == OP_MULTIPLY ? 2 : node->operation == OP_DIVIDE);
         i++)
        found = vanishing_factor(model, node->operands[i]);
    return found;
}

// Where nothing diffuses, the derivatives are no guide.
static bool check_curves(const struct model *model, struct error *error) {
    for (int i = 0; model->fit.curve_count > 0 && i < model->layer_count * model->field_count;
         i++) {
        const struct material *material =
            &model->layers[i / model->field_count].materials[i % model->field_count];
        for (int n = 0; n < 2; n++) {
            const struct quantity *key = n ? &material->capacity : &material->conductivity;
            const struct fitted_curve *curve = vanishing_factor(model, key->formula);
            if (curve)
                return refuse_quantity(error, key,
                                       "a fit cannot start where this is 0. Give [fit.%s] a guess",
                                       curve->name);
        }
    }
    return true;
}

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
                             "series or a profile, or add [goal]");
    if ((fit_has_goals(&model->fit) && !check_goals(&model->fit, error)) ||
        !check_curves(model, error))
        return false;
    for (int s = 0; fit_ends_at_event(model, &model->fit) && s < model->fit.set_count; s++)
        if (model->fit.sets[s].kind == SET_SERIES || model->fit.sets[s].time.formula)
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

static bool load_data(struct fit *fit, const struct messenger *messenger, struct arena *arena) {
    const struct fit_definition *definition = &fit->config->model.fit;
    if (fit_has_goals(definition)) {
        bool is_open = measurements_of_outcomes(&fit->data, definition, arena);
        for (int s = 0; is_open && s < definition->set_count; s++)
            fit->data.measured[fit->data.rows[s].first] = definition->sets[s].goal.value;
        return is_open;
    }
    struct digest digest;
    const struct messenger gathering = digest_open(&digest, messenger);
    bool is_read = measurements_read(&fit->data, fit->outcome.sets, fit->config, &gathering, arena);
    digest_close(&digest);
    return is_read;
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
    double *rough = fit->jacobian.room;
    bool has_panels = false;
    EACH_EXPERIMENT(&fit->predictor, each)
        has_panels |= each->panels.is_truncated = each->panels.count > 0 && each->is_exact;
    bool is_known = has_panels && predict(&fit->predictor, &fit->best.point, 1, rough);
    EACH_EXPERIMENT(&fit->predictor, each)
        each->panels.is_truncated = false;
    double sum = 0;
    for (int64_t i = 0; is_known && i < fit->data.count; i++)
        sum += pow(fit->data.weights[i] * (rough[i] - fit->best.values[i]), 2);
    return !(sum <= pow(MOST_STANDARD_ERRORS, 2) * fit->best.chi_square / (double)fit->data.count);
}

static bool has_fixed_weights(const struct fit *fit) {
    bool is_fixed = fit->data.count == fit->data.observed;
    for (int s = 0; s < fit->data.definition->set_count; s++)
        is_fixed &= !fit->data.definition->sets[s].is_robust;
    return is_fixed;
}

// Descends and sets the weights in turn, until the position stays.
static bool settle(struct fit *fit) {
    for (int n = 0; n < MOST_WEIGHINGS; n++) {
        double before = fit->best.chi_square;
        if (!descend(&fit->jacobian, &fit->best, MOST_ITERATIONS, &fit->log))
            return false;
        bool stays = n > 0 && fit->best.chi_square == before;
        if (!fit_weigh(fit))
            return false;
        if (stays || has_fixed_weights(fit) || fit->log.ending >= FIRST_FAILURE)
            break;
    }
    return true;
}

// After the predictions have changed.
static bool settle_again(struct fit *fit) {
    fit->jacobian.is_known = false;
    if (!place(fit, &fit->best, fit->best.point))
        return false;
    if (isinf(fit->best.chi_square))
        return fail(fit->predictor.arena->error,
                    "the best fit fails when it is solved more finely: %s",
                    fit->predictor.failure.message);
    return settle(fit);
}

// The grids suited the guess, so they are chosen again for the minimum.
static bool polish(struct fit *fit) {
    if (!settle(fit))
        return false;
    fit->predictor.is_rough = false;
    if (model_chooses_grid(&fit->config->model)) {
        struct digest digest;
        const struct messenger gathering =
            digest_open(&digest, &fit->predictor.environment->messenger);
        bool has_chosen = predictor_choose_grids(&fit->predictor, &fit->best.point, &gathering);
        digest_close(&digest);
        // A layer may have become too thin for a finer grid, on the way to 0.
        fit->keeps_grid = !has_chosen && fit->predictor.arena->error->status == DIFF1D_BAD_INPUT;
        if (fit->keeps_grid)
            *fit->predictor.arena->error = (struct error){0};
        else if (!has_chosen || !settle_again(fit))
            return false;
    }
    if (!panels_are_too_coarse(fit))
        return !failed(fit->predictor.arena->error);
    EACH_EXPERIMENT(&fit->predictor, each)
        each->panels.count = 0;
    return settle_again(fit);
}

static bool meets_goals(const struct fit *fit) {
    return fit_has_goals(fit->data.definition) &&
           fit->best.chi_square <= GOAL_TOLERANCE * GOAL_TOLERANCE;
}

// A descent can lose a parameter, by carrying it to where it has no effect, such as a trap too deep
// to empty. So each that is not determined is sought again within a `factor` of its guess, with the
// others as they are.
static bool recover_lost(struct fit *fit, double factor) {
    struct fitted near[MAX_FITTED];
    struct fit_definition region = {near, .count = fit->jacobian.count};
    struct point first = fit->best.point;
    bool has_lost = false;
    for (int j = 0; j < region.count; j++) {
        const struct fitted *given = &fit->data.definition->parameters[j];
        double variance =
            normal_row(&fit->normal, j)[j] * fit->best.chi_square / (double)fit->data.count;
        bool is_lost = (isinf(fit->normal.inflation[j]) || variance > 1) && given->guess != 0 &&
                       j < fit->data.definition->named_count && given->prior_deviation == 0 &&
                       !meets_goals(fit);
        near[j] = (struct fitted){given->name, given->guess, .low = -INFINITY, .high = INFINITY};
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

static bool refine(struct fit *fit) {
    bool checks = fit->config->options.verifies && !fit_has_goals(fit->data.definition);
    for (int n = 0;
         checks && fit_refine(fit, n < MOST_REFINEMENTS && fit->log.ending < FIRST_FAILURE); n++)
        if (!settle_again(fit))
            return false;
    return !failed(fit->predictor.arena->error);
}

// Twins give smooth derivatives even with long steps. So where they are sure to serve, the first
// descent takes a rough grid.
static bool starts_rough(const struct fit *fit) {
    const struct config *config = fit->config;
    bool is_rough = config->model.coupling && model_chooses_grid(&config->model) &&
                    !config->options.is_steady && !config->options.is_periodic &&
                    config->options.device != DEVICE_REFERENCE;
    EACH_EXPERIMENT(&fit->predictor, each)
        is_rough &= !each->solves_apart;
    return is_rough;
}

static bool minimise(struct fit *fit) {
    const struct fit_definition *definition = fit->data.definition;
    const struct point guess = point_of_guesses(definition);
    fit->predictor.is_rough = starts_rough(fit);
    if (!predictor_choose_grids(&fit->predictor, &guess, &SILENCE) ||
        !place(fit, &fit->best, guess))
        return false;
    struct error reason = fit->predictor.failure;
    if (!fit_begin_weights(fit) || !try_starts(fit, definition, guess))
        return false;
    if (isinf(fit->best.chi_square))
        return fail_at_guess(
            fit, failed(&reason) ? reason : (struct error){DIFF1D_FAILED, "chi-square overflows"});
    if (!jacobian_scale(&fit->jacobian, &fit->best) || !polish(fit) || !recover_lost(fit, 2) ||
        !recover_lost(fit, 1e5) || !refine(fit))
        return false;
    if (fit_has_goals(definition))
        fit->log.ending = meets_goals(fit) ? AT_MINIMUM : UNMET;
    fit->keeps_grid |= fit->log.ending >= FIRST_FAILURE;
    return true;
}

static void announce(const struct fit *fit) {
    const struct fit_definition *definition = fit->data.definition;
    bool has_goals = fit_has_goals(definition);
    long long count = has_goals ? definition->set_count : fit->data.observed;
    tell(&fit->predictor.environment->messenger, DIFF1D_NEWS, "fitting %d parameter%s to %lld %s%s",
         definition->count, definition->count > 1 ? "s" : "", count,
         has_goals ? "goal" : "measurement", count > 1 ? "s" : "");
}

bool fit_find(struct fit *fit, const struct config *config, struct environment *environment,
              struct arena *arena) {
    struct error *error = arena->error;
    double began = clock_seconds();
    fit->config = config;
    if (!check_config(config, error) || !load_data(fit, &environment->messenger, arena) ||
        !predictor_open(&fit->predictor, config, &fit->data, environment, arena) ||
        !jacobian_open(&fit->jacobian, &fit->predictor, arena) ||
        !normal_open(&fit->normal, config->model.fit.count, arena))
        return false;
    fit->best =
        (struct position){.values = arena_array(arena, (size_t)fit->data.count, sizeof(double)),
                          .chi_square = INFINITY};
    announce(fit);
    if (!fit->best.values || !minimise(fit) || !fit_conclude(fit)) {
        if (error->status != DIFF1D_STOPPED || isinf(fit->best.chi_square))
            return false;
        *error = (struct error){0};
        environment->stops--;
        fit->log.ending = INTERRUPTED;
        fit->keeps_grid = true;
        fit_conclude(fit);
    }
    fit->seconds = clock_seconds() - began;
    return !failed(error);
}

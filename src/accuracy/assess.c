#include "accuracy/assess.h"

#include "accuracy/growth.h"
#include "accuracy/measure.h"
#include "accuracy/refinement.h"
#include "accuracy/richardson.h"

// What comparison runs may always cost, and what a reference may, as modelled_cost() counts.
static const double LEAST_SECONDS = 0.03, REFERENCE_SECONDS = 0.25;

static const double REFERENCE_TOLERANCE = 5e-3;

// A resolution warning of lower severity needs no reference.
static const double SLIGHT_SEVERITY = 2e-3;

// The last two levels that were tried; one that was not has no rows.
struct level_pair {
    struct refinement_level finer, coarser;
};

static bool is_trusted(const struct refinement_level *level) {
    return level->record.rows > 0 && level->largest < level->trusted;
}

static bool try_level(struct refinement_level *level, double ratio, struct problem *problem,
                      const struct level_request *request) {
    *level = (struct refinement_level){.ratio = ratio};
    if (level_solve(level, problem, request))
        return true;
    record_free(&level->record);
    return false;
}

// Tries ever finer levels until one is near the run. Each level's difference from the run tells how
// much finer the next must be. One level is enough if a reference is needed anyway, and no later
// level is begun if it is expected to pass the limit. Returns the limit for the reference.
static double refine_levels(struct level_pair *levels, struct problem *problem,
                            struct level_request *request, bool needs_reference) {
    double first = level_first_ratio(&problem->system.mesh);
    bool chooses_steps = steps_are_chosen(request->step_options);

    // A reference takes at least four comparison runs with chosen steps. If the run has so many
    // steps that those could not be finished, the levels get the reference's budget too.
    double total = request->limit + REFERENCE_SECONDS;
    if (chooses_steps && request->step_factor > 1 && !needs_reference)
        request->limit = total;
    for (double ratio = first; ratio == first || ratio >= 2;) {
        struct refinement_level level;
        double spent = problem->spent;
        if (!try_level(&level, ratio, problem, request)) {
            if (problem->spent > request->limit - LEAST_SECONDS / 10 || problem->spent == spent)
                break;
            ratio /= 4;
            continue;
        }
        record_free(&levels->coarser.record);
        *levels = (struct level_pair){level, levels->finer};
        if (is_trusted(&level) || needs_reference)
            break;
        if (chooses_steps && 4 * level.cost > REFERENCE_SECONDS)
            request->limit = total;
        double factor = exp2(fmax(1, ceil(0.5 * log2(level.largest / level.trusted))));
        double growth = chooses_steps ? coarsened_cost(request->cost, ratio / factor) /
                                            coarsened_cost(request->cost, ratio)
                                      : factor;
        if (!(problem->spent + growth * level.cost < request->limit))
            break;
        ratio /= factor;
    }
    return fmin(total, problem->spent + REFERENCE_SECONDS);
}

// The order with which a quantity's difference grows from the finer level to the coarser, rounded
// down to 1 or 2.
static double observed_order(const struct level_pair *levels, int quantity) {
    const struct refinement_level *finer = &levels->finer;
    const struct refinement_level *coarser = &levels->coarser;
    if (coarser->record.rows == 0)
        return 1;
    double growth = coarser->difference[quantity] / finer->difference[quantity];
    return growth > (pow(coarser->ratio, 1.6) - 1) / (pow(finer->ratio, 1.6) - 1) ? 2 : 1;
}

static struct estimate estimate_by_levels(const struct level_pair *levels, bool is_second_order,
                                          double *errors) {
    const struct refinement_level *level = &levels->finer;
    const struct model *model = level->record.model;
    for (int i = 0; i < quantity_total(model); i++) {
        bool is_first_order = !is_second_order && observed_order(levels, i) < 2;
        errors[i] = fmax(level->total[i],
                         is_first_order ? level->difference[i] / fabs(level->ratio - 1) : 0);
    }
    int worst = measure_worst(model, errors);
    return (struct estimate){errors[worst], worst,
                             level->steps[worst] > 0.5 * errors[worst] ? CAUSE_STEPS : CAUSE_GRID};
}

// The run's errors against the reference's last two levels, extrapolated to a spacing of
// 0.
static const double *measure_by_reference(struct problem *problem, const struct record *run,
                                          const struct record solutions[2]) {
    double *scales = measure_array(run->model, &problem->system.arena);
    double *errors = measure_array(run->model, &problem->system.arena);
    struct record difference = {.rows = 0};
    struct record trend = {.rows = 0};
    bool done = scales && errors && record_subtract(&difference, run, run, &solutions[0]) &&
                record_subtract(&trend, run, &solutions[0], &solutions[1]);
    for (int64_t i = 0; done && i < run->rows * record_width(run); i++)
        difference.values[i] -= trend.values[i] / 3;
    if (done) {
        measure_add_misses(&difference, run);
        measure_scales(problem, &solutions[0], run, scales);
        measure_errors(problem, &difference, scales, errors);
    }
    record_free(&difference);
    record_free(&trend);
    return done ? errors : NULL;
}

// A difference within the reference's own error only bounds the run's.
static bool compare_with_reference(struct problem *problem, const struct record *run,
                                   const struct refinement *refinement,
                                   struct assessment *assessment) {
    const struct model *model = run->model;
    const double *errors = measure_by_reference(problem, run, refinement->solutions);
    if (!errors)
        return false;
    struct estimate least = {0, model->series_count, CAUSE_GRID};
    struct estimate most = least;
    for (int i = quantity_total(model) - 1; i >= 0; i--) {
        if (errors[i] > 2 * refinement->errors[i] && errors[i] > (1 + 1e-6) * least.error)
            least = (struct estimate){errors[i], i, CAUSE_GRID};
        double bound =
            fmax(errors[i], (refinement->errors[i] > REFERENCE_TOLERANCE) * refinement->errors[i]);
        if (bound > (1 + 1e-6) * most.error)
            most = (struct estimate){bound, i, CAUSE_GRID};
    }
    struct estimate *estimate = &assessment->estimate;
    if (least.error > fmin(2 * refinement->estimate.error, WARNED_ERROR) ||
        least.error > estimate->error)
        *estimate = least;
    else if (!(estimate->error < most.error))
        *estimate = most;
    assessment->is_firm |= least.error > WARNED_ERROR || most.error < WARNED_ERROR;
    return true;
}

bool assess_by_reference(struct problem *problem, const struct record *run, double limit,
                         struct assessment *assessment) {
    struct refinement refinement = {{problem, 1, true, REFERENCE_TOLERANCE, limit,
                                     &problem->system.arena, .step_options = chosen_steps(1e-5)},
                                    .keeps_solution = true};
    bool done =
        refine_grid(&refinement) && (isnan(refinement.estimate.error) ||
                                     compare_with_reference(problem, run, &refinement, assessment));
    if (refinement.shortfall == SOLVE_FAILED)
        assessment->failure = refinement.request.comparison.error;
    record_free(&refinement.solutions[0]);
    record_free(&refinement.solutions[1]);
    return done;
}

static enum cause find_cause(struct problem *problem, const struct record *run,
                             const struct level_pair *levels, struct step_options step_options,
                             double rounding, struct assessment *assessment) {
    struct estimate estimate = assessment->estimate;
    const struct refinement_level *level = &levels->finer;
    double of_steps = level->record.rows > 0 ? level->steps[estimate.quantity] : 0;
    if (problem->longest_step > 0 && !step_options.fixed &&
        (of_steps > estimate.error / 3 || level->record.rows == 0))
        return CAUSE_NOISE;
    if (rounding > estimate.error / 3)
        return CAUSE_PRECISION;
    if (of_steps > estimate.error / 3 || (assessment->resolution.cause == CAUSE_STEPS &&
                                          assessment->resolution.severity > estimate.error / 3))
        return CAUSE_STEPS;
    if (problem->config.options.real_bytes == sizeof(float) && estimate.error > SLIGHT_SEVERITY &&
        !is_trusted(level) &&
        rounding_by_double_precision(problem, run, estimate.quantity,
                                     problem->spent + REFERENCE_SECONDS,
                                     &assessment->noisy) > estimate.error / 3)
        return CAUSE_PRECISION;
    return CAUSE_GRID;
}

bool assess_run(struct problem *problem, const struct record *run, struct step_options step_options,
                struct allowance allowance, struct assessment *assessment) {
    const struct model *model = run->model;
    struct arena *arena = &problem->system.arena;
    *assessment = (struct assessment){{.error = NAN},
                                      .resolution = check_resolution(problem, run, step_options)};
    struct level_request request = {run, step_options, allowance.run, growth_assess(problem, run),
                                    .limit = fmax(LEAST_SECONDS, allowance.seconds)};
    level_budget(&request, problem, REFERENCE_SECONDS);
    struct level_pair levels = {.finer.ratio = 0};
    bool needs_reference = assessment->resolution.severity >= SLIGHT_SEVERITY;
    double reference_limit = refine_levels(&levels, problem, &request, needs_reference);

    // A second level shows the order, where that may not be 2, and the rounding.
    bool is_single = problem->config.options.real_bytes == sizeof(float);
    bool is_smooth = assessment->resolution.severity == 0;
    for (int f = 0; f < model->field_count; f++)
        is_smooth &= !model->fields[f].has_velocity;
    bool trusted = is_trusted(&levels.finer);
    if (trusted && (is_single || !is_smooth) && levels.coarser.record.rows == 0 &&
        levels.finer.ratio > 1)
        try_level(&levels.coarser, 2 * levels.finer.ratio, problem, &request);

    double *errors = measure_array(model, arena);
    double rounding = 0;
    if (errors && levels.finer.record.rows > 0)
        assessment->estimate = estimate_by_levels(&levels, trusted && is_smooth, errors);
    if (errors && is_single && levels.coarser.record.rows > 0 && trusted &&
        rounding_by_levels(problem, run, &levels.finer, &levels.coarser, errors,
                           &assessment->noisy)) {
        int worst = measure_worst(model, errors);
        rounding = errors[worst];
        if (rounding > assessment->estimate.error)
            assessment->estimate = (struct estimate){rounding, worst, CAUSE_PRECISION};
    }
    assessment->is_firm =
        trusted && !needs_reference && assessment->estimate.error < 0.5 * WARNED_ERROR;
    if (!assessment->is_firm && !failed(arena->error))
        assess_by_reference(problem, run, fmax(allowance.seconds, reference_limit), assessment);
    if (!isnan(assessment->estimate.error))
        assessment->estimate.cause =
            find_cause(problem, run, &levels, step_options, rounding, assessment);
    record_free(&levels.finer.record);
    record_free(&levels.coarser.record);
    return !failed(arena->error);
}

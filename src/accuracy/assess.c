#include "accuracy/assess.h"

#include "accuracy/adapt.h"
#include "accuracy/scales.h"
#include "methods/implicit.h"

// The tolerance that a reference's first grid is made for, and the least error that it pursues.
static const double FIRST_TOLERANCE = 1e-4, QUICK_TOLERANCE = 1e-3, FINEST_TOLERANCE = 1e-11;

// A comparison run on the run's own grid has at first at most so many points.
enum { MOST_OWN_POINTS = 1 << 15 };

// A resolution warning of lower severity casts no doubt on such a run.
static const double SLIGHT_SEVERITY = 2e-3;

struct assessor {
    struct problem *problem;
    const struct record *run;
    struct step_options step_options;
    struct allowance allowance;
    struct assessment *assessment;
    struct record reference;
    double *errors;
};

static double own_grid_ratio(const struct problem *problem) {
    return fmax(1, (double)problem->system.mesh.points / MOST_OWN_POINTS);
}

// A difference within the reference's own error only bounds the run's. If the run has the same
// grid, but finer, and its steps add no more than that does, its error is less than the bound.
static void judge(struct assessor *assessor, const struct adaptation *adaptation) {
    const struct problem *problem = assessor->problem;
    const struct model *model = assessor->run->model;
    struct estimate least = {0, model->series_count, CAUSE_GRID};
    struct estimate most = least;
    double ratio = 1;
    if (adaptation->own_ratio > 0 &&
        !(assessor->step_options.fixed && assessor->step_options.order > 1))
        ratio = fmax(1, (double)problem->system.mesh.layers->intervals /
                            (double)adaptation->grids->intervals);
    for (int i = quantity_total(model) - 1; i >= 0; i--) {
        double error = assessor->errors[i];
        double doubt = assessor->run->has[i] ? adaptation->errors[i] : 0;
        bool is_clear = error > 2 * doubt && !isnan(adaptation->estimate.error);
        double bound = is_clear
                           ? error
                           : fmax(error, doubt > 0.1 * WARNED_ERROR ? doubt : 0) / pow(ratio, 1.5);
        if (is_clear && error > (1 + 1e-6) * least.error)
            least = (struct estimate){error, i, CAUSE_GRID};
        if (bound > (1 + 1e-6) * most.error)
            most = (struct estimate){bound, i, CAUSE_GRID};
    }
    struct assessment *assessment = assessor->assessment;
    assessment->estimate = least.error > WARNED_ERROR ? least : most;
    assessment->is_firm = least.error > WARNED_ERROR || most.error <= WARNED_ERROR;
    if (isnan(adaptation->estimate.error) && adaptation->shortfall != NO_SHORTFALL) {
        assessment->is_firm = false; // The reference's own error is not known.
        assessment->estimate.error = most.error > WARNED_ERROR ? most.error : NAN;
    }
    if (adaptation->own_ratio > 0 && least.error <= WARNED_ERROR)
        assessment->is_firm &= assessment->resolution.severity < SLIGHT_SEVERITY;
}

static double first_tolerance(const struct assessor *assessor) {
    if (assessor->allowance.is_thrifty)
        return assessor->problem->config.options.grid_tolerance;
    return assessor->allowance.seconds > 0 ? FIRST_TOLERANCE : QUICK_TOLERANCE;
}

// `own_ratio` is as in struct adaptation.
static void compare_with_reference(struct assessor *assessor, double own_ratio) {
    struct problem *problem = assessor->problem;
    struct allowance allowance = assessor->allowance;
    struct adaptation adaptation = {{problem, 1, true, .tolerance = first_tolerance(assessor),
                                     problem->spent + allowance.seconds,
                                     problem->spent + allowance.last_seconds,
                                     &problem->system.arena, .is_thrifty = allowance.is_thrifty},
                                    assessor->run,
                                    FINEST_TOLERANCE,
                                    .own_ratio = own_ratio};
    bool has_solution = adapt(&adaptation) && adaptation.solution.rows > 0;
    assessor->assessment->resolution =
        check_resolution(problem, assessor->run, assessor->step_options);
    if (adaptation.shortfall == SOLVE_FAILED)
        assessor->assessment->failure = adaptation.request.comparison.error;
    if (has_solution &&
        measure_errors(problem, assessor->run, &adaptation.solution, NULL, assessor->errors)) {
        judge(assessor, &adaptation);
        record_free(&assessor->reference);
        assessor->reference = adaptation.solution;
    } else {
        record_free(&adaptation.solution);
    }
}

// How far a comparison run is from the run, or else from the reference, in the quantity of the
// estimate. NaN if it cannot be solved.
static double distance_of(struct assessor *assessor, struct comparison_run comparison,
                          bool from_run, bool finds_noise) {
    struct problem *problem = assessor->problem;
    struct record twin;
    double *scales = measure_array(assessor->run->model, &problem->system.arena);
    bool solved = comparison_solve(&comparison, problem, &twin) && scales;
    if (solved)
        scales_find(problem, &assessor->reference, assessor->run, scales);
    solved =
        solved && measure_errors(problem, from_run ? assessor->run : &twin,
                                 from_run ? &twin : &assessor->reference, scales, assessor->errors);
    if (solved && finds_noise)
        assessor->assessment->noisy = measure_noisy_flux(problem, assessor->run, &twin, scales);
    record_free(&twin);
    return solved ? assessor->errors[assessor->assessment->estimate.quantity] : NAN;
}

// By comparisons that change one thing each: the precision, and then the steps. A long grid is made
// coarser for the second, and its own error then follows from the square of the spacing.
static enum cause find_cause(struct assessor *assessor) {
    static const double STEPS_PART = 0.1;
    static const double LOOSEST_STEPS = 1e-5;
    static const double TIGHTEST_STEPS = 1e-11;
    struct problem *problem = assessor->problem;
    struct step_options step_options = assessor->step_options;
    double error = assessor->assessment->estimate.error;
    bool is_single = problem->config.options.real_bytes == sizeof(float);
    double limit =
        problem->spent + (error > WARNED_ERROR || is_single || assessor->allowance.is_thrifty
                              ? assessor->allowance.last_seconds
                              : assessor->allowance.seconds);
    double of_rounding =
        is_single
            ? distance_of(assessor,
                          (struct comparison_run){.step_options = step_options, .limit = limit},
                          true, true)
            : 0;
    if (of_rounding > error / 2)
        return CAUSE_PRECISION;
    if ((step_options.order == 0 && !isnan(of_rounding)) ||
        !(assessor->allowance.wants_cause || error > WARNED_ERROR))
        return CAUSE_GRID;

    // On a long grid, stable explicit steps add no more error than the spacing does.
    if (own_grid_ratio(problem) > 1 && step_options.order == 1 && !isnan(of_rounding) &&
        assessor->assessment->resolution.cause == CAUSE_GRID)
        return CAUSE_GRID;
    double ratio = own_grid_ratio(problem) > 1 ? 8 * own_grid_ratio(problem) : 1;
    struct comparison_run twin = {
        rescaled_grids(problem, ratio),
        chosen_steps(
            fmax(TIGHTEST_STEPS, fmin(LOOSEST_STEPS, implicit_tolerance_for(STEPS_PART * error)))),
        .limit = limit};
    double distance = distance_of(assessor, twin, ratio == 1, false);
    bool is_of_grid = ratio == 1 ? distance < error / 2 : distance / (ratio * ratio) > error / 2;
    if (isnan(distance))
        return assessor->assessment->resolution.severity > 0
                   ? assessor->assessment->resolution.cause
               : step_options.fixed && step_options.order > 1 ? CAUSE_STEPS
                                                              : CAUSE_GRID;
    return is_of_grid
               ? CAUSE_GRID
               : (isnan(of_rounding) && step_options.order < 2 ? CAUSE_PRECISION : CAUSE_STEPS);
}

// A start that is given point by point means something only on the run's own grid. That grid is
// also the better one for a formula with more features than can be listed, and it may be wherever
// the first reference falls short.
bool assess_run(struct problem *problem, const struct record *run, struct step_options step_options,
                struct allowance allowance, struct assessment *assessment) {
    struct arena *arena = &problem->system.arena;
    struct assessor assessor = {problem,   run,        step_options,
                                allowance, assessment, .errors = measure_array(run->model, arena)};
    *assessment = (struct assessment){.estimate.error = NAN};
    if (!assessor.errors)
        return false;
    if (!problem->keeps_own_grid && !problem->features.misses_some_in_x && !allowance.is_thrifty)
        compare_with_reference(&assessor, 0);
    if (!assessment->is_firm && !failed(arena->error)) {
        struct assessment first = *assessment;
        compare_with_reference(&assessor, own_grid_ratio(problem));
        if (!assessment->is_firm && first.estimate.error > assessment->estimate.error)
            *assessment = first;
    }
    if (!isnan(assessment->estimate.error) && !failed(arena->error))
        assessment->estimate.cause = find_cause(&assessor);
    record_free(&assessor.reference);
    return !failed(arena->error);
}

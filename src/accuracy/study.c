#include "accuracy/study.h"

#include "discretize/restate.h"

#include "accuracy/scales.h"
#include "accuracy/tracking.h"

enum { LEVELS = 3 };

// How far an order may lie from the expected one.
static const double ORDER_SLACK = 0.6;

// An erratic quantity with a smaller error, or a less severe resolution warning, needs no
// reference.
static const double SLIGHT = 5e-4;

// A reference may cost so many runs, or so many seconds.
static const double REFERENCE_RUNS = 4, REFERENCE_SECONDS = 1;

static bool solve(struct study *study, struct comparison_run comparison, const char *what,
                  struct record *record) {
    struct problem *problem = study->problem;
    comparison.limit = INFINITY;
    if (what)
        tell(&problem->environment->messenger, DIFF1D_NEWS, "solving %s", what);
    if (comparison_solve(&comparison, problem, record))
        return true;
    error_set(problem->system.arena.error, comparison.error.status, "%s", comparison.error.message);
    return false;
}

// Richardson's estimate: the error is the sum of the remaining differences, taken as a geometric
// series with the ratio of the last two.
static struct convergence judge(double first, double second, double noise, struct bounds expected) {
    double order = log2(first / second);
    if (first <= noise && second <= noise)
        return (struct convergence){first + second, order, IS_NOISE};
    if (second <= noise ||
        (order > expected.low - ORDER_SLACK && order < expected.high + ORDER_SLACK))
        return (struct convergence){
            first / (1 - fmin(0.75, second / first)), order,
            second > noise || order > expected.low - ORDER_SLACK ? CONVERGES : IS_NOISE};
    return (struct convergence){first + 3 * second, order, IS_ERRATIC};
}

static bool compare(struct study *study, enum cause cause, const struct record *levels[LEVELS],
                    struct bounds expected) {
    struct problem *problem = study->problem;
    const struct model *model = &problem->config.model;
    double *differences[] = {measure_array(model, &problem->system.arena),
                             measure_array(model, &problem->system.arena)};
    for (int i = 0; i < 2 && !failed(problem->system.arena.error); i++)
        measure_errors(problem, levels[i], levels[i + 1], study->scales, differences[i]);
    bool chooses_steps = steps_are_chosen(study->step_options);
    for (int i = 0; i < quantity_total(model) && !failed(problem->system.arena.error); i++) {
        double noise = 1e-10;
        if (chooses_steps)
            noise += cause == CAUSE_GRID ? study->by_cause[CAUSE_STEPS][i].error
                                         : 0.1 * study->step_options.tolerance;
        study->by_cause[cause][i] = judge(differences[0][i], differences[1][i], noise, expected);
    }
    return !failed(problem->system.arena.error);
}

// Chosen steps have no steady order: a tighter tolerance changes where they fall.
static bool study_steps(struct study *study, const struct record *run) {
    struct step_options step_options = study->step_options;
    struct step_options half = halved_steps(step_options);
    struct record finer[2] = {{.rows = 0}};
    bool done =
        solve(study, (struct comparison_run){.step_options = half, .stops = 2},
              "with steps half as long", &finer[0]) &&
        solve(study, (struct comparison_run){.step_options = halved_steps(half), .stops = 4},
              "with steps a quarter as long", &finer[1]) &&
        compare(study, CAUSE_STEPS, (const struct record *[]){run, &finer[0], &finer[1]},
                step_options.fixed ? (struct bounds){step_options.order, step_options.order}
                                   : (struct bounds){1, INFINITY});
    record_free(&finer[0]);
    record_free(&finer[1]);
    return done;
}

// An explicit step must be stable on the finest grid, which on a graded one takes more than 16
// times as many. A step that is too long is refused at once.
static bool solve_finest(struct study *study, struct step_options *step_options,
                         struct record *record) {
    enum { MOST_HALVINGS = 12 };
    struct comparison_run comparison = {rescaled_grids(study->problem, 0.25), *step_options,
                                        .limit = INFINITY};
    if (step_options->order != 1)
        return solve(study, comparison, "with a quarter of the spacing", record);
    tell(&study->problem->environment->messenger, DIFF1D_NEWS,
         "solving with a quarter of the spacing");
    comparison.step_options.dt /= 16;
    for (int i = 0; !comparison_solve(&comparison, study->problem, record); i++) {
        comparison.step_options.dt /= 2;
        record_free(record);
        if (i == MOST_HALVINGS || comparison.error.status != DIFF1D_BAD_INPUT) {
            error_set(study->problem->system.arena.error, comparison.error.status, "%s",
                      comparison.error.message);
            return false;
        }
    }
    *step_options = comparison.step_options;
    return true;
}

// All three grids take the same steps, so that the steps' error cancels between them.
static bool study_grid(struct study *study, const struct record *run) {
    struct problem *problem = study->problem;
    const struct model *model = &problem->config.model;
    const struct profile *starts =
        start_is_of_grid(problem) ? record_start(run, &problem->system.arena) : NULL;
    struct step_options step_options = study->step_options;
    struct record levels[LEVELS] = {{.rows = 0}};
    problem->starts = starts;
    problem->keeps_own_grid = starts != NULL;
    bool done =
        solve_finest(study, &step_options, &levels[2]) &&
        solve(study,
              (struct comparison_run){rescaled_grids(problem, 0.5), .step_options = step_options},
              "with half the spacing", &levels[1]);
    problem->starts = NULL;
    bool has_new_step = step_options.dt != study->step_options.dt;
    done = done &&
           (!has_new_step || solve(study, (struct comparison_run){.step_options = step_options},
                                   "with the finer grids' step", &levels[0]));
    problem->starts = starts;

    // With elements, a series may have twice the order of a field, and a corner only second order.
    struct bounds expected = {2, problem->system.mesh.degree > 1 ? INFINITY : 2};
    for (int f = 0; f < model->field_count; f++)
        expected.low = field_is_advected(&problem->system, f) ? 1.5 : expected.low;
    done = done && compare(study, CAUSE_GRID,
                           (const struct record *[]){has_new_step ? &levels[0] : run, &levels[1],
                                                     &levels[2]},
                           expected);
    for (int i = 0; i < LEVELS; i++)
        record_free(&levels[i]);
    return done;
}

static bool study_rounding(struct study *study, const struct record *run) {
    struct record single;
    bool done =
        solve(study,
              (struct comparison_run){.step_options = study->step_options, .keeps_precision = true},
              "in single precision", &single) &&
        measure_errors(study->problem, &single, run, study->scales, study->rounding);
    record_free(&single);
    return done;
}

static enum cause cause_of(const struct study *study, int quantity) {
    const struct resolution_warning *warning = &study->assessment.resolution;
    double third = study->assessment.estimate.error / 3;
    if (study->rounding[quantity] > third)
        return CAUSE_PRECISION;
    if (study->by_cause[CAUSE_STEPS][quantity].error >
        fmax(third, study->by_cause[CAUSE_GRID][quantity].error))
        return CAUSE_STEPS;
    return study_total(study, quantity) < third && warning->severity > 0 ? warning->cause
                                                                         : CAUSE_GRID;
}

static bool conclude(struct study *study, const struct record *run, double run_cost) {
    struct problem *problem = study->problem;
    struct assessment *assessment = &study->assessment;
    *assessment =
        (struct assessment){{0, .quantity = run->model->series_count},
                            .resolution = check_resolution(problem, run, study->step_options)};
    assessment->is_firm = assessment->resolution.severity < SLIGHT;
    for (int i = quantity_total(run->model) - 1; i >= 0; i--) {
        if (study_total(study, i) > (1 + 1e-6) * assessment->estimate.error)
            assessment->estimate = (struct estimate){study_total(study, i), .quantity = i};
        for (int cause = CAUSE_GRID; cause <= CAUSE_STEPS; cause++)
            assessment->is_firm &= study->by_cause[cause][i].manner != IS_ERRATIC ||
                                   study->by_cause[cause][i].error < SLIGHT;
    }
    study->has_reference = !assessment->is_firm;
    if (study->has_reference) {
        tell(&problem->environment->messenger, DIFF1D_NEWS,
             "solving on a graded grid, as a reference");
        problem->is_in_foreground = false;
        double seconds = fmax(REFERENCE_SECONDS, REFERENCE_RUNS * run_cost);
        return assess_run(problem, run, study->step_options,
                          (struct allowance){seconds, seconds, .wants_cause = true}, assessment);
    }
    assessment->estimate.cause = cause_of(study, assessment->estimate.quantity);
    return !failed(problem->system.arena.error);
}

bool study_run(struct study *study) {
    struct problem *problem = study->problem;
    const struct model *model = &problem->config.model;
    struct arena *arena = &problem->system.arena;
    study->scales = measure_array(model, arena);
    study->rounding = measure_array(model, arena);
    for (int cause = CAUSE_GRID; cause <= CAUSE_STEPS; cause++)
        study->by_cause[cause] =
            arena_array(arena, (size_t)quantity_total(model), sizeof(struct convergence));
    struct record run = {.rows = 0};
    problem->is_in_foreground = true;
    bool done = !failed(arena->error) &&
                solve(study, (struct comparison_run){.step_options = study->step_options},
                      "as given", &run);
    double run_cost = problem->spent;
    if (done)
        scales_find(problem, &run, &run, study->scales);
    done = done && tracking_follow(problem, &run);
    done = done &&
           (problem->config.options.real_bytes == sizeof(double) || study_rounding(study, &run)) &&
           (study->step_options.order == 0 || study_steps(study, &run)) &&
           study_grid(study, &run) && conclude(study, &run, run_cost);
    record_free(&run);
    return done;
}

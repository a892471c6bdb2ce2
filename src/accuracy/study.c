#include "accuracy/study.h"

#include "accuracy/growth.h"
#include "accuracy/measure.h"
#include "accuracy/rescale.h"

enum { LEVELS = 3 };

// How far an order may lie from the expected one.
static const double ORDER_SLACK = 0.6;

// An erratic quantity with a smaller error, or a less severe doubt, needs no reference.
static const double SLIGHT = 5e-4;

// A reference may cost so many runs, or so many seconds.
static const double REFERENCE_RUNS = 4, REFERENCE_SECONDS = 1;

static bool solve(struct study *study, struct trial trial, const char *what,
                  struct record *record) {
    struct subject *subject = study->subject;
    trial.limit = INFINITY;
    if (what)
        tell(&subject->environment->messenger, DIFF1D_NEWS, "solving %s", what);
    if (trial_run(&trial, subject, record))
        return true;
    error_set(subject->system.arena.error, trial.error.status, "%s", trial.error.message);
    return false;
}

// Richardson's estimate: the differences still to come fall like the last two.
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
    struct subject *subject = study->subject;
    const struct model *model = &subject->config.model;
    double *differences[] = {measure_array(model, &subject->system.arena),
                             measure_array(model, &subject->system.arena)};
    for (int i = 0; i < 2 && !failed(subject->system.arena.error); i++) {
        struct record difference;
        if (record_subtract(&difference, levels[0], levels[i], levels[i + 1]))
            measure_errors(subject, &difference, study->scales, differences[i]);
        record_free(&difference);
    }
    bool chooses_steps = pace_chooses_steps(study->pace);
    for (int i = 0; i < quantity_total(model) && !failed(subject->system.arena.error); i++) {
        double noise = 1e-10;
        if (chooses_steps)
            noise += cause == CAUSE_GRID ? study->by_cause[CAUSE_STEPS][i].error
                                         : 0.1 * study->pace.tolerance;
        study->by_cause[cause][i] = judge(differences[0][i], differences[1][i], noise, expected);
    }
    return !failed(subject->system.arena.error);
}

// Chosen steps have no steady order: a tighter tolerance changes where they fall.
static bool study_steps(struct study *study, const struct record *run) {
    struct pace pace = study->pace;
    struct pace half = pace_halved(study->subject, pace);
    struct record finer[2] = {{.rows = 0}};
    bool done = solve(study, (struct trial){.pace = half, .stops = 2}, "with steps half as long",
                      &finer[0]) &&
                solve(study, (struct trial){.pace = pace_halved(study->subject, half), .stops = 4},
                      "with steps a quarter as long", &finer[1]) &&
                compare(study, CAUSE_STEPS, (const struct record *[]){run, &finer[0], &finer[1]},
                        pace.fixed ? (struct bounds){pace.order, pace.order}
                                   : (struct bounds){1, INFINITY});
    record_free(&finer[0]);
    record_free(&finer[1]);
    return done;
}

// An explicit step must be stable on the finest grid, which on a graded one takes more than 16
// times as many. A step that is too long is refused at once.
static bool solve_finest(struct study *study, struct pace *pace, struct record *record) {
    enum { MOST_HALVINGS = 12 };
    struct trial trial = {rescale_grid(study->subject, 0.25, *pace), *pace, .limit = INFINITY};
    if (pace->order != 1)
        return solve(study, trial, "with a quarter of the spacing", record);
    tell(&study->subject->environment->messenger, DIFF1D_NEWS,
         "solving with a quarter of the spacing");
    trial.pace.dt /= 16;
    for (int i = 0; !trial_run(&trial, study->subject, record); i++) {
        trial.pace.dt /= 2;
        record_free(record);
        if (i == MOST_HALVINGS || trial.error.status != DIFF1D_BAD_INPUT) {
            error_set(study->subject->system.arena.error, trial.error.status, "%s",
                      trial.error.message);
            return false;
        }
    }
    *pace = trial.pace;
    return true;
}

// All three grids take the same steps, so that the steps' error cancels between them.
static bool study_grid(struct study *study, const struct record *run) {
    struct subject *subject = study->subject;
    const struct model *model = &subject->config.model;
    const struct profile *starts =
        start_is_of_grid(subject) ? record_start(run, &subject->system.arena) : NULL;
    struct pace pace = study->pace;
    struct record levels[LEVELS] = {{.rows = 0}};
    subject->starts = starts;
    bool done = solve_finest(study, &pace, &levels[2]) &&
                solve(study, (struct trial){rescale_grid(subject, 0.5, pace), .pace = pace},
                      "with half the spacing", &levels[1]);
    subject->starts = NULL;
    bool has_new_step = pace.dt != study->pace.dt;
    done = done && (!has_new_step || solve(study, (struct trial){.pace = pace},
                                           "with the finer grids' step", &levels[0]));
    subject->starts = starts;

    struct bounds expected = {2, 2};
    for (int f = 0; f < model->field_count; f++)
        expected.low = model->fields[f].has_velocity ? 1.5 : expected.low;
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
    bool done = solve(study, (struct trial){.pace = study->pace, .keeps_precision = true},
                      "in single precision", &single) &&
                measure_between(study->subject, run, &single, study->scales, study->rounding);
    record_free(&single);
    return done;
}

static enum cause cause_of(const struct study *study, int quantity) {
    const struct doubt *doubt = &study->assessment.doubt;
    double third = study->assessment.estimate.error / 3;
    if (study->rounding[quantity] > third)
        return CAUSE_PRECISION;
    if (study->by_cause[CAUSE_STEPS][quantity].error >
        fmax(third, study->by_cause[CAUSE_GRID][quantity].error))
        return study->subject->longest_step > 0 && !study->pace.fixed ? CAUSE_NOISE : CAUSE_STEPS;
    return study_total(study, quantity) < third && doubt->severity > 0 ? doubt->cause : CAUSE_GRID;
}

static bool conclude(struct study *study, const struct record *run, double run_cost) {
    struct subject *subject = study->subject;
    struct assessment *assessment = &study->assessment;
    *assessment = (struct assessment){{0, .quantity = run->model->series_count},
                                      .doubt = doubt_find(subject, run, study->pace)};
    assessment->is_firm = assessment->doubt.severity < SLIGHT;
    for (int i = quantity_total(run->model) - 1; i >= 0; i--) {
        if (study_total(study, i) > (1 + 1e-6) * assessment->estimate.error)
            assessment->estimate = (struct estimate){study_total(study, i), .quantity = i};
        for (int cause = CAUSE_GRID; cause <= CAUSE_STEPS; cause++)
            assessment->is_firm &= study->by_cause[cause][i].manner != IS_ERRATIC ||
                                   study->by_cause[cause][i].error < SLIGHT;
    }
    study->has_reference = !assessment->is_firm;
    if (study->has_reference) {
        tell(&subject->environment->messenger, DIFF1D_NEWS,
             "solving on a graded grid, as a reference");
        subject->is_in_foreground = false;
        assess_by_reference(subject, run,
                            subject->spent + fmax(REFERENCE_SECONDS, REFERENCE_RUNS * run_cost),
                            assessment);
    }
    assessment->estimate.cause = cause_of(study, assessment->estimate.quantity);
    return !failed(subject->system.arena.error);
}

bool study_run(struct study *study) {
    struct subject *subject = study->subject;
    const struct model *model = &subject->config.model;
    struct arena *arena = &subject->system.arena;
    study->scales = measure_array(model, arena);
    study->rounding = measure_array(model, arena);
    for (int cause = CAUSE_GRID; cause <= CAUSE_STEPS; cause++)
        study->by_cause[cause] =
            arena_array(arena, (size_t)quantity_total(model), sizeof(struct convergence));
    struct record run = {.rows = 0};
    subject->is_in_foreground = true;
    bool done = !failed(arena->error) &&
                solve(study, (struct trial){.pace = study->pace}, "as given", &run);
    double run_cost = subject->spent;
    if (done) {
        measure_scales(subject, &run, &run, study->scales);
        growth_assess(subject, &run);
    }
    done = done &&
           (subject->config.options.real_bytes == sizeof(double) || study_rounding(study, &run)) &&
           (study->pace.order == 0 || study_steps(study, &run)) && study_grid(study, &run) &&
           conclude(study, &run, run_cost);
    record_free(&run);
    return done;
}

#include "accuracy/verify.h"

#include "accuracy/advice.h"

// The part of the run's cost that trials may take. Reading and comparing take some more.
static const double SHARE = 0.25;

// Trials that take far longer than they should are cut short, but not before so many seconds.
static const double LEAST_SECONDS = 0.4;

// The seconds that checking a member takes besides its trials.
static const double OVERHEAD = 1e-3;

// Makes trials start from the run's first row.
static bool take_start(struct subject *subject, const struct sink *sink) {
    struct record first;
    if (record_read(
            &first, subject, sink,
            (struct selection){&subject->system, subject->rows, 1, subject->member, INT32_MAX}))
        subject->starts = record_start(&first, &subject->system.arena);
    record_free(&first);
    return subject->starts != NULL;
}

// What is known of the members so far.
struct review {
    struct estimate estimate;
    int64_t member;
    const char *lack; // Why there is no estimate.
    struct error warnings[3];
    double severity; // Of the first warning.
};

enum { OF_ERROR, OF_START, OF_SNAPSHOTS };

// The warning is of the member with the largest error.
static void note_warning(const struct subject *subject, struct pace pace,
                         struct assessment assessment, struct review *review) {
    struct error text = {0};
    double severity = fmax(assessment.estimate.error, WARNED_ERROR);
    if (severity > review->severity && advise(subject, pace, assessment, &text)) {
        review->warnings[OF_ERROR] = text;
        review->severity = severity;
    }
}

// Why trials cannot be made; NULL if they can.
static const char *find_obstacle(struct subject *subject) {
    const struct sampling *sampling = &subject->system.sampling;
    if (mesh_size(&subject->system.mesh) > LARGEST_VERIFIED)
        return "a run of more than 2^20 intervals gets only the cheap checks";
    if (start_is_of_grid(subject) && (sampling->sizes[STORED_U] == 0 || sampling->stride > 1))
        return "the start is given point by point and is not stored whole, so only the cheap "
               "checks were made";
    return NULL;
}

static void verify_member(struct subject *subject, const struct simulation *simulation,
                          const struct sink *sink, struct allowance allowance,
                          struct review *review) {
    if (subject->system.until == subject->system.time.low) {
        review->lack = "the run ends at its start";
        return;
    }
    struct pace pace = pace_of(subject, &simulation->plan.stepping);
    const char *obstacle = find_obstacle(subject);
    struct system solved = subject->system;
    solved.sampling.sizes[STORED_U] *= !obstacle;
    struct record run;
    struct assessment assessment = {.estimate.error = NAN};
    if (!obstacle && start_is_of_grid(subject) && !take_start(subject, sink))
        return;
    // A sweep has no row at a member's last event, so that member is solved again by itself.
    bool read =
        simulation->plan.workload.is_sweep && isfinite(subject->system.until) && !obstacle
            ? trial_run(&(struct trial){.pace = pace, .keeps_precision = true, .limit = INFINITY},
                        subject, &run)
            : record_read(&run, subject, sink,
                          (struct selection){&solved, subject->rows, subject->row_count,
                                             subject->member, MOST_CHECKED_POINTS});
    // A member that has failed holds NaN.
    if (read && !isnan(record_series(&run, run.rows - 1)[SERIES_MEAN])) {
        if (obstacle)
            assessment.doubt = doubt_find(subject, &run, pace);
        else
            assess_run(subject, &run, pace, allowance, &assessment);
        note_warning(subject, pace, assessment, review);
    }
    record_free(&run);
    review->lack = obstacle ? obstacle : review->lack;
    if (assessment.estimate.error > review->estimate.error || isnan(review->estimate.error)) {
        review->estimate = assessment.estimate;
        review->member = subject->member;
    }
}

// The run's cost is less by what its threads or its GPU have saved.
double verify_allowance(const struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    double chosen = trial_cost(plan, simulation->statistics.steps) * (double)plan->workload.members;
    double planned = trial_cost(plan, plan->workload.steps) * (double)plan->workload.members;
    return planned > 0 ? SHARE * chosen * fmin(1, 2.5 * plan->seconds / planned) : 0;
}

static struct error summarise_review(const struct plan *plan, const struct review *review,
                                     int members) {
    static const char *const CAUSES[] = {"the grid", "the steps", "noise", "rounding"};
    const struct model *model = &plan->config->model;
    const struct estimate *estimate = &review->estimate;
    struct error line = {0};
    if (isnan(estimate->error))
        (void)fail(&line, "none, since %s", review->lack);
    else if (estimate->error < 1e-13)
        (void)fail(&line, "%.2g, at the level of rounding", estimate->error);
    else
        (void)fail(&line, "%.2g of the %s of %s, mostly from %s", estimate->error,
                   quantity_measure(model, estimate->quantity),
                   quantity_name(model, estimate->quantity), CAUSES[estimate->cause]);
    if (model_is_sweep(model) && !isnan(estimate->error))
        error_append(&line, ", in member %lld; %d were checked", (long long)review->member,
                     members);
    return line;
}

// The members that its grid was not made for may miss the tolerance.
static void doubt_chosen_grid(const struct config *config, struct estimate estimate,
                              struct error *warning) {
    if (model_is_sweep(&config->model) && config->options.grid_is_enough &&
        estimate.cause == CAUSE_GRID && estimate.error > 3 * config->options.grid_tolerance)
        (void)fail(warning,
                   "the sweep's one grid gives an estimated error of %.2g in %s, not "
                   "grid.tolerance = %g. Give grid.points, or sweep a narrower range",
                   estimate.error, quantity_name(&config->model, estimate.quantity),
                   config->options.grid_tolerance);
}

void verify_run(const struct simulation *simulation, const struct sink *sink,
                struct verification *verification) {
    struct estimate expected = verification->estimate;
    const struct plan *plan = &simulation->plan;
    const struct model *model = &plan->config->model;
    if (!plan->config->options.verifies) {
        verification->estimate.error = NAN;
        return;
    }
    int64_t members[MOST_PICKED];
    int count = pick_members(&model->sweep, MOST_PICKED, members);
    struct review review = {expected,
                            .lack = "no trial could be finished in a third of the run's time"};
    struct allowance allowance = {verify_allowance(simulation) / count,
                                  trial_cost_parts(plan, simulation->statistics.steps)};
    struct error error = {0};
    for (int i = 0; i < count && !failed(&error); i++) {
        struct subject subject;
        double severity = review.severity;
        if (subject_open(&subject, plan->environment, plan->config, plan->parameters, members[i],
                         &error)) {
            subject.deadline =
                thread_seconds() + fmax(LEAST_SECONDS / sqrt(count),
                                        SHARE * simulation->statistics.solve_seconds / count);
            doubt_point_start(&subject, &review.warnings[OF_START]);
            doubt_snapshots(&subject, &review.warnings[OF_SNAPSHOTS]);
            if (isnan(expected.error))
                verify_member(&subject, simulation, sink, allowance, &review);
        }
        verification->cost += subject.spent + OVERHEAD;
        subject_close(&subject);
        if (review.severity > severity)
            sweep_blame(&model->sweep, members[i], &review.warnings[OF_ERROR]);
    }
    if (failed(&error) || plan->environment->stops > 0)
        review = (struct review){{.error = NAN},
                                 .lack = failed(&error) ? error.message : "the check was stopped"};
    doubt_chosen_grid(plan->config, review.estimate, &review.warnings[OF_ERROR]);
    verification->summary = summarise_review(plan, &review, count);
    for (int i = OF_ERROR; i <= OF_SNAPSHOTS; i++)
        if (failed(&review.warnings[i]))
            warn(&plan->environment->messenger, "%s", review.warnings[i].message);
    verification->estimate = review.estimate;
}

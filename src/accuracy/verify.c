#include "accuracy/verify.h"

#include "accuracy/advice.h"
#include "accuracy/table_ranges.h"
#include "base/machine.h"
#include "base/parallel.h"

// To make the estimate precise, comparison runs may take this part of the run's cost, or so many
// seconds. To tell whether a warning is due they may take the second pair.
static const double SHARE = 0.25, LEAST_SECONDS = 0.03;
static const double LAST_SHARE = 2, LAST_SECONDS = 2;

// The check of a run with more points than this reads only its series.
enum { LONGEST_READ = (1 << 20) + 1 };

// A start that is given point by point is copied for the check, up to so many values.
enum { LONGEST_START = (1 << 24) + 1 };

static bool stores_whole_start(const struct problem *problem, const struct sink *sink) {
    const struct system *system = &problem->system;
    bool is_whole = system->sampling.stride == 1;
    for (int f = 0; f < system->mesh.field_count; f++)
        is_whole &= sink->datasets->list[DATASET_U + f].name != NULL;
    return is_whole;
}

// Makes comparison runs start from the run's first row. If that is not stored, it is made again.
static void take_start(struct problem *problem, const struct sink *sink,
                       struct step_options step_options) {
    struct record first = {.rows = 0};
    struct comparison_run start = {
        .step_options = step_options, .only_starts = true, .limit = LAST_SECONDS};
    if (stores_whole_start(problem, sink)
            ? record_read(&first, problem, sink,
                          (struct selection){&problem->system, problem->rows, 1, problem->member,
                                             INT32_MAX})
            : comparison_solve(&start, problem, &first))
        problem->starts = record_start(&first, &problem->system.arena);
    record_free(&first);
}

enum { OF_ERROR, OF_START, OF_SNAPSHOTS, OF_TABLE, KINDS_OF_WARNING };

// What is known of one member, or of several.
struct review {
    struct estimate estimate;
    int64_t member;   // The one with that estimate.
    const char *lack; // Why there is no estimate.
    struct text_buffer warnings[KINDS_OF_WARNING];
    double severity; // Of the first warning.
    struct error error;
};

// The warning of the error is that of the member with the largest. Any other is that of the first.
static void merge_reviews(struct review *all, const struct review *some) {
    if (some->estimate.error > all->estimate.error || isnan(all->estimate.error)) {
        all->estimate = some->estimate;
        all->member = some->member;
        all->lack = some->lack;
    }
    for (int i = OF_ERROR; i < KINDS_OF_WARNING; i++)
        if (i == OF_ERROR ? some->severity > all->severity : text_is_empty(&all->warnings[i]))
            all->warnings[i] = some->warnings[i];
    all->severity = fmax(all->severity, some->severity);
    all->error = failed(&all->error) ? all->error : some->error;
}

static bool has_failed(const struct record *run) {
    for (int i = 0; i < run->model->first_defined; i++)
        if (run->has[i] && !quantity_may_be_missing(run->model, i) &&
            isnan(record_series(run, run->rows - 1)[i]))
            return true;
    return false;
}

static void verify_member(struct problem *problem, const struct simulation *simulation,
                          const struct sink *sink, struct allowance allowance,
                          struct review *review) {
    if (system_until(&problem->system) == problem->system.time.low) {
        review->lack = "the run ends at its start";
        return;
    }
    struct step_options step_options = step_options_of(&simulation->plan.stepping);
    struct record run;
    struct assessment assessment = {.estimate.error = NAN};
    problem->keeps_own_grid = start_is_of_grid(problem);
    if (problem->keeps_own_grid && mesh_size(&problem->system.mesh) <= LONGEST_START)
        take_start(problem, sink, step_options);
    // A sweep has no row at a member's last event, so that member is solved again by itself.
    bool read = simulation->plan.workload.is_sweep && isfinite(system_until(&problem->system))
                    ? comparison_solve(&(struct comparison_run){.step_options = step_options,
                                                                .keeps_precision = true,
                                                                .limit = INFINITY},
                                       problem, &run)
                    : record_read(&run, problem, sink,
                                  (struct selection){&problem->system, problem->rows,
                                                     problem->row_count, problem->member,
                                                     mesh_size(&problem->system.mesh) > LONGEST_READ
                                                         ? 0
                                                         : MOST_CHECKED_POINTS});
    if (read && !has_failed(&run)) {
        assess_run(problem, &run, step_options, allowance, &assessment);
        if (advise(problem, step_options, assessment, &review->warnings[OF_ERROR]))
            review->severity = fmax(assessment.estimate.error, WARNED_ERROR);
    }
    record_free(&run);
    review->estimate = assessment.estimate;
}

// The modelled cost of one member. Which of a sweep's members a thread takes is a matter of chance,
// so its unforeseen work is of no use.
static double member_cost(const struct simulation *simulation) {
    const struct statistics *statistics = &simulation->statistics;
    return modelled_cost(&simulation->plan, statistics->steps,
                         simulation->plan.workload.is_sweep ? 0 : statistics->unforeseen);
}

static bool has_thrifty_grid(const struct plan *plan) {
    return plan->config->options.grid_is_enough && plan->first.mesh.degree > 1 &&
           plan->config->model.sweep.members >= MANY_MEMBERS;
}

// For each of so many members. The modelled cost is for one core, so it is scaled by the speed-up
// of the run's threads or GPU.
static struct allowance allowance_of(const struct simulation *simulation,
                                     const struct verification *verification, int members) {
    const struct plan *plan = &simulation->plan;
    double planned = modelled_cost(plan, plan->workload.steps, 0);
    double share = planned > 0 ? member_cost(simulation) * fmin((double)plan->workload.members,
                                                                2.5 * plan->seconds / planned)
                               : 0;
    bool is_thrifty = has_thrifty_grid(plan);
    return (struct allowance){verification->is_quick || is_thrifty
                                  ? 0
                                  : fmax(LEAST_SECONDS / sqrt(members), SHARE * share / members),
                              fmax(LAST_SECONDS / sqrt(members), LAST_SHARE * share / members),
                              is_thrifty, verification->wants_cause};
}

// The roughest member and the extremes are always checked. Then come the roughest of the other
// parts of the sweep. A chosen grid has had its trials, so there only as many of those are checked
// as cost a small part of the run.
static struct picked pick_checked(const struct simulation *simulation, struct error *error) {
    static const double MEMBERS_PER_CHECK = 6;
    static const double PART_OF_RUN = 0.1;
    const struct plan *plan = &simulation->plan;
    const struct model *model = &plan->config->model;
    const struct rough_member *roughest = simulation->statistics.roughest;
    struct picked picked = {.count = 0};
    if (model_is_sweep(model) && roughest->roughness >= 0)
        pick_member(&picked, roughest->member);
    pick_extremes(&picked, model, plan->parameters, error);
    double most = model_is_sweep(model) ? SWEEP_PARTS : 0;
    if (has_thrifty_grid(plan))
        most = fmin(most, fmax(PART_OF_RUN * (double)model->sweep.members,
                               LEAST_SECONDS / member_cost(simulation)) /
                              MEMBERS_PER_CHECK);
    for (int i = 0; picked.count + 1 <= most && i < SWEEP_PARTS && roughest[i].roughness >= 0; i++)
        pick_member(&picked, roughest[i].member);
    return picked;
}

static struct text_buffer summarise_review(const struct plan *plan, const struct review *review,
                                           int members) {
    static const char *const CAUSES[] = {"the grid", "the steps", "rounding"};
    const struct model *model = &plan->config->model;
    const struct estimate *estimate = &review->estimate;
    struct text_buffer line = {0};
    if (isnan(estimate->error))
        text_add(&line, "none, since %s", review->lack);
    else if (estimate->error < 1e-13)
        text_add(&line, "%.2g, at the level of rounding", estimate->error);
    else
        text_add(&line, "%.2g of the %s of %s, mostly from %s", estimate->error,
                 quantity_measure(model, estimate->quantity),
                 quantity_name(model, estimate->quantity), CAUSES[estimate->cause]);
    if (model_is_sweep(model) && !isnan(estimate->error))
        text_add(&line, ", in member %lld; %d were checked", (long long)review->member, members);
    return line;
}

// A sweep's grid is chosen for a few members, so the others may miss the tolerance. It is not
// made for the extremes, unless the config names them.
static void check_chosen_grid(const struct config *config, struct estimate estimate,
                              struct text_buffer *warning) {
    int kind = quantity_kind(&config->model, estimate.quantity);
    bool is_extreme = !config->options.output.kept && (kind == SERIES_MIN || kind == SERIES_MAX);
    if (text_is_empty(warning) && model_is_sweep(&config->model) &&
        config->options.grid_is_enough && !config->options.has_default_tolerance &&
        estimate.cause == CAUSE_GRID &&
        estimate.error > (is_extreme ? WARNED_ERROR : 3 * config->options.grid_tolerance))
        text_add(warning,
                 "the sweep's one grid gives an estimated error of %.2g in %s, not "
                 "grid.tolerance = %g. Give grid.points, or sweep a narrower range",
                 estimate.error, quantity_name(&config->model, estimate.quantity),
                 config->options.grid_tolerance);
}

struct checker {
    const struct simulation *simulation;
    const struct sink *sink;
    struct estimate expected;
    struct allowance allowance;
    pthread_t caller;
    double began; // On the clock.
    struct review *reviews;
};

static void review_member(const struct checker *checker, struct review *review) {
    const struct plan *plan = &checker->simulation->plan;
    const struct model *model = &plan->config->model;
    const struct sink *sink = checker->sink;
    int64_t member = review->member;
    *review =
        (struct review){checker->expected, member, .lack = "no trial could be finished in time"};
    struct problem problem;
    double event_times[MAX_EVENTS];
    model_first_events(model, plan->stepping.schedule.start, event_times);
    for (int k = 0; k < event_count(model); k++)
        if (model->series[model->first_event + k].name)
            sink->read(sink, DATASET_SERIES + model->first_event + k,
                       (struct block){{0, 1}, {member, member + 1}, {0, 1}}, &event_times[k],
                       &review->error);
    if (problem_open(&problem, plan->environment, plan->config, plan->parameters, member,
                     event_times, &review->error)) {
        check_point_start(&problem, &review->warnings[OF_START]);
        check_aliasing(&problem, &review->warnings[OF_SNAPSHOTS]);
        check_table_ranges(&problem, sink, &review->warnings[OF_TABLE]);
        problem.caller = checker->caller;
        problem.last_report = checker->began;
        if (isnan(checker->expected.error))
            verify_member(&problem, checker->simulation, sink, checker->allowance, review);
    }
    problem_close(&problem);
    if (review->severity > 0)
        sweep_name_member(&model->sweep, member, &review->warnings[OF_ERROR]);
}

static void review_some(void *checker, struct span numbers) {
    for (int64_t i = numbers.first; i < numbers.end; i++)
        review_member(checker, &((struct checker *)checker)->reviews[i]);
}

// Only the largest error is shown, so among many members only that one's cause is looked for.
static void review_picked(struct checker checker, const struct picked *picked, struct review *all) {
    struct arena arena = {.error = &all->error};
    bool defers_cause = checker.allowance.wants_cause && picked->count > 3;
    checker.allowance.wants_cause &= !defers_cause;
    checker.reviews = arena_array(&arena, (size_t)picked->count, sizeof *checker.reviews);
    if (!checker.reviews)
        return;
    for (int i = 0; i < picked->count; i++)
        checker.reviews[i].member = picked->members[i];
    parallel_for((int)min64(checker.simulation->plan.threads, picked->count),
                 (struct span){0, picked->count}, 1, review_some, &checker);
    for (int i = 0; i < picked->count; i++)
        merge_reviews(all, &checker.reviews[i]);
    if (defers_cause && all->estimate.error <= WARNED_ERROR) {
        checker.allowance.wants_cause = true;
        checker.reviews->member = all->member;
        review_member(&checker, checker.reviews);
        all->estimate.cause = checker.reviews->estimate.cause;
    }
    arena_free(&arena);
}

void verify_run(const struct simulation *simulation, const struct sink *sink,
                struct verification *verification) {
    const struct plan *plan = &simulation->plan;
    if (!plan->config->options.verifies) {
        verification->estimate.error = NAN;
        return;
    }
    struct review review = {.estimate.error = NAN};
    const struct picked picked = pick_checked(simulation, &review.error);
    review_picked((struct checker){simulation, sink, verification->estimate,
                                   allowance_of(simulation, verification, picked.count),
                                   pthread_self(), .began = clock_seconds()},
                  &picked, &review);
    const struct error error = review.error;
    if (failed(&error) || plan->environment->stops > 0)
        review = (struct review){{.error = NAN},
                                 .lack = failed(&error) ? error.message : "the check was stopped"};
    check_chosen_grid(plan->config, review.estimate, &review.warnings[OF_ERROR]);
    verification->summary = summarise_review(plan, &review, picked.count);
    for (int i = OF_ERROR; i < KINDS_OF_WARNING; i++)
        if (!text_is_empty(&review.warnings[i]))
            warn(&plan->environment->messenger, "%s", review.warnings[i].text);
    verification->estimate = review.estimate;
}

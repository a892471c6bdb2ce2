#include "accuracy/verify.h"

#include "accuracy/advice.h"

// The part of the run's cost that comparison runs may take. Reading and comparing take some more.
static const double SHARE = 0.25;

// Where formulas are rough, enclosing them can cost a thousand times what the steps do. The check
// may enclose so many operations, which take about 0.4 s, or else this part of those that the run
// did.
static const double LEAST_ENCLOSED = 1e7, ENCLOSED_SHARE = 0.5;

// The seconds that checking a member takes besides its comparison runs.
static const double OVERHEAD = 1e-3;

// Makes comparison runs start from the run's first row.
static bool take_start(struct problem *problem, const struct sink *sink) {
    struct record first;
    if (record_read(
            &first, problem, sink,
            (struct selection){&problem->system, problem->rows, 1, problem->member, INT32_MAX}))
        problem->starts = record_start(&first, &problem->system.arena);
    record_free(&first);
    return problem->starts != NULL;
}

// What is known of the members so far.
struct review {
    struct estimate estimate;
    int64_t member;
    const char *lack; // Why there is no estimate.
    struct text_buffer warnings[3];
    double severity; // Of the first warning.
};

enum { OF_ERROR, OF_START, OF_SNAPSHOTS };

// The warning is of the member with the largest error.
static void note_warning(const struct problem *problem, struct step_options step_options,
                         struct assessment assessment, struct review *review) {
    struct text_buffer text = {0};
    double severity = fmax(assessment.estimate.error, WARNED_ERROR);
    if (severity > review->severity && advise(problem, step_options, assessment, &text)) {
        review->warnings[OF_ERROR] = text;
        review->severity = severity;
    }
}

// Why comparison runs cannot be made; NULL if they can.
static const char *find_obstacle(struct problem *problem) {
    const struct sampling *sampling = &problem->system.sampling;
    if (mesh_size(&problem->system.mesh) > LARGEST_VERIFIED)
        return "a run of more than 2^20 intervals gets only the cheap checks";
    if (start_is_of_grid(problem) && (sampling->sizes[STORED_U] == 0 || sampling->stride > 1))
        return "the start is given point by point and is not stored whole, so only the cheap "
               "checks were made";
    return NULL;
}

static void verify_member(struct problem *problem, const struct simulation *simulation,
                          const struct sink *sink, struct allowance allowance,
                          struct review *review) {
    if (system_until(&problem->system) == problem->system.time.low) {
        review->lack = "the run ends at its start";
        return;
    }
    struct step_options step_options = step_options_of(&simulation->plan.stepping);
    const char *obstacle = find_obstacle(problem);
    struct system solved = problem->system;
    solved.sampling.sizes[STORED_U] *= !obstacle;
    struct record run;
    struct assessment assessment = {.estimate.error = NAN};
    if (!obstacle && start_is_of_grid(problem) && !take_start(problem, sink))
        return;
    // A sweep has no row at a member's last event, so that member is solved again by itself.
    bool read =
        simulation->plan.workload.is_sweep && isfinite(system_until(&problem->system)) && !obstacle
            ? comparison_solve(&(struct comparison_run){.step_options = step_options,
                                                        .keeps_precision = true,
                                                        .limit = INFINITY},
                               problem, &run)
            : record_read(&run, problem, sink,
                          (struct selection){&solved, problem->rows, problem->row_count,
                                             problem->member, MOST_CHECKED_POINTS});
    // A member that has failed holds NaN.
    if (read && !isnan(record_series(&run, run.rows - 1)[SERIES_MEAN])) {
        if (obstacle)
            assessment.resolution = check_resolution(problem, &run, step_options);
        else
            assess_run(problem, &run, step_options, allowance, &assessment);
        note_warning(problem, step_options, assessment, review);
    }
    record_free(&run);
    review->lack = obstacle ? obstacle : review->lack;
    if (assessment.estimate.error > review->estimate.error || isnan(review->estimate.error)) {
        review->estimate = assessment.estimate;
        review->member = problem->member;
    }
}

// The modelled cost is for one core, so it is scaled by the speed-up of the run's threads or GPU.
double verify_allowance(const struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    double chosen =
        modelled_cost(plan, simulation->statistics.steps) * (double)plan->workload.members;
    double planned = modelled_cost(plan, plan->workload.steps) * (double)plan->workload.members;
    return planned > 0 ? SHARE * chosen * fmin(1, 2.5 * plan->seconds / planned) : 0;
}

static struct text_buffer summarise_review(const struct plan *plan, const struct review *review,
                                           int members) {
    static const char *const CAUSES[] = {"the grid", "the steps", "noise", "rounding"};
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

// A sweep's grid is chosen for a few members, so the others may miss the tolerance.
static void check_chosen_grid(const struct config *config, struct estimate estimate,
                              struct text_buffer *warning) {
    if (text_is_empty(warning) && model_is_sweep(&config->model) &&
        config->options.grid_is_enough && estimate.cause == CAUSE_GRID &&
        estimate.error > 3 * config->options.grid_tolerance)
        text_add(warning,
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
                                  modelled_cost_parts(plan, simulation->statistics.steps)};
    // Which of a sweep's members a thread takes is a matter of chance, so its count is of no use.
    double most_enclosed =
        model_is_sweep(model)
            ? LEAST_ENCLOSED / sqrt(count)
            : fmax(LEAST_ENCLOSED, ENCLOSED_SHARE * simulation->statistics.enclosed);
    struct error error = {0};
    for (int i = 0; i < count && !failed(&error); i++) {
        struct problem problem;
        double severity = review.severity;
        double event_times[MAX_EVENTS];
        for (int k = 0; k < event_count(model); k++)
            sink->read(sink, DATASET_SERIES + model->first_event + k,
                       (struct block){{0, 1}, {members[i], members[i] + 1}, {0, 1}},
                       &event_times[k], &error);
        if (problem_open(&problem, plan->environment, plan->config, plan->parameters, members[i],
                         event_times, &error)) {
            problem.most_enclosed = enclosed_operations() + most_enclosed;
            check_point_start(&problem, &review.warnings[OF_START]);
            check_aliasing(&problem, &review.warnings[OF_SNAPSHOTS]);
            if (isnan(expected.error))
                verify_member(&problem, simulation, sink, allowance, &review);
        }
        verification->cost += problem.spent + OVERHEAD;
        problem_close(&problem);
        if (review.severity > severity)
            sweep_name_member(&model->sweep, members[i], &review.warnings[OF_ERROR]);
    }
    if (failed(&error) || plan->environment->stops > 0)
        review = (struct review){{.error = NAN},
                                 .lack = failed(&error) ? error.message : "the check was stopped"};
    check_chosen_grid(plan->config, review.estimate, &review.warnings[OF_ERROR]);
    verification->summary = summarise_review(plan, &review, count);
    for (int i = OF_ERROR; i <= OF_SNAPSHOTS; i++)
        if (!text_is_empty(&review.warnings[i]))
            warn(&plan->environment->messenger, "%s", review.warnings[i].text);
    verification->estimate = review.estimate;
}

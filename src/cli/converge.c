// Prints what accuracy/study.h finds: whether a config's grid and step are fine enough.
#include <stdio.h>

#include "accuracy/advice.h"
#include "accuracy/study.h"
#include "cli/commands.h"
#include "job/job.h"

static const char *const LINE_NAMES[] = {[CAUSE_GRID] = "grid", [CAUSE_STEPS] = "step"};

static bool is_variable(const struct model *model, int quantity) {
    return quantity_kind(model, quantity) < 0 && quantity_name(model, quantity) &&
           !quantity_is_defined(model, quantity);
}

// A line names its quantity, unless that is the only field.
static void begin_line(const struct model *model, const char *what, int quantity) {
    bool is_named = model->field_count + model->state_count > 1 || quantity < model->series_count;
    printf("%-5s %s%s", what, is_named ? quantity_name(model, quantity) : "", is_named ? ": " : "");
}

static void print_convergence(const struct study *study, enum cause cause, int quantity) {
    const struct convergence *found = &study->by_cause[cause][quantity];
    begin_line(&study->problem->config.model, LINE_NAMES[cause], quantity);
    printf("estimated error %.2g, ", found->error * study->scales[quantity]);
    if (found->manner == IS_NOISE || !isfinite(found->order) || found->error == 0)
        puts("at the level of rounding or of the tolerance");
    else
        printf("observed order %.2f%s\n", found->order,
               found->manner == IS_ERRATIC
                   ? " (far from the expected order, so this estimate cannot be trusted)"
                   : "");
}

// Every field, state and event, and the series with the largest error.
static void print_lines(const struct study *study) {
    const struct model *model = &study->problem->config.model;
    int shown[MAX_FIELDS + MAX_STATES + MAX_EVENTS + 1];
    int count = 0;
    int worst = -1;
    for (int f = 0; f < model->field_count; f++)
        shown[count++] = model->series_count + f;
    for (int i = 0; i < model->series_count; i++) {
        if (is_variable(model, i))
            shown[count++] = i;
        else if (study_total(study, i) > (worst < 0 ? 0 : (1 + 1e-6) * study_total(study, worst)))
            worst = i;
    }
    if (worst >= 0)
        shown[count++] = worst;

    for (int i = 0; i < count; i++)
        print_convergence(study, CAUSE_GRID, shown[i]);
    if (study->problem->config.options.is_steady)
        puts("step  no error: a steady state does not depend on the steps");
    else if (study->step_options.order == 0)
        printf("step  no error: the %s method is exact in time\n", study->step_options.method);
    for (int i = 0; study->step_options.order > 0 && i < count; i++)
        print_convergence(study, CAUSE_STEPS, shown[i]);
    for (int i = 0; i < count; i++) {
        double total = study_total(study, shown[i]);
        begin_line(model, "total", shown[i]);
        printf("estimated error %.2g, or %.*g%% of its %s%s\n", total * study->scales[shown[i]],
               total < 0.99 ? 2 : 6, total < 0.99 ? 100 * total : round(100 * total),
               quantity_measure(model, shown[i]),
               study->rounding[shown[i]] > 0.5 * total ? ", mostly from single precision" : "");
    }
}

static void print_exclusions(const struct problem *problem) {
    int count = 0;
    for (int64_t row = 1; row < problem->row_count; row++)
        count += !problem->rows[row].counts_flux;
    if (count > 0)
        printf("The fluxes of %d snapshot%s are left out, and may be far off: the true flux is "
               "infinite at a jump.\n",
               count, count > 1 ? "s" : "");
}

static void print_verdict(struct study *study) {
    const struct assessment *assessment = &study->assessment;
    const struct estimate *estimate = &assessment->estimate;
    const char *name = quantity_name(&study->problem->config.model, estimate->quantity);
    struct text_buffer text = {0};
    check_point_start(study->problem, &text);
    if (!text_is_empty(&text)) {
        printf("The answer is not good enough: %s.\n", text.text);
        return;
    }
    if (study->has_reference)
        puts("An order or a formula gave cause for doubt, so the run was also compared with one on "
             "a graded grid. The verdict rests on that.");
    if (!advise(study->problem, study->step_options, *assessment, &text) && assessment->is_firm)
        printf("The answer is good enough: every field and series is within about %.2g%% of its "
               "range, "
               "and %s is the least accurate.%s\n",
               100 * estimate->error, name,
               estimate->error < 1e-9          ? ""
               : estimate->cause == CAUSE_GRID ? " To do better, refine the grid first."
               : estimate->cause == CAUSE_PRECISION
                   ? " To do better, use double precision."
                   : " To do better, refine the step first (time.dt or time.tolerance).");
    else if (!text_is_empty(&text))
        printf("The answer is not good enough: %s.\n", text.text);
    else
        printf(
            "The answer is not settled: %s seems to be within %.2g%% of its range, but it does not "
            "converge as it should. Refine the grid and the step, and ask again.\n",
            name, 100 * estimate->error);
}

static bool converge(diff1d_job *job, const void *argument) {
    (void)argument;
    if (!job_read(job))
        return false;
    if (model_is_sweep(&job->config->model))
        return refuse(&job->environment.error,
                      "converge studies one problem. Remove the sweep's keys, as in 'sweep.NAME=', "
                      "and give its hardest member's values, as in parameters.NAME=1");
    struct problem problem;
    if (!job_plan(job))
        return false;
    const struct plan *plan = &job->simulation->plan;
    simulation_close(job->simulation);
    struct study study = {.problem = &problem};
    bool done = problem_open(&problem, &job->environment, job->config, NULL, 0, NULL,
                             &job->environment.error);
    if (done)
        study.step_options = step_options_of(&plan->stepping);
    done = done && study_run(&study);
    if (done) {
        clear_progress();
        printf("%lld points, %s method. The largest errors over %lld snapshots:\n",
               mesh_size(&plan->first.mesh), study.step_options.method,
               (long long)problem.row_count - 1);
        print_lines(&study);
        print_exclusions(&problem);
        print_verdict(&study);
    }
    problem_close(&problem);
    return done;
}

int command_converge(const struct arguments *arguments) {
    diff1d_job *job = open_job(arguments, diff1d_load_file);
    show_progress_of(job);
    return close_job(job, job_perform(job, SOLVING, converge, NULL));
}

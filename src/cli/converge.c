// Tells whether a grid and a step are fine enough: reruns with each halved twice, and compares each
// field and state at the end on the config's own points.
#include <stdlib.h>

#include "base/text.h"
#include "cli/commands.h"
#include "driver/job.h"

enum { LEVELS = 3 };

struct refinement {
    int grid;    // Times as many intervals.
    double step; // Times as many steps. Chosen steps get the tolerance that would give that.
};

struct level {
    diff1d_job *job;
};

// A field or a state, at the end of the first run.
struct subject {
    const char *name;
    bool is_field;
    double low, high;
    double noise;     // Of rounding.
    double errors[2]; // By enum cause.
};

enum cause { GRID, STEP };

struct study {
    const struct arguments *arguments;
    struct level first;
    struct subject subjects[MAX_FIELDS + MAX_STATES];
    int count;
};

static const struct plan *plan_of(const struct level *level) {
    return &level->job->simulation->plan;
}

// The method stays the first run's.
static void refine(struct options *options, const struct stepping *base, struct refinement by) {
    struct schedule *schedule = &options->schedule;
    options->method.text = base->method->name;
    options->tolerance = fmax(1e-14, options->tolerance / pow(by.step, 4));
    options->refinement = by.grid;
    if (base->schedule.dt > 0) {
        // Snapshots closer than a step split it, so then they set the step that was taken.
        schedule->dt = fmin(base->schedule.dt, schedule_longest_gap(&base->schedule)) / by.step;
        schedule->fixed = true;
        schedule->count *= schedule->cadence == CADENCE_EVERY ? (int64_t)by.step : 1;
        options->step_origin = "the finer run";
    }
}

static bool prepare_level(const struct arguments *arguments, const struct stepping *base,
                          struct refinement by, struct level *level) {
    diff1d_job *job = level->job = open_job(arguments, diff1d_load_file);
    if (base)
        diff1d_on_message(job, NULL, NULL); // The first run has given the warnings.
    if (failed(&job->environment.error) || !job_read(job))
        return false;
    if (model_is_sweep(&job->config->model))
        return refuse(&job->environment.error,
                      "converge studies one problem. Remove the sweep's keys, as in 'sweep.NAME=', "
                      "and give its hardest member's values, as in parameters.NAME=1");
    job->config->options.output =
        (struct output_options){.stride = 1, .stores_field = true, .value_bytes = sizeof(double)};
    if (base)
        refine(&job->config->options, base, by);
    return job_plan(job);
}

static bool run_level(const struct arguments *arguments, const struct stepping *base,
                      struct refinement by, struct level *level) {
    return prepare_level(arguments, base, by, level) &&
           diff1d_advance_to(level->job, level->job->config->options.schedule.end) == DIFF1D_OK;
}

static const double *last_values(const struct level *level, const char *name) {
    diff1d_array array;
    diff1d_get(level->job, name, &array);
    return array.values;
}

// All three grids take the same step, so that the step's error cancels between them. An explicit
// one keeps, on the finest grid, the margin to the limit that it had on the first.
static double grid_study_step(const struct arguments *arguments, const struct stepping *base) {
    if (base->method->step_limit == 0)
        return base->method->control && (!base->schedule.fixed || base->has_velocity) ? 8 : 1;
    struct level finest;
    prepare_level(arguments, base, (struct refinement){4, 1},
                  &finest); // For its limit alone.
    double limit = finest.job->simulation ? plan_of(&finest)->stepping.stability.step : 0;
    diff1d_destroy(finest.job);
    return limit > 0 ? fmax(16, ceil(base->stability.step / limit - 1e-13)) : 16;
}

static double difference(const struct mesh *coarsest, const struct subject *subject,
                         const struct level pair[2]) {
    const double *values[] = {last_values(&pair[0], subject->name),
                              last_values(&pair[1], subject->name)};
    double largest = subject->is_field ? 0 : fabs(*values[0] - *values[1]);
    for (int i = 0; subject->is_field && i < coarsest->layer_count; i++) {
        for (int64_t node = 0; node < coarsest->layers[i].stored; node++) {
            double at_node[2];
            for (int n = 0; n < 2; n++) {
                const struct layer *layer = &plan_of(&pair[n])->first.mesh.layers[i];
                at_node[n] = values[n][layer->first_stored +
                                       node * (layer->intervals / coarsest->layers[i].intervals)];
            }
            largest = fmax(largest, fabs(at_node[0] - at_node[1]));
        }
    }
    return largest;
}

// With several subjects, each line says which it is about.
static void begin_line(const struct study *study, const char *what, const struct subject *subject) {
    printf("%-5s %s%s", what, study->count > 1 ? subject->name : "", study->count > 1 ? ": " : "");
}

// Richardson's estimate for the first level: the differences still to come fall like the last two.
// Far below the tolerance, the snapshots limit chosen steps, and those have no order to observe.
static double report(const struct study *study, enum cause cause, const struct subject *subject,
                     const struct level levels[LEVELS]) {
    const struct plan *plan = plan_of(levels);
    double first = difference(&plan->first.mesh, subject, levels);
    double second = difference(&plan->first.mesh, subject, levels + 1);
    double noise = subject->noise;
    if (cause == STEP && (plan->stepping.schedule.dt == 0 || plan->stepping.has_velocity))
        noise += 0.1 * plan_of(&study->first)->stepping.tolerance *
                 (subject->is_field ? subject->high - subject->low : fabs(subject->high));
    begin_line(study, cause == GRID ? "grid" : "step", subject);
    if (first <= noise && second <= noise) {
        printf("estimated error %.2g, at the level of rounding or of the tolerance\n",
               first + second);
        return first + second;
    }
    double error = first > 1.2 * second ? first / (1 - second / first) : first + second;
    printf("estimated error %.2g, observed order %.2f%s\n", error, log2(first / second),
           first > 1.2 * second ? "" : " (not converging yet, so the error may be larger)");
    return error;
}

// Runs the finer levels, and frees them again. Returns the exit status.
static int refine_and_report(struct study *study, enum cause cause,
                             const struct refinement by[LEVELS]) {
    struct level levels[LEVELS] = {study->first};
    int status = 0;
    bool solved = true;
    for (int i = by->step == 1 ? 1 : 0; i < LEVELS && solved; i++) {
        if (!run_level(study->arguments, &plan_of(&study->first)->stepping, by[i], &levels[i])) {
            status = close_job(levels[i].job, levels[i].job->environment.error.status);
            levels[i].job = NULL;
            solved = false;
        }
    }
    for (int i = 0; solved && i < study->count; i++)
        study->subjects[i].errors[cause] = report(study, cause, &study->subjects[i], levels);
    for (int i = 0; i < LEVELS; i++)
        if (levels[i].job != study->first.job)
            diff1d_destroy(levels[i].job);
    return status;
}

static void introduce(struct study *study) {
    const struct plan *plan = plan_of(&study->first);
    const struct model *model = &plan->config->model;
    study->count = model->field_count + model->state_count;
    printf("%lld points, %s method. At t = %g", mesh_size(&plan->first.mesh),
           plan->stepping.method->name, plan->stepping.schedule.end);
    for (int i = 0; i < study->count; i++) {
        bool is_field = i < model->field_count;
        const char *name =
            is_field ? model->fields[i].name : model->states[i - model->field_count].name;
        double low =
            *last_values(&study->first,
                         is_field ? model->series[field_series(model, i, SERIES_MIN)].name : name);
        double high =
            *last_values(&study->first,
                         is_field ? model->series[field_series(model, i, SERIES_MAX)].name : name);
        study->subjects[i] =
            (struct subject){name, is_field, low, high,
                             .noise = fmax(fabs(low), fabs(high)) *
                                      (plan->first.real_bytes == sizeof(float) ? 1e-6 : 1e-12)};
        if (is_field)
            printf(", %s runs from %g to %g", name, low, high);
        else
            printf(", %s is %g", name, low);
    }
    puts(study->count > 1 ? ". Their largest errors there:" : ". Its largest error there:");
}

static void conclude(const struct study *study, const struct subject *subject) {
    double total = subject->errors[GRID] + subject->errors[STEP];
    if (!(total > 2 * subject->noise))
        return;
    begin_line(study, "total", subject);
    printf(
        "estimated error %.2g, or %.2g%% of the largest |%s|. To lower it, refine the %s first.\n",
        total, 100 * total / fmax(fabs(subject->low), fabs(subject->high)), subject->name,
        subject->errors[GRID] >= subject->errors[STEP] ? "grid"
                                                       : "step (time.dt or time.tolerance)");
}

int command_converge(const struct arguments *arguments) {
    struct study study = {.arguments = arguments};
    if (!run_level(arguments, NULL, (struct refinement){1, 1}, &study.first))
        return close_job(study.first.job, study.first.job->environment.error.status);
    const struct plan *plan = plan_of(&study.first);
    const struct method *method = plan->stepping.method;
    introduce(&study);
    double step = grid_study_step(arguments, &plan->stepping);
    int status = 0;
    if (plan->config->model.initial_file)
        puts("grid  not studied: initial.file has values for this grid alone");
    else
        status =
            refine_and_report(&study, GRID, (struct refinement[]){{1, step}, {2, step}, {4, step}});
    if (status == 0 && method->is_exact)
        printf("step  no error: the %s method is exact in time\n", method->name);
    else if (status == 0)
        status = refine_and_report(&study, STEP, (struct refinement[]){{1, 1}, {1, 2}, {1, 4}});
    for (int i = 0; status == 0 && i < study.count; i++)
        conclude(&study, &study.subjects[i]);
    diff1d_destroy(study.first.job);
    return status;
}

// Tells whether a grid and a step are fine enough: reruns with each halved twice, and compares u at
// the end on the config's own points.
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
    diff1d_array u; // At the end.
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
           diff1d_advance_to(level->job, level->job->config->options.schedule.end) == DIFF1D_OK &&
           diff1d_get(level->job, "u", &level->u) == DIFF1D_OK;
}

static double last_value(const struct level *level, const char *name) {
    diff1d_array series;
    return diff1d_get(level->job, name, &series) == DIFF1D_OK ? *series.values : NAN;
}

// All three grids take the same step, so that the step's error cancels between them. An explicit
// one keeps, on the finest grid, the margin to the limit that it had on the first.
static double grid_study_step(const struct arguments *arguments, const struct stepping *base) {
    if (base->method->step_limit == 0)
        return base->method->control && !base->schedule.fixed ? 8 : 1;
    struct level finest;
    prepare_level(arguments, base, (struct refinement){4, 1},
                  &finest); // For its limit alone.
    double limit = finest.job->simulation ? plan_of(&finest)->stepping.stability.step : 0;
    diff1d_destroy(finest.job);
    return limit > 0 ? fmax(16, ceil(base->stability.step / limit - 1e-13)) : 16;
}

static double value_at(const struct level *level, int layer_index, int64_t node,
                       int64_t of_intervals) {
    const struct layer *layer = &plan_of(level)->first.mesh.layers[layer_index];
    return level->u.values[layer->first_stored + node * (layer->intervals / of_intervals)];
}

static double difference(const struct mesh *coarsest, const struct level *a,
                         const struct level *b) {
    double largest = 0;
    for (int i = 0; i < coarsest->layer_count; i++) {
        const struct layer *layer = &coarsest->layers[i];
        for (int64_t node = 0; node < layer->stored; node++)
            largest = fmax(largest, fabs(value_at(a, i, node, layer->intervals) -
                                         value_at(b, i, node, layer->intervals)));
    }
    return largest;
}

// Richardson's estimate for the first level: the differences still to come fall like the last two.
static double report(const char *what, const struct level levels[LEVELS], double noise) {
    const struct mesh *mesh = &plan_of(levels)->first.mesh;
    double first = difference(mesh, &levels[0], &levels[1]);
    double second = difference(mesh, &levels[1], &levels[2]);
    if (first <= noise && second <= noise) {
        printf("%-5s estimated error %.2g, at the level of rounding or of the tolerance\n", what,
               first + second);
        return first + second;
    }
    double error = first > 1.2 * second ? first / (1 - second / first) : first + second;
    printf("%-5s estimated error %.2g, observed order %.2f%s\n", what, error, log2(first / second),
           first > 1.2 * second ? "" : " (not converging yet, so the error may be larger)");
    return error;
}

// Runs the finer levels, and frees them again. Returns the exit status.
static int study(const struct arguments *arguments, const char *what, const struct level *first,
                 const struct refinement by[LEVELS], double noise, double *error) {
    struct level levels[LEVELS] = {*first};
    int status = 0;
    bool solved = true;
    for (int i = by->step == 1 ? 1 : 0; i < LEVELS && solved; i++) {
        if (!run_level(arguments, &plan_of(first)->stepping, by[i], &levels[i])) {
            status = close_job(levels[i].job, levels[i].job->environment.error.status);
            levels[i].job = NULL;
            solved = false;
        }
    }
    if (solved)
        *error = report(what, levels, noise);
    for (int i = 0; i < LEVELS; i++)
        if (levels[i].job != first->job)
            diff1d_destroy(levels[i].job);
    return status;
}

int command_converge(const struct arguments *arguments) {
    struct level first;
    if (!run_level(arguments, NULL, (struct refinement){1, 1}, &first))
        return close_job(first.job, first.job->environment.error.status);
    const struct plan *plan = plan_of(&first);
    const struct method *method = plan->stepping.method;
    double low = last_value(&first, "min");
    double high = last_value(&first, "max");
    double noise =
        fmax(fabs(low), fabs(high)) * (plan->first.real_bytes == sizeof(float) ? 1e-6 : 1e-12);
    printf("%lld points, %s method. At t = %g, u runs from %g to %g. Its largest error there:\n",
           (long long)plan->first.mesh.points, method->name, plan->stepping.schedule.end, low,
           high);
    double step = grid_study_step(arguments, &plan->stepping);
    double errors[2] = {0, 0};
    int status = 0;
    if (plan->config->model.initial_file)
        puts("grid  not studied: initial.file has values for this grid alone");
    else
        status = study(arguments, "grid", &first,
                       (struct refinement[]){{1, step}, {2, step}, {4, step}}, noise, &errors[0]);
    // Far below the tolerance, the snapshots limit chosen steps, and those have no order to
    // observe.
    double unresolved =
        plan->stepping.schedule.dt > 0 ? 0 : 0.1 * plan->stepping.tolerance * (high - low);
    if (status == 0 && method->is_exact)
        printf("step  no error: the %s method is exact in time\n", method->name);
    else if (status == 0)
        status = study(arguments, "step", &first, (struct refinement[]){{1, 1}, {1, 2}, {1, 4}},
                       noise + unresolved, &errors[1]);
    if (status == 0 && errors[0] + errors[1] > 2 * noise)
        printf("total estimated error %.2g, or %.2g%% of the largest |u|. To lower it, refine the "
               "%s first.\n",
               errors[0] + errors[1], 100 * (errors[0] + errors[1]) / fmax(fabs(low), fabs(high)),
               errors[0] >= errors[1] ? "grid" : "step (time.dt or time.tolerance)");
    diff1d_destroy(first.job);
    return status;
}

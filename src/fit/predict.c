#include "fit/predict.h"

#include <string.h>

#include "accuracy/choose.h"
#include "base/parallel.h"
#include "base/sorting.h"
#include "fit/batch.h"

// A far-off point may be much stiffer than the first, but is not worth more steps than this
// multiple of the first's, and some.
enum { STEP_FACTOR = 100, SPARE_STEPS = 20000 };

// A batch keeps at most about so many values of its fields.
enum { MOST_VALUES = 1 << 25 };

static bool times_depend_on_fitted(const struct config *config) {
    const struct fit_definition *fit = &config->model.fit;
    bool depends = config->options.timing.end.swept;
    for (int s = 0; s < fit->set_count; s++)
        depends |= fit->sets[s].time.swept;
    return depends;
}

static bool list_times(struct predictor *predictor) {
    const struct measurements *data = predictor->data;
    double *times = predictor->times =
        arena_array(predictor->arena, (size_t)data->count, sizeof *times);
    int64_t count = 0;
    if (!times)
        return false;
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t i = 0; data->definition->sets[s].series != NO_NAME && i < data->sets[s].count;
             i++)
            times[count++] = data->sets[s].columns[DATA_ARGUMENT][i];
    sort_numbers(times, count);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || times[i] > times[predictor->time_count - 1])
            times[predictor->time_count++] = times[i];
    return true;
}

bool predictor_open(struct predictor *predictor, const struct config *config,
                    const struct measurements *data, struct environment *environment,
                    struct arena *arena) {
    const struct fit_definition *fit = &config->model.fit;
    const struct options *given = &config->options;
    *predictor = (struct predictor){environment,
                                    arena,
                                    *config,
                                    data,
                                    .most_steps = INFINITY,
                                    .threads = options_threads(given, 1)};
    struct model *model = &predictor->config.model;
    struct options *options = &predictor->config.options;
    options->real_bytes = sizeof(double);
    options->output = (struct output_options){.stride = 1, .value_bytes = sizeof(double)};
    model->series = arena_array(arena, (size_t)model->series_count, sizeof *model->series);
    if (!model->series)
        return false;
    memcpy(model->series, config->model.series,
           (size_t)model->series_count * sizeof *model->series);
    for (int s = 0; s < fit->set_count; s++) {
        if (fit->sets[s].series != NO_NAME)
            model->series[fit->sets[s].series].name = fit->sets[s].name;
        options->output.stores_field |= fit->sets[s].series == NO_NAME;
    }
    model->until = fit_ends_at_event(model) ? model->until : NO_NAME;
    // A sweep has no row at a member's last event, nor the last point of a ring whose length
    // varies.
    predictor->solves_apart = times_depend_on_fitted(config) || model->until != NO_NAME ||
                              (model->periodic && options->output.stores_field);
    return list_times(predictor) && panels_find(&predictor->panels, model, given->schedule.start,
                                                predictor->times, predictor->time_count, arena);
}

// Some points, of which `values` is to hold the first.
struct request {
    struct predictor *predictor;
    const struct point *points;
    double *values;
    struct fit_batch *batch; // That has solved them.
    int threads;             // For each run of its own.
};

static void note_failure(struct predictor *predictor, const struct error *reason, double *values) {
    values[0] = NAN;
#pragma omp critical
    predictor->failure = *reason;
}

static bool observe_set(const struct request *request, int member, const struct observer *observer,
                        int set, double *values, struct arena *arena) {
    const struct measurements *data = request->predictor->data;
    struct span rows = data->rows[set];
    bool is_profile = data->definition->sets[set].series == NO_NAME;
    if (is_profile &&
        !batch_profile(request->batch, member, observer, set, values + rows.first, arena))
        return false;
    if (!is_profile && !batch_series(request->batch, member, set, values + rows.first, arena))
        return false;
    for (int64_t i = rows.first; i < rows.end; i++)
        if (!isfinite(values[i]))
            return fail(
                arena->error,
                "the model of [data.%s] is not finite at or near %s = %g. Check its formula",
                data->sets[set].name, is_profile ? "x" : "t",
                data->sets[set].columns[DATA_ARGUMENT][i - rows.first]);
    return true;
}

static void observe(void *context, struct span members) {
    const struct request *request = context;
    struct predictor *predictor = request->predictor;
    for (int member = (int)members.first; member < members.end; member++) {
        struct error error = {0};
        struct arena arena = {.error = &error};
        double *values = request->values + member * predictor->data->count;
        struct observer *observer = arena_array(&arena, 1, sizeof *observer);
        if (member_has_failed(member_state(&request->batch->simulation->state, member)))
            (void)fail(&error, "the solver fails there");
        bool going = !failed(&error) &&
                     observer_open(observer, &predictor->config, &request->points[member], &arena);
        for (int s = 0; going && s < predictor->data->definition->set_count; s++)
            going = observe_set(request, member, observer, s, values, &arena);
        if (!going)
            note_failure(predictor, &error, values);
        arena_free(&arena);
    }
}

static void learn_from(struct predictor *predictor, const struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    const struct method *method = plan->stepping.method;
#pragma omp critical
    if (isinf(predictor->most_steps)) {
        predictor->most_steps = STEP_FACTOR * simulation->statistics.steps + SPARE_STEPS;
        predictor->is_exact = method->is_exact && !plan->config->model.symbols.uses_events;
    }
}

static bool solve_together(struct request request, int count, int threads) {
    struct predictor *predictor = request.predictor;
    struct fit_batch batch;
    request.batch = &batch;
    bool solved =
        batch_open(&batch, predictor, request.points, count) && batch_solve(&batch, threads);
    struct error *error = &batch.environment.error;
    if (solved) {
        learn_from(predictor, batch.simulation);
        parallel_for(threads, (struct span){0, count}, 1, observe, &request);
    } else if (error->status == DIFF1D_STOPPED) {
        note_failure(predictor,
                     &(struct error){DIFF1D_FAILED, "the solver needs too many steps there"},
                     request.values);
    } else {
        note_failure(predictor, error, request.values);
    }
    batch_close(&batch);
    return solved;
}

static void solve_apart(void *context, struct span points) {
    const struct request *all = context;
    for (int64_t i = points.first; i < points.end && all->predictor->environment->stops == 0; i++)
        solve_together((struct request){all->predictor, all->points + i,
                                        .values = all->values + i * all->predictor->data->count},
                       1, all->threads);
}

static int largest_batch(const struct predictor *predictor, const struct point *point) {
    struct error ignored = {0};
    struct system system = {.arena.error = &ignored, .threads = 1};
    const struct config *config = &predictor->config;
    double each = 1;
    if (config->options.output.stores_field &&
        system_bind(&system, &config->model, &config->options,
                    point_parameters(point, &config->model, &system.arena), 0))
        each = (double)system.mesh.stored_points * config->model.field_count;
    arena_free(&system.arena);
    each = (each + config->model.series_count) *
           (double)(predictor->time_count + config->model.fit.set_count + 2);
    return (int)fmax(1, fmin(MOST_VALUES, MOST_VALUES / each));
}

bool predict(struct predictor *predictor, const struct point *points, int count, double *values) {
    int size = count > 1 ? largest_batch(predictor, points) : 1;
    int threads = predictor->config.options.device == DEVICE_GPU ? 1 : predictor->threads;
    for (int first = 0; first < count; first += size) {
        struct request request = {predictor, points + first,
                                  .values = values + first * predictor->data->count};
        int some = (int)min64(size, count - first);
        request.threads = some > 1 ? 1 : predictor->threads;
        if (some == 1 || predictor->solves_apart ||
            !solve_together(request, some, predictor->threads))
            parallel_for((int)min64(threads, some), (struct span){0, some}, 1, solve_apart,
                         &request);
    }
    predictor->solves += count;
    if (predictor->environment->stops > 0)
        error_set(&predictor->environment->error, DIFF1D_STOPPED, "stopped");
    return !failed(&predictor->environment->error);
}

bool predictor_accepts(const struct predictor *predictor, const struct point *point) {
    struct fit_batch batch;
    bool accepts = batch_open(&batch, predictor, point, 1);
    struct system system = {.arena.error = batch.arena.error, .threads = 1};
    accepts = accepts &&
              system_bind(&system, &batch.config.model, &batch.config.options, batch.parameters, 0);
    arena_free(&system.arena);
    batch_close(&batch);
    return accepts;
}

bool predictor_choose_grid(struct predictor *predictor, const struct point *point, bool warns) {
    struct options *options = &predictor->config.options;
    struct error *error = predictor->arena->error;
    struct fit_batch batch;
    struct estimate expected;
    if (!model_chooses_grid(&predictor->config.model))
        return true;
    struct messenger messenger = predictor->environment->messenger;
    predictor->environment->messenger.handler = warns ? messenger.handler : NULL;
    if (batch_open(&batch, predictor, point, 1)) {
        batch.config.options.grids = NULL;
        choose_grid(&batch.config, batch.parameters, predictor->environment, predictor->arena,
                    &expected);
        options->grids = batch.config.options.grids;
        options->tolerance = batch.config.options.tolerance;
        options->method = batch.config.options.method;
    } else {
        *error = batch.environment.error;
    }
    predictor->environment->messenger = messenger;
    batch_close(&batch);
    return !failed(error);
}

#include "fit/predict.h"

#include <string.h>

#include "accuracy/choose.h"
#include "accuracy/comparison.h"
#include "base/parallel.h"
#include "base/sorting.h"
#include "fit/batch.h"

// A far-off point may be much stiffer than the first, but is not worth more steps than this
// multiple of the first's, and some.
enum { STEP_FACTOR = 100, SPARE_STEPS = 20000 };

// A batch keeps at most about so many values of its fields.
enum { MOST_VALUES = 1 << 25 };

// That of a rough grid, in what was measured.
static const double ROUGH_TOLERANCE = 1e-2;

// Data that span many decades have deviations far below the usual tolerances, and the solver's
// errors would lead the descent astray. So a grid may err by only so many of the least deviation,
// and a step by one, down to these tolerances. refine.c does the rest.
static const double ROUGH_DEVIATIONS = 10, LEAST_GRID_TOLERANCE = 1e-8,
                    LEAST_STEP_TOLERANCE = 1e-12;

static double step_tolerance(const struct options *options, const struct measurements *data) {
    return options->time_tolerance_is_free
               ? fmin(options->tolerance, fmax(LEAST_STEP_TOLERANCE, measurements_precision(data)))
               : options->tolerance;
}

static bool have_same_conditions(const struct data_definition *a, const struct data_definition *b) {
    int alike = 0;
    for (int i = 0; i < a->condition_count; i++)
        for (int j = 0; j < b->condition_count; j++)
            alike += a->conditions[i].slot == b->conditions[j].slot &&
                     strcmp(a->conditions[i].value.text, b->conditions[j].value.text) == 0;
    return alike == a->condition_count && alike == b->condition_count;
}

static bool list_times(struct experiment *experiment, const struct measurements *data,
                       struct arena *arena) {
    int64_t count = 0;
    for (int s = 0; s < data->definition->set_count; s++)
        count += experiment->has[s] && data->times[s] ? data->sets[s].count : 0;
    double *times = experiment->times = arena_array(arena, (size_t)count, sizeof *times);
    if (!times)
        return false;
    count = 0;
    for (int s = 0; s < data->definition->set_count; s++)
        for (int64_t i = 0; experiment->has[s] && data->times[s] && i < data->sets[s].count; i++)
            times[count++] = data->times[s][i];
    sort_numbers(times, count);
    for (int64_t i = 0; i < count; i++)
        if (i == 0 || times[i] > times[experiment->time_count - 1])
            times[experiment->time_count++] = times[i];
    return true;
}

static void take_in_set(struct experiment *experiment, const struct measurements *data, int s) {
    const struct data_definition *set = &data->definition->sets[s];
    struct model *model = &experiment->config.model;
    if (set->kind == SET_SERIES)
        model->series[set->series].name = set->name;
    if (set->argument != NO_NAME)
        model->series[set->argument].name = set->name;
    experiment->config.options.output.stores_field |= set->kind == SET_PROFILE;
    experiment->finds_times |= set->kind == SET_SERIES && !data->times[s];
    experiment->solves_apart |= depends_on_fitted(model, set, set->time.formula);
}

static bool open_experiment(struct experiment *experiment, const struct predictor *predictor) {
    const struct measurements *data = predictor->data;
    struct model *model = &experiment->config.model;
    struct options *options = &experiment->config.options;
    size_t series_bytes = (size_t)model->series_count * sizeof *model->series;
    model->series = arena_array(predictor->arena, 1, series_bytes);
    if (!model->series)
        return false;
    memcpy(model->series, predictor->config->model.series, series_bytes);
    model->until = fit_ends_at_event(model, data->definition) ? model->until : NO_NAME;
    options->real_bytes = sizeof(double);
    options->tolerance = step_tolerance(options, data);
    options->output =
        (struct output_options){.stride = 1, .shows_endings = true, .value_bytes = sizeof(double)};
    // The members of a sweep on a GPU share their tables.
    options->device = model->fit.curve_count > 0 && options->device != DEVICE_REFERENCE
                          ? DEVICE_CPU
                          : options->device;
    for (int s = 0; s < data->definition->set_count; s++)
        if (experiment->has[s])
            take_in_set(experiment, data, s);
    // A sweep has no profile at a member's last event, nor the last point of a ring whose length
    // varies.
    experiment->solves_apart |=
        depends_on_fitted(model, experiment->like, options->timing.end.formula) ||
        (options->output.stores_field && (model->until != NO_NAME || model->periodic));
    return list_times(experiment, data, predictor->arena) &&
           (experiment->finds_times || options->is_periodic ||
            panels_find(&experiment->panels, model, options->schedule.start, experiment->times,
                        experiment->time_count, predictor->arena));
}

bool predictor_open(struct predictor *predictor, const struct config *config,
                    const struct measurements *data, struct environment *environment,
                    struct arena *arena) {
    const struct fit_definition *fit = data->definition;
    *predictor =
        (struct predictor){environment,
                           arena,
                           config,
                           data,
                           arena_array(arena, (size_t)fit->set_count, sizeof(struct experiment)),
                           .threads = options_threads(&config->options, 1)};
    for (int s = 0; predictor->experiments && s < fit->set_count; s++) {
        int e = 0;
        while (e < predictor->experiment_count &&
               !have_same_conditions(predictor->experiments[e].like, &fit->sets[s]))
            e++;
        if (e == predictor->experiment_count)
            predictor->experiments[predictor->experiment_count++] =
                (struct experiment){*config, &fit->sets[s], .most_steps = INFINITY};
        predictor->experiments[e].has[s] = true;
    }
    EACH_EXPERIMENT(predictor, each)
        if (!open_experiment(each, predictor))
            return false;
    return !failed(arena->error);
}

bool predictor_copy(struct predictor *copy, const struct predictor *original) {
    size_t bytes = (size_t)original->experiment_count * sizeof *original->experiments;
    *copy = *original;
    copy->experiments = arena_array(original->arena, 1, bytes);
    return copy->experiments && memcpy(copy->experiments, original->experiments, bytes);
}

// Some points of one experiment. The arrays begin with the first of those.
struct request {
    struct predictor *predictor;
    struct experiment *experiment;
    const struct point *points;
    double *values;
    bool *has_failed;
    int threads;             // For each solve.
    struct fit_batch *batch; // That has solved them.
};

static struct request request_from(struct request request, int64_t first) {
    request.points += first;
    request.values += first * request.predictor->data->count;
    request.has_failed += first;
    return request;
}

static void note_failure(const struct request *request, int member, const struct error *reason) {
    request->has_failed[member] = true;
    critical_enter();
    if (!request->batch->config.options.has_twins)
        request->predictor->failure = *reason;
    critical_leave();
}

static void observe(void *context, struct span members) {
    const struct request *request = context;
    for (int member = (int)members.first; member < members.end; member++) {
        struct error error = {0};
        struct arena arena = {.error = &error};
        if (!batch_observe(request->batch, member, &request->points[member],
                           request->values + member * request->predictor->data->count, &arena))
            note_failure(request, member, &error);
        arena_free(&arena);
    }
}

static void learn_from(struct experiment *experiment, const struct simulation *simulation) {
    const struct plan *plan = &simulation->plan;
    const struct method *method = plan->stepping.method;
    critical_enter();
    if (isinf(experiment->most_steps)) {
        experiment->most_steps = STEP_FACTOR * simulation->statistics.steps + SPARE_STEPS;
        experiment->is_exact =
            method->is_exact && !plan->config->model.symbols.uses_events &&
            !(experiment->like->kind == SET_OUTCOME && event_count(&plan->config->model) > 0);
        experiment->has_twins =
            method->control && !method_searches(method) && plan->device != DEVICE_REFERENCE;
    }
    if (!plan->workload.is_sweep)
        experiment->seconds = modelled_cost(plan, simulation->statistics.steps, 0);
    critical_leave();
}

static bool solve_together(struct request request, int count, bool are_twins) {
    struct fit_batch batch;
    request.batch = &batch;
    bool solved = batch_open(&batch, request.predictor, request.experiment, request.points, count);
    batch.config.options.has_twins = are_twins;
    batch.config.options.device = are_twins ? DEVICE_CPU : batch.config.options.device;
    solved = solved && batch_solve(&batch, request.threads);
    struct error *error = &batch.environment.error;
    if (solved) {
        learn_from(request.experiment, batch.simulation);
        parallel_for(request.threads, (struct span){0, count}, 1, observe, &request);
    } else if (count == 1) {
        note_failure(&request, 0,
                     error->status == DIFF1D_STOPPED
                         ? &(struct error){DIFF1D_FAILED, "the solver needs too many steps there"}
                         : error);
    }
    batch_close(&batch);
    return solved;
}

static void solve_apart(void *context, struct span points) {
    const struct request *all = context;
    for (int64_t i = points.first; i < points.end && all->predictor->environment->stops == 0; i++)
        solve_together(request_from(*all, i), 1, false);
}

bool experiment_bind(const struct experiment *experiment, const double *values,
                     struct system *system) {
    struct options options = experiment->config.options;
    options.is_periodic = false; // Their period is that of the guess.
    return values && system_bind(system, &experiment->config.model, &options, values, 0);
}

static int largest_batch(const struct experiment *experiment, const struct point *point) {
    struct error ignored = {0};
    struct system system = {.arena.error = &ignored, .threads = 1};
    const struct config *config = &experiment->config;
    double each = 1;
    if (config->options.output.stores_field &&
        experiment_bind(experiment,
                        point_parameters(point, &config->model, experiment->like, &system.arena),
                        &system))
        each = (double)system.mesh.stored_points * config->model.field_count;
    arena_free(&system.arena);
    each = (each + config->model.series_count) *
           (double)(experiment->time_count + config->model.fit.set_count + 2);
    return (int)fmax(1, fmin(MOST_VALUES, MOST_VALUES / each));
}

static void solve_experiment(struct request all, int count) {
    const struct experiment *experiment = all.experiment;
    int size = count > 1 ? largest_batch(experiment, all.points) : 1;
    int threads = experiment->config.options.device == DEVICE_GPU ? 1 : all.threads;
    for (int first = 0; first < count; first += size) {
        struct request request = request_from(all, first);
        int some = (int)min64(size, count - first);
        if (some > 1 && !experiment->solves_apart && !experiment->finds_times &&
            solve_together(request, some, false))
            continue;
        request.threads = some > 1 ? 1 : all.threads;
        parallel_for((int)min64(threads, some), (struct span){0, some}, 1, solve_apart, &request);
    }
}

static bool may_go_on(struct predictor *predictor) {
    if (predictor->environment->stops > 0)
        error_set(&predictor->environment->error, DIFF1D_STOPPED, "stopped");
    return !failed(&predictor->environment->error);
}

bool predict(struct predictor *predictor, const struct point *points, int count, double *values) {
    bool *has_failed = arena_array(predictor->arena, (size_t)count, sizeof *has_failed);
    if (!has_failed)
        return false;
    EACH_EXPERIMENT(predictor, each)
        if (count > 1 || !*has_failed)
            solve_experiment((struct request){predictor, each, points, values, has_failed,
                                              .threads = predictor->threads},
                             count);
    for (int i = 0; i < count; i++) {
        double *own = values + i * predictor->data->count;
        measurements_complete(predictor->data, &points[i], own);
        for (int64_t row = 0; predictor->corrections && row < predictor->data->observed; row++)
            own[row] += predictor->corrections[row];
        if (has_failed[i] || predictor->data->rows->first > 0)
            own[0] = has_failed[i] ? NAN : 0;
    }
    arena_release(predictor->arena, has_failed);
    predictor->solves += (int64_t)count * predictor->experiment_count;
    return may_go_on(predictor);
}

bool predictor_has_twins(const struct predictor *predictor) {
    bool has = true;
    EACH_EXPERIMENT(predictor, each)
        has &= each->has_twins && !each->solves_apart;
    return has;
}

struct teams {
    struct predictor *predictor;
    const struct point *leader, *twins;
    int count, size; // Of all the twins, and of those in a team.
    double *changes;
    atomic_bool *is_lost;
};

static void solve_team(const struct teams *teams, struct experiment *experiment,
                       struct span twins) {
    const struct measurements *data = teams->predictor->data;
    int members = 1 + (int)span_size(twins);
    struct error error = {0};
    struct arena arena = {.error = &error};
    struct point *points = arena_array(&arena, (size_t)members, sizeof *points);
    double *values = arena_array(&arena, (size_t)members * (size_t)data->count, sizeof *values);
    bool has_failed[1 + MAX_TWINS] = {false};
    for (int i = 0; points && i < members; i++)
        points[i] = i == 0 ? *teams->leader : teams->twins[twins.first + i - 1];
    bool solved =
        !failed(&error) && solve_together((struct request){teams->predictor, experiment, points,
                                                           values, has_failed, .threads = 1},
                                          members, true);
    for (int64_t twin = twins.first, member = 1; twin < twins.end; twin++, member++) {
        if (!solved || has_failed[0] || has_failed[member])
            teams->is_lost[twin] = true;
        for (int s = 0; solved && s < data->definition->set_count; s++)
            for (int64_t i = data->rows[s].first; experiment->has[s] && i < data->rows[s].end; i++)
                teams->changes[twin * data->count + i] =
                    values[member * data->count + i] - values[i];
    }
    arena_free(&arena);
}

static void solve_teams(void *context, struct span items) {
    const struct teams *teams = context;
    int64_t each = divide_up(teams->count, teams->size);
    for (int64_t item = items.first; item < items.end && teams->predictor->environment->stops == 0;
         item++)
        solve_team(teams, &teams->predictor->experiments[item / each],
                   span_piece((struct span){0, teams->count}, teams->size, item % each));
}

// A team has one core, so idle cores are worth a leader each.
bool predict_changes(struct predictor *predictor, const struct point *leader,
                     const struct point *twins, int count, double *changes) {
    const struct measurements *data = predictor->data;
    int64_t wanted = max64(divide_up(count, MAX_TWINS),
                           min64(count, predictor->threads / predictor->experiment_count));
    struct teams teams = {predictor,
                          leader,
                          twins,
                          count,
                          (int)divide_up(count, wanted),
                          changes,
                          arena_array(predictor->arena, (size_t)count, sizeof(atomic_bool))};
    int64_t items = divide_up(count, teams.size) * predictor->experiment_count;
    if (!teams.is_lost)
        return false;
    parallel_for((int)min64(predictor->threads, items), (struct span){0, items}, 1, solve_teams,
                 &teams);
    for (int i = 0; i < count; i++) {
        struct point move = {{0}};
        for (int j = 0; j < data->definition->count; j++)
            move.values[j] = twins[i].values[j] - leader->values[j];
        measurements_complete(data, &move, changes + i * data->count);
        if (teams.is_lost[i] || data->rows->first > 0)
            changes[i * data->count] = teams.is_lost[i] ? NAN : 0;
    }
    arena_release(predictor->arena, teams.is_lost);
    predictor->solves += items;
    return may_go_on(predictor);
}

bool predictor_accepts(const struct predictor *predictor, const struct point *point) {
    bool accepts = true;
    EACH_EXPERIMENT(predictor, each) {
        struct fit_batch batch;
        accepts &= batch_open(&batch, predictor, each, point, 1);
        struct system system = {.arena.error = batch.arena.error, .threads = 1};
        accepts = accepts && system_bind(&system, &batch.config.model, &batch.config.options,
                                         batch.parameters, 0);
        arena_free(&system.arena);
        batch_close(&batch);
    }
    return accepts;
}

// A grid is made for the measured series alone, or if there is a profile for all.
static void aim_grid(struct fit_batch *batch) {
    const struct predictor *predictor = batch->predictor;
    const struct fit_definition *fit = predictor->data->definition;
    struct options *options = &batch->config.options;
    bool *kept =
        arena_array(&batch->arena, (size_t)quantity_total(&batch->config.model), sizeof *kept);
    for (const struct data_definition *set = fit->sets; kept && set < fit->sets + fit->set_count;
         set++)
        if (batch->experiment->has[set - fit->sets] && set->kind != SET_PROFILE) {
            kept[set->series] = true;
            kept[set->argument != NO_NAME ? set->argument : set->series] = true;
        }
    options->output.kept = options->output.stores_field ? NULL : kept;
    double precision = fmax(LEAST_GRID_TOLERANCE, measurements_precision(predictor->data));
    if (predictor->is_rough)
        options->grid_tolerance =
            fmax(options->grid_tolerance, fmin(ROUGH_TOLERANCE, ROUGH_DEVIATIONS * precision));
    if (options->has_default_tolerance)
        options->grid_tolerance = fmin(options->grid_tolerance, ROUGH_DEVIATIONS * precision);
    options->has_default_tolerance |= predictor->is_rough;
}

bool predictor_choose_grids(struct predictor *predictor, const struct point *point,
                            const struct messenger *messenger) {
    struct error *error = predictor->arena->error;
    struct messenger usual = predictor->environment->messenger;
    predictor->environment->messenger = *messenger;
    EACH_EXPERIMENT(predictor, each) {
        struct options *options = &each->config.options;
        struct fit_batch batch;
        struct estimate expected;
        if (!model_chooses_grid(&each->config.model) || failed(error))
            break;
        if (batch_open(&batch, predictor, each, point, 1)) {
            batch.config.options.grids = NULL;
            batch.config.options.tolerance = predictor->config->options.tolerance;
            aim_grid(&batch);
            if (choose_grid(&batch.config, batch.parameters, predictor->environment,
                            predictor->arena, &expected)) {
                options->grids = batch.config.options.grids;
                options->tolerance = step_tolerance(&batch.config.options, predictor->data);
                options->method = batch.config.options.method;
                each->most_steps = INFINITY;
            }
        } else {
            *error = batch.environment.error;
        }
        batch_close(&batch);
    }
    predictor->environment->messenger = usual;
    return !failed(error);
}

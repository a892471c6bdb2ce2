#include "job/derivatives.h"

#include <string.h>

#include "base/parallel.h"
#include "base/sorting.h"
#include "driver/solve.h"

// Separate runs have steps of their own, so they take this tolerance at most. They should move the
// series by about the second part, and move a parameter that is not 0 by at most the third.
static const double SEPARATE_TOLERANCE = 1e-9, SEPARATE_RESPONSE = 1e-4, LARGEST_MOVE = 1e-2;

// A twin that moves the series by less shows mostly rounding.
static const double LEAST_RESPONSE = 1e-12;

enum { MOST_VALUES = 1 << 22 }; // Of the members that are worked on at once.

struct differentiation {
    const struct plan *plan;
    const struct datasets *datasets;
    struct config config; // For the runs here.
    int count, group;     // Of the parameters; and of those in one team.
    int threads;          // For each run.
    struct span members;
    double *values;        // By parameter, series, row and member.
    atomic_llong separate; // How many have come from separate runs.
    atomic_int failures;
    struct error failure; // The first one's reason.
};

// One sweep in memory.
struct nearby {
    struct environment environment;
    struct config config;
    struct simulation *simulation;
    struct memory_sink memory;
};

// Each member after the first has one parameter moved.
struct moves {
    int count;
    int parameters[MAX_TWINS]; // As output.derivatives numbers them.
    double sizes[MAX_TWINS];
};

static int slot_of(const struct differentiation *self, int parameter) {
    return self->plan->config->options.output.derivatives[parameter];
}

static bool has_derivative(const struct differentiation *self, int series) {
    return self->datasets->list[derivative_dataset(self->datasets, 0, series)].name != NULL;
}

static int64_t rows_of(const struct differentiation *self, int series) {
    return dataset_block(self->datasets, DATASET_SERIES + series).rows.end;
}

static double *values_of(const struct differentiation *self, int parameter, int series) {
    return self->values + (parameter * self->config.model.series_count + series) *
                              self->datasets->rows * span_size(self->members);
}

// A member's values, as for model_bind(), and then the value of each parameter that is varied.
static double *member_values(const struct differentiation *self, int64_t member,
                             struct arena *arena) {
    const struct model *model = &self->plan->config->model;
    const double *given = self->plan->parameters;
    int slots = (int)model->parameter_names.count;
    double *values = arena_array(arena, (size_t)slots + (size_t)self->count, sizeof *values);
    struct forest forest;
    const formula *copies =
        model_bind(model, (struct binding_values){given, member, .time = NAN}, &forest, arena);
    if (!values || !copies)
        return NULL;
    for (int i = 0; i < slots; i++)
        values[i] = i < model->sweep.count ? sweep_value(&model->sweep, i, member)
                                           : (given ? given[i] : NAN);
    for (int j = 0; j < self->count; j++)
        values[slots + j] =
            formula_value(&forest, copies[model->parameters[slot_of(self, j)].slot.formula]);
    return values;
}

// It sets each move to what rounding leaves of it. Close `nearby` in any case.
static bool solve_nearby(const struct differentiation *self, const double *values,
                         struct moves *moves, bool are_twins, struct nearby *nearby) {
    *nearby =
        (struct nearby){{.outer_stops = &self->plan->environment->stops}, .config = self->config};
    struct model *model = &nearby->config.model;
    struct options *options = &nearby->config.options;
    int slots = (int)model->parameter_names.count;
    struct simulation *simulation = nearby->simulation =
        simulation_create(&nearby->environment, &nearby->config, NULL, NULL);
    double *table = simulation
                        ? arena_array(&simulation->arena,
                                      (size_t)(1 + moves->count) * (size_t)slots, sizeof *table)
                        : NULL;
    if (!table)
        return false;
    for (int i = 0; i <= moves->count; i++)
        memcpy(table + (ptrdiff_t)i * slots, values, (size_t)slots * sizeof *table);
    for (int i = 0; i < moves->count; i++) {
        double value = values[slots + moves->parameters[i]];
        double *moved = &table[(1 + i) * slots + slot_of(self, moves->parameters[i])];
        *moved = value + moves->sizes[i];
        moves->sizes[i] = *moved - value;
    }
    model->sweep = (struct sweep){1 + moves->count, .table = table};
    options->has_twins = are_twins;
    options->tolerance =
        are_twins ? options->tolerance : fmin(options->tolerance, SEPARATE_TOLERANCE);
    options->threads = self->threads;
    if (model->times_vary && !options_reschedule(options, model, NULL, &simulation->arena))
        return false;
    if (!plan_make(&simulation->plan, &simulation->state))
        return false;
    simulation->plan.datasets.rows = self->datasets->rows; // An event may have ended the run.
    simulation->plan.until = schedule_time(&options->schedule, self->datasets->rows - 1);
    return solve_all(simulation, &nearby->memory);
}

static double value_at(const struct nearby *nearby, int series, int64_t row, int member) {
    return nearby->memory
        .arrays[DATASET_SERIES + series][row * nearby->memory.datasets.members + member];
}

static bool has_failed(const struct nearby *nearby, int member) {
    return member_has_failed(member_state(&nearby->simulation->state, member));
}

// Keeps the difference of two members over a move, as a member's derivative. Returns the response:
// the median, over the series that differ, of their difference over their size.
static double keep_difference(const struct differentiation *self, const struct nearby *nearby,
                              const int pair[2], double move, int parameter, int64_t member) {
    enum { MOST_COUNTED = 256 };
    double responses[MOST_COUNTED];
    int count = 0;
    for (int series = 0; series < self->config.model.series_count; series++) {
        double *values = values_of(self, parameter, series) + (member - self->members.first);
        double gap = 0;
        double size = 0;
        for (int64_t row = 0; has_derivative(self, series) && row < rows_of(self, series); row++) {
            double from = value_at(nearby, series, row, pair[0]);
            double to = value_at(nearby, series, row, pair[1]);
            values[row * span_size(self->members)] = (to - from) / move;
            gap = fmax(gap, fabs(to - from));
            size = fmax(size, fmax(fabs(from), fabs(to)));
        }
        if (gap > 64 * DBL_EPSILON * size && count < MOST_COUNTED)
            responses[count++] = gap / size;
    }
    return count > 0 ? quantile_of(responses, count, 0.5) : 0;
}

// One try, to both sides or else to the one on which the model is valid. NaN if none is.
static double take_difference(const struct differentiation *self, const double *values,
                              int parameter, double move, int64_t member, struct error *reason) {
    static const double SIDES[][2] = {{-1, 1}, {1e-1}, {-1e-1}};
    double response = NAN;
    for (int n = 0; n < 3 && isnan(response) && self->plan->environment->stops == 0; n++) {
        struct moves moves = {1 + (n == 0), {parameter, parameter}, {SIDES[n][0] * move, move}};
        const int pair[] = {n == 0, moves.count};
        struct nearby nearby;
        if (solve_nearby(self, values, &moves, false, &nearby) &&
            simulation_check_members(nearby.simulation, "a run beside it"))
            response = keep_difference(self, &nearby, pair,
                                       n == 0 ? moves.sizes[1] - moves.sizes[0] : moves.sizes[0],
                                       parameter, member) /
                       (n == 0 ? 2 : fabs(SIDES[n][0]));
        *reason = nearby.environment.error;
        simulation_destroy(nearby.simulation);
    }
    return response;
}

// The move adapts to how strongly the series respond, since a value of 0 has no size.
static void solve_separately(struct differentiation *self, const double *values, int parameter,
                             int64_t member) {
    enum { MOST_TRIES = 8 };
    const double MOST_CHANGE = 1e6; // Of the move, from one try to the next.
    double size = fabs(values[(int)self->config.model.parameter_names.count + parameter]);
    double largest = size > 0 ? LARGEST_MOVE * size : INFINITY;
    double move = SEPARATE_RESPONSE * (size > 0 ? size : 1);
    struct error reason = {0};
    bool is_found = false;
    self->separate++;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        double response = take_difference(self, values, parameter, move, member, &reason);
        double factor =
            isnan(response) ? 1 / MOST_CHANGE : fmin(MOST_CHANGE, SEPARATE_RESPONSE / response);
        is_found |= !isnan(response);
        if ((factor > 0.1 && (factor < 30 || move >= largest)) ||
            (isnan(response) && (is_found || size > 0)))
            break;
        move = fmin(largest, response > 0.1 ? move / MOST_CHANGE : move * factor);
    }
    if (!is_found && self->failures++ == 0) {
        error_set(&self->failure, DIFF1D_FAILED, "'%s': %s",
                  self->config.model.parameters[slot_of(self, parameter)].name, reason.message);
        sweep_blame(&self->plan->config->model.sweep, member, &self->failure);
    }
}

// A search for a steady or a periodic state stops at its tolerance, and so does that for an event
// beside jumps or explicit steps.
static bool twins_serve(const struct differentiation *self) {
    const struct stepping *stepping = &self->plan->stepping;
    return stepping->method->control
               ? !method_searches(stepping->method) &&
                     !(self->config.model.times_vary && stepping->schedule.fixed)
               : event_count(&self->config.model) == 0;
}

static void differentiate_group(struct differentiation *self, int64_t member, struct span group) {
    struct error error = {0};
    struct arena arena = {.error = &error};
    const double *values = member_values(self, member, &arena);
    const double *varied = values + (values ? self->config.model.parameter_names.count : 0);
    struct moves moves = {0};
    bool is_done[MAX_TWINS] = {false};
    for (int j = (int)group.first; values && j < group.end && twins_serve(self); j++)
        if (varied[j] != 0) {
            moves.parameters[moves.count] = j;
            moves.sizes[moves.count++] = TWIN_MOVE * varied[j];
        }
    struct nearby nearby = {.simulation = NULL};
    bool solved = moves.count > 0 && solve_nearby(self, values, &moves, true, &nearby);
    for (int i = 0; solved && i < moves.count; i++)
        if (has_failed(&nearby, 0) || !has_failed(&nearby, 1 + i))
            is_done[moves.parameters[i] - group.first] =
                keep_difference(self, &nearby, (int[]){0, 1 + i}, moves.sizes[i],
                                moves.parameters[i], member) > LEAST_RESPONSE ||
                has_failed(&nearby, 0);
    simulation_destroy(nearby.simulation);
    for (int j = (int)group.first; values && j < group.end; j++)
        if (!is_done[j - group.first])
            solve_separately(self, values, j, member);
    if (!values && self->failures++ == 0)
        self->failure = error;
    arena_free(&arena);
}

static void differentiate_some(void *context, struct span items) {
    struct differentiation *self = context;
    int64_t groups = divide_up(self->count, self->group);
    for (int64_t item = items.first; item < items.end && self->plan->environment->stops == 0;
         item++)
        differentiate_group(self, self->members.first + item / groups,
                            span_piece((struct span){0, self->count}, self->group, item % groups));
}

// The runs here keep the method and the grid, and store only series.
static struct config config_for_runs(const struct plan *plan) {
    struct config config = *plan->config;
    struct options *options = &config.options;
    config.model.times_vary = options->timing.end.swept;
    options->method.text = config.model.times_vary && !plan->first.is_implicit
                               ? "implicit"
                               : plan->stepping.method->name;
    options->device =
        plan->device == DEVICE_GPU && !plan->first.is_implicit ? DEVICE_AUTO : DEVICE_CPU;
    options->real_bytes = sizeof(double);
    options->verifies = false;
    options->output = (struct output_options){.stride = 1,
                                              .kept = options->output.kept,
                                              .shows_endings = !model_is_sweep(&config.model),
                                              .value_bytes = sizeof(double)};
    return config;
}

static bool write_members(const struct differentiation *self, struct sink *sink,
                          struct error *error) {
    for (int j = 0; j < self->count; j++)
        for (int series = 0; series < self->config.model.series_count; series++)
            if (has_derivative(self, series) &&
                !sink->write(sink, derivative_dataset(self->datasets, j, series),
                             (struct block){{0, rows_of(self, series)}, self->members, {0, 1}},
                             sizeof(double), values_of(self, j, series), error))
                return false;
    return true;
}

bool derivatives_store(const struct simulation *simulation, struct sink *sink) {
    const struct plan *plan = &simulation->plan;
    struct error *error = plan->arena->error;
    int count = plan->config->options.output.derivative_count;
    if (count == 0)
        return true;
    struct differentiation self = {plan, sink->datasets, config_for_runs(plan), .count = count};
    struct span all = {0, sink->datasets->members};
    int64_t each = (int64_t)count * self.config.model.series_count * sink->datasets->rows;
    int64_t at_once = min64(all.end, max64(plan->threads, MOST_VALUES / each));
    // A team has one core, so idle cores are worth a leader each.
    int64_t groups = max64(divide_up(count, MAX_TWINS), min64(count, plan->threads / at_once));
    int workers =
        self.config.options.device == DEVICE_CPU ? (int)min64(plan->threads, groups * at_once) : 1;
    self.group = (int)divide_up(count, groups);
    self.threads = workers > 1 ? 1 : plan->threads;
    self.values = arena_array(plan->arena, (size_t)(each * at_once), sizeof *self.values);
    for (int64_t n = 0; n * at_once < all.end && !failed(error); n++) {
        self.members = span_piece(all, at_once, n);
        for (int64_t i = 0; i < each * at_once; i++)
            self.values[i] = NAN;
        parallel_for(workers,
                     (struct span){0, span_size(self.members) * divide_up(count, self.group)}, 1,
                     differentiate_some, &self);
        if (plan->environment->stops > 0)
            error_set(error, DIFF1D_STOPPED, "stopped while finding the derivatives");
        else
            write_members(&self, sink, error);
    }
    arena_release(plan->arena, self.values);
    if (self.separate > 0 && !failed(error))
        tell(&plan->environment->messenger, DIFF1D_NEWS,
             "%lld of %lld derivatives came from separate runs, which takes longer",
             (long long)self.separate, (long long)all.end * count);
    if (self.failures > 0 && !failed(error))
        warn(&plan->environment->messenger,
             "some derivatives are NaN, since the model cannot be solved with a slightly "
             "different %s",
             self.failure.message);
    return !failed(error);
}

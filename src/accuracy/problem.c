#include "accuracy/problem.h"

#include <stdlib.h>

#include "base/machine.h"
#include "discretize/linear.h"
#include "discretize/restate.h"
#include "formula/calculus.h"

// The first rows all count, since errors are often largest there. The others are spread unevenly,
// so that they do not keep step with a periodic forcing.
static void spread_rows(const struct schedule *schedule, int64_t *numbers, int64_t count) {
    int64_t first = count / 4;
    double pitch = (double)(schedule->rows - 1 - first) / (double)(count - 1 - first);
    for (int64_t i = 0; i < count - 1; i++) {
        double early = (pitch - 1) * fmod(0.618034 * (double)(i * i), 1);
        numbers[i] = i <= first ? i : first + (int64_t)((double)(i - first) * pitch - early);
    }
    numbers[count - 1] = schedule->rows - 1;
}

// Errors are also large just after a pulse or a discontinuity. Adds up to `room` such rows, nearest
// first.
static int64_t follow_features(const struct problem *problem, int64_t *numbers, int64_t room) {
    static const int DELAYS[] = {0, 1, 2, 4, 8};
    const struct schedule *schedule = &problem->config.options.schedule;
    int64_t count = 0;
    for (size_t i = 0; i < sizeof DELAYS / sizeof *DELAYS * problem->features.count; i++) {
        const struct feature *feature = &problem->features.list[i % problem->features.count];
        if (!feature->layer && count < room)
            numbers[count++] =
                min64(schedule->rows - 1, schedule_row_at(schedule, feature->extent.low) +
                                              DELAYS[i / problem->features.count]);
    }
    return count;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool pick_rows(struct problem *problem) {
    enum { MOST_VALUES = 1 << 22, FEWEST_ROWS = 8 };
    const struct schedule *schedule = &problem->config.options.schedule;
    int64_t values = problem->system.mesh.stored_points * problem->config.model.field_count;
    int64_t count =
        min64(schedule->rows,
              min64(MOST_SPREAD_ROWS, max64(FEWEST_ROWS, MOST_VALUES / max64(1, values))));
    int64_t numbers[2 * MOST_SPREAD_ROWS];
    spread_rows(schedule, numbers, count);
    count += follow_features(problem, numbers + count, count);
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    problem->rows = arena_array(&problem->system.arena, (size_t)count, sizeof *problem->rows);
    for (int64_t i = 0; problem->rows && i < count; i++)
        if (i == 0 || numbers[i] > numbers[i - 1])
            problem->rows[problem->row_count++] =
                (struct checked_row){numbers[i], schedule_time(schedule, numbers[i]), i > 0};
    return problem->rows != NULL;
}

static double value_of(struct system *system, const struct quantity *quantity, double x) {
    struct program program;
    if (formula_variables(&system->formulas, quantity->formula) & ~(OF_X | OF_T) ||
        !program_compile(&system->formulas, quantity->formula, NO_FORMULA, &program))
        return NAN;
    return program_value(&program, x, 0, system->time.low);
}

static bool differ(double a, double b) {
    return !(fabs(a - b) <= 1e-12 * fmax(1, fmax(fabs(a), fabs(b))));
}

static bool field_starts_discontinuous(struct system *system, int field) {
    const struct mesh *mesh = &system->mesh;
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct quantity *value = &system->conditions[2 * field + side].value;
        const struct quantity *start = &boundary_layer(mesh, side)->materials[field].initial;
        if (value->formula &&
            differ(value_of(system, value, 0), value_of(system, start, mesh_boundary(mesh, side))))
            return true;
    }
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++) {
        const struct layer *before = layer_before(mesh, layer);
        if (before && (layer->has_jump || layer->partition != before->partition ||
                       differ(value_of(system, &layer->materials[field].initial, layer->left),
                              value_of(system, &before->materials[field].initial,
                                       before->left + before->thickness))))
            return true;
    }
    return false;
}

static void mark_discontinuities(struct problem *problem) {
    const struct model *model = &problem->config.model;
    struct features *features = &problem->features;
    for (int64_t row = 1; row < problem->row_count; row++)
        features_look_at(features, problem->rows[row].time, &problem->system.arena);
    problem->starts_discontinuous = model->has_stored_start;
    for (int f = 0; !problem->starts_discontinuous && f < model->field_count; f++)
        problem->starts_discontinuous = field_starts_discontinuous(&problem->system, f);
    for (size_t i = 0; i < features->count; i++) {
        const struct feature *feature = &features->list[i];
        problem->starts_discontinuous |= is_discontinuity(feature) && feature->is_in_start;
        for (int64_t row = 0;
             is_discontinuity(feature) && !feature->layer && row < problem->row_count; row++)
            if (is_at_instant(problem, row, feature))
                problem->rows[row].counts_flux = false;
    }
}

static void compile(struct problem *problem, formula root, struct program *program) {
    if (root)
        program_compile(&problem->system.formulas, root, NO_FORMULA, program);
}

static void compile_slope(struct problem *problem, formula root, int field,
                          struct program *program) {
    struct forest *forest = &problem->system.formulas;
    if (formula_variables(forest, root) & (OF_U | OF_FIELD))
        compile(problem,
                formula_derivative(forest, root, own_variable(&problem->config.model, field)),
                program);
}

static bool compile_properties(struct problem *problem) {
    const struct model *model = &problem->config.model;
    struct system *system = &problem->system;
    size_t fields = (size_t)model->field_count;
    problem->properties = arena_array(&system->arena, (size_t)model->layer_count * fields,
                                      sizeof *problem->properties);
    problem->end_values = arena_array(&system->arena, 2 * fields, sizeof *problem->end_values);
    problem->seen_ranges =
        arena_array(&system->arena, (size_t)quantity_total(model), sizeof(double));
    problem->is_linear = true;
    for (size_t i = 0; i < (size_t)model->layer_count * fields && !failed(system->arena.error);
         i++) {
        const struct material *material = &system->mesh.layers[i / fields].materials[i % fields];
        struct properties *properties = &problem->properties[i];
        compile(problem, material->conductivity.formula, &properties->conductivity);
        compile(problem, material->capacity.formula, &properties->capacity);
        compile(problem, material->source.formula, &properties->source);
        compile(problem, material->velocity.formula, &properties->velocity);
        compile(problem, material->initial.formula, &properties->initial);
        compile(problem, material->flux.formula, &properties->flux);
        compile_slope(problem, material->flux.formula, (int)(i % fields), &properties->speed);
        compile(problem,
                material->flux.formula
                    ? formula_derivative(&system->formulas, material->flux.formula,
                                         gradient_variable((int)fields, (int)(i % fields)))
                    : NO_FORMULA,
                &properties->by_gradient);
        compile_slope(problem, material->source.formula, (int)(i % fields), &properties->growth);
        problem->is_linear &=
            !model->moves && !((properties->conductivity.variables | properties->flux.variables |
                                properties->capacity.variables | properties->velocity.variables) &
                               (OF_U | OF_FIELD | OF_GRADIENT));
    }
    for (size_t i = 0; i < 2 * fields && !failed(system->arena.error); i++) {
        const struct boundary_condition *end = &system->conditions[i];
        compile(problem, end->value.formula ? end->value.formula : end->ambient.formula,
                &problem->end_values[i]);
    }
    problem->measured =
        arena_array(&system->arena, (size_t)model->symbols.measure_count, sizeof(struct program));
    for (int m = 0; problem->measured && m < model->symbols.measure_count; m++)
        compile(
            problem,
            system->measure_formulas[2 * m + (model->symbols.measures[m].kind == MEASURE_AT_PEAK)],
            &problem->measured[m]);
    problem->may_jump = !model->coupling && !failed(system->arena.error) &&
                        !find_empty_capacity(system, 0) && !first_nonlinear(system);
    return !failed(system->arena.error);
}

static void start_states(const struct problem *problem, struct variation *others) {
    const struct model *model = &problem->config.model;
    for (int k = 0; k < model->state_count; k++)
        model_inputs(model, others)[k] = fixed_at(problem->system.states[k].initial.value);
}

static double end_value(const struct problem *problem, int end, double t) {
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    start_states(problem, others);
    return program_term(&problem->end_values[end], (double[]){0, 0, t},
                        (struct inputs){others, problem->found_events}, false)
        .value;
}

double problem_evaluate(const struct problem *problem, const struct program *program,
                        struct start_point where) {
    const struct mesh *mesh = &problem->system.mesh;
    if (!(program->variables & (OF_U | OF_OTHERS)))
        return program_term(program, (double[]){where.x, 0, where.t},
                            (struct inputs){.events = problem->found_events}, false)
            .value;
    struct variation others[MAX_OTHERS] = {{.change = 0}};
    start_states(problem, others);
    for (int f = 0; f < mesh->field_count; f++) {
        double u =
            program_value(&problem_properties(problem, where.layer, f)->initial, where.x, 0, 0);
        for (int side = LEFT; where.is_held && side <= RIGHT; side++)
            if (where.x == mesh_boundary(mesh, side) &&
                problem->system.conditions[2 * f + side].value.formula)
                u = end_value(problem, 2 * f + side, where.t);
        others[field_variable(f) - VARIABLE_COUNT] = fixed_at(u);
    }
    return program_term(program, (double[]){where.x, others->range.low, where.t},
                        (struct inputs){others, problem->found_events}, false)
        .value;
}

struct bounds problem_start_range(const struct problem *problem, int field) {
    enum { SAMPLES = 8 };
    const struct mesh *mesh = &problem->system.mesh;
    struct bounds time = problem->system.time;
    struct bounds range = {INFINITY, -INFINITY};
    for (int n = 0; n <= SAMPLES; n++) {
        for (int i = 0; i < mesh->layer_count + 2; i++) {
            int side = i - mesh->layer_count;
            double u = NAN;
            if (side < 0)
                u = program_value(&problem_properties(problem, i, field)->initial,
                                  mesh->layers[i].left + mesh->layers[i].thickness * n / SAMPLES, 0,
                                  0);
            else if (problem->end_values[2 * field + side].count > 0)
                u = end_value(problem, 2 * field + side,
                              time.low + (time.high - time.low) * n / SAMPLES);
            range = isfinite(u) ? bounds_with(range, (struct bounds){u, u}) : range;
        }
    }
    return range.low <= range.high ? range : (struct bounds){0, 0};
}

// A member's swept parameters become ordinary ones, with values from outside the config.
static bool leave_sweep(struct problem *problem) {
    struct model *model = &problem->config.model;
    size_t count = model->parameter_names.count;
    double *values = arena_array(&problem->system.arena, count, sizeof *values);
    for (int i = 0; values && i < (int)count; i++)
        values[i] = i < model->sweep.count ? sweep_value(&model->sweep, i, problem->member)
                                           : (problem->parameters ? problem->parameters[i] : NAN);
    problem->parameters = values;
    model->sweep = (struct sweep){.members = 0};
    struct options *options = &problem->config.options;
    if (!values || !model->times_vary)
        return values != NULL;
    model->times_vary = false;
    return options_reschedule(options, model, values, &problem->system.arena);
}

bool problem_open(struct problem *problem, const struct environment *environment,
                  const struct config *config, const double *parameters, int64_t member,
                  const double *event_times, struct error *error) {
    *problem = (struct problem){environment,
                                .run_fraction = event_times != NULL,
                                .last_report = clock_seconds(),
                                .caller = pthread_self(),
                                .config = *config,
                                .parameters = parameters,
                                .member = member,
                                .least_stage_time = INFINITY,
                                .system = {.arena.error = error, .threads = 1}};
    const struct model *model = &problem->config.model;
    model_first_events(model, config->options.schedule.start, problem->event_times);
    for (int k = 0; k < event_count(model); k++)
        problem->found_events[k] = problem->event_times[k] =
            event_times && !isnan(event_times[k]) ? event_times[k] : problem->event_times[k];
    problem->config.options.event_times = problem->event_times;
    if ((model_is_sweep(model) && !leave_sweep(problem)) ||
        !system_bind(&problem->system, model, &problem->config.options, problem->parameters, 0) ||
        !features_find(&problem->system, model, &problem->features) || !pick_rows(problem) ||
        !compile_properties(problem))
        return false;
    mark_discontinuities(problem);
    return !failed(error);
}

void problem_close(struct problem *problem) {
    arena_free(&problem->system.arena);
}

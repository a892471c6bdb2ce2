#include "accuracy/problem.h"

#include <stdlib.h>
#include <string.h>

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

static void mark_infinite_fluxes(struct problem *problem) {
    const struct model *model = &problem->config.model;
    const struct features *features = &problem->features;
    struct bounds time = problem->system.time;
    bool starts_discontinuous = model->has_stored_start;
    for (int f = 0; !starts_discontinuous && f < model->field_count; f++)
        starts_discontinuous = field_starts_discontinuous(&problem->system, f);
    for (size_t i = 0; i < features->count; i++) {
        const struct feature *feature = &features->list[i];
        starts_discontinuous |= is_discontinuity(feature) && feature->is_in_start;
        for (int64_t row = 0;
             is_discontinuity(feature) && !feature->layer && row < problem->row_count; row++)
            if (fabs(problem->rows[row].time - feature->extent.low) < 1e-9 * (time.high - time.low))
                problem->rows[row].counts_flux = false;
    }
    for (int64_t row = 0; starts_discontinuous && row < problem->row_count; row++)
        if (problem->rows[row].time - time.low < 0.00999999 * (time.high - time.low))
            problem->rows[row].counts_flux = false;
}

static bool compile_properties(struct problem *problem) {
    const struct model *model = &problem->config.model;
    struct system *system = &problem->system;
    struct forest *forest = &system->formulas;
    size_t fields = (size_t)model->field_count;
    problem->properties = arena_array(&system->arena, (size_t)model->layer_count * fields,
                                      sizeof *problem->properties);
    for (size_t i = 0; i < (size_t)model->layer_count * fields && !failed(forest->arena->error);
         i++) {
        int f = (int)(i % fields);
        const struct material *material = &system->mesh.layers[i / fields].materials[f];
        struct properties *properties = &problem->properties[i];
        int own = strcmp(model->fields[f].name, "u") == 0 ? VARIABLE_U : field_variable(f);
        if (material->conductivity.formula)
            program_compile(forest, material->conductivity.formula, NO_FORMULA,
                            &properties->conductivity);
        program_compile(forest, material->capacity.formula, NO_FORMULA, &properties->capacity);
        program_compile(forest, formula_derivative(forest, material->source.formula, own),
                        NO_FORMULA, &properties->growth);
    }
    return !failed(forest->arena->error);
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
    return values != NULL;
}

bool problem_open(struct problem *problem, const struct environment *environment,
                  const struct config *config, const double *parameters, int64_t member,
                  const double *event_times, struct error *error) {
    *problem = (struct problem){environment,
                                .config = *config,
                                .parameters = parameters,
                                .member = member,
                                .most_enclosed = INFINITY,
                                .system = {.arena.error = error, .threads = 1}};
    const struct model *model = &problem->config.model;
    for (int k = 0; k < event_count(model); k++)
        problem->event_times[k] = event_times && !isnan(event_times[k]) ? event_times[k] : INFINITY;
    problem->config.options.event_times = problem->event_times;
    if ((model_is_sweep(model) && !leave_sweep(problem)) ||
        !system_bind(&problem->system, model, &problem->config.options, problem->parameters, 0) ||
        !features_find(&problem->system, model, &problem->features) || !pick_rows(problem) ||
        !compile_properties(problem))
        return false;
    mark_infinite_fluxes(problem);
    return !failed(error);
}

void problem_close(struct problem *problem) {
    arena_free(&problem->system.arena);
}

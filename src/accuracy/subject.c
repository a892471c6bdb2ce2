#include "accuracy/subject.h"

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

// Errors are also large just after a pulse or a jump. Adds up to `room` such rows, nearest first.
static int64_t follow_details(const struct subject *subject, int64_t *numbers, int64_t room) {
    static const int DELAYS[] = {0, 1, 2, 4, 8};
    const struct schedule *schedule = &subject->config.options.schedule;
    int64_t count = 0;
    for (size_t i = 0; i < sizeof DELAYS / sizeof *DELAYS * subject->details.count; i++) {
        const struct detail *detail = &subject->details.list[i % subject->details.count];
        if (!detail->layer && count < room)
            numbers[count++] =
                min64(schedule->rows - 1, schedule_row_at(schedule, detail->extent.low) +
                                              DELAYS[i / subject->details.count]);
    }
    return count;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static bool pick_rows(struct subject *subject) {
    enum { MOST_VALUES = 1 << 22, FEWEST_ROWS = 8 };
    const struct schedule *schedule = &subject->config.options.schedule;
    int64_t values = subject->system.mesh.stored_points * subject->config.model.field_count;
    int64_t count =
        min64(schedule->rows,
              min64(MOST_SPREAD_ROWS, max64(FEWEST_ROWS, MOST_VALUES / max64(1, values))));
    int64_t numbers[2 * MOST_SPREAD_ROWS];
    spread_rows(schedule, numbers, count);
    count += follow_details(subject, numbers + count, count);
    qsort(numbers, (size_t)count, sizeof *numbers, compare_numbers);
    subject->rows = arena_array(&subject->system.arena, (size_t)count, sizeof *subject->rows);
    for (int64_t i = 0; subject->rows && i < count; i++)
        if (i == 0 || numbers[i] > numbers[i - 1])
            subject->rows[subject->row_count++] =
                (struct checked_row){numbers[i], schedule_time(schedule, numbers[i]), i > 0};
    return subject->rows != NULL;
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

static bool field_starts_with_jump(struct system *system, int field) {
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

static void mark_infinite_fluxes(struct subject *subject) {
    const struct model *model = &subject->config.model;
    const struct details *details = &subject->details;
    struct bounds time = subject->system.time;
    bool starts_with_jump = model->has_stored_start;
    for (int f = 0; !starts_with_jump && f < model->field_count; f++)
        starts_with_jump = field_starts_with_jump(&subject->system, f);
    for (size_t i = 0; i < details->count; i++) {
        const struct detail *detail = &details->list[i];
        starts_with_jump |= detail_is_jump(detail) && detail->is_in_start;
        for (int64_t row = 0; detail_is_jump(detail) && !detail->layer && row < subject->row_count;
             row++)
            if (fabs(subject->rows[row].time - detail->extent.low) < 1e-9 * (time.high - time.low))
                subject->rows[row].counts_flux = false;
    }
    for (int64_t row = 0; starts_with_jump && row < subject->row_count; row++)
        if (subject->rows[row].time - time.low < 0.00999999 * (time.high - time.low))
            subject->rows[row].counts_flux = false;
}

static bool compile_properties(struct subject *subject) {
    const struct model *model = &subject->config.model;
    struct system *system = &subject->system;
    struct forest *forest = &system->formulas;
    size_t fields = (size_t)model->field_count;
    subject->properties = arena_array(&system->arena, (size_t)model->layer_count * fields,
                                      sizeof *subject->properties);
    for (size_t i = 0; i < (size_t)model->layer_count * fields && !failed(forest->arena->error);
         i++) {
        int f = (int)(i % fields);
        const struct material *material = &system->mesh.layers[i / fields].materials[f];
        struct properties *properties = &subject->properties[i];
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
static bool leave_sweep(struct subject *subject) {
    struct model *model = &subject->config.model;
    size_t count = model->parameter_names.count;
    double *values = arena_array(&subject->system.arena, count, sizeof *values);
    for (int i = 0; values && i < (int)count; i++)
        values[i] = i < model->sweep.count ? sweep_value(&model->sweep, i, subject->member)
                                           : (subject->parameters ? subject->parameters[i] : NAN);
    subject->parameters = values;
    if (subject->config.options.event_times)
        subject->config.options.event_times += subject->member * event_count(model);
    model->sweep = (struct sweep){.members = 0};
    return values != NULL;
}

bool subject_open(struct subject *subject, const struct environment *environment,
                  const struct config *config, const double *parameters, int64_t member,
                  struct error *error) {
    *subject = (struct subject){
        environment,      .config = *config,    .parameters = parameters,
        .member = member, .deadline = INFINITY, .system = {.arena.error = error, .threads = 1}};
    const struct model *model = &subject->config.model;
    if ((model_is_sweep(model) && !leave_sweep(subject)) ||
        !system_bind(&subject->system, model, &subject->config.options, subject->parameters, 0) ||
        !details_find(&subject->system, model, &subject->details) || !pick_rows(subject) ||
        !compile_properties(subject))
        return false;
    mark_infinite_fluxes(subject);
    return !failed(error);
}

void subject_close(struct subject *subject) {
    arena_free(&subject->system.arena);
}

#include "accuracy/subject.h"

#include <string.h>

#include "formula/calculus.h"

// The first rows all count, since errors are often largest there. The others are spread unevenly,
// so that they do not keep step with a periodic forcing.
static bool pick_rows(struct subject *subject) {
    enum { MOST_VALUES = 1 << 22, FEWEST_ROWS = 8 };
    const struct schedule *schedule = &subject->config.options.schedule;
    int64_t values = subject->system.mesh.stored_points * subject->config.model.field_count;
    int64_t count = subject->row_count =
        min64(schedule->rows,
              min64(MOST_CHECKED_ROWS, max64(FEWEST_ROWS, MOST_VALUES / max64(1, values))));
    subject->rows = arena_array(&subject->system.arena, (size_t)count, sizeof *subject->rows);
    int64_t first = count / 4;
    double pitch = (double)(schedule->rows - 1 - first) / (double)(count - 1 - first);
    for (int64_t i = 0; subject->rows && i < count; i++) {
        double early = (pitch - 1) * fmod(0.618034 * (double)(i * i), 1);
        int64_t number = i <= first ? i : first + (int64_t)((double)(i - first) * pitch - early);
        number = i == count - 1 ? schedule->rows - 1 : number;
        subject->rows[i] = (struct checked_row){number, schedule_time(schedule, number), i > 0};
    }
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
    bool starts_with_jump = model->initial_file != NULL;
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
    subject->others = arena_array(
        &system->arena,
        (size_t)series_variable(model->field_count, model->state_count, model->series_count),
        sizeof *subject->others);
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

// With a few parameters the directions lead to the corners of their box. With more they are the two
// ends of the diagonal, and then the two ends of each parameter.
static double direction_weight(int direction, int parameter, int parameters) {
    if (1 << min64(parameters, 16) <= MOST_EXTREME_MEMBERS)
        return direction >> parameter & 1 ? 1 : -1;
    return (direction < 2 || direction / 2 - 1 == parameter) * (direction % 2 ? 1 : -1);
}

// Of a huge sweep, so many members are looked at.
enum { MOST_CANDIDATES = 1 << 16 };

static int64_t candidate(const struct sweep *sweep, int64_t number) {
    return sweep->members <= MOST_CANDIDATES
               ? number
               : number * (sweep->members - 1) / (MOST_CANDIDATES - 1);
}

int find_extreme_members(const struct sweep *sweep, int64_t members[MOST_EXTREME_MEMBERS]) {
    int64_t candidates = min64(sweep->members, MOST_CANDIDATES);
    int directions = (int)min64(1 << min64(sweep->count, 16), MOST_EXTREME_MEMBERS);
    struct bounds ranges[MAX_SWEPT];
    for (int p = 0; p < sweep->count; p++) {
        ranges[p] = (struct bounds){INFINITY, -INFINITY};
        for (int64_t i = 0; i < candidates; i++) {
            double value = sweep_value(sweep, p, candidate(sweep, i));
            ranges[p] = bounds_with(ranges[p], (struct bounds){value, value});
        }
    }

    int64_t furthest[MOST_EXTREME_MEMBERS] = {0};
    double reaches[MOST_EXTREME_MEMBERS] = {0};
    for (int64_t i = 0; i < candidates; i++) {
        double reach[MOST_EXTREME_MEMBERS] = {0};
        for (int p = 0; p < sweep->count; p++) {
            double part = (sweep_value(sweep, p, candidate(sweep, i)) - ranges[p].low) /
                          (ranges[p].high - ranges[p].low + DBL_MIN);
            for (int d = 0; d < directions; d++)
                reach[d] += direction_weight(d, p, sweep->count) * part;
        }
        for (int d = 0; d < directions; d++) {
            furthest[d] = i == 0 || reach[d] > reaches[d] ? candidate(sweep, i) : furthest[d];
            reaches[d] = i == 0 ? reach[d] : fmax(reaches[d], reach[d]);
        }
    }

    int count = 0;
    for (int d = 0; d < directions; d++) {
        int known = 0;
        while (known < count && members[known] != furthest[d])
            known++;
        members[known] = furthest[d];
        count += known == count;
    }
    return count;
}

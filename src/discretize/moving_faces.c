#include "discretize/moving_faces.h"

#include "numerics/operator/operator.h"

// An extent may depend on a series such as the mean, which depends on the extents in turn. So the
// two are found by fixed-point iteration, with the series from samples of the initial formulas.
enum { MOST_ITERATIONS = 50, SAMPLES = 256 };

struct body_start {
    struct system *system;
    const formula *copies;
    double *extents;
    struct variation others[MAX_OTHERS];
    double events[MAX_EVENTS];
};

static struct program compiled(const struct body_start *start, const struct quantity *quantity) {
    struct program program = {.count = 0};
    if (quantity->formula)
        program_compile(&start->system->formulas, start->copies[quantity->formula], NO_FORMULA,
                        &program);
    return program;
}

static double value_at(const struct body_start *start, const struct program *program, double x) {
    return program_term(program, (double[]){x, start->others->range.low, start->system->time.low},
                        (struct inputs){start->others, start->events}, false)
        .value;
}

static double start_value(const struct body_start *start, const struct quantity *quantity,
                          double x) {
    const struct program program = compiled(start, quantity);
    return value_at(start, &program, x);
}

// Returns whether any has changed.
static bool find_extents(struct body_start *start) {
    const struct model *model = start->system->model;
    bool has_changed = false;
    double face = 0;
    for (int i = 0; i <= model->layer_count; i++) {
        double extent =
            start_value(start, i > 0 ? &model->layers[i - 1].thickness : &model->origin, 0);
        has_changed |= !(fabs(extent - start->extents[i]) <= rounding_margin(extent, extent));
        face += start->extents[i] = extent;
        if (model->layers[i].mover != NO_NAME && model->states[model->layers[i].mover].of == i)
            model_inputs(model, start->others)[model->layers[i].mover] = fixed_at(face);
    }
    return has_changed;
}

// The minimum, the maximum, the mean and the total of a field's start.
static void sample_body(struct body_start *start, int f, double series[SERIES_TOTAL + 1]) {
    const struct model *model = start->system->model;
    double left = start->extents[0];
    double volume = 0;
    for (int i = 0; i < model->layer_count; i++) {
        const struct material *material = &model->layers[i].materials[f];
        const struct program initial = compiled(start, &material->initial);
        const struct program stored =
            compiled(start, material->storage.formula ? &material->storage : &material->capacity);
        double width = start->extents[i + 1] / SAMPLES;
        for (int n = 0; n < SAMPLES; n++) {
            double x = left + (n + 0.5) * width;
            double u = value_at(start, &initial, x);
            double part = shell_volume(model->geometry, left + n * width, width);
            *other_at(start->others, field_variable(f)) = fixed_at(u);
            series[SERIES_MIN] = fmin(series[SERIES_MIN], u);
            series[SERIES_MAX] = fmax(series[SERIES_MAX], u);
            series[SERIES_MEAN] += part * u;
            series[SERIES_TOTAL] +=
                part * value_at(start, &stored, x) * (material->storage.formula ? 1 : u);
            volume += part;
        }
        left += start->extents[i + 1];
    }
    series[SERIES_MEAN] = volume > 0 ? series[SERIES_MEAN] / volume : series[SERIES_MIN];
}

// Nothing has come in yet, and no flux is known.
static double series_at_start(struct body_start *start, int number) {
    const struct model *model = start->system->model;
    int f = number / series_per_field(model->probe_count);
    int which = number % series_per_field(model->probe_count);
    double series[SERIES_TOTAL + 1] = {INFINITY, -INFINITY, 0, 0};
    if (which <= SERIES_TOTAL) {
        sample_body(start, f, series);
        return series[which];
    }
    if (which < SERIES_PROBES || series_is_flux(which))
        return 0;
    double x = start_value(start, &model->probes[(which - SERIES_PROBES) / 2].x, 0);
    int layer = 0;
    double face = start->extents[0] + start->extents[1];
    while (x > face && layer + 1 < model->layer_count)
        face += start->extents[++layer + 1];
    return start_value(start, &model->layers[layer].materials[f].initial, x);
}

const double *extents_at_start(struct system *system, const formula *copies) {
    const struct model *model = system->model;
    struct body_start start = {
        system, copies,
        .extents = arena_array(&system->arena, (size_t)model->layer_count + 1, sizeof(double))};
    struct variation *inputs = model_inputs(model, start.others);
    int variables = formula_variables(&model->formulas, model->origin.formula);
    for (int i = 0; i < model->layer_count; i++)
        variables |= formula_variables(&model->formulas, model->layers[i].thickness.formula);
    model_first_events(model, system->time.low, start.events);
    for (int k = 0; k < model->state_count; k++)
        inputs[k] = fixed_at(system->states[k].initial.value);
    for (int iteration = 0; start.extents && find_extents(&start) && (variables & OF_SERIES) &&
                            iteration < MOST_ITERATIONS;
         iteration++)
        for (int i = model->state_count; i < input_count(model); i++)
            inputs[i] = fixed_at(series_at_start(&start, input_series(model, i)));
    return failed(system->arena.error) ? NULL : start.extents;
}

static formula input_formula(struct system *system, int input) {
    return formula_input(&system->formulas, state_variable(system->model->field_count, input),
                         input < system->model->state_count ? OF_STATE : OF_SERIES);
}

// Where the origin and the thicknesses put a face.
static formula stated_position(struct system *system, const formula *copies, int face) {
    const struct model *model = system->model;
    formula position = copies[model->origin.formula];
    for (int i = 0; i < face; i++) {
        formula thickness = copies[model->layers[i].thickness.formula];
        position = formula_binary(
            &system->formulas, OP_ADD, position,
            thickness ? thickness
                      : formula_swept(&system->formulas, system->mesh.layers[i].thickness, true));
    }
    return position;
}

bool complete_hidden_states(struct system *system, const formula *copies) {
    const struct model *model = system->model;
    struct forest *forest = &system->formulas;
    for (int k = 0; k < model->state_count; k++) {
        struct state_definition *state = &system->states[k];
        if (state->kind == STATE_SERIES)
            state->rate.formula = formula_binary(
                forest, OP_SUBTRACT, input_formula(system, model->state_count + state->of),
                input_formula(system, k));
        if (state->kind == STATE_SERIES || state->kind == STATE_VELOCITY)
            state->initial.value = 0;
        if (state->kind != STATE_VELOCITY)
            continue;
        struct state_definition *position = &system->states[state->of];
        position->rate.formula = input_formula(system, k);
        position->initial.value = mesh_face(&system->mesh, position->of);
        if (!state->rate.formula)
            state->rate.formula =
                formula_binary(forest, OP_SUBTRACT, stated_position(system, copies, position->of),
                               input_formula(system, state->of));
        if (model->geometry != SLAB && position->initial.value == 0)
            return refuse(system->arena.error,
                          "%s: the centre cannot move. For a hole that opens, start it at a small "
                          "radius",
                          position->rate.origin);
    }
    return !failed(system->arena.error);
}

#include "discretize/coupled/equations.h"

#include <stddef.h>

#include "discretize/coupled/profiles.h"
#include "discretize/coupled/sums.h"
#include "discretize/narrow.h"
#include "formula/calculus.h"

formula equations_adopt(const struct equations *equations, formula root) {
    if (!(formula_variables(equations->forest, root) & OF_U))
        return root;
    return formula_substitute(equations->forest, root, VARIABLE_U, equations_field(equations, 0));
}

// A layer's first point lies just beyond its face; see fill.c.
formula equations_join(const struct equations *equations, const formula *by_layer) {
    const struct mesh *mesh = &equations->system->mesh;
    struct forest *forest = equations->forest;
    formula joined = by_layer[mesh->layer_count - 1];
    for (int i = mesh->layer_count - 2; i >= 0; i--) {
        if (by_layer[i] == by_layer[i + 1])
            continue;
        formula is_before = formula_binary(forest, OP_AT_MOST, formula_variable(forest, VARIABLE_X),
                                           equations_number(equations, mesh->layers[i + 1].left));
        joined = formula_apply(forest, OP_IF, is_before, by_layer[i], joined);
    }
    return joined;
}

formula equations_derivative(const struct equations *equations, formula root, int variable) {
    if (!(formula_variables(equations->forest, root) & variable_kinds(variable)))
        return NO_FORMULA;
    formula derivative = formula_derivative(equations->forest, root, variable);
    bool vanishes =
        formula_is(equations->forest, derivative, 0) && !equations->forest->nodes[derivative].swept;
    return vanishes ? NO_FORMULA : derivative;
}

static formula capacity_of(const struct equations *equations, const struct material *material,
                           int f) {
    struct forest *forest = equations->forest;
    formula capacity = equations_adopt(equations, material->capacity.formula);
    if (!material->latent_heat.formula)
        return capacity;
    formula u = equations_field(equations, f);
    formula low = material->melting[0].formula;
    formula high = material->melting[1].formula;
    formula melting = formula_binary(forest, OP_DIVIDE, material->latent_heat.formula,
                                     formula_binary(forest, OP_SUBTRACT, high, low));
    formula is_melting =
        formula_binary(forest, OP_MULTIPLY, formula_binary(forest, OP_AT_MOST, low, u),
                       formula_binary(forest, OP_LESS, u, high));
    return formula_binary(forest, OP_ADD, capacity,
                          formula_binary(forest, OP_MULTIPLY, is_melting, melting));
}

// `by_layer` receives each layer's own.
static formula join_key(const struct equations *equations, int f, size_t key, formula *by_layer) {
    const struct mesh *mesh = &equations->system->mesh;
    for (int i = 0; i < mesh->layer_count; i++) {
        formula own =
            ((const struct quantity *)((char *)&mesh->layers[i].materials[f] + key))->formula;
        by_layer[i] =
            own ? equations_adopt(equations, own) : formula_constant(equations->forest, 0);
    }
    return equations_join(equations, by_layer);
}

static void state_end(const struct equations *equations, int f, int side, formula *functions) {
    struct forest *forest = equations->forest;
    const struct boundary_condition *condition = &equations->system->conditions[2 * f + side];
    formula flux = equations_adopt(equations, condition->flux.formula);
    if (condition->h.formula) {
        formula gap = formula_binary(forest, OP_SUBTRACT, condition->ambient.formula,
                                     equations_field(equations, f));
        formula exchange = formula_binary(forest, OP_MULTIPLY, condition->h.formula, gap);
        flux = flux ? formula_binary(forest, OP_ADD, flux, exchange) : exchange;
    }
    functions[FUNCTION_LEFT + side] = flux;
    functions[FUNCTION_VALUE + side] = condition->value.formula;
    functions[FUNCTION_HELD + side] = condition->held.formula;
}

static void state_field(struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    const struct field_definition *field = &equations->system->coupling->model->fields[f];
    struct equation *equation = &equations->each[f];
    formula *functions = equation->functions;
    formula *by_layer = equation->sources; // The sources come last, and stay there.
    if (field->is_mobile)
        functions[FUNCTION_CONDUCTIVITY] =
            join_key(equations, f, offsetof(struct material, conductivity), by_layer);
    if (field->has_velocity)
        functions[FUNCTION_VELOCITY] =
            join_key(equations, f, offsetof(struct material, velocity), by_layer);
    for (int i = 0; field->has_enthalpy && i < mesh->layer_count; i++)
        by_layer[i] = capacity_of(equations, &mesh->layers[i].materials[f], f);
    if (field->has_enthalpy)
        functions[FUNCTION_CAPACITY] = equations_join(equations, by_layer);
    equation->sum = functions[FUNCTION_SOURCE] =
        join_key(equations, f, offsetof(struct material, source), by_layer);
    state_end(equations, f, LEFT, functions);
    state_end(equations, f, RIGHT, functions);
}

bool equations_state(struct equations *equations, struct system *system, struct arena *arena) {
    const struct coupling *coupling = system->coupling;
    *equations = (struct equations){system, &system->formulas, coupling->model->field_count,
                                    .states = coupling->model->state_count};
    for (int f = 0; f < equations->fields; f++) {
        equations->each[f].sources =
            arena_array(arena, (size_t)system->mesh.layer_count, sizeof(formula));
        if (!equations->each[f].sources)
            return false;
        state_field(equations, f);
    }
    for (int k = 0; k < equations->states; k++)
        equations->each[equations->fields + k].functions[FUNCTION_SOURCE] =
            coupling->states[k].rate.formula;
    if (system->narrow.count > 0)
        profiles_extract(equations, arena);
    if (failed(arena->error) || !sums_choose(equations, arena))
        return false;
    for (int f = 0; f < equations->fields; f++)
        for (int g = 0; g < equations->fields; g++)
            equations->each[f].sum_by[g] =
                equations_derivative(equations, equations->each[f].sum, field_variable(g));
    return !failed(arena->error);
}

bool coupling_build(struct system *system, const struct model *model,
                    const struct state_definition *states) {
    struct coupling *coupling = system->coupling = arena_array(&system->arena, 1, sizeof *coupling);
    double *multiples = arena_array(
        &system->arena, (size_t)model->field_count * (size_t)model->field_count, sizeof(double));
    if (!coupling || !multiples)
        return false;
    coupling->model = model;
    coupling->states = states;
    coupling->multiples = multiples;
    system->stencil.points = system->mesh.points;

    _Alignas(16) char buffer[16 << 10];
    struct arena arena = {NULL, system->arena.error, .buffer = buffer,
                          .buffer_bytes = sizeof buffer};
    struct equations equations;
    bool built = narrow_sources_find(system) && equations_state(&equations, system, &arena) &&
                 coupling_lay_out(&equations) && coupling_compile(&equations, &arena);
    arena_free(&arena);
    system->stencil.points = kept_size(&coupling->layout);
    system->owned = (struct span){0, system->stencil.points};
    return built;
}

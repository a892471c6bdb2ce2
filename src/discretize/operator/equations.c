#include "discretize/operator/equations.h"

#include <stddef.h>

#include "base/cache.h"
#include "discretize/narrow.h"
#include "discretize/operator/profiles.h"
#include "discretize/operator/sums.h"
#include "formula/calculus.h"
#include "formula/print.h"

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
    if (condition->outflow.formula)
        flux = formula_binary(
            forest, OP_MULTIPLY,
            formula_scale(forest, side == LEFT ? 1 : -1, functions[FUNCTION_VELOCITY]),
            equations_field(equations, f));
    functions[FUNCTION_LEFT + side] = flux;
    functions[FUNCTION_VALUE + side] = condition->value.formula;
    functions[FUNCTION_HELD + side] = condition->held.formula;
}

static void state_field(struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    const struct field_definition *field = &equations->system->model->fields[f];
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
    for (int i = 0; i < mesh->layer_count; i++)
        if (mesh->layers[i].materials[f].latent_heat.formula)
            equations->op->fields[f].melts = true;
    if (field->has_enthalpy)
        functions[FUNCTION_CAPACITY] = equations_join(equations, by_layer);
    equation->sum = functions[FUNCTION_SOURCE] =
        join_key(equations, f, offsetof(struct material, source), by_layer);
    if (!equations_change(equations, equation->sum))
        equations->system->assembly->given_sources[f] = equation->sum;
    state_end(equations, f, LEFT, functions);
    state_end(equations, f, RIGHT, functions);
}

static bool state_equations(struct equations *equations, struct arena *arena) {
    const struct system *system = equations->system;
    for (int f = 0; f < equations->fields; f++) {
        equations->each[f].sources =
            arena_array(arena, (size_t)system->mesh.layer_count, sizeof(formula));
        if (!equations->each[f].sources)
            return false;
        state_field(equations, f);
    }
    for (int k = 0; k < equations->states; k++)
        equations->each[equations->fields + k].functions[FUNCTION_SOURCE] =
            system->states[k].rate.formula;
    if (system->narrow.count > 0)
        profiles_extract(equations, arena);
    if (failed(arena->error) || !sums_choose(equations, arena))
        return false;
    for (int f = 0; f < equations->fields; f++)
        for (int n = 0; n < unknown_count(equations->op); n++)
            equations->each[f].sum_by[n] = equations_derivative(equations, equations->each[f].sum,
                                                                unknown_variable(equations->op, n));
    return !failed(arena->error);
}

// The counts, which the model alone decides.
static void count_parts(const struct system *system, struct discrete_operator *op) {
    const struct model *model = system->model;
    op->field_count = (short)model->field_count;
    op->state_count = (short)model->state_count;
    op->event_count = (short)event_count(model);
    op->probe_count = model->probe_count;
    op->watched_count =
        (short)(op->state_count + op->event_count > 0 ? model->symbols.watched_count : 0);
    for (int j = 0; j < op->watched_count; j++)
        op->watched_series[j] = model->symbols.watched[j];
    op->is_ring = model->periodic;
    op->degree = (short)system->mesh.degree;
    op->has_centre = (short)(op->degree > 1 && mesh_centre(&system->mesh) != SLAB);
    op->has_interfaces = (short)(model->periodic || model->layer_count > 1);
    op->has_joints = (short)(op->has_interfaces || op->degree > 1);
    op->is_steady = system->is_steady;
    op->until = (short)(model->until == NO_NAME ? -1 : model->until);
}

bool operator_assemble(struct system *system, bool is_for_reference) {
    int fields = system->model->field_count;
    struct discrete_operator *op = arena_array(&system->arena, 1, operator_bytes(fields));
    struct assembly *assembly = system->assembly = arena_array(&system->arena, 1, sizeof *assembly);
    double *multiples =
        arena_array(&system->arena, (size_t)fields * (size_t)fields, sizeof(double));
    if (!op || !assembly || !multiples)
        return false;
    system->op = op;
    assembly->multiples = multiples;
    count_parts(system, op);

    _Alignas(16) char buffer[4 << 10];
    struct arena arena = {NULL, system->arena.error, .buffer = buffer,
                          .buffer_bytes = sizeof buffer};
    struct equations equations = {system, &system->formulas, op, fields, .states = op->state_count};
    bool built =
        (op->degree > 1 || narrow_sources_find(system)) && state_equations(&equations, &arena);
    if (built) {
        operator_lay_out(&equations);
        operator_find_traits(&equations);
        built = operator_compile_tables(&equations, is_for_reference) &&
                operator_tabulate(&equations, &arena) && operator_compile_fused(&equations, &arena);
    }
    arena_free(&arena);
    for (int i = 0; built && i < assembly->program_count; i++)
        system->registers = (int)max64(system->registers, assembly->programs[i].registers);
    system->entries = checkpoint_size(op, system->mesh.points);
    return built;
}

uint64_t operator_signature(const struct system *system) {
    const struct assembly *assembly = system->assembly;
    uint64_t hash = cache_hash_words(0, system->op, operator_bytes(system->op->field_count));
    for (int i = 0; i < assembly->program_count; i++)
        hash = assembly->programs[i].whole_count > 0 ? program_hash(&assembly->programs[i], hash)
                                                     : hash * 3;
    return hash;
}

#include "discretize/operator/equations.h"

#include <stddef.h>

#include "base/cache.h"
#include "discretize/narrow.h"
#include "discretize/operator/frames.h"
#include "discretize/operator/profiles.h"
#include "discretize/operator/sums.h"
#include "discretize/operator/terms.h"
#include "formula/calculus.h"
#include "formula/print.h"

formula equations_adopt(const struct equations *equations, formula root) {
    const struct state_definition *states = equations->system->states;
    formula images[VARIABLE_COUNT + MAX_OTHERS];
    int variables = formula_variables(equations->forest, root);
    if (variables & OF_U)
        root =
            formula_substitute(equations->forest, root, VARIABLE_U, equations_field(equations, 0));
    if (!(variables & OF_SERIES))
        return root;
    memset(images, 0, sizeof images);
    for (int k = 0; k < equations->states; k++)
        if (states[k].kind == STATE_SERIES)
            images[series_variable(equations->fields, equations->states, states[k].of)] =
                equations_state(equations, k);
    return formula_replace(equations->forest, root, images, sizeof images / sizeof *images);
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

static bool state_equations(struct equations *equations, struct arena *arena) {
    const struct system *system = equations->system;
    equations->each =
        arena_array(arena, (size_t)unknown_count(equations->op), sizeof *equations->each);
    if (!equations->each || !frames_find(equations, arena))
        return false;
    for (int f = 0; f < equations->fields; f++) {
        equations->each[f].sources =
            arena_array(arena, (size_t)system->mesh.layer_count, sizeof(formula));
        if (!equations->each[f].sources || !state_field(equations, f))
            return false;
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
    op->measure_count = (short)model->symbols.measure_count;
    op->watched_count = (short)(op->state_count + op->event_count + op->measure_count > 0
                                    ? model->symbols.watched_count
                                    : 0);
    op->has_tallies = model_has_tallies(model);
    for (int m = 0; m < op->measure_count; m++)
        op->measure_kinds[m] = (short)model->symbols.measures[m].kind;
    for (int j = 0; j < op->watched_count; j++)
        op->watched_series[j] = model->symbols.watched[j];
    for (int k = 0; k < op->state_count; k++) {
        op->state_kinds[k] = (short)model->states[k].kind;
        op->state_of[k] = (short)model->states[k].of;
    }
    op->stage_count = (short)model->stage_count;
    op->protocol = (short)named_event_count(model);
    op->moves = model->moves;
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
    bool built = (op->degree > 1 || op->moves || narrow_sources_find(system)) &&
                 state_equations(&equations, &arena) && operator_is_determined(&equations);
    if (built) {
        operator_lay_out(&equations);
        operator_find_traits(&equations);
        built = operator_compile_tables(&equations, is_for_reference) &&
                operator_tabulate(&equations, &arena) && operator_compile_fused(&equations, &arena);
    }
    arena_free(&arena);
    for (int i = 0; built && i < assembly->program_count; i++)
        system->registers = (int)max64(system->registers, assembly->programs[i].registers);
    system->entries =
        checkpoint_size(op, system->mesh.points) + op->stage_count * recorded_cycles(system->model);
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

#include "discretize/functions.h"

#include "base/cache.h"
#include "discretize/operator/assembly.h"
#include "formula/calculus.h"
#include "formula/pieces.h"
#include "formula/print.h"

bool is_function(const struct system *system, struct quantity quantity) {
    return formula_variables(&system->formulas, quantity.formula) & (OF_U | OF_T);
}

static formula partition_of(struct forest *forest, const struct layer *layer) {
    return formula_swept(forest, layer->partition, layer->partition_is_swept);
}

static formula in_terms_of_w(struct forest *forest, formula of_u, const struct layer *layer) {
    formula u = formula_binary(forest, OP_MULTIPLY, partition_of(forest, layer),
                               formula_variable(forest, VARIABLE_U));
    return formula_substitute(forest, of_u, VARIABLE_U, u);
}

// A quantity that is constant in u and t is already in the layer's array, so its function is 1.
static formula layer_function(struct system *system, const struct layer *layer,
                              struct quantity quantity) {
    if (!is_function(system, quantity))
        return formula_constant(&system->formulas, 1);
    return in_terms_of_w(&system->formulas, quantity.formula, layer);
}

// if(x < bound, before, after), or the same with another comparison.
static formula split_at(struct forest *forest, enum operation comparison, double bound,
                        formula before, formula after) {
    formula x = formula_variable(forest, VARIABLE_X);
    formula is_before = formula_binary(forest, comparison, x, formula_constant(forest, bound));
    return formula_apply(forest, OP_IF, is_before, before, after);
}

// Its x is an interval's midpoint, which for a contact resistance is the interface.
static formula conductivity_function(struct system *system) {
    struct forest *forest = &system->formulas;
    const struct mesh *mesh = &system->mesh;
    const struct layer *layer = boundary_layer(mesh, RIGHT);
    formula one = formula_constant(forest, 1);
    formula function = layer_function(system, layer, layer->materials->conductivity);
    if (mesh->layers->resistance > 0)
        function = split_at(forest, OP_LESS, mesh_boundary(mesh, RIGHT), function, one);
    for (; layer > mesh->layers; layer--) {
        if (layer->resistance > 0)
            function = split_at(forest, OP_AT_MOST, layer->left, one, function);
        function = split_at(forest, OP_LESS, layer->left,
                            layer_function(system, layer - 1, layer[-1].materials->conductivity),
                            function);
    }
    return function;
}

static formula face_source(struct system *system, const struct layer *layer, int64_t node,
                           double share) {
    struct forest *forest = &system->formulas;
    formula x = formula_constant(forest, node_position(layer, node));
    formula source = in_terms_of_w(forest, layer->materials->source.formula, layer);
    return formula_scale(forest, share, formula_substitute(forest, source, VARIABLE_X, x));
}

// A point that two layers share takes the mean of their sources, weighted by volume.
static formula interface_source(struct system *system, const struct layer *layer) {
    const struct layer *before = layer_before(&system->mesh, layer);
    double behind = node_volume(&system->mesh, before, before->intervals);
    double ahead = node_volume(&system->mesh, layer, 0);
    return formula_binary(&system->formulas, OP_ADD,
                          face_source(system, before, before->intervals, behind / (behind + ahead)),
                          face_source(system, layer, 0, ahead / (behind + ahead)));
}

// Its x is a point's position.
formula source_function(struct system *system) {
    struct forest *forest = &system->formulas;
    const struct mesh *mesh = &system->mesh;
    formula function = NO_FORMULA;
    for (int i = mesh->layer_count - 1; i >= 0; i--) {
        const struct layer *layer = &mesh->layers[i];
        formula own = in_terms_of_w(forest, layer->materials->source.formula, layer);
        enum operation within =
            layer_shares_point(mesh, layer_after(mesh, layer)) ? OP_LESS : OP_AT_MOST;
        function = function ? split_at(forest, within, layer[1].left, own, function) : own;
        bool seamless = mesh->layer_count == 1 && !(formula_variables(forest, own) & OF_X);
        if (layer_shares_point(mesh, layer) && !seamless)
            function = split_at(forest, OP_AT_MOST, layer->left, interface_source(system, layer),
                                function);
    }
    return function;
}

static bool compile(struct system *system, formula function, int which) {
    struct forest *forest = &system->formulas;
    struct program *program = &system->programs[which];
    if (!program_compile(forest, function, formula_derivative(forest, function, VARIABLE_U),
                         program) ||
        !program_split(forest, function, system->time, program))
        return false;
    system->registers = (int)max64(system->registers, program->registers);
    return true;
}

static formula boundary_function(struct system *system, enum side side) {
    struct forest *forest = &system->formulas;
    const struct boundary_condition *condition = &system->conditions[side];
    const struct layer *layer = boundary_layer(&system->mesh, side);
    if (condition->value.formula)
        return formula_binary(forest, OP_DIVIDE, condition->value.formula,
                              partition_of(forest, layer));
    formula inflow = condition->flux.formula;
    if (condition->h.formula) {
        formula gap = formula_binary(forest, OP_SUBTRACT, condition->ambient.formula,
                                     formula_variable(forest, VARIABLE_U));
        formula exchange = formula_binary(forest, OP_MULTIPLY, condition->h.formula, gap);
        inflow = inflow ? formula_binary(forest, OP_ADD, inflow, exchange) : exchange;
    }
    return in_terms_of_w(forest, inflow, layer);
}

static double value_or_zero(const struct system *system, struct quantity quantity) {
    bool constant = quantity.formula && !is_function(system, quantity);
    return constant ? formula_value(&system->formulas, quantity.formula) : 0;
}

// Every condition gets a program, though kernels run only those that depend on u or t.
static bool build_boundary(struct system *system, enum side side) {
    const struct boundary_condition *condition = &system->conditions[side];
    if (!condition->value.formula && !condition->flux.formula && !condition->h.formula)
        return true;
    double partition = boundary_layer(&system->mesh, side)->partition;
    struct boundary *boundary = &system->stencil.boundaries[side];
    *boundary = (struct boundary){.kind = condition->value.formula ? DIRICHLET : ROBIN,
                                  .has_function = is_function(system, condition->value) ||
                                                  is_function(system, condition->flux) ||
                                                  is_function(system, condition->h) ||
                                                  is_function(system, condition->ambient),
                                  .flux = value_or_zero(system, condition->flux),
                                  .h = value_or_zero(system, condition->h) * partition,
                                  .ambient = value_or_zero(system, condition->ambient) / partition};
    system->stencil.variant |= boundary->has_function ? HAS_BOUNDARY_FUNCTION : 0;
    formula function = boundary_function(system, side);
    return compile(system, function, FUNCTION_LEFT + (int)side) &&
           (boundary->kind != DIRICHLET ||
            program_compile(&system->formulas,
                            formula_derivative(&system->formulas, function, VARIABLE_T), NO_FORMULA,
                            &system->dirichlet_rates[side]));
}

static int layer_variant(const struct system *system, const struct layer *layer) {
    const struct forest *forest = &system->formulas;
    int variant = 0;
    if (is_function(system, layer->materials->conductivity))
        variant |= HAS_CONDUCTIVITY_FUNCTION;
    if (is_function(system, layer->materials->source))
        variant |= HAS_SOURCE_FUNCTION;
    if (!formula_is(forest, layer->materials->source.formula, 0))
        variant |= HAS_SOURCE;
    bool uniform = system->mesh.geometry == SLAB && system->mesh.layer_count == 1 &&
                   layer_is_even(layer) && layer->partition == 1 && layer->resistance == 0 &&
                   !formula_variables(forest, layer->materials->capacity.formula) &&
                   !formula_variables(forest, layer->materials->conductivity.formula) &&
                   !formula_is(forest, layer->materials->conductivity.formula, 0);
    return variant || !uniform ? variant | HAS_ARRAYS : 0;
}

bool functions_build(struct system *system) {
    struct stencil *stencil = &system->stencil;
    *stencil = (struct stencil){.points = system->mesh.points, .periodic = system->mesh.periodic};
    system->entries = stencil->points;
    for (int i = 0; i < system->mesh.layer_count; i++)
        stencil->variant |= layer_variant(system, &system->mesh.layers[i]);
    if (stencil->variant & HAS_CONDUCTIVITY_FUNCTION)
        compile(system, conductivity_function(system), FUNCTION_CONDUCTIVITY);
    if (stencil->variant & HAS_SOURCE_FUNCTION)
        compile(system, source_function(system), FUNCTION_SOURCE);
    return !failed(system->arena.error) && build_boundary(system, LEFT) &&
           build_boundary(system, RIGHT);
}

bool functions_depend_on(const struct system *system, int variables) {
    for (int which = 0; which < FUNCTION_COUNT; which++)
        if (system->programs[which].variables & variables)
            return true;
    return false;
}

uint64_t functions_signature(const struct system *system) {
    const struct boundary *ends = system->stencil.boundaries;
    int parts[] = {system->stencil.variant,  ends[LEFT].kind,         ends[RIGHT].kind,
                   system->narrow.count > 0, ends[LEFT].has_function, ends[RIGHT].has_function};
    uint64_t hash = cache_hash(0, parts, sizeof parts);
    for (int which = 0; which < FUNCTION_COUNT; which++)
        hash = function_is_run(system, which) ? program_hash(&system->programs[which], hash)
                                              : hash * 3;
    return hash;
}

int function_count(const struct system *system) {
    return system->assembly ? system->assembly->program_count : FUNCTION_COUNT;
}

const struct program *function_program(const struct system *system, int which) {
    return &(system->assembly ? system->assembly->programs : system->programs)[which];
}

bool function_is_run(const struct system *system, int which) {
    if (system->assembly)
        return system->assembly->programs[which].whole_count > 0;
    return system->programs[which].count > 0 &&
           (which < FUNCTION_LEFT ||
            system->stencil.boundaries[which - FUNCTION_LEFT].has_function);
}

int functions_constants(const struct system *system, int end, double *constants) {
    int count = 0;
    for (int which = 0; which < end; which++)
        if (function_is_run(system, which))
            count += program_constants(function_program(system, which),
                                       constants ? constants + count : NULL);
    return count;
}

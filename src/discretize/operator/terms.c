#include "discretize/operator/terms.h"

#include "discretize/operator/frames.h"
#include "discretize/restate.h"

// One field in one layer.
struct part {
    struct equations *equations;
    int layer, f;
    const struct material *material;
    struct frame frame;
};

// Gives a part's formula for one term, or NO_FORMULA for none.
typedef formula term_maker(const struct part *part);

static struct part part_of(struct equations *equations, int layer, int f) {
    return (struct part){equations, layer, f, &equations->system->mesh.layers[layer].materials[f],
                         equations->frames[layer]};
}

// In a sum or a product, NO_FORMULA is zero.
static formula plus(const struct part *part, formula a, formula b) {
    return a && b ? formula_binary(part->equations->forest, OP_ADD, a, b) : a + b;
}

static formula times(const struct part *part, formula a, formula b) {
    return a && b ? formula_binary(part->equations->forest, OP_MULTIPLY, a, b) : NO_FORMULA;
}

static formula minus(const struct part *part, formula a, formula b) {
    return formula_binary(part->equations->forest, OP_SUBTRACT, a, b);
}

static formula adopted(const struct part *part, formula root) {
    return frame_adopt(part->equations, &part->frame, equations_adopt(part->equations, root));
}

static formula conductivity_of(const struct part *part) {
    formula conductivity = adopted(part, part->material->conductivity.formula);
    if (!part->frame.speed)
        return conductivity;
    return times(
        part, conductivity,
        formula_binary(part->equations->forest, OP_DIVIDE, part->frame.area, part->frame.stretch));
}

static formula velocity_of(const struct part *part) {
    return times(part, adopted(part, part->material->velocity.formula), part->frame.area);
}

static formula stored_per_volume(const struct part *part) {
    return adopted(part, material_storage(part->equations->system, part->f, part->material));
}

static formula storage_of(const struct part *part) {
    return times(part, stored_per_volume(part), part->frame.swell);
}

// What the moving mesh passes over.
static formula swept_of(const struct part *part) {
    return part->frame.speed ? times(part, times(part, stored_per_volume(part), part->frame.speed),
                                     part->frame.area)
                             : NO_FORMULA;
}

static formula flux_of(const struct part *part) {
    formula swept = swept_of(part);
    return plus(part, times(part, adopted(part, part->material->flux.formula), part->frame.area),
                swept ? formula_unary(part->equations->forest, OP_NEGATE, swept) : NO_FORMULA);
}

static formula swell_of(const struct part *part) {
    return part->frame.swell;
}

// Each layer's factor, less 1.
static formula cell_excess_of(const struct part *part) {
    formula factor = frame_cell_factor(part->equations, part->layer);
    return factor ? minus(part, factor, formula_constant(part->equations->forest, 1)) : NO_FORMULA;
}

static formula source_of(const struct part *part) {
    formula source = adopted(part, part->material->source.formula);
    bool is_none = formula_is(part->equations->forest, source, 0) && !part->material->source.swept;
    return is_none ? source : times(part, source, part->frame.swell);
}

static formula capacity_of(const struct part *part) {
    struct forest *forest = part->equations->forest;
    const struct material *material = part->material;
    formula capacity = adopted(part, material->capacity.formula);
    if (!material->latent_heat.formula)
        return capacity;
    formula u = equations_field(part->equations, part->f);
    formula low = material->melting[0].formula;
    formula high = material->melting[1].formula;
    formula is_melting = times(part, formula_binary(forest, OP_AT_MOST, low, u),
                               formula_binary(forest, OP_LESS, u, high));
    return plus(part, capacity,
                times(part, is_melting,
                      formula_binary(forest, OP_DIVIDE, material->latent_heat.formula,
                                     minus(part, high, low))));
}

// An enthalpy must rise with u. So a layer that stores nothing has u as that, and no mass.
static formula enthalpy_slope_of(const struct part *part) {
    formula capacity = capacity_of(part);
    return formula_is(part->equations->forest, capacity, 0)
               ? formula_constant(part->equations->forest, 1)
               : capacity;
}

bool joint_has_potentials(const struct mesh *mesh, int layer, int f) {
    const struct layer *after = layer_after(mesh, &mesh->layers[layer]);
    return after && (mesh->layers[layer].materials[f].potential.formula ||
                     after->materials[f].potential.formula || after->materials[f].front->formula);
}

// On one side of the interface after the part's layer. At a front it is how far u is from its value
// there. It has the area's change in it, for the sake of a resistance.
static formula potential_at(const struct part *part, int end) {
    struct system *system = part->equations->system;
    const struct layer *after = layer_after(&system->mesh, &system->mesh.layers[part->layer]);
    const struct material *ahead = after ? &after->materials[part->f] : part->material;
    if (after && ahead->front->formula)
        return minus(part, equations_field(part->equations, part->f),
                     adopted(part, ahead->front[end].formula));
    formula potential = material_potential(system, part->f, end == AHEAD ? ahead : part->material);
    return times(part, adopted(part, potential), part->frame.area);
}

static formula potential_behind(const struct part *part) {
    return potential_at(part, BEHIND);
}

static formula potential_ahead(const struct part *part) {
    return potential_at(part, AHEAD);
}

// NO_FORMULA if no layer has the term. The field's `sources` receive each layer's own.
static formula join_term(struct equations *equations, int f, term_maker *make) {
    formula *by_layer = equations->each[f].sources;
    bool is_anywhere = false;
    for (int i = 0; i < equations->system->mesh.layer_count; i++) {
        const struct part part = part_of(equations, i, f);
        formula own = make(&part);
        is_anywhere |= own != NO_FORMULA;
        by_layer[i] = own ? own : formula_constant(equations->forest, 0);
    }
    return is_anywhere ? equations_join(equations, by_layer) : NO_FORMULA;
}

static void state_end(struct equations *equations, int f, int side, formula *functions) {
    const struct part part =
        part_of(equations, side == LEFT ? 0 : equations->system->mesh.layer_count - 1, f);
    const struct boundary_condition *condition = &equations->system->conditions[2 * f + side];
    formula u = equations_field(equations, f);
    formula flux = adopted(&part, condition->flux.formula);
    if (condition->h.formula)
        flux = plus(&part, flux,
                    times(&part, adopted(&part, condition->h.formula),
                          minus(&part, adopted(&part, condition->ambient.formula), u)));
    flux = times(&part, flux, part.frame.area);
    if (condition->outflow.formula) {
        formula inward = formula_constant(equations->forest, side == LEFT ? 1 : -1);
        formula carried =
            plus(&part, times(&part, times(&part, inward, functions[FUNCTION_VELOCITY]), u),
                 times(&part, inward, functions[FUNCTION_FLUX]));
        flux = plus(&part, flux, carried);
    }
    functions[FUNCTION_LEFT + side] = flux;
    functions[FUNCTION_VALUE + side] = adopted(&part, condition->value.formula);
    functions[FUNCTION_HELD + side] = adopted(&part, condition->held.formula);
}

// One form serves all the layers, so it is the most general that any of them needs.
static enum storage_form choose_storage_form(const struct system *system, int f) {
    enum storage_form form = system->mesh.moves ? STORAGE_BY_FORMULA : STORAGE_LINEAR;
    for (int i = 0; i < system->mesh.layer_count; i++) {
        const struct material *material = &system->mesh.layers[i].materials[f];
        enum storage_form own = STORAGE_LINEAR;
        if (material->storage.formula)
            own = STORAGE_BY_FORMULA;
        else if (!capacity_is_of_own_field(system, f, material))
            own = STORAGE_BY_RATE;
        else if (material->latent_heat.formula ||
                 (formula_variables(&system->formulas, material->capacity.formula) & ~OF_X))
            own = STORAGE_ENTHALPY;
        form = own > form ? own : form;
    }
    return form;
}

static bool state_storage(struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    struct field_terms *field = &equations->op->fields[f];
    formula *functions = equations->each[f].functions;
    field->storage_form = (short)choose_storage_form(equations->system, f);
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct quantity *latent_heat = &mesh->layers[i].materials[f].latent_heat;
        if (latent_heat->formula && field->storage_form == STORAGE_BY_RATE)
            return refuse_quantity(equations->system->arena.error, latent_heat,
                                   "this cannot go with a capacity that depends on t or on other "
                                   "fields. Give both as one 'storage'");
        field->melts = (short)(field->melts || latent_heat->formula);
    }
    if (field->storage_form == STORAGE_ENTHALPY)
        functions[FUNCTION_CAPACITY] = join_term(equations, f, enthalpy_slope_of);
    else if (field->storage_form != STORAGE_LINEAR)
        functions[FUNCTION_STORAGE] = join_term(
            equations, f, field->storage_form == STORAGE_BY_RATE ? capacity_of : storage_of);
    equations->each[f].is_empty_somewhere = find_empty_capacity(equations->system, f) != NULL;
    return !failed(equations->system->arena.error);
}

static void state_flows(struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    struct equation *equation = &equations->each[f];
    formula *functions = equation->functions;
    formula conductivity = join_term(equations, f, conductivity_of);
    formula zero = formula_constant(equations->forest, 0);
    functions[FUNCTION_CONDUCTIVITY] = conductivity ? conductivity : zero;
    functions[FUNCTION_VELOCITY] = join_term(equations, f, velocity_of);
    functions[FUNCTION_FLUX] = join_term(equations, f, flux_of);
    // Such a flux is limited together with the velocity.
    if (!functions[FUNCTION_VELOCITY] && mesh->degree == 1 &&
        formula_uses(equations->forest, functions[FUNCTION_FLUX], field_variable(f)))
        functions[FUNCTION_VELOCITY] = zero;
    if (mesh->moves)
        equation->swept = join_term(equations, f, swept_of);
    bool has_potentials = false;
    for (int i = 0; i < mesh->layer_count; i++)
        has_potentials |= joint_has_potentials(mesh, i, f);
    if (!has_potentials)
        return;
    functions[FUNCTION_POTENTIAL + BEHIND] = join_term(equations, f, potential_behind);
    functions[FUNCTION_POTENTIAL + AHEAD] = join_term(equations, f, potential_ahead);
}

static void state_volumes(struct equations *equations) {
    formula excess = join_term(equations, 0, cell_excess_of);
    equations->swell = join_term(equations, 0, swell_of);
    if (!excess)
        return;
    equations->cell_factor =
        formula_binary(equations->forest, OP_ADD, formula_constant(equations->forest, 1), excess);
    equations->op->profile_count = CELL_MOMENTS;
}

bool state_field(struct equations *equations, int f) {
    const struct system *system = equations->system;
    struct equation *equation = &equations->each[f];
    if (!state_storage(equations, f))
        return false;
    // Even an immobile field crosses the cells of a mesh that moves.
    equations->op->fields[f].is_mobile =
        (short)(system->model->fields[f].is_mobile || system->mesh.moves);
    if (equations->op->fields[f].is_mobile)
        state_flows(equations, f);
    if (system->mesh.moves && f == 0)
        state_volumes(equations);
    // The sources come last, so that those of the layers stay.
    equation->sum = equation->functions[FUNCTION_SOURCE] = join_term(equations, f, source_of);
    if (!equations_change(equations, equation->sum) &&
        equations->op->fields[f].storage_form != STORAGE_BY_RATE)
        system->assembly->given_sources[f] = equation->sum;
    state_end(equations, f, LEFT, equation->functions);
    state_end(equations, f, RIGHT, equation->functions);
    return true;
}

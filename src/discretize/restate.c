#include "discretize/restate.h"

#include "formula/calculus.h"
#include "formula/inverse.h"
#include "formula/linearity.h"
#include "numerics/quadrature.h"

static formula field_formula(struct system *system, int field) {
    int variable = own_variable(system->model, field);
    return formula_input(&system->formulas, variable, variable == VARIABLE_U ? OF_U : OF_FIELD);
}

static formula combine(struct system *system, formula a, enum operation operation, formula b) {
    return formula_binary(&system->formulas, operation, a, b);
}

// `named` gives the place in the config. NO_FORMULA makes the quantity absent.
static struct quantity quantity_of(const struct system *system, formula root,
                                   struct quantity named) {
    named.formula = root;
    named.value = formula_value(&system->formulas, root);
    return named;
}

static void add_term(struct system *system, struct quantity *sum, formula term,
                     const struct quantity *home) {
    bool is_swept = sum->swept || home->swept;
    if (term)
        *sum = sum->formula ? quantity_of(system, combine(system, sum->formula, OP_ADD, term), *sum)
                            : quantity_of(system, term, *home);
    sum->swept = is_swept;
}

static bool stores_nothing(const struct system *system, const struct material *material) {
    return !material->storage.formula &&
           formula_is(&system->formulas, material->capacity.formula, 0);
}

static bool is_negative_number(const struct system *system, formula root) {
    return !formula_variables(&system->formulas, root) &&
           formula_value(&system->formulas, root) < 0;
}

static bool restate_storage(struct system *system, int field, struct material *material) {
    struct forest *forest = &system->formulas;
    int own = own_variable(system->model, field);
    struct quantity storage = material->storage;
    struct linear_parts parts;
    storage.formula = formula_mirror_roots(forest, storage.formula, own);
    material->capacity =
        quantity_of(system, formula_derivative(forest, storage.formula, own), storage);
    if (is_negative_number(system, material->capacity.formula))
        return refuse_quantity(system->arena.error, &storage,
                               "this falls as %s rises, and then nothing is stable. Check its sign",
                               system->model->fields[field].name);
    if (formula_split(forest, storage.formula, own, &parts) &&
        (!parts.rest || formula_is(forest, parts.rest, 0)) &&
        !(formula_variables(forest, parts.factor) & ~OF_X))
        storage.formula = NO_FORMULA;
    material->storage = storage;
    return true;
}

// Beside another field's gradient, or with nothing stored, either sign of the own gradient's factor
// may be right. Then it is no conductivity, which cannot be negative.
static bool restate_flux(struct system *system, int field, struct material *material) {
    struct forest *forest = &system->formulas;
    const struct quantity flux = material->flux;
    struct linear_parts parts;
    if (!stores_nothing(system, material) &&
        formula_split(forest, flux.formula, gradient_variable(system->mesh.field_count, field),
                      &parts) &&
        parts.factor && !(formula_variables(forest, parts.rest) & OF_GRADIENT)) {
        add_term(system, &material->conductivity, formula_unary(forest, OP_NEGATE, parts.factor),
                 &flux);
        material->flux = quantity_of(system, parts.rest, flux);
        if (is_negative_number(system, material->conductivity.formula))
            return refuse_quantity(
                system->arena.error, &flux,
                "this drives %s up its own gradient, and then nothing is stable. "
                "Check its sign, as in 'flux = -D * grad(%s)'",
                system->model->fields[field].name, system->model->fields[field].name);
    }
    if (material->flux.formula &&
        !formula_uses(forest, material->flux.formula,
                      gradient_variable(system->mesh.field_count, field)) &&
        formula_split(forest, material->flux.formula, own_variable(system->model, field), &parts)) {
        add_term(system, &material->velocity, parts.factor, &flux);
        material->flux = quantity_of(system, parts.rest, flux);
    }
    return true;
}

static bool restate_contact(struct system *system, int field, struct material *material) {
    struct quantity *partition = &material->partition;
    formula potential = material->potential.formula;
    int own = own_variable(system->model, field);
    if (potential &&
        (!formula_uses(&system->formulas, potential, own) ||
         is_negative_number(system, formula_derivative(&system->formulas, potential, own))))
        return refuse_quantity(system->arena.error, &material->potential,
                               "a potential must rise with its field, as %s / K does. Use %s in "
                               "it, and check its sign",
                               system->model->fields[field].name,
                               system->model->fields[field].name);
    if (!formula_variables(&system->formulas, partition->formula))
        return quantity_is_positive(partition, system->arena.error);
    material->potential = quantity_of(
        system, combine(system, field_formula(system, field), OP_DIVIDE, partition->formula),
        *partition);
    *partition = (struct quantity){.value = 1};
    return true;
}

bool restate_material(struct system *system, int field, struct material *material) {
    if (material->storage.formula && !restate_storage(system, field, material))
        return false;
    if (material->flux.formula && !restate_flux(system, field, material))
        return false;
    return restate_contact(system, field, material);
}

// With a potential the exchange is no longer linear in u, and becomes a part of the flux.
static bool restate_end_by_potential(struct system *system, int field,
                                     const struct material *inside,
                                     struct boundary_condition *end) {
    struct forest *forest = &system->formulas;
    formula outside = end->partition.formula;
    if (end->h.formula) {
        formula own =
            combine(system, outside, OP_MULTIPLY, material_potential(system, field, inside));
        formula gap = combine(system, end->ambient.formula, OP_SUBTRACT, own);
        add_term(system, &end->flux, combine(system, end->h.formula, OP_MULTIPLY, gap), &end->h);
        end->h = end->ambient = (struct quantity){.formula = NO_FORMULA};
    }
    if (!end->value.formula)
        return true;
    formula value =
        formula_inverse(forest, inside->potential.formula, own_variable(system->model, field),
                        combine(system, end->value.formula, OP_DIVIDE, outside))
            .value;
    if (!value || (formula_variables(forest, value) & OF_PLACE))
        return refuse_quantity(system->arena.error, &end->partition,
                               "%s cannot be solved for %s at this end. Remove this and give that "
                               "as the value, or use h and ambient",
                               inside->potential.origin, system->model->fields[field].name);
    end->value = quantity_of(system, value, end->value);
    return true;
}

bool restate_end(struct system *system, int field, enum side side) {
    struct boundary_condition *end = &system->conditions[2 * field + (int)side];
    const struct material *inside = &boundary_layer(&system->mesh, side)->materials[field];
    if (!end->partition.formula)
        return true;
    if (!formula_variables(&system->formulas, end->partition.formula) &&
        !quantity_is_positive(&end->partition, system->arena.error))
        return false;
    if (inside->potential.formula)
        return restate_end_by_potential(system, field, inside, end);
    formula own = inside->partition.formula ? inside->partition.formula
                                            : formula_constant(&system->formulas, 1);
    formula ratio = combine(system, own, OP_DIVIDE, end->partition.formula);
    struct quantity *keys[] = {&end->value, &end->ambient, &end->h, NULL};
    for (size_t i = 0; keys[i]; i++) {
        if (!keys[i]->formula)
            continue;
        *keys[i] = quantity_of(
            system,
            combine(system, keys[i]->formula, keys[i] == &end->h ? OP_DIVIDE : OP_MULTIPLY, ratio),
            *keys[i]);
        keys[i]->swept |= end->partition.swept || inside->partition.swept;
    }
    return true;
}

static formula latent_part(struct system *system, const struct material *material, formula u) {
    struct forest *forest = &system->formulas;
    formula low = material->melting[0].formula;
    formula part = combine(system, combine(system, u, OP_SUBTRACT, low), OP_DIVIDE,
                           combine(system, material->melting[1].formula, OP_SUBTRACT, low));
    return combine(system, combine(system, part, OP_MAX, formula_constant(forest, 0)), OP_MIN,
                   formula_constant(forest, 1));
}

// Gauss's rule gives the integral of a polynomial from 0 to u exactly.
static formula integral_of_capacity(struct system *system, int field, formula capacity) {
    struct forest *forest = &system->formulas;
    int own = own_variable(system->model, field);
    formula u = field_formula(system, field);
    if (!formula_uses(forest, capacity, own))
        return combine(system, capacity, OP_MULTIPLY, u);
    formula mean = formula_constant(forest, 0);
    for (int n = -GAUSS_POINTS / 2; n <= GAUSS_POINTS / 2; n++) {
        formula at = formula_scale(forest, 0.5 + 0.5 * gauss_point(n).place, u);
        mean = combine(system, mean, OP_ADD,
                       formula_scale(forest, 0.5 * gauss_point(n).weight,
                                     formula_substitute(forest, capacity, own, at)));
    }
    return combine(system, mean, OP_MULTIPLY, u);
}

bool capacity_is_of_own_field(const struct system *system, int field,
                              const struct material *material) {
    const struct forest *forest = &system->formulas;
    formula capacity = material->capacity.formula;
    bool is_own = !(formula_variables(forest, capacity) & ~(OF_X | OF_U | OF_FIELD));
    for (int g = 0; is_own && g < system->mesh.field_count; g++)
        is_own = g == field || !formula_uses(forest, capacity, own_variable(system->model, g));
    return is_own;
}

formula material_storage(struct system *system, int field, const struct material *material) {
    struct forest *forest = &system->formulas;
    formula u = field_formula(system, field);
    if (material->storage.formula)
        return material->storage.formula;
    if (!capacity_is_of_own_field(system, field, material) ||
        formula_degree(forest, material->capacity.formula) >= 2 * GAUSS_POINTS) {
        refuse_quantity(system->arena.error, &material->capacity,
                        "%s, so diff1d must know what is conserved. Give that as 'storage' in "
                        "place of this",
                        system->mesh.moves ? "a face moves" : "another layer has a storage");
        return NO_FORMULA;
    }
    formula storage = integral_of_capacity(system, field, material->capacity.formula);
    if (!material->latent_heat.formula)
        return storage;
    formula molten = combine(system, latent_part(system, material, u), OP_SUBTRACT,
                             latent_part(system, material, formula_constant(forest, 0)));
    return combine(system, storage, OP_ADD,
                   combine(system, material->latent_heat.formula, OP_MULTIPLY, molten));
}

// A square would fall again below 0, and a root has no value there. Those are mirrored.
formula material_potential(struct system *system, int field, const struct material *material) {
    struct forest *forest = &system->formulas;
    int own = own_variable(system->model, field);
    formula u = field_formula(system, field);
    formula potential = material->potential.formula;
    formula zero = formula_constant(forest, 0);
    if (!potential)
        return material->partition.formula
                   ? combine(system, u, OP_DIVIDE, material->partition.formula)
                   : u;
    if (!formula_inverse(forest, potential, own, zero).is_of_power)
        return potential;
    formula mirrored =
        combine(system, formula_scale(forest, 2, formula_substitute(forest, potential, own, zero)),
                OP_SUBTRACT,
                formula_substitute(forest, potential, own, formula_unary(forest, OP_NEGATE, u)));
    return formula_apply(forest, OP_IF, combine(system, u, OP_LESS, zero), mirrored, potential);
}

// A formula of x is tried at the points of up to so many intervals of each layer.
static bool vanishes_somewhere(struct system *system, const struct layer *layer, formula capacity) {
    enum { MOST_SAMPLES = 1024 };
    struct program program;
    if (formula_variables(&system->formulas, capacity) != OF_X)
        return formula_is(&system->formulas, capacity, 0);
    int64_t count = min64(layer->intervals, MOST_SAMPLES);
    bool is_compiled = program_compile(&system->formulas, capacity, NO_FORMULA, &program);
    for (int64_t i = 0; is_compiled && i <= count; i++)
        if (program_value(&program, node_position(layer, i * (layer->intervals / count)), 0, 0) ==
            0)
            return true;
    return is_compiled && program_value(&program, layer->left + layer->thickness, 0, 0) == 0;
}

const struct quantity *find_empty_capacity(struct system *system, int field) {
    const struct mesh *mesh = &system->mesh;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++)
        if (vanishes_somewhere(system, layer, layer->materials[field].capacity.formula))
            return &layer->materials[field].capacity;
    return NULL;
}

bool field_is_advected(const struct system *system, int field) {
    bool is_advected = false;
    for (int i = 0; i < system->mesh.layer_count; i++) {
        const struct material *material = &system->mesh.layers[i].materials[field];
        is_advected |=
            material->velocity.formula || formula_uses(&system->formulas, material->flux.formula,
                                                       own_variable(system->model, field));
    }
    return is_advected;
}

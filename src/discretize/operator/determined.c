// Refuses equations whose form shows that they cannot fix their unknowns. What only the numbers
// show is met by the first solve; see diagnostics/failure.c.
#include "discretize/operator/assembly.h"
#include "discretize/operator/equations.h"
#include "discretize/restate.h"
#include "formula/calculus.h"

// Whether an unknown's equation changes with a variable.
static bool depends_on(const struct equations *equations, int unknown, int variable) {
    for (int which = 0; which < FUNCTION_BALANCE; which++)
        if (equations_derivative(equations, equations->each[unknown].functions[which], variable))
            return true;
    return false;
}

static bool is_used_anywhere(const struct equations *equations, int variable) {
    for (int n = 0; n < unknown_count(equations->op); n++)
        if (depends_on(equations, n, variable))
            return true;
    return false;
}

// A state's equation that uses one of the field's series may fix its level too.
static bool is_watched(const struct equations *equations, int f) {
    const struct discrete_operator *op = equations->op;
    for (int j = 0; j < op->watched_count; j++)
        if (op->watched_series[j] / series_per_field(op->probe_count) == f &&
            is_used_anywhere(equations, series_variable(op->field_count, op->state_count, j)))
            return true;
    return false;
}

static bool has_level(const struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    const formula *functions = equations->each[f].functions;
    for (int i = 0; i < mesh->layer_count; i++) {
        const struct material *material = &mesh->layers[i].materials[f];
        if (!formula_is(equations->forest, material->capacity.formula, 0) ||
            material->latent_heat.formula || material->front->formula)
            return true;
    }
    if (functions[FUNCTION_VALUE + LEFT] || functions[FUNCTION_VALUE + RIGHT] ||
        is_watched(equations, f))
        return true;
    // Flows alone only pass the field on, however they depend on it.
    for (int which = FUNCTION_SOURCE; which <= FUNCTION_RIGHT; which++)
        if (equations_derivative(equations, functions[which], field_variable(f)))
            return true;
    for (int n = 0; n < equations->fields; n++)
        if (n != f && depends_on(equations, n, field_variable(f)))
            return true;
    return false;
}

static bool check_level(const struct equations *equations, int f) {
    const struct system *system = equations->system;
    const char *name = system->model->fields[f].name;
    return !equations->each[f].is_empty_somewhere || has_level(equations, f) ||
           refuse_quantity(system->arena.error, &system->mesh.layers->materials[f].capacity,
                           "%s stores nothing, and nothing fixes its level. Give %sit a source "
                           "that depends on %s",
                           name,
                           system->model->fields[f].is_mobile && !system->model->periodic
                               ? "one of its ends a value or an h, or "
                               : "",
                           name);
}

// An equation need not hold its own state, if that acts on something which it does hold.
static bool check_equation(const struct equations *equations, int k) {
    const struct state_definition *state = &equations->system->states[k];
    return state->kind != STATE_BY_EQUATION ||
           ((formula_variables(equations->forest, state->rate.formula) & OF_OTHERS) &&
            is_used_anywhere(equations, state_variable(equations->fields, k))) ||
           refuse_quantity(equations->system->arena.error, &state->rate,
                           "this does not determine %s, since no value of %s changes it. Use %s in "
                           "it, as in 'equation = %s - mean'",
                           state->name, state->name, state->name, state->name);
}

// What one side of a front stores at the start, or NaN if that depends on other unknowns.
static double stored_beside(const struct equations *equations, const struct layer *layer, int f,
                            int side) {
    struct system *system = equations->system;
    struct forest *forest = equations->forest;
    formula storage = material_storage(system, f, &layer[side - 1].materials[f]);
    storage = formula_substitute(forest, storage, own_variable(system->model, f),
                                 layer->materials[f].front[side].formula);
    const formula start[VARIABLE_COUNT] = {[VARIABLE_X] = formula_constant(forest, layer->left),
                                           [VARIABLE_T] =
                                               formula_constant(forest, system->time.low)};
    storage = formula_replace(forest, storage, start, VARIABLE_COUNT);
    return formula_variables(forest, storage) ? NAN : formula_value(forest, storage);
}

static bool check_front(const struct equations *equations, const struct layer *layer, int f) {
    const struct quantity *front = layer->materials[f].front;
    if (!front->formula)
        return true;
    if (!material_is_mobile(&layer[-1].materials[f]) || !material_is_mobile(&layer->materials[f]))
        return refuse_quantity(equations->system->arena.error, front,
                               "the field is immobile on one side of this front. Give it a "
                               "diffusivity there, which may be 0");
    double left = stored_beside(equations, layer, f, LEFT);
    double right = stored_beside(equations, layer, f, RIGHT);
    return !(fabs(left - right) <= rounding_margin(left, right)) ||
           refuse_quantity(equations->system->arena.error, front,
                           "both sides store %g there, so no balance moves this front. Give two "
                           "different values, or add the latent heat to one layer's storage, as in "
                           "'storage = c * u + L'",
                           left);
}

bool operator_is_determined(const struct equations *equations) {
    const struct mesh *mesh = &equations->system->mesh;
    for (int f = 0; f < equations->fields; f++) {
        if (!check_level(equations, f))
            return false;
        for (int i = 1; i < mesh->layer_count; i++)
            if (!check_front(equations, &mesh->layers[i], f))
                return false;
    }
    for (int k = 0; k < equations->states; k++)
        if (!check_equation(equations, k))
            return false;
    return true;
}

#include "discretize/coupled/profiles.h"

#include <stdlib.h>

#include "formula/calculus.h"
#include "numerics/physics.h"

// Whether the mean of a node over a cell follows from the means of its operands.
static bool keeps_means(const struct forest *forest, const struct node *node) {
    bool first_of_x = formula_variables(forest, node->operands[0]) & OF_X;
    bool second_of_x = formula_variables(forest, node->operands[1]) & OF_X;
    enum operation operation = node->operation;
    return operation == OP_ADD || operation == OP_SUBTRACT || operation == OP_NEGATE ||
           (operation == OP_MULTIPLY && !(first_of_x && second_of_x)) ||
           (operation == OP_DIVIDE && !second_of_x) || (operation == OP_IF && !first_of_x);
}

static bool is_linear_in_profiles(const struct forest *forest, formula root) {
    bool *reached = formula_reach(forest, root);
    bool is_linear = reached != NULL;
    for (formula at = 1; is_linear && at <= root; at++) {
        const struct node *node = &forest->nodes[at];
        is_linear = !reached[at] || !(node->variables & OF_X) || node->variables == OF_X ||
                    keeps_means(forest, node);
    }
    free(reached);
    return is_linear;
}

static formula stand_in(void *context, formula profile) {
    struct system *system = context;
    struct coupling *coupling = system->coupling;
    int number = part_number(coupling->profiles, &coupling->profile_count, MAX_PROFILES, profile);
    return number < 0 ? NO_FORMULA
                      : formula_input(&system->formulas, profile_variable(number), OF_GRADIENT);
}

void profiles_extract(struct equations *equations, struct arena *arena) {
    struct system *system = equations->system;
    int layers = system->mesh.layer_count;
    formula *sources =
        arena_array(arena, (size_t)equations->fields * (size_t)layers, sizeof(formula));
    for (int i = 0; sources && i < equations->fields * layers; i++) {
        formula source = equations->each[i / layers].sources[i % layers];
        sources[i] = formula_abstract(equations->forest, source, OF_X, stand_in, system);
        if (!is_linear_in_profiles(equations->forest, source) ||
            (formula_variables(equations->forest, sources[i]) & OF_X)) {
            system->coupling->profile_count = 0;
            return;
        }
    }
    for (int f = 0; sources && f < equations->fields; f++) {
        equations->each[f].sources = sources + (ptrdiff_t)f * layers;
        equations->each[f].sum = equations_join(equations, equations->each[f].sources);
    }
}

bool profiles_fill(struct system *system) {
    const struct coupling *coupling = system->coupling;
    const struct coupled_layout *layout = &coupling->layout;
    struct program programs[FUNCTION_SOURCE + 1];
    for (int n = 0; n < coupling->profile_count; n++) {
        double *values = coupling->given + layout->profiles + (ptrdiff_t)n * layout->pitch;
        if (!program_compile(&system->formulas, coupling->profiles[n], NO_FORMULA,
                             &programs[FUNCTION_SOURCE]))
            return false;
        for (int i = 0; i < round_up(layout->points, WIDEST_PACK); i++)
            values[i] = program_value(&programs[FUNCTION_SOURCE],
                                      coupling->given[layout->position + i], 0, 0);
        for (int i = 0; i < system->narrow.count; i++) {
            const struct narrow_cell *cell = &system->narrow.list[i];
            values[cell->point] =
                refine_source(&(struct functions){programs, .narrow = &system->narrow},
                              (struct term){0}, cell->x, 0, 0)
                    .value;
        }
    }
    return true;
}

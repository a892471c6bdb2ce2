#include "discretize/operator/profiles.h"

#include <stdlib.h>

#include "formula/calculus.h"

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
    const struct equations *equations = context;
    int count = equations->op->profile_count;
    int number = part_number(equations->system->assembly->profiles, &count, MAX_PROFILES, profile);
    equations->op->profile_count = (short)count;
    return number < 0 ? NO_FORMULA
                      : formula_input(equations->forest, profile_variable(number), OF_GRADIENT);
}

void profiles_extract(struct equations *equations, struct arena *arena) {
    const struct system *system = equations->system;
    int layers = system->mesh.layer_count;
    formula *sources =
        arena_array(arena, (size_t)equations->fields * (size_t)layers, sizeof(formula));
    for (int i = 0; sources && i < equations->fields * layers; i++) {
        formula source = sources[i] = equations->each[i / layers].sources[i % layers];
        if (system->assembly->given_sources[i / layers])
            continue;
        sources[i] = formula_abstract(equations->forest, source, OF_X, stand_in, equations);
        if (!is_linear_in_profiles(equations->forest, source) ||
            (formula_variables(equations->forest, sources[i]) & OF_X)) {
            equations->op->profile_count = 0;
            return;
        }
    }
    for (int f = 0; sources && f < equations->fields; f++) {
        equations->each[f].sources = sources + (ptrdiff_t)f * layers;
        equations->each[f].sum = equations_join(equations, equations->each[f].sources);
    }
}

formula profiles_restore(const struct equations *equations, formula root) {
    for (int n = 0; !equations->op->moves && n < equations->op->profile_count; n++)
        root = formula_substitute(equations->forest, root, profile_variable(n),
                                  equations->system->assembly->profiles[n]);
    return root;
}

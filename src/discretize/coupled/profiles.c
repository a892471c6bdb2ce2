#include "discretize/coupled/profiles.h"

#include <stdlib.h>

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

// NO_FORMULA if there are too many.
static formula stand_in(const struct equations *equations, formula profile, int *count) {
    formula *profiles = equations->system->coupling->profiles;
    int number = 0;
    while (number < *count && profiles[number] != profile)
        number++;
    if (number == MAX_PROFILES)
        return NO_FORMULA;
    profiles[number] = profile;
    *count += number == *count;
    return formula_input(equations->forest, profile_variable(number), OF_GRADIENT);
}

// NO_FORMULA if the source is not linear in its profiles.
static formula without_profiles(const struct equations *equations, formula root, int *count,
                                struct arena *arena) {
    struct forest *forest = equations->forest;
    bool *reached = formula_reach(forest, root);
    formula *copies = arena_array(arena, (size_t)root + 1, sizeof *copies);
    bool is_linear = reached && copies;
    for (formula at = 1; is_linear && at <= root; at++) {
        struct node node = forest->nodes[at];
        copies[at] = at;
        if (!reached[at] || !(node.variables & OF_X) || (node.variables == OF_X && at < root))
            continue;
        if (node.variables == OF_X) {
            copies[at] = stand_in(equations, at, count);
            continue;
        }
        is_linear = keeps_means(forest, &node);
        formula operands[3];
        for (int i = 0; is_linear && i < 3; i++) {
            bool is_profile = formula_variables(forest, node.operands[i]) == OF_X;
            operands[i] = is_profile ? stand_in(equations, node.operands[i], count)
                                     : copies[node.operands[i]];
            is_linear = operands[i] || !is_profile;
        }
        if (is_linear)
            copies[at] =
                formula_apply(forest, node.operation, operands[0], operands[1], operands[2]);
    }
    free(reached);
    return is_linear ? copies[root] : NO_FORMULA;
}

void profiles_extract(struct equations *equations, struct arena *arena) {
    int layers = equations->system->mesh.layer_count;
    int count = 0;
    formula *sources =
        arena_array(arena, (size_t)equations->fields * (size_t)layers, sizeof(formula));
    for (int i = 0; sources && i < equations->fields * layers; i++) {
        sources[i] = without_profiles(equations, equations->each[i / layers].sources[i % layers],
                                      &count, arena);
        if (!sources[i])
            return;
    }
    for (int f = 0; sources && f < equations->fields; f++) {
        equations->each[f].sources = sources + (ptrdiff_t)f * layers;
        equations->each[f].sum = equations_join(equations, equations->each[f].sources);
    }
    equations->system->coupling->profile_count = count;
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

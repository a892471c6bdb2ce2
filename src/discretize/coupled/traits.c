// What the kernel must know of the equations' form: whether they are linear, what their Jacobian
// depends on, and which states are under a root.
#include "discretize/coupled/equations.h"
#include "formula/calculus.h"

static void judge_jacobian(const struct equations *equations, struct coupled_layout *layout) {
    const struct forest *forest = equations->forest;
    int variables = 0; // Of the Jacobian.
    layout->is_linear = layout->state_count == 0;
    for (int k = 0; k < layout->state_count; k++)
        layout->may_branch |= !formula_is_linear(
            forest, equations->each[layout->field_count + k].functions[FUNCTION_SOURCE], OF_OTHERS);
    for (int f = 0; f < layout->field_count; f++) {
        const struct equation *equation = &equations->each[f];
        formula terms[] = {equation->sum, equation->functions[FUNCTION_LEFT],
                           equation->functions[FUNCTION_RIGHT]};
        for (int i = 0; i < 3; i++) {
            layout->is_linear &= formula_is_linear(forest, terms[i], OF_FIELD);
            layout->may_branch |= !formula_is_linear(forest, terms[i], OF_FIELD | OF_STATE);
            for (int g = 0; layout->on_time && g < layout->field_count; g++)
                variables |= formula_variables(
                    forest, i == 0 ? equation->sum_by[g]
                                   : equations_derivative(equations, terms[i], field_variable(g)));
        }
        variables |= formula_variables(forest, equation->functions[FUNCTION_CONDUCTIVITY]) |
                     formula_variables(forest, equation->functions[FUNCTION_VELOCITY]);
        layout->is_linear &= !layout->fields[f].gradient && !layout->fields[f].enthalpy;
    }
    layout->is_linear &= !(variables & OF_OTHERS);
    layout->jacobian_on_time = (variables & OF_T) != 0;
}

// The states of which a formula is a positive multiple, as bits.
static int factor_states(const struct equations *equations, const struct coupled_layout *layout,
                         formula root) {
    const struct node *node = &equations->forest->nodes[root];
    int k = node->index - state_variable(layout->field_count, 0);
    if (node->operation == OP_VARIABLE)
        return node->variables == OF_STATE && k >= 0 && k < layout->state_count ? 1 << k : 0;
    int states = 0;
    int factors = node->operation == OP_MULTIPLY ? 2 : node->operation == OP_DIVIDE;
    for (int i = 0; i < factors; i++) {
        const struct node *other = &equations->forest->nodes[node->operands[!i]];
        if (other->variables ? !(other->variables & OF_STATE) : other->value > 0)
            states |= factor_states(equations, layout, node->operands[i]);
    }
    return states;
}

static void find_rooted_states(const struct equations *equations, struct coupled_layout *layout) {
    for (int i = 1; layout->state_count > 0 && i < equations->forest->node_count; i++) {
        const struct node *node = &equations->forest->nodes[i];
        const struct node *exponent = &equations->forest->nodes[node->operands[1]];
        bool is_power = node->operation == OP_POWER || node->operation == OP_SWEPT_POWER;
        bool is_root = node->operation == OP_SQRT ||
                       (is_power && !exponent->variables && exponent->value > 0 &&
                        !is_whole_exponent(exponent->value));
        if (!is_root || !(node->variables & OF_STATE))
            continue;
        double degree = is_power ? fmin(ceil(1 / exponent->value), 20) : 2;
        layout->root_degree = (int)fmax(layout->root_degree, degree);
        layout->rooted_states |= factor_states(equations, layout, node->operands[0]);
    }
}

void coupling_find_traits(const struct equations *equations) {
    struct coupled_layout *layout = &equations->system->coupling->layout;
    for (int n = 0; n < equations->fields + equations->states; n++)
        for (int which = 0; which < COUPLED_FUNCTIONS; which++)
            layout->on_time |=
                (formula_variables(equations->forest, equations->each[n].functions[which]) &
                 OF_T) != 0;
    find_rooted_states(equations, layout);
    judge_jacobian(equations, layout);
}

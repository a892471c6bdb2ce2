// What the solver must know of the equations' form: whether they are linear, what depends on time,
// and which states are under a root.
#include "discretize/operator/decay.h"
#include "discretize/operator/equations.h"
#include "discretize/operator/frames.h"
#include "formula/calculus.h"
#include "formula/linearity.h"

static int variables_in(const struct equations *equations, int unknown, int which) {
    return formula_variables(equations->forest, equations->each[unknown].functions[which]);
}

static void judge_time(const struct equations *equations, struct discrete_operator *op) {
    for (int n = 0; n < unknown_count(op); n++)
        for (int which = 0; which < FUNCTION_BALANCE; which++) {
            int variables = variables_in(equations, n, which);
            if (variables & OF_T)
                op->on_time = true;
            if ((variables & OF_T) && n < op->field_count && !is_at_end(which))
                op->interior_on_time = true;
            if ((variables & OF_OTHERS) && is_at_end(which))
                op->ends_vary = true;
            if (which >= FUNCTION_HELD ? equations->each[n].functions[which] != NO_FORMULA
                                       : which >= FUNCTION_VALUE && variables)
                op->ends_switch = true;
        }
}

// Otherwise a stable solution may have negative ones: an equation with no storage has no natural
// sign, and a gradient in a flux or a source leaves the diagonal small.
static bool pivots_show_growth(const struct equations *equations) {
    const struct discrete_operator *op = equations->op;
    bool shows = !op->moves && !op->has_point_gradients;
    for (int k = 0; k < op->state_count; k++)
        shows &= op->state_kinds[k] != STATE_BY_EQUATION;
    for (int f = 0; f < op->field_count; f++)
        shows &= !equations->each[f].is_empty_somewhere &&
                 !(variables_in(equations, f, FUNCTION_FLUX) & OF_GRADIENT);
    return shows;
}

static void judge_jacobian(const struct equations *equations, struct discrete_operator *op) {
    const struct forest *forest = equations->forest;
    int variables = 0; // Of the derivatives of the sources and the fluxes.
    int of_flows = 0;
    bool is_linear = op->state_count == 0;
    bool may_branch = false;
    for (int k = 0; k < op->state_count; k++)
        may_branch |= !formula_is_linear(
            forest, equations->each[op->field_count + k].functions[FUNCTION_SOURCE], OF_OTHERS);
    for (int f = 0; f < op->field_count; f++) {
        const struct equation *equation = &equations->each[f];
        formula terms[] = {equation->sum, equation->functions[FUNCTION_LEFT],
                           equation->functions[FUNCTION_RIGHT]};
        for (int i = 0; i < 3; i++) {
            is_linear &= formula_is_linear(forest, terms[i], OF_FIELD);
            may_branch |= !formula_is_linear(forest, terms[i], OF_FIELD | OF_STATE);
            for (int g = 0; op->on_time && g < op->field_count; g++)
                variables |= formula_variables(
                    forest, i == 0 ? equation->sum_by[g]
                                   : equations_derivative(equations, terms[i], field_variable(g)));
        }
        formula flux = equation->functions[FUNCTION_FLUX];
        is_linear &= formula_is_linear(forest, flux, OF_OTHERS) &&
                     formula_is_linear(forest, equation->sum, OF_OTHERS);
        variables |=
            (formula_variables(forest, flux) & OF_OTHERS) || op->has_point_gradients
                ? formula_variables(forest, flux) | formula_variables(forest, equation->sum)
                : 0;
        of_flows |= variables_in(equations, f, FUNCTION_CONDUCTIVITY) |
                    variables_in(equations, f, FUNCTION_VELOCITY);
        is_linear &= !op->fields[f].gradient && !op->fields[f].enthalpy;
    }
    op->is_linear = (short)(is_linear && !(of_flows & OF_OTHERS) && !op->is_constrained);
    op->may_branch = (short)(may_branch && pivots_show_growth(equations));
    op->jacobian_on_time = (short)(((variables | of_flows) & OF_T) != 0);
}

// Whether nothing happens but diffusion, between ends whose numbers never change.
static bool only_diffuses(const struct equations *equations, const struct discrete_operator *op) {
    bool is_plain = unknown_count(op) == 1 && !op->is_constrained && op->stage_count == 0 &&
                    !op->fields->flux_at[BEHIND] && !op->fields->has_velocity &&
                    !op->fields->enthalpy && equations->system->assembly->given_sources[0] &&
                    !(variables_in(equations, 0, FUNCTION_CONDUCTIVITY) & (OF_T | OF_GRADIENT));
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct boundary_condition *end = &equations->system->conditions[side];
        const struct quantity *numbers[] = {&end->value, &end->flux, &end->h, &end->ambient};
        for (size_t i = 0; i < sizeof numbers / sizeof numbers[0]; i++)
            is_plain &= !formula_variables(equations->forest, numbers[i]->formula);
    }
    return is_plain;
}

// Whether the equations are linear, with coefficients that never change and forcing that is a
// sinusoid of the run's period.
static bool is_harmonic(const struct equations *equations, const struct discrete_operator *op) {
    const struct forest *forest = equations->forest;
    bool holds = !op->moves;
    for (int n = 0; n < unknown_count(op); n++)
        for (int which = 0; holds && which < FUNCTION_BALANCE; which++) {
            formula root = equations->each[n].functions[which];
            bool is_term = which == FUNCTION_SOURCE || which == FUNCTION_FLUX ||
                           (is_at_end(which) && which < FUNCTION_HELD);
            holds = is_term ? formula_is_linear(forest, root, OF_OTHERS) &&
                                  formula_is_harmonic(
                                      forest, root, system_frequency(equations->system), OF_OTHERS)
                            : !equations_change(equations, root);
        }
    for (int f = 0; f < op->field_count; f++)
        holds &= !op->fields[f].kept && !op->fields[f].gradient && !op->fields[f].gap;
    return holds;
}

// Adds a part to the time function, unless it is a term of that already.
static formula add_time_part(void *context, formula part) {
    struct equations *equations = context;
    const struct node *nodes = equations->forest->nodes;
    formula sum = equations->time_function;
    formula rest = sum;
    while (rest != part && nodes[rest].operation == OP_ADD)
        rest = nodes[rest].operands[nodes[rest].operands[1] == part];
    if (rest != part)
        equations->time_function =
            sum ? formula_binary(equations->forest, OP_ADD, sum, part) : part;
    return NO_FORMULA;
}

// A step's stages can follow a polynomial of low degree in the unknowns, as in mass action. So such
// a function is rough only where one of its parts in t is. The *time function* is the sum of all
// those parts. Roughness never cancels in a sum, so one enclosure of that serves them all.
static void judge_roughness(struct equations *equations, struct table_traits *table, int which,
                            formula root) {
    enum { HIGHEST_SMOOTH_DEGREE = 3 };
    bool is_of_time = formula_variables(equations->forest, root) & OF_T;
    if (which == FUNCTION_CAPACITY || !equations_change(equations, root) ||
        (!is_of_time && formula_is_linear(equations->forest, root, OF_OTHERS)))
        return;
    bool is_polynomial = formula_degree(equations->forest, root) <= HIGHEST_SMOOTH_DEGREE;
    if (is_of_time || !is_polynomial)
        table->may_be_rough = (short)(table->may_be_rough | 1 << which);
    if (is_of_time && is_polynomial) {
        table->is_rough_by_time = (short)(table->is_rough_by_time | 1 << which);
        formula_abstract(equations->forest, root, OF_T, add_time_part, equations);
    }
}

static void judge_table(struct equations *equations, struct discrete_operator *op, int n) {
    static const int DRIVERS[] = {FUNCTION_SOURCE, FUNCTION_LEFT, FUNCTION_RIGHT};
    const formula *functions = equations->each[n].functions;
    struct table_traits *table = &op->tables[n];
    for (size_t i = 0; i < sizeof DRIVERS / sizeof *DRIVERS; i++)
        if ((n < op->field_count || op->state_kinds[n - op->field_count] == STATE_BY_RATE) &&
            formula_uses(equations->forest, functions[DRIVERS[i]], unknown_variable(op, n)))
            table->drives_itself = true;
    table->may_follow_decay =
        (short)(table->drives_itself || decay_is_watched(equations->system, n));
    for (int which = 0; which < FUNCTION_BALANCE; which++) {
        formula root = functions[which];
        if (root && n < op->field_count)
            root = frames_freeze(equations, root);
        // A step cannot miss a feature in a field that its stages solve for. So the formula is
        // judged with x, which is constant in a step, in place of that field.
        if (root && is_solved_for(op, n, which))
            root = formula_substitute(equations->forest, root, field_variable(n),
                                      formula_variable(equations->forest, VARIABLE_X));
        judge_roughness(equations, table, which, root);
    }
}

// The states of which a formula is a positive multiple, as bits.
static int factor_states(const struct equations *equations, const struct discrete_operator *op,
                         formula root) {
    const struct node *node = &equations->forest->nodes[root];
    int k = node->index - state_variable(op->field_count, 0);
    if (node->operation == OP_VARIABLE)
        return node->variables == OF_STATE && k >= 0 && k < op->state_count ? 1 << k : 0;
    int states = 0;
    int factors = node->operation == OP_MULTIPLY ? 2 : node->operation == OP_DIVIDE;
    for (int i = 0; i < factors; i++) {
        const struct node *other = &equations->forest->nodes[node->operands[!i]];
        if (other->variables ? !(other->variables & OF_STATE) : other->value > 0)
            states |= factor_states(equations, op, node->operands[i]);
    }
    return states;
}

static void find_rooted_states(const struct equations *equations, struct discrete_operator *op) {
    for (int i = 1; op->state_count > 0 && i < equations->forest->node_count; i++) {
        const struct node *node = &equations->forest->nodes[i];
        if (!node_is_root(equations->forest, node) || !(node->variables & OF_STATE))
            continue;
        double degree =
            node->operation == OP_SQRT
                ? 2
                : fmin(ceil(1 / formula_value(equations->forest, node->operands[1])), 20);
        op->root_degree = (short)fmax(op->root_degree, degree);
        for (int k = 0; k < op->state_count; k++)
            if (factor_states(equations, op, node->operands[0]) >> k & 1)
                op->is_rooted[k] = true;
    }
}

void operator_find_traits(struct equations *equations) {
    struct discrete_operator *op = equations->op;
    find_rooted_states(equations, op);
    judge_time(equations, op);
    judge_jacobian(equations, op);
    bool is_constant = op->is_linear && !op->on_time && !op->ends_switch && op->event_count == 0 &&
                       !op->has_tallies;
    for (int n = 0; n < unknown_count(op); n++) {
        judge_table(equations, op, n);
        is_constant = is_constant && equations->system->assembly->given_sources[n];
    }
    op->is_constant = is_constant;
    bool is_periodic = equations->system->is_periodic;
    op->errors_fade = (short)(only_diffuses(equations, op) && !op->has_tallies && !is_periodic);
    op->is_harmonic = (short)(is_periodic && is_harmonic(equations, op));
}

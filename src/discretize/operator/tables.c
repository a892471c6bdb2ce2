// Compiles each unknown's table of functions, and then lists the events' conditions, the time
// function and the measures' formulas.
#include "discretize/operator/profiles.h"
#include "formula/calculus.h"
#include "formula/pieces.h"

static struct program *program_of(const struct equations *equations, int table, int which) {
    return &equations->system->assembly->programs[FUSED_COUNT + table * TABLE_SIZE + which];
}

// In the function that results, `unknown` is u.
static bool compile_function(const struct equations *equations, formula root, int unknown,
                             int table, int which) {
    struct forest *forest = equations->forest;
    struct program *program = program_of(equations, table, which);
    root = formula_substitute(forest, root, unknown_variable(equations->op, unknown),
                              formula_variable(forest, VARIABLE_U));
    bool needs_derivative = which < FUNCTION_VALUE;
    return program_compile(forest, root,
                           needs_derivative ? formula_derivative(forest, root, VARIABLE_U)
                                            : NO_FORMULA,
                           program) &&
           program_split(forest, root, equations->system->time, program);
}

// Notes whether an operation on t alone can jump or bend, and which events the function uses.
static void inspect_program(struct discrete_operator *op, const struct program *program,
                            int unknown, int which) {
    static const unsigned long long BREAKING =
        1ULL << OP_TABLE | 1ULL << OP_LESS | 1ULL << OP_AT_MOST | 1ULL << OP_EQUAL | 1ULL << OP_IF |
        1ULL << OP_ABS | 1ULL << OP_FLOOR | 1ULL << OP_MOD | 1ULL << OP_MIN | 1ULL << OP_MAX;
    short *has_breakpoints = &op->tables[unknown].has_breakpoints;
    for (int i = 0; i < program->count; i++) {
        const struct node *node = &program->instructions[i].node;
        if (node->variables == OF_T && BREAKING >> node->operation & 1)
            *has_breakpoints = (short)(*has_breakpoints | 1 << which);
        if (node->operation == OP_EVENT)
            op->switches[node->index] = true;
    }
}

// The tuned solver has what never changes as numbers. The reference has that so only in the
// interior.
static bool compile_table(const struct equations *equations, int unknown, bool is_for_reference) {
    const struct equation *equation = &equations->each[unknown];
    for (int which = 0; which < (is_for_reference ? TABLE_SIZE : FUNCTION_BALANCE); which++) {
        formula root = equation->functions[which];
        if (which == FUNCTION_BALANCE && unknown < equations->fields)
            root = profiles_restore(equations, equation->sum);
        else if (which > FUNCTION_BALANCE)
            root = equations_derivative(
                equations, equation->functions[which - FUNCTION_VALUE_RATE + FUNCTION_VALUE],
                VARIABLE_T);
        bool is_needed = which == FUNCTION_CAPACITY || equations_change(equations, root) ||
                         (is_for_reference && (which == FUNCTION_FLUX || !is_on_intervals(which)));
        if (!root || !is_needed)
            continue;
        if (!compile_function(equations, root, unknown, unknown, which))
            return false;
        if (which < FUNCTION_BALANCE)
            inspect_program(equations->op, program_of(equations, unknown, which), unknown, which);
    }
    return true;
}

// Returns the number of all tables.
static int number_narrow_tables(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    int tables = unknown_count(op);
    for (int f = 0; op->integrates_sources && f < op->field_count; f++)
        for (int n = 0; n < unknown_count(op); n++)
            if ((n == f || op->fields[f].source_by[n]) &&
                !equations->system->assembly->given_sources[f] &&
                (formula_variables(equations->forest, equations->each[f].sum) & OF_X))
                op->fields[f].narrow_table[n] = (short)++tables;
    return tables;
}

bool operator_compile_tables(const struct equations *equations, bool is_for_reference) {
    struct system *system = equations->system;
    struct assembly *assembly = system->assembly;
    struct discrete_operator *op = equations->op;
    op->first_condition = (short)(FUSED_COUNT + number_narrow_tables(equations) * TABLE_SIZE);
    assembly->program_count = measure_function(op, op->measure_count);
    assembly->programs =
        arena_array(&system->arena, (size_t)assembly->program_count, sizeof(struct program));

    bool compiled = assembly->programs != NULL;
    for (int n = 0; compiled && n < unknown_count(op); n++)
        compiled = compile_table(equations, n, is_for_reference);
    for (int f = 0; f < op->field_count; f++)
        for (int n = 0; compiled && n < unknown_count(op); n++)
            compiled = !op->fields[f].narrow_table[n] ||
                       compile_function(equations, equations->each[f].sum, n,
                                        op->fields[f].narrow_table[n] - 1, FUNCTION_SOURCE);
    for (int k = 0; compiled && k < op->event_count; k++)
        assembly->programs[op->first_condition + k] = system_conditions(system)[k];
    struct program *of_time = compiled ? &assembly->programs[time_function(op)] : NULL;
    if (compiled && equations->time_function)
        compiled =
            program_compile(equations->forest, equations->time_function, NO_FORMULA, of_time) &&
            program_split(equations->forest, equations->time_function, system->time, of_time);
    for (int i = 0; compiled && i < 2 * op->measure_count; i++)
        if (system->measure_formulas[i])
            compiled =
                program_compile(equations->forest,
                                formula_substitute(equations->forest, system->measure_formulas[i],
                                                   VARIABLE_U, equations_field(equations, 0)),
                                NO_FORMULA, &assembly->programs[measure_function(op, 0) + i]);
    if (op->stage_count > 0)
        op->switches[op->protocol + PROTOCOL_SWITCH] = true;
    if (op->until >= 0)
        op->switches[op->until] = true;
    return compiled;
}

#include "formula/program.h"

#include <stdlib.h>

struct allocation {
    formula *last_reader; // Of each node.
    int *register_of;
    int *spare;
    int spare_count;
    int registers;
};

// The result's register is taken before the operands' are freed, so the two never overlap.
static bool allocate(struct allocation *allocation, formula at, struct instruction *instruction) {
    if (allocation->spare_count == 0 && allocation->registers == MOST_REGISTERS)
        return false;
    instruction->result = allocation->spare_count > 0 ? allocation->spare[--allocation->spare_count]
                                                      : allocation->registers++;
    allocation->register_of[at] = instruction->result;
    for (int i = 0; i < 3; i++) {
        formula operand = instruction->node.operands[i];
        // An absent operand repeats the first, so evaluators can read all three.
        instruction->node.operands[i] =
            operand || i == 0 ? allocation->register_of[operand] : instruction->node.operands[0];
        if (operand && allocation->last_reader[operand] == at) {
            allocation->last_reader[operand] = NO_FORMULA;
            allocation->spare[allocation->spare_count++] = allocation->register_of[operand];
        }
    }
    return true;
}

static bool lay_out(const struct forest *forest, formula root, const bool *reached,
                    struct allocation *allocation, struct program *program) {
    size_t count = 0;
    for (formula at = 1; at <= root; at++) {
        count += reached[at];
        for (int i = 0; reached[at] && i < 3; i++)
            allocation->last_reader[forest->nodes[at].operands[i]] = at;
    }
    struct instruction *instructions = arena_array(forest->arena, count, sizeof *instructions);
    if (!instructions)
        return false;
    *program = (struct program){instructions,       0,           0, formula_variables(forest, root),
                                forest->table_data, forest->simd};
    for (formula at = 1; at <= root; at++) {
        if (!reached[at])
            continue;
        struct instruction *instruction = &instructions[program->count++];
        instruction->node = forest->nodes[at];
        if (instruction->node.operation == OP_TABLE ||
            instruction->node.operation == OP_TABLE_SLOPE)
            instruction->lookup = forest->tables[instruction->node.index].lookup;
        if (!allocate(allocation, at, instruction))
            return refuse(forest->arena->error,
                          "a formula needs more than %d intermediate values at once. Simplify it, "
                          "or use a table",
                          MOST_REGISTERS);
    }
    program->registers = allocation->registers;
    return true;
}

bool program_compile(const struct forest *forest, formula root, struct program *program) {
    if (root == NO_FORMULA)
        return out_of_memory(forest->arena->error);
    int *numbers = calloc(3 * ((size_t)root + 1), sizeof *numbers);
    struct allocation allocation = {numbers, numbers + root + 1, numbers + 2 * ((size_t)root + 1),
                                    0, 0};
    bool *reached = formula_reach(forest, root);
    bool compiled = reached && numbers ? lay_out(forest, root, reached, &allocation, program)
                                       : out_of_memory(forest->arena->error);
    free(reached);
    free(numbers);
    return compiled;
}

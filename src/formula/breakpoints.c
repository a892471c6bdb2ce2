#include "formula/breakpoints.h"

static bool bound_instruction(const struct program *program, const struct instruction *instruction,
                              struct bounds *registers, double x, struct bounds time) {
    const struct node *node = &instruction->node;
    struct bounds *value = &registers[instruction->result];
    switch (node->operation) {
    case OP_CONSTANT:
        *value = (struct bounds){node->value, node->value};
        return false;
    case OP_VARIABLE:
        *value = node->index == VARIABLE_X ? (struct bounds){x, x} : time;
        return false;
    case OP_TABLE:
    case OP_TABLE_DERIVATIVE:
        return bound_table(node->operation, program->tables, instruction->lookup,
                           registers[node->operands[0]], value);
    default:
        return bound_operation(node->operation, registers[node->operands[0]],
                               registers[node->operands[1]], registers[node->operands[2]], value);
    }
}

bool program_may_break(const void *formulas, double x, struct bounds time) {
    const struct program *program = formulas;
    struct bounds registers[MAX_REGISTERS];
    for (int i = 0; i < program->registers; i++)
        registers[i] = (struct bounds){-INFINITY, INFINITY};
    for (int i = 0; (program->variables & OF_T) && i < program->count; i++)
        if (!(program->instructions[i].node.variables & OF_U) &&
            bound_instruction(program, &program->instructions[i], registers, x, time))
            return true;
    return false;
}

bool breakpoints_move(const struct program *program) {
    for (int i = 0; i < program->count; i++) {
        const struct node *node = &program->instructions[i].node;
        if (node->variables == (OF_X | OF_T) && node->operation != OP_ADD &&
            node->operation != OP_SUBTRACT)
            return true;
    }
    return false;
}

// Runs a program on the CPU, for one point or for a box. evaluate.simd.c runs it for many points.
#include "base/simd.h"
#include "formula/enclose_operations.h"
#include "formula/enclose_table.h"
#include "formula/program.h"

double instruction_value(const struct program *program, const struct instruction *instruction,
                         const double variables[VARIABLE_COUNT], const double *registers,
                         size_t pitch) {
    const struct node *node = &instruction->node;
    if (node->operation == OP_CONSTANT)
        return node->value;
    if (node->operation == OP_VARIABLE)
        return variables[node->index];
    double a = registers[(size_t)node->operands[0] * pitch];
    if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE)
        return look_up(node->operation, program->tables, instruction->lookup, a);
    return operate(node->operation, a, registers[(size_t)node->operands[1] * pitch],
                   registers[(size_t)node->operands[2] * pitch]);
}

static struct term run(const struct program *program, bool with_derivative,
                       const double variables[VARIABLE_COUNT]) {
    program = program_during(program, variables[VARIABLE_T], variables[VARIABLE_T]);
    double registers[MAX_REGISTERS];
    registers[program->value] = registers[program->derivative] = 0;
    for (int i = 0; i < (with_derivative ? program->whole_count : program->count); i++)
        registers[program->instructions[i].result] =
            instruction_value(program, &program->instructions[i], variables, registers, 1);
    return (struct term){registers[program->value], registers[program->derivative]};
}

double program_value(const struct program *program, double x, double u, double t) {
    return run(program, false, (double[]){x, u, t}).value;
}

struct term program_term(const struct program *program, double x, double u, double t) {
    return run(program, true, (double[]){x, u, t});
}

__typeof__(program_points) SIMD_NAMES(program_points);

void program_points(const struct program *program, double *scratch, const struct points *points) {
    static __typeof__(&program_points) const FOR_SIMD[] = {SIMD_NAMES(program_points)};
    FOR_SIMD[program->simd](program_during(program, points->t, points->t), scratch, points);
}

struct enclosure node_enclose(const struct node *node, const double *tables, struct lookup lookup,
                              const struct box *box, const struct enclosure *operands,
                              struct singularities found[2]) {
    if (node->operation == OP_CONSTANT)
        return enclose_number(node->value);
    if (node->operation == OP_VARIABLE)
        return enclose_line(box->ranges[node->index], box->changes[node->index]);
    const struct enclosure *a = &operands[node->operands[0]];
    found += node->variables == OF_T;
    if (node->operation == OP_TABLE)
        return enclose_table(tables, lookup, a, found);
    return enclose_operation(node->operation, a, &operands[node->operands[1]],
                             &operands[node->operands[2]], found);
}

struct enclosure program_enclose(const struct program *program, const struct box *box,
                                 struct singularities found[2]) {
    program = program_during(program, box->ranges[VARIABLE_T].low, box->ranges[VARIABLE_T].high);
    struct enclosure registers[program->registers + 1];
    registers[program->value] = enclose_number(0);
    for (const struct instruction *at = program->instructions;
         at < program->instructions + program->count; at++)
        registers[at->result] =
            node_enclose(&at->node, program->tables, at->lookup, box, registers, found);
    return registers[program->value];
}

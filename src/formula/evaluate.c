// Runs a program on the CPU, for one point or for a box. evaluate.simd.c runs it for many points.
#include "base/simd.h"
#include "formula/enclose_operations.h"
#include "formula/enclose_table.h"
#include "formula/program.h"

// A call for each instruction would double the time of the loops below.
__attribute__((always_inline)) inline double
instruction_value(const struct program *program, const struct instruction *instruction,
                  const double *registers, size_t pitch, const double *events) {
    const struct node *node = &instruction->node;
    if (node->operation == OP_CONSTANT)
        return node->value;
    if (node->operation == OP_EVENT)
        return events ? events[node->index] : INFINITY;
    double a = registers[(size_t)node->operands[0] * pitch];
    if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE)
        return look_up(node->operation, program->tables, instruction->lookup, a);
    return operate(node->operation, a, registers[(size_t)node->operands[1] * pitch],
                   registers[(size_t)node->operands[2] * pitch]);
}

struct term program_term(const struct program *program, const double variables[VARIABLE_COUNT],
                         struct inputs inputs, bool with_derivative) {
    program = program_during(program, variables[VARIABLE_T], variables[VARIABLE_T]);
    double registers[MAX_REGISTERS];
    registers[program->value] = registers[program->derivative] = 0;
    for (int i = 0; i < (with_derivative ? program->whole_count : program->count); i++) {
        const struct instruction *instruction = &program->instructions[i];
        int index = instruction->node.index;
        if (instruction->node.operation != OP_VARIABLE)
            registers[instruction->result] =
                instruction_value(program, instruction, registers, 1, inputs.events);
        else if (index < VARIABLE_COUNT)
            registers[instruction->result] = variables[index];
        else
            registers[instruction->result] =
                inputs.others ? inputs.others[index - VARIABLE_COUNT].range.low : NAN;
    }
    return (struct term){registers[program->value], registers[program->derivative]};
}

double program_value(const struct program *program, double x, double u, double t) {
    return program_term(program, (double[]){x, u, t}, (struct inputs){0}, false).value;
}

void program_numbers(const struct program *program, double *numbers, double t,
                     const double *events) {
    double registers[MAX_REGISTERS];
    for (const struct instruction *at = program->instructions;
         at < program->instructions + program->whole_count; at++) {
        int index = at->node.index;
        if (at->node.operation != OP_VARIABLE)
            registers[at->result] = instruction_value(program, at, registers, 1, events);
        else
            registers[at->result] = index == VARIABLE_T ? t : numbers[index - PLACE_0_VARIABLE];
    }
    for (int i = 0; i < program->output_count; i++)
        numbers[program->outputs[i].place] = registers[program->outputs[i].result];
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
    if (node->operation == OP_EVENT)
        return (struct enclosure){.low = -INFINITY, .high = INFINITY};
    if (node->operation == OP_VARIABLE)
        return enclose_line(box->ranges[node->index], box->changes[node->index]);
    const struct enclosure *a = &operands[node->operands[0]];
    found += node->variables == OF_T;
    if (node->operation == OP_TABLE)
        return enclose_table(tables, lookup, a, found);
    return enclose_operation(node->operation, a, &operands[node->operands[1]],
                             &operands[node->operands[2]], found);
}

static _Thread_local double enclosed_by_thread;

void unforeseen_work_add(double operations) {
    enclosed_by_thread += operations;
}

double unforeseen_work(void) {
    return enclosed_by_thread;
}

struct enclosure program_enclose(const struct program *program, const struct box *box,
                                 struct inputs inputs, struct singularities found[2]) {
    program = program_during(program, box->ranges[VARIABLE_T].low, box->ranges[VARIABLE_T].high);
    enclosed_by_thread += program->count;
    struct enclosure registers[program->registers + 1];
    registers[program->value] = enclose_number(0);
    for (const struct instruction *at = program->instructions;
         at < program->instructions + program->count; at++) {
        int other = at->node.operation == OP_VARIABLE ? at->node.index - VARIABLE_COUNT : -1;
        if (other >= 0)
            registers[at->result] =
                enclose_line(inputs.others[other].range, inputs.others[other].change);
        else if (at->node.operation == OP_EVENT && inputs.events)
            registers[at->result] = enclose_number(inputs.events[at->node.index]);
        else
            registers[at->result] =
                node_enclose(&at->node, program->tables, at->lookup, box, registers, found);
    }
    return registers[program->value];
}

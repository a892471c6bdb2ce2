// Runs programs on the CPU: one point at a time, or a block at a time in SIMD loops.
#include <string.h>

#include "base/simd.h"
#include "formula/program.h"

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
// glibc has vector forms of these, but declares them only under -ffast-math.
#define VECTORISED __attribute__((simd("notinbranch")))
VECTORISED double exp(double);
VECTORISED double log(double);
VECTORISED double sin(double);
VECTORISED double cos(double);
VECTORISED double pow(double, double);
#endif

// A vector function may round unlike its scalar form. Blocks are padded to whole groups, so that
// no point is ever left to a scalar remainder loop.
enum { GROUP = 8 };

static double evaluate(const struct program *program, const struct instruction *instruction,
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

double program_value(const struct program *program, double x, double u, double t) {
    const double variables[VARIABLE_COUNT] = {x, u, t};
    double registers[MAX_REGISTERS];
    double value = 0;
    for (int i = 0; i < program->count; i++) {
        value = evaluate(program, &program->instructions[i], variables, registers, 1);
        registers[program->instructions[i].result] = value;
    }
    return value;
}

struct points {
    const struct program *program;
    double *scratch;
    int count;
    const double *arrays[2]; // x and u
    double t;
};

#define OPERATION_LOOP(name, value)                                                                \
    case name:                                                                                     \
        for (int group = 0; group < padded; group += GROUP) {                                      \
            _Pragma("omp simd") for (int i = 0; i < GROUP; i++) {                                  \
                result[group + i] =                                                                \
                    operate(name, first[group + i], second[group + i], third[group + i]);          \
            }                                                                                      \
        }                                                                                          \
        break;

PORTABLE void run_instruction(const struct points *block, const struct instruction *instruction) {
    const struct node *node = &instruction->node;
    int padded = (block->count + GROUP - 1) / GROUP * GROUP;
    double *result = block->scratch + (size_t)instruction->result * BLOCK;
    const double *first = block->scratch + (size_t)node->operands[0] * BLOCK;
    const double *second = block->scratch + (size_t)node->operands[1] * BLOCK;
    const double *third = block->scratch + (size_t)node->operands[2] * BLOCK;
    if (!(node->variables & (OF_X | OF_U))) {
        const double variables[VARIABLE_COUNT] = {0, 0, block->t};
        double value = evaluate(block->program, instruction, variables, block->scratch, BLOCK);
        for (int i = 0; i < padded; i++)
            result[i] = value;
        return;
    }
    switch (node->operation) {
        OPERATIONS(OPERATION_LOOP)
    case OP_VARIABLE:
        memcpy(result, block->arrays[node->index], (size_t)block->count * sizeof *result);
        for (int i = block->count; i < padded; i++)
            result[i] = result[0];
        break;
    default:
        for (int i = 0; i < padded; i++)
            result[i] =
                look_up(node->operation, block->program->tables, instruction->lookup, first[i]);
    }
}

PORTABLE const double *run_block(const struct points *block) {
    const struct program *program = block->program;
    for (int i = 0; i < program->count; i++)
        run_instruction(block, &program->instructions[i]);
    return block->scratch + (size_t)program->instructions[program->count - 1].result * BLOCK;
}

FOR_EACH_SIMD(const double *, run_block, (const struct points *block), (block));

const double *program_block(const struct program *program, double *scratch, int count,
                            const double *x, const double *u, double t) {
    return run_block_for[program->simd](&(struct points){program, scratch, count, {x, u}, t});
}

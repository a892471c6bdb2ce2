// Runs a program for many points: a block at a time, with a SIMD loop for each instruction.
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

// Where a register's values are. One that is the same at all points has a single group.
struct operand {
    const double *values;
    int mask; // All ones, or 0 for a single group.
};

#define OPERATION_LOOP(name, value)                                                                \
    case name:                                                                                     \
        for (int group = 0; group < padded; group += GROUP) {                                      \
            const double *first = a.values + (group & a.mask);                                     \
            const double *second = b.values + (group & b.mask);                                    \
            const double *third = c.values + (group & c.mask);                                     \
            double *results = result + group;                                                      \
            _Pragma("omp simd") for (int i = 0; i < GROUP; i++) {                                  \
                results[i] = operate(name, first[i], second[i], third[i]);                         \
            }                                                                                      \
        }                                                                                          \
        break;

static struct operand run_instruction(const struct program *program,
                                      const struct instruction *instruction,
                                      const struct operand *registers, double *scratch,
                                      double *result, const struct points *block) {
    const struct node *node = &instruction->node;
    int count = (int)block->count;
    int padded = (count + GROUP - 1) / GROUP * GROUP;

    if (!(node->variables & (OF_X | OF_U))) {
        double value = node->operation == OP_CONSTANT
                           ? node->value
                           : instruction_value(program, instruction, (double[]){0, 0, block->t},
                                               scratch, BLOCK);
        for (int i = 0; i < GROUP; i++)
            result[i] = value;
        return (struct operand){result, 0};
    }
    if (node->operation == OP_VARIABLE) {
        const double *given = node->index == VARIABLE_X ? block->x : block->u;
        for (int i = 0; count < padded && i < padded; i++)
            result[i] = given[i < count ? i : 0];
        return (struct operand){count < padded ? result : given, -1};
    }

    struct operand a = registers[node->operands[0]];
    struct operand b = registers[node->operands[1]];
    struct operand c = registers[node->operands[2]];
    switch (node->operation) {
        OPERATIONS(OPERATION_LOOP)
    default:
        for (int i = 0; i < padded; i++)
            result[i] = look_up(node->operation, program->tables, instruction->lookup, a.values[i]);
    }
    return (struct operand){result, -1};
}

static void copy_out(struct operand result, int64_t count, double *values) {
    if (result.mask && result.values != values)
        memcpy(values, result.values, (size_t)count * sizeof *values);
    for (int64_t i = 0; !result.mask && i < count; i++)
        values[i] = *result.values;
}

void SIMD_NAME(program_points)(const struct program *program, double *scratch,
                               const struct points *points) {
    struct operand registers[program->registers];
    for (int64_t first = 0; first < points->count; first += BLOCK) {
        struct points block = {min64(BLOCK, points->count - first),
                               points->x ? points->x + first : NULL,
                               points->u ? points->u + first : NULL, .t = points->t};
        for (int i = 0; i < (points->derivatives ? program->whole_count : program->count); i++) {
            const struct instruction *instruction = &program->instructions[i];
            double *result = scratch + (size_t)instruction->result * BLOCK;
            // The two last results can go straight to the caller, unless they need padding.
            if (block.count % GROUP == 0 && (instruction->node.variables & (OF_X | OF_U)))
                result =
                    i == program->count - 1
                        ? points->values + first
                        : (i == program->whole_count - 1 ? points->derivatives + first : result);
            registers[instruction->result] =
                run_instruction(program, instruction, registers, scratch, result, &block);
        }
        copy_out(registers[program->value], block.count, points->values + first);
        if (points->derivatives)
            copy_out(registers[program->derivative], block.count, points->derivatives + first);
    }
}

// Runs a program for a block of points, in SIMD loops.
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

#define OPERATION_LOOP(name, value)                                                                \
    case name:                                                                                     \
        for (int group = 0; group < padded; group += GROUP) {                                      \
            _Pragma("omp simd") for (int i = 0; i < GROUP; i++) {                                  \
                result[group + i] =                                                                \
                    operate(name, first[group + i], second[group + i], third[group + i]);          \
            }                                                                                      \
        }                                                                                          \
        break;

const double *SIMD_NAME(program_block)(const struct program *program, double *scratch, int count,
                                       const double *x, const double *u, double t) {
    int padded = (count + GROUP - 1) / GROUP * GROUP;
    double *result = NULL;
    for (int at = 0; at < program->count; at++) {
        const struct instruction *instruction = &program->instructions[at];
        const struct node *node = &instruction->node;
        const double *first = scratch + (size_t)node->operands[0] * BLOCK;
        const double *second = scratch + (size_t)node->operands[1] * BLOCK;
        const double *third = scratch + (size_t)node->operands[2] * BLOCK;
        result = scratch + (size_t)instruction->result * BLOCK;
        if (!(node->variables & (OF_X | OF_U))) {
            double value =
                instruction_value(program, instruction, (double[]){0, 0, t}, scratch, BLOCK);
            for (int i = 0; i < padded; i++)
                result[i] = value;
            continue;
        }
        switch (node->operation) {
            OPERATIONS(OPERATION_LOOP)
        case OP_VARIABLE:
            memcpy(result, node->index == VARIABLE_X ? x : u, (size_t)count * sizeof *result);
            for (int i = count; i < padded; i++)
                result[i] = result[0];
            break;
        default:
            for (int i = 0; i < padded; i++)
                result[i] =
                    look_up(node->operation, program->tables, instruction->lookup, first[i]);
        }
    }
    return result;
}

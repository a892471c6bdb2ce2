// Runs a program for many points: a block at a time, with a SIMD loop for each instruction.
#include <string.h>

#include "base/simd.h"
#include "base/span.h"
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

static double *array_of(const struct points *points, int place) {
    return points->arrays + (place >> 1) * points->pitch + (place & 1) * points->shift;
}

static const double *variable_values(const struct points *points, const struct node *node) {
    int variable = node->index;
    if (variable >= VARIABLE_COUNT)
        return (node->variables & OF_PLACE) ? array_of(points, variable - PLACE_0_VARIABLE)
                                            : &points->numbers[variable - PLACE_0_VARIABLE];
    return variable == VARIABLE_T ? &points->t : (variable == VARIABLE_X ? points->x : points->u);
}

static struct operand run_instruction(const struct program *program,
                                      const struct instruction *instruction,
                                      const struct operand *registers, double *scratch,
                                      double *result, const struct points *points,
                                      struct span block) {
    const struct node *node = &instruction->node;
    int count = (int)span_size(block);
    int padded = (count + GROUP - 1) / GROUP * GROUP;

    if (!(node->variables & OF_PLACE)) {
        double value = node->value;
        if (node->operation != OP_CONSTANT)
            value = node->operation == OP_VARIABLE
                        ? *variable_values(points, node)
                        : instruction_value(program, instruction, scratch, BLOCK, points->events);
        for (int i = 0; i < GROUP; i++)
            result[i] = value;
        return (struct operand){result, 0};
    }
    if (node->operation == OP_VARIABLE) {
        const double *given = variable_values(points, node) + block.first;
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

static double *output_values(const struct program *program, const struct points *points,
                             int output) {
    if (program->outputs)
        return array_of(points, program->outputs[output].place);
    return output == 0 ? points->values : points->derivatives;
}

static int output_register(const struct program *program, int output) {
    if (program->outputs)
        return program->outputs[output].result;
    return output == 0 ? program->value : program->derivative;
}

void SIMD_NAME(program_points)(const struct program *program, double *scratch,
                               const struct points *points) {
    struct operand registers[program->registers];
    bool is_whole = points->derivatives || points->with_derivatives;
    int instructions = is_whole ? program->whole_count : program->count;
    int outputs = is_whole ? program->output_count : program->value_count;
    for (int64_t first = 0; first < points->count; first += BLOCK) {
        struct span block = {first, min64(first + BLOCK, points->count)};
        for (int i = 0; i < instructions; i++) {
            const struct instruction *instruction = &program->instructions[i];
            double *result = scratch + (size_t)instruction->result * BLOCK;
            // An output can go straight to the caller, unless it needs padding.
            if (instruction->output >= 0 && instruction->output < outputs &&
                block.end % GROUP == 0 && (instruction->node.variables & OF_PLACE))
                result = output_values(program, points, instruction->output) + first;
            registers[instruction->result] =
                run_instruction(program, instruction, registers, scratch, result, points, block);
        }
        for (int i = 0; i < outputs; i++)
            copy_out(registers[output_register(program, i)], span_size(block),
                     output_values(program, points, i) + first);
    }
}

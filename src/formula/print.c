#include "formula/print.h"

#include "base/cache.h"

#define OPERATION_TEXT(name, value) [name] = #name,

static const char *const NAMES[] = {[OP_TABLE] = "OP_TABLE",
                                    [OP_TABLE_DERIVATIVE] = "OP_TABLE_DERIVATIVE",
                                    OPERATIONS(OPERATION_TEXT)};

static void print_constant(double value, int *next_constant, FILE *stream) {
    union {
        double value;
        unsigned long long bits;
    } constant = {value};
    if (*next_constant < 0)
        fprintf(stream, "__longlong_as_double(0x%llxULL) /* %g */", constant.bits, value);
    else
        fprintf(stream, "__ldg(functions->constants + %d)", (*next_constant)++);
}

// A call of one of the two functions, less its closing bracket.
static void print_call(const struct instruction *instruction, const char *for_table,
                       const char *for_operation, FILE *stream) {
    const struct node *node = &instruction->node;
    const struct lookup *lookup = &instruction->lookup;
    if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE)
        fprintf(stream, "%s(%s, functions->tables, lookup{%lld, %lld, %d, %d}, r%d", for_table,
                NAMES[node->operation], (long long)lookup->offset, (long long)lookup->rows,
                lookup->steps, lookup->repeats, node->operands[0]);
    else
        fprintf(stream, "%s(%s, r%d, r%d, r%d", for_operation, NAMES[node->operation],
                node->operands[0], node->operands[1], node->operands[2]);
}

void program_print(const struct program *program, int first_constant, FILE *stream) {
    for (int i = 0; i < program->registers; i++)
        fprintf(stream, "    double r%d;\n", i);
    for (int i = 0; i < program->count; i++) {
        const struct instruction *instruction = &program->instructions[i];
        fprintf(stream, "    r%d = (", instruction->result);
        if (instruction->node.operation == OP_CONSTANT) {
            print_constant(instruction->node.value, &first_constant, stream);
        } else if (instruction->node.operation == OP_VARIABLE) {
            fputc("xwt"[instruction->node.index], stream);
        } else {
            print_call(instruction, "look_up", "operate", stream);
            fputc(')', stream);
        }
        fputs(");\n", stream);
    }
    fprintf(stream, "    return r%d;\n", program->instructions[program->count - 1].result);
}

void program_print_breakpoints(const struct program *program, int first_constant, FILE *stream) {
    for (int i = 0; i < program->registers; i++)
        fprintf(stream, "    bounds r%d;\n", i);
    for (int i = 0; i < program->count; i++) {
        const struct instruction *instruction = &program->instructions[i];
        int result = instruction->result;
        if (instruction->node.variables & OF_U)
            continue;
        if (instruction->node.operation == OP_CONSTANT) {
            fprintf(stream, "    r%d.low = r%d.high = ", result, result);
            print_constant(instruction->node.value, &first_constant, stream);
            fputs(";\n", stream);
        } else if (instruction->node.operation == OP_VARIABLE) {
            fprintf(stream, "    r%d = %s;\n", result,
                    instruction->node.index == VARIABLE_X ? "bounds{x, x}" : "time");
        } else {
            fputs("    if (", stream);
            print_call(instruction, "bound_table", "bound_operation", stream);
            fprintf(stream, ", &r%d)) return true;\n", result);
        }
    }
}

int program_constants(const struct program *program, double *constants) {
    int count = 0;
    for (int i = 0; i < program->count; i++) {
        if (program->instructions[i].node.operation != OP_CONSTANT)
            continue;
        if (constants)
            constants[count] = program->instructions[i].node.value;
        count++;
    }
    return count;
}

uint64_t program_hash(const struct program *program, uint64_t hash) {
    hash = cache_hash(hash, &program->count, sizeof program->count);
    for (int i = 0; i < program->count; i++) {
        const struct node *node = &program->instructions[i].node;
        int parts[] = {program->instructions[i].result,
                       node->operation,
                       node->index,
                       node->operands[0],
                       node->operands[1],
                       node->operands[2]};
        hash = cache_hash(hash, parts, sizeof parts);
    }
    return hash;
}

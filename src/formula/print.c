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

static void print_lookup(const struct lookup *lookup, FILE *stream) {
    fprintf(stream, "functions->tables, lookup{%lld, %lld, %d, %d}", (long long)lookup->offset,
            (long long)lookup->rows, lookup->steps, lookup->repeats);
}

static void print_place(int place, bool is_number, FILE *stream) {
    fprintf(stream, is_number ? "solver->numbers[%d]" : "array_at(solver, %d)[i]", place);
}

static void print_variable(const struct program *program, const struct node *node, FILE *stream) {
    int other = node->index - VARIABLE_COUNT;
    if (other < 0)
        fputc("xwt"[node->index], stream);
    else if (program->outputs)
        print_place(node->index - PLACE_0_VARIABLE, !(node->variables & OF_PLACE), stream);
    else
        fprintf(stream, "functions->inputs.others[%d].range.low", other);
}

static void print_outputs(const struct program *program, FILE *stream) {
    for (int i = 0; i < program->output_count; i++) {
        fputs(i < program->value_count ? "    " : "    if (with_derivatives) ", stream);
        print_place(program->outputs[i].place, program->outputs[i].is_number, stream);
        fprintf(stream, " = r[%d];\n", program->outputs[i].result);
    }
}

void program_print(const struct program *program, int first_constant, FILE *stream) {
    fprintf(stream, "    double r[%d];\n", program->registers);
    for (int i = 0; i < program->whole_count; i++) {
        const struct node *node = &program->instructions[i].node;
        fprintf(stream, "    r[%d] = (", program->instructions[i].result);
        if (node->operation == OP_CONSTANT) {
            print_constant(node->value, &first_constant, stream);
        } else if (node->operation == OP_EVENT) {
            fprintf(stream, "functions->inputs.events[%d]", node->index);
        } else if (node->operation == OP_VARIABLE) {
            print_variable(program, node, stream);
        } else if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE) {
            fprintf(stream, "look_up(%s, ", NAMES[node->operation]);
            print_lookup(&program->instructions[i].lookup, stream);
            fprintf(stream, ", r[%d])", node->operands[0]);
        } else {
            fprintf(stream, "operate(%s, r[%d], r[%d], r[%d])", NAMES[node->operation],
                    node->operands[0], node->operands[1], node->operands[2]);
        }
        fputs(");\n", stream);
    }
    if (program->outputs)
        print_outputs(program, stream);
    else
        fprintf(stream, "    return {r[%d], r[%d]};\n", program->value, program->derivative);
}

void program_print_enclosure(const struct program *program, int first_constant, FILE *stream) {
    fprintf(stream, "    enclosure r[%d];\n", program->registers);
    for (int i = 0; i < program->count; i++) {
        const struct node *node = &program->instructions[i].node;
        fprintf(stream, "    r[%d] = ", program->instructions[i].result);
        if (node->operation == OP_CONSTANT) {
            fputs("enclose_number(", stream);
            print_constant(node->value, &first_constant, stream);
        } else if (node->operation == OP_EVENT) {
            fprintf(stream, "enclose_number(functions->inputs.events[%d]", node->index);
        } else if (node->operation == OP_VARIABLE && node->index >= VARIABLE_COUNT) {
            fprintf(stream,
                    "enclose_line(functions->inputs.others[%d].range, "
                    "functions->inputs.others[%d].change",
                    node->index - VARIABLE_COUNT, node->index - VARIABLE_COUNT);
        } else if (node->operation == OP_VARIABLE) {
            fprintf(stream, "enclose_line(box->ranges[%d], box->changes[%d]", node->index,
                    node->index);
        } else if (node->operation == OP_TABLE) {
            fputs("enclose_table(", stream);
            print_lookup(&program->instructions[i].lookup, stream);
            fprintf(stream, ", r + %d, found + %d", node->operands[0], node->variables == OF_T);
        } else {
            fprintf(stream, "enclose_operation(%s, r + %d, r + %d, r + %d, found + %d",
                    NAMES[node->operation], node->operands[0], node->operands[1], node->operands[2],
                    node->variables == OF_T);
        }
        fputs(");\n", stream);
    }
    fprintf(stream, "    return r[%d];\n", program->value);
}

int program_constants(const struct program *program, double *constants) {
    int count = 0;
    for (int i = 0; i < program->whole_count; i++) {
        if (program->instructions[i].node.operation != OP_CONSTANT)
            continue;
        if (constants)
            constants[count] = program->instructions[i].node.value;
        count++;
    }
    return count;
}

uint64_t program_hash(const struct program *program, uint64_t hash) {
    hash = cache_hash_words(hash, (int[]){program->count, program->value, program->derivative},
                            3 * sizeof(int));
    for (int i = 0; i < program->whole_count; i++) {
        const struct node *node = &program->instructions[i].node;
        int parts[] = {program->instructions[i].result,
                       node->operation,
                       node->index,
                       node->operands[0],
                       node->operands[1],
                       node->operands[2]};
        hash = cache_hash_words(hash, parts, sizeof parts);
    }
    for (int i = 0; program->outputs && i < program->output_count; i++)
        hash = cache_hash_words(
            hash, (int[]){program->outputs[i].place, program->outputs[i].result}, 2 * sizeof(int));
    return hash;
}

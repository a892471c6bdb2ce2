#include "formula/program.h"

#include <stdlib.h>

#include "base/simd.h"

// What is known of a node while its program is laid out.
struct slot {
    int readers; // Operands that still have to read it.
    int need;    // Registers that it would take by itself.
    int result;  // Its register plus 1, once it has an instruction.
};

struct layout {
    const struct forest *forest;
    struct slot *slots;
    int *spare; // Registers.
    int spare_count;
    struct instruction *instructions;
    struct program *program;
};

// Returns the number of instructions.
static size_t count_nodes(struct layout *layout, formula root) {
    const struct node *nodes = layout->forest->nodes;
    struct slot *slots = layout->slots;
    size_t count = 0;
    slots[root].readers = 1;
    for (formula at = root; at > NO_FORMULA; at--)
        for (int i = 0; slots[at].readers > 0 && i < 3; i++)
            slots[nodes[at].operands[i]].readers++;
    for (formula at = 1; at <= root; at++) {
        int most = 0;
        int next = 0;
        for (int i = 0; slots[at].readers > 0 && i < 3; i++) {
            int need = slots[nodes[at].operands[i]].need;
            next = (int)max64(next, min64(most, need));
            most = (int)max64(most, need);
        }
        slots[at].need = (int)max64(most, next + 1);
        count += slots[at].readers > 0;
    }
    return count;
}

// The operand that needs the most registers goes first, which saves registers (Sethi and Ullman).
static formula next_operand(const struct layout *layout, formula at) {
    formula next = NO_FORMULA;
    for (int i = 0; i < 3; i++) {
        formula operand = layout->forest->nodes[at].operands[i];
        if (operand && !layout->slots[operand].result &&
            layout->slots[operand].need > layout->slots[next].need)
            next = operand;
    }
    return next;
}

// The result's register is taken before the operands' are freed, so the two never overlap.
static void add_instruction(struct layout *layout, formula at) {
    struct instruction *instruction = &layout->instructions[layout->program->count++];
    struct node *node = &instruction->node;
    *node = layout->forest->nodes[at];
    if (node->operation == OP_TABLE || node->operation == OP_TABLE_DERIVATIVE)
        instruction->lookup = layout->forest->tables[node->index].lookup;
    instruction->result = layout->spare_count > 0 ? layout->spare[--layout->spare_count]
                                                  : layout->program->registers++;
    layout->slots[at].result = instruction->result + 1;
    for (int i = 0; i < 3; i++) {
        struct slot *operand = node->operands[i] ? &layout->slots[node->operands[i]] : NULL;
        // An absent operand repeats the first, so evaluators can read all three.
        node->operands[i] = operand ? operand->result - 1 : node->operands[0];
        if (operand && --operand->readers == 0)
            layout->spare[layout->spare_count++] = operand->result - 1;
    }
}

static bool lay_out(struct layout *layout, formula root) {
    struct arena *arena = layout->forest->arena;
    size_t count = count_nodes(layout, root);
    layout->program->instructions = layout->instructions =
        arena_array(arena, count, sizeof *layout->instructions);
    formula *path = layout->spare + count;
    *path = root;
    for (int depth = 1; layout->instructions && depth > 0;) {
        formula operand = next_operand(layout, path[depth - 1]);
        if (operand)
            path[depth++] = operand;
        else
            add_instruction(layout, path[--depth]);
    }
    return layout->instructions && (layout->program->registers <= MAX_REGISTERS ||
                                    refuse(arena->error,
                                           "a formula needs more than %d intermediate values at "
                                           "once. Simplify it, or use a table",
                                           MAX_REGISTERS));
}

bool program_compile(const struct forest *forest, formula root, struct program *program) {
    *program = (struct program){
        NULL, 0, 0, formula_variables(forest, root), forest->table_data, forest->simd};
    struct layout layout = {forest, calloc((size_t)root + 1, sizeof(struct slot)),
                            malloc(2 * ((size_t)root + 1) * sizeof(int)), .program = program};
    bool compiled = root != NO_FORMULA && layout.slots && layout.spare
                        ? lay_out(&layout, root)
                        : out_of_memory(forest->arena->error);
    free(layout.spare);
    free(layout.slots);
    return compiled;
}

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

double program_value(const struct program *program, double x, double u, double t) {
    const double variables[VARIABLE_COUNT] = {x, u, t};
    double registers[MAX_REGISTERS];
    double value = 0;
    for (int i = 0; i < program->count; i++) {
        value = instruction_value(program, &program->instructions[i], variables, registers, 1);
        registers[program->instructions[i].result] = value;
    }
    return value;
}

__typeof__(program_block) SIMD_NAMES(program_block); // In evaluate.simd.c.

const double *program_block(const struct program *program, double *scratch, int count,
                            const double *x, const double *u, double t) {
    static __typeof__(&program_block) const FOR_SIMD[] = {SIMD_NAMES(program_block)};
    return FOR_SIMD[program->simd](program, scratch, count, x, u, t);
}

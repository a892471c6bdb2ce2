#include "formula/program.h"

#include <stdlib.h>
#include <string.h>

#include "formula/excerpt.h"

// What is known of a node while its program is laid out.
struct slot {
    int readers; // Operands that still have to read it.
    int need;    // Registers that it would take by itself.
    int result;  // Its register plus 1, once it has an instruction.
    int instruction;
};

struct layout {
    const struct forest *forest;
    struct program *program;
    struct slot *slots;
    struct instruction *instructions;
    int *spare; // Registers.
    int spare_count;
    formula *path; // From a root to the node in hand.
};

static formula last_root(const struct output *outputs, int count) {
    formula last = NO_FORMULA;
    for (int i = 0; i < count; i++)
        last = (formula)max64(last, outputs[i].root);
    return last;
}

// Each root counts as a reader that never comes, so its register is kept.
static void count_nodes(struct layout *layout, const struct output *outputs, int count) {
    const struct node *nodes = layout->forest->nodes;
    struct slot *slots = layout->slots;
    formula root = last_root(outputs, count);
    memset(slots, 0, ((size_t)root + 1) * sizeof *slots);
    for (int i = 0; i < count; i++)
        slots[outputs[i].root].readers++;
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
    }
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
    layout->slots[at].instruction = layout->program->whole_count++;
    struct instruction *instruction = &layout->instructions[layout->slots[at].instruction];
    instruction->output = -1;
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

// Adds the instructions that a root still lacks, depth first. Returns its register.
static int add_root(struct layout *layout, formula root) {
    *layout->path = root;
    for (int depth = !layout->slots[root].result; depth > 0;) {
        formula operand = next_operand(layout, layout->path[depth - 1]);
        if (operand)
            layout->path[depth++] = operand;
        else
            add_instruction(layout, layout->path[--depth]);
    }
    return layout->slots[root].result - 1;
}

// If it `shares`, the derivatives reuse the values' intermediate results, which then stay in
// registers.
static void lay_out(struct layout *layout, struct output *outputs, int count, bool shares) {
    struct program *program = layout->program;
    program->count = program->whole_count = program->registers = layout->spare_count = 0;
    count_nodes(layout, outputs, shares ? count : program->value_count);
    for (int i = 0; i < count; i++) {
        if (i == program->value_count && !shares)
            count_nodes(layout, outputs + i, count - i);
        outputs[i].result = add_root(layout, outputs[i].root);
        int *output = &layout->instructions[layout->slots[outputs[i].root].instruction].output;
        *output = *output < 0 ? i : *output;
        program->count = i < program->value_count ? program->whole_count : program->count;
    }
    program->value = outputs->result;
    program->derivative = outputs[count - 1].result;
}

static bool compile(const struct forest *forest, struct output *outputs, int values, int count,
                    struct program *program) {
    enum { MAX_SHARED_REGISTERS = 64 };
    struct arena *arena = forest->program_arena;
    size_t nodes = (size_t)last_root(outputs, count) + 1;
    struct layout layout = {forest, program, malloc(nodes * sizeof(struct slot)),
                            malloc(2 * nodes * sizeof(struct instruction)),
                            .spare = malloc(3 * nodes * sizeof(int))};
    *program = (struct program){.tables = forest->table_data,
                                .simd = forest->simd,
                                .value_count = values,
                                .output_count = count};
    bool are_built = true;
    for (int i = 0; i < count; i++) {
        *(i < values ? &program->variables : &program->derivative_variables) |=
            formula_variables(forest, outputs[i].root);
        are_built &= outputs[i].root != NO_FORMULA;
    }
    if ((are_built && layout.slots && layout.instructions && layout.spare) ||
        out_of_memory(arena->error)) {
        layout.path = layout.spare + 2 * nodes;
        lay_out(&layout, outputs, count, true);
        if (program->registers > MAX_SHARED_REGISTERS + count - 2)
            lay_out(&layout, outputs, count, false);
        size_t bytes = (size_t)program->whole_count * sizeof(struct instruction);
        program->instructions =
            (struct instruction *)arena_copy(arena, (char *)layout.instructions, bytes);
    }
    free(layout.spare);
    free(layout.instructions);
    free(layout.slots);
    return program->instructions && (program->registers <= MAX_REGISTERS ||
                                     refuse(arena->error,
                                            "a formula needs more than %d intermediate values at "
                                            "once. Simplify it, or use a table",
                                            MAX_REGISTERS));
}

bool program_compile(const struct forest *forest, formula root, formula derivative,
                     struct program *program) {
    enum { LARGE_FOREST = 1024 }; // In a smaller one, an excerpt would cost more than it saves.
    formula roots[] = {root, derivative};
    struct forest excerpt = {.nodes = NULL};
    if (root > LARGE_FOREST && !forest_excerpt(&excerpt, forest, roots, 2, NULL))
        return false;
    struct output outputs[] = {{.root = roots[0]}, {.root = roots[1]}};
    bool is_compiled =
        compile(excerpt.nodes ? &excerpt : forest, outputs, 1, derivative ? 2 : 1, program);
    free(excerpt.nodes);
    return is_compiled;
}

bool program_compile_fused(const struct forest *forest, struct output *outputs, int value_count,
                           int output_count, struct program *program) {
    *program = (struct program){.instructions = NULL};
    if (output_count > 0 && !compile(forest, outputs, value_count, output_count, program))
        return false;
    program->outputs = outputs;
    return true;
}

bool program_uses(const struct program *program, int variable) {
    for (int i = 0; i < program->count; i++)
        if (program->instructions[i].node.operation == OP_VARIABLE &&
            program->instructions[i].node.index == variable)
            return true;
    return false;
}

#include "formula/pieces.h"

#include <stdlib.h>

#include "formula/calculus.h"

enum { SHORT_PROGRAM = 48, MAX_DEPTH_OF_SPLITS = 40 };

// A node's copy, from the copies of its operands, without the terms that are 0.
static formula copy_node(struct forest *part, struct node node, const formula *copies) {
    formula a = copies[node.operands[0]];
    formula b = copies[node.operands[1]];
    if (node.operation == OP_VARIABLE || node.operation == OP_EVENT)
        return formula_copy_leaf(part, node);
    if (node.operation == OP_TABLE)
        return formula_table(part, OP_TABLE, node.index, a);
    bool is_sum = node.operation == OP_ADD || node.operation == OP_SUBTRACT;
    if ((is_sum && formula_is(part, b, 0)) ||
        (node.operation == OP_MULTIPLY && formula_is(part, a, 0)))
        return a;
    if ((node.operation == OP_ADD && formula_is(part, a, 0)) ||
        (node.operation == OP_MULTIPLY && formula_is(part, b, 0)))
        return b;
    return formula_apply(part, node.operation, a, b, copies[node.operands[2]]);
}

// Copies a formula into `part`, with a number for each node that is constant during the time.
static formula restrict_to(const struct forest *forest, formula root, struct bounds time,
                           struct forest *part) {
    bool *reached = formula_reach(forest, root);
    formula *copies = arena_array(part->arena, (size_t)root + 1, sizeof *copies);
    struct enclosure *values = arena_array(part->arena, (size_t)root + 1, sizeof *values);
    struct box box = {{[VARIABLE_T] = time}, {0}};
    for (formula at = 1; reached && copies && values && at <= root; at++) {
        const struct node *node = &forest->nodes[at];
        if (!reached[at])
            continue;
        bool of_time = !(node->variables & ~OF_T);
        struct lookup lookup =
            node->operation == OP_TABLE ? forest->tables[node->index].lookup : (struct lookup){0};
        if (of_time)
            values[at] = node_enclose(node, forest->table_data, lookup, &box, values,
                                      (struct singularities[2]){{0}});
        copies[at] =
            node->variables ? copy_node(part, *node, copies) : formula_constant(part, node->value);
        if (of_time && values[at].low == values[at].high && formula_variables(part, copies[at]))
            copies[at] = formula_constant(part, values[at].low);
    }
    free(reached);
    return copies ? copies[root] : NO_FORMULA;
}

// `valid` is the time for which the program holds, which at first has no ends.
static bool split(const struct forest *forest, formula root, struct bounds time,
                  struct bounds valid, int depth, struct program *program) {
    if (program->count <= SHORT_PROGRAM || !(program->variables & OF_T) ||
        depth == MAX_DEPTH_OF_SPLITS)
        return true;
    struct arena scratch = {.error = forest->arena->error};
    struct program *halves = arena_array(forest->program_arena, 2, sizeof *halves);
    double middle = 0.5 * time.low + 0.5 * time.high;
    struct bounds times[2] = {{time.low, middle}, {middle, time.high}};
    struct bounds valids[2] = {{valid.low, middle}, {middle, valid.high}};
    struct forest parts[2];
    formula roots[2] = {NO_FORMULA, NO_FORMULA};
    for (int i = 0; i < 2 && halves && forest_branch(&parts[i], forest, &scratch); i++) {
        roots[i] = restrict_to(forest, root, valids[i], &parts[i]);
        formula derivative = formula_derivative(&parts[i], roots[i], VARIABLE_U);
        parts[i].program_arena = forest->program_arena;
        if (!failed(scratch.error))
            program_compile(&parts[i], roots[i], derivative, &halves[i]);
    }
    bool shortens = halves && !failed(scratch.error) &&
                    halves[0].count + halves[1].count <= 1.25 * program->count;
    for (int i = 0; shortens && i < 2 &&
                    split(&parts[i], roots[i], times[i], valids[i], depth + 1, &halves[i]);
         i++)
        program->registers = (int)max64(program->registers, halves[i].registers);
    program->halves = shortens ? halves : NULL;
    program->split = middle;
    arena_free(&scratch);
    return !failed(scratch.error);
}

bool program_split(const struct forest *forest, formula root, struct bounds time,
                   struct program *program) {
    return split(forest, root, time, (struct bounds){-INFINITY, INFINITY}, 0, program);
}

#include "formula/removable.h"

// Products are taken apart no deeper than this, which bounds the stack and the time.
enum { PRODUCT_DEPTH = 8 };

bool divides_by_x(const struct forest *forest, const struct node *node) {
    return node->operation == OP_DIVIDE && (formula_variables(forest, node->operands[1]) & OF_X);
}

static formula factors_of_x(struct forest *forest, formula root, int depth) {
    struct node node = forest->nodes[root];
    if (node.variables == OF_X)
        return root;
    if (!(node.variables & OF_X))
        return formula_constant(forest, 1);
    if (depth == PRODUCT_DEPTH || (node.operation != OP_MULTIPLY && node.operation != OP_DIVIDE &&
                                   node.operation != OP_NEGATE))
        return node.variables == (OF_X | OF_T) ? root : NO_FORMULA;
    formula a = factors_of_x(forest, node.operands[0], depth + 1);
    if (!a || node.operation == OP_NEGATE)
        return a;
    formula b = factors_of_x(forest, node.operands[1], depth + 1);
    return b ? formula_binary(forest, node.operation, a, b) : NO_FORMULA;
}

static bool is_quotient(const struct forest *forest, const struct node *node, int unused) {
    (void)unused;
    return divides_by_x(forest, node);
}

formula quotient_in_x(struct forest *forest, formula root) {
    return formula_has(forest, root, is_quotient, 0) ? factors_of_x(forest, root, 0) : NO_FORMULA;
}

static bool may_vanish(const struct enclosure *a) {
    return smallest_size(a) < 0.5 * largest_size(a);
}

// A rough denominator can make a pulse, as in 1 / cosh(). It is held only in a 0 / 0.
static bool is_held(const struct enclosure *numerator, const struct enclosure *denominator) {
    return may_vanish(denominator) && (denominator->rough == 0 || may_vanish(numerator));
}

double roughness_beside_poles(const struct program *program, const struct box *box) {
    struct singularities found[2] = {{0}};
    struct enclosure registers[program->registers + 1];
    for (int i = 0; i < program->count; i++) {
        const struct instruction *at = &program->instructions[i];
        struct node node = at->node;
        if (node.operation == OP_DIVIDE &&
            is_held(&registers[node.operands[0]], &registers[node.operands[1]])) {
            registers[program->registers] =
                enclose_number(largest_size(&registers[node.operands[1]]));
            node.operands[1] = program->registers;
        }
        registers[at->result] =
            node_enclose(&node, program->tables, at->lookup, box, registers, found);
    }
    return registers[program->value].rough;
}

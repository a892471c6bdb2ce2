#include "formula/linearity.h"

#include <stdlib.h>

static bool keeps_linear(const struct forest *forest, const struct node *node, int set) {
    bool a_varies = formula_variables(forest, node->operands[0]) & set;
    bool b_varies = formula_variables(forest, node->operands[1]) & set;
    switch (node->operation) {
    case OP_VARIABLE:
    case OP_PARAMETER:
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
        return true;
    case OP_MULTIPLY:
        return !(a_varies && b_varies);
    case OP_DIVIDE:
        return !b_varies;
    case OP_IF:
        return !a_varies;
    default:
        return !(node->variables & set);
    }
}

static int degree_of_node(const struct forest *forest, const struct node *node,
                          const int *degrees) {
    const formula *operands = node->operands;
    if (node->variables == OF_T || !(node->variables & ~OF_X))
        return 0;
    switch (node->operation) {
    case OP_VARIABLE:
        return 1;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
        return (int)max64(degrees[operands[0]], degrees[operands[1]]);
    case OP_MULTIPLY:
        return (int)min64(NO_DEGREE, degrees[operands[0]] + degrees[operands[1]]);
    case OP_DIVIDE:
        return formula_variables(forest, operands[1]) & ~OF_X ? NO_DEGREE : degrees[operands[0]];
    case OP_IF:
        return formula_variables(forest, operands[0]) & ~OF_X
                   ? NO_DEGREE
                   : (int)max64(degrees[operands[1]], degrees[operands[2]]);
    default:
        return NO_DEGREE;
    }
}

int formula_degree(const struct forest *forest, formula root) {
    int *degrees = calloc((size_t)root + 1, sizeof *degrees);
    for (formula at = 1; degrees && at <= root; at++)
        degrees[at] = degree_of_node(forest, &forest->nodes[at], degrees);
    int degree = degrees || out_of_memory(forest->arena->error) ? degrees[root] : NO_DEGREE;
    free(degrees);
    return degree;
}

bool formula_is_linear(const struct forest *forest, formula root, int kinds) {
    if (!(formula_variables(forest, root) & kinds))
        return true;
    bool *reached = formula_reach(forest, root);
    bool linear = reached != NULL;
    for (formula at = 1; linear && at <= root; at++)
        linear = !reached[at] || keeps_linear(forest, &forest->nodes[at], kinds);
    free(reached);
    return linear;
}

// How a node depends on t.
struct course {
    double slope; // If it is this number times t plus a constant. Otherwise NaN.
    bool is_harmonic;
};

// That of a node times a factor, or over one.
static struct course scaled_course(struct course course, const struct node *factor, bool divides,
                                   int kinds) {
    double number = factor->variables ? NAN : factor->value;
    return (struct course){divides ? course.slope / number : course.slope * number,
                           course.is_harmonic && !(factor->variables & (kinds | OF_T))};
}

static struct course course_of(const struct forest *forest, const struct node *node,
                               const struct course *courses, double frequency, int kinds) {
    const formula *operands = node->operands;
    struct course a = courses[operands[0]];
    struct course b = courses[operands[1]];
    bool first_varies = formula_variables(forest, operands[0]) & OF_T;
    if (!(node->variables & OF_T))
        return (struct course){0, true};
    switch (node->operation) {
    case OP_VARIABLE:
        return (struct course){1, false};
    case OP_ADD:
        return (struct course){a.slope + b.slope, a.is_harmonic && b.is_harmonic};
    case OP_SUBTRACT:
    case OP_NEGATE:
        return (struct course){node->operation == OP_NEGATE ? -a.slope : a.slope - b.slope,
                               a.is_harmonic && b.is_harmonic};
    case OP_MULTIPLY:
        return scaled_course(first_varies ? a : b, &forest->nodes[operands[first_varies]], false,
                             kinds);
    case OP_DIVIDE:
        return scaled_course(a, &forest->nodes[operands[1]], true, kinds);
    case OP_IF:
        return (struct course){NAN, !(formula_variables(forest, operands[0]) & (kinds | OF_T)) &&
                                        b.is_harmonic && courses[operands[2]].is_harmonic};
    case OP_SIN:
    case OP_COS:
        return (struct course){NAN, !(node->variables & kinds) &&
                                        fabs(fabs(a.slope) - frequency) <= 1e-11 * frequency};
    default:
        return (struct course){NAN, false};
    }
}

bool formula_is_harmonic(const struct forest *forest, formula root, double frequency, int kinds) {
    if (!(formula_variables(forest, root) & OF_T))
        return true;
    struct course *courses = calloc((size_t)root + 1, sizeof *courses);
    if (!courses)
        return out_of_memory(forest->arena->error);
    courses[NO_FORMULA] = (struct course){0, true};
    for (formula at = 1; at <= root; at++)
        courses[at] = course_of(forest, &forest->nodes[at], courses, frequency, kinds);
    bool is_harmonic = courses[root].is_harmonic;
    free(courses);
    return is_harmonic;
}

enum { CURVED = 2 };

// A node's degree in t between breakpoints, from those of its operands: 0, 1 or CURVED.
static int degree_in_time(const struct forest *forest, const struct node *node,
                          const int *degrees) {
    int a = degrees[node->operands[0]];
    int b = degrees[node->operands[1]];
    int highest = (int)max64(max64(a, b), degrees[node->operands[2]]);
    int if_alone = node->variables == OF_T ? highest : CURVED; // For one that has breakpoints.
    switch (node->operation) {
    case OP_VARIABLE:
        return 1;
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_NEGATE:
        return highest;
    case OP_MULTIPLY:
        return (int)min64(a + b, CURVED);
    case OP_DIVIDE:
        return b == 0 ? a : CURVED;
    case OP_IF:
        return a == 0 ? highest : CURVED;
    case OP_MOD:
        return b == 0 ? if_alone : CURVED;
    case OP_ABS:
    case OP_MIN:
    case OP_MAX:
        return if_alone;
    case OP_TABLE:
        return if_alone == 1 && forest->tables[node->index].lookup.steps ? 0 : if_alone;
    case OP_LESS:
    case OP_AT_MOST:
    case OP_FLOOR:
        return if_alone == CURVED ? CURVED : 0;
    default:
        return highest == 0 ? 0 : CURVED;
    }
}

bool formula_is_piecewise_linear(const struct forest *forest, formula root) {
    int *degrees = calloc((size_t)root + 1, sizeof *degrees);
    for (formula at = 1; degrees && at <= root; at++)
        if (forest->nodes[at].variables & OF_T)
            degrees[at] = degree_in_time(forest, &forest->nodes[at], degrees);
    bool linear = degrees && degrees[root] < CURVED;
    free(degrees);
    return linear;
}

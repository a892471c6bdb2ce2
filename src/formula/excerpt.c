#include "formula/excerpt.h"

#include <stdlib.h>

enum { UNSEEN = 0, SEEN = -1, CUT = -2 };

static int by_number(const void *one, const void *other) {
    return *(const formula *)one - *(const formula *)other;
}

// Lists the nodes that are reached, and returns how many there are.
static int list_nodes(const struct forest *forest, formula *list, int roots, int *marks,
                      struct cuts *cuts) {
    int count = roots;
    for (int i = 0; i < count; i++) {
        if (cuts && i >= roots && cuts->labels[list[i]] && cuts->count < MAX_CUTS) {
            marks[list[i]] = CUT - cuts->count;
            cuts->met[cuts->count++] = cuts->labels[list[i]];
            continue;
        }
        for (int n = 0; n < 3; n++) {
            formula operand = forest->nodes[list[i]].operands[n];
            if (operand && marks[operand] == UNSEEN) {
                marks[operand] = SEEN;
                list[count++] = operand;
            }
        }
    }
    return count;
}

bool forest_excerpt(struct forest *excerpt, const struct forest *forest, formula *roots, int count,
                    struct cuts *cuts) {
    formula last = NO_FORMULA;
    for (int i = 0; i < count; i++)
        last = roots[i] > last ? roots[i] : last;
    int *marks = calloc((size_t)last + 1, sizeof *marks); // In the end, each node's copy.
    formula *list = malloc(((size_t)last + 1) * sizeof *list);
    int size = 0;
    for (int i = 0; marks && list && i < count; i++)
        if (roots[i] && marks[roots[i]] == UNSEEN) {
            marks[roots[i]] = SEEN;
            list[size++] = roots[i];
        }
    size = marks && list ? list_nodes(forest, list, size, marks, cuts) : 0;
    *excerpt = *forest;
    excerpt->nodes = marks && list ? calloc((size_t)size + 1, sizeof *excerpt->nodes) : NULL;
    excerpt->node_count = size + 1;
    if (excerpt->nodes)
        qsort(list, (size_t)size, sizeof *list, by_number);
    for (int i = 0; excerpt->nodes && i < size; i++) {
        struct node node = forest->nodes[list[i]];
        if (cuts && marks[list[i]] <= CUT)
            node = (struct node){OP_VARIABLE, .variables = node.variables,
                                 .index = cuts->first_variable + CUT - marks[list[i]]};
        for (int n = 0; n < 3; n++)
            node.operands[n] = marks[node.operands[n]];
        excerpt->nodes[i + 1] = node;
        marks[list[i]] = i + 1;
    }
    for (int i = 0; excerpt->nodes && i < count; i++)
        roots[i] = marks[roots[i]];
    free(list);
    free(marks);
    return excerpt->nodes || out_of_memory(forest->program_arena->error);
}

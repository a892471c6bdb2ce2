#include "model/coverage.h"

#include <stdlib.h>

enum { SAMPLES = 64 };

// Returns true once it has warned.
static bool check_call(struct problem *problem, const struct layer *layer, struct node call) {
    const struct table *table = &problem->forest.tables[call.index];
    const double *arguments = problem->forest.table_data + table->lookup.offset;
    double first = arguments[0];
    double last = arguments[table->lookup.rows - 1];
    struct program argument;
    if ((call.variables != OF_X && call.variables != OF_T) ||
        !program_compile(&problem->forest, call.operands[0], &argument))
        return false;
    for (int i = 0; i <= SAMPLES; i++) {
        double part = (double)(SAMPLES - i) / SAMPLES;
        double at = program_value(&argument, layer->left + part * layer->thickness, 0,
                                  problem->schedule.start +
                                      part * (problem->schedule.end - problem->schedule.start));
        if (fmax(first - at, at - last) > 1e-9 * (last - first)) {
            warn(problem->messenger,
                 "the table '%s' runs from %g to %g but is read at %g, where its nearest value "
                 "holds. Extend it, "
                 "or set table.%s.beyond",
                 table->name, first, last, at, table->name);
            return true;
        }
    }
    return false;
}

static bool check_quantities(struct problem *problem, bool once, const struct layer *layer,
                             const struct quantity quantities[4]) {
    bool any = false;
    for (int i = 0; i < 4; i++) {
        bool *reached = formula_reach(&problem->forest, quantities[i].formula);
        for (formula at = 1; reached && at <= quantities[i].formula; at++) {
            struct node node = problem->forest.nodes[at];
            bool warned = reached[at] && node.operation == OP_TABLE &&
                          problem->forest.tables[node.index].watched &&
                          check_call(problem, layer, node);
            if (warned && once)
                problem->forest.tables[node.index].watched = false;
            any |= warned;
        }
        free(reached);
    }
    return any;
}

bool coverage_check(struct problem *problem, bool once) {
    bool any = false;
    for (int i = 0; problem->forest.table_count > 0 && i < problem->body.layer_count; i++) {
        const struct layer *layer = &problem->body.layers[i];
        any |= check_quantities(problem, once, layer,
                                (struct quantity[]){layer->conductivity, layer->capacity,
                                                    layer->source, layer->initial});
    }
    for (int side = LEFT; problem->forest.table_count > 0 && side <= RIGHT; side++) {
        const struct boundary *end = &problem->boundaries[side];
        any |= check_quantities(problem, once, problem->body.layers,
                                (struct quantity[]){end->value, end->flux, end->h, end->ambient});
    }
    return any;
}

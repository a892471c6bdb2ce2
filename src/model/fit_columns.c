#include "model/fit_columns.h"

#include <string.h>

const char *set_argument(const struct model *model, const struct data_definition *set) {
    if (set->kind == SET_PROFILE)
        return "x";
    return set->argument == NO_NAME ? "time" : model->series[set->argument].definition.text;
}

const char *set_measured(const struct model *model, const struct data_definition *set) {
    return set->kind == SET_PROFILE ? set->profile.text
                                    : model->series[set->series].definition.text;
}

bool set_follows_run(const struct data_definition *set) {
    return set->kind == SET_SERIES && set->argument == NO_NAME && set->condition_count == 0;
}

const char *curve_argument(const struct model *model, const char *curve) {
    const char *const names[VARIABLE_COUNT] = {
        [VARIABLE_X] = "x", [VARIABLE_U] = model->fields->name, [VARIABLE_T] = "time"};
    const struct forest *formulas = &model->formulas;
    for (const struct node *node = formulas->nodes + 1;
         node < formulas->nodes + formulas->node_count; node++) {
        if (node->operation != OP_TABLE || strcmp(formulas->tables[node->index].name, curve) != 0)
            continue;
        const struct node *sum = &formulas->nodes[node->operands[0]]; // See await_values().
        const struct node *argument = &formulas->nodes[sum->operands[0]];
        if (argument->operation == OP_VARIABLE && argument->index < VARIABLE_COUNT)
            return names[argument->index];
    }
    return "argument";
}

// Warnings about keys that are valid, but do not do what their author is likely to expect.
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "methods/methods.h"

static void check_tolerance(const struct reader *reader) {
    const struct entry *entry = section_find(unlabelled(reader, SECTION_TIME), "tolerance");
    const struct method *method = NULL;
    if (entry && !reader->options->time_tolerance_is_free &&
        method_find(&reader->options->method, &method, &(struct error){0}) && method &&
        !method_uses_tolerance(method, reader->model))
        warn(reader->messenger,
             "%s has no effect with the %s method. Remove it, or set method = implicit",
             entry->origin, method->name);
}

// Only the ratios of partitions count, unless an interface has a resistance.
static void check_partitions(const struct reader *reader, int field) {
    const struct model *model = reader->model;
    const struct quantity *first = &model->layers->materials[field].partition;
    for (int side = LEFT; side <= RIGHT; side++)
        if (model->conditions[2 * field + side].partition.formula)
            return;
    for (int i = 0; i < model->layer_count; i++) {
        const struct material *material = &model->layers[i].materials[field];
        bool is_equal = first->swept || material->partition.swept || isnan(first->value)
                            ? material->partition.formula == first->formula
                            : material->partition.value == first->value;
        if (!first->formula || !is_equal || material->potential.formula ||
            (material->resistance.formula &&
             (material->resistance.swept || material->resistance.value != 0)))
            return;
    }
    if (first->swept || first->value != 1)
        warn(reader->messenger,
             "%s has no effect, since only the ratios between layers count, and no layer has "
             "another. For a partition with the outside, give that end a partition too",
             first->origin);
}

// The argument of a dated table is in seconds, even if its rows are an hour apart. So air(t / 3600)
// would read only the table's first moments.
static void check_dated_calls(const struct reader *reader) {
    const struct forest *formulas = &reader->model->formulas;
    for (const struct node *node = formulas->nodes + 1;
         node < formulas->nodes + formulas->node_count; node++) {
        if (node->operation != OP_TABLE || isnan(formulas->tables[node->index].date_origin))
            continue;
        const struct table *table = &formulas->tables[node->index];
        const struct node *argument = &formulas->nodes[node->operands[0]];
        if (argument->operation == OP_ADD || argument->operation == OP_SUBTRACT)
            argument = &formulas->nodes[argument->operands[0]];
        formula divisor = argument->operands[1];
        if (argument->operation == OP_DIVIDE && !formula_variables(formulas, divisor) &&
            fmod(formula_value(formulas, divisor), 60) == 0) {
            warn(reader->messenger,
                 "the table '%s' has dates, so its argument is in seconds, but a formula divides "
                 "that by %g. If t is in seconds, write %s(t)",
                 table->name, formula_value(formulas, divisor), table->name);
            return;
        }
    }
}

static void check_frozen_time(const struct reader *reader) {
    const struct quantity *key =
        reader->options->is_steady ? model_find_forcing(reader->model, NULL, NULL) : NULL;
    if (key)
        warn(reader->messenger,
             "%s depends on t, and a steady state holds it at its value at t = %g. For the cycle "
             "that a repeating forcing leads to, use 'method = periodic' with time.period",
             key->origin, reader->options->schedule.start);
}

void warn_of_no_effect(const struct reader *reader) {
    check_frozen_time(reader);
    check_dated_calls(reader);
    check_tolerance(reader);
    for (int field = 0; field < reader->model->field_count; field++)
        check_partitions(reader, field);
}

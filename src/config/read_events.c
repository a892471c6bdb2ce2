// The conditions of [events], and time.until.
#include <string.h>

#include "base/text.h"
#include "config/config.h"

// The parser turns !, && and || into comparisons with 0 and choices between conditions.
static bool is_condition(const struct forest *forest, formula root, bool *known) {
    for (formula at = 1; at <= root; at++) {
        const struct node *node = &forest->nodes[at];
        const formula *operands = node->operands;
        enum operation operation = node->operation;
        known[at] =
            operation == OP_LESS || operation == OP_AT_MOST || !node->variables ||
            (operation == OP_PARAMETER && known[operands[0]]) ||
            (operation == OP_EQUAL && known[operands[0]] && known[operands[1]]) ||
            (operation == OP_IF && known[operands[0]] && known[operands[1]] && known[operands[2]]);
    }
    return known[root] && formula_variables(forest, root);
}

static bool read_event(struct reader *reader, struct series_definition *event) {
    const struct forest *forest = &reader->model->formulas;
    struct entry *entry = section_find(unlabelled(reader, SECTION_EVENTS), event->name);
    if (reader->options->is_steady)
        return refuse_entry(reader, entry,
                            "a steady state has no times, and so no events. Remove this, as with "
                            "'events.%s='",
                            event->name);
    event->definition = entry_quantity(reader, entry);
    bool *known = arena_array(reader->arena, (size_t)forest->node_count, sizeof *known);
    if (!reader_failed(reader) && !is_condition(forest, event->definition.formula, known))
        refuse_entry(reader, entry,
                     "an event is a condition on t, states or series, with <, <=, > or >=, as in "
                     "'mean >= 0.5'. Join several with && and ||");
    arena_release(reader->arena, known);
    return !reader_failed(reader);
}

static bool read_until(struct reader *reader, struct entry *until) {
    struct model *model = reader->model;
    struct guess guess = {.word = until->value};
    until->used = true;
    for (int k = 0; k < event_count(model); k++) {
        const char *name = model->series[model->first_event + k].name;
        model->until = strcmp(name, until->value) == 0 ? k : model->until;
        guess_offer(&guess, name);
    }
    if (model->until == NO_NAME && guess.best)
        return refuse_entry(reader, until, "there is no such event. Did you mean '%s'?",
                            guess.best);
    return model->until != NO_NAME ||
           refuse_entry(reader, until,
                        "give the name of an event, and define that in [events], as in "
                        "'done = mean >= 0.5'");
}

bool read_events(struct reader *reader) {
    struct model *model = reader->model;
    struct entry *until = section_find(unlabelled(reader, SECTION_TIME), "until");
    model->until = NO_NAME;
    for (int i = model->first_event; i < model->series_count; i++)
        if (!read_event(reader, &model->series[i]))
            return false;
    return !until || read_until(reader, until);
}

// The conditions of [events] and [stages], and the keys of [time] that end a run early.
#include <string.h>

#include "base/text.h"
#include "config/config.h"

// The number of the present stage, or of the completed cycles. Those can be tested with ==.
static bool is_count(const struct forest *forest, formula root) {
    return forest->nodes[root].operation == OP_PARAMETER && forest->nodes[root].index < 0;
}

// The parser turns !, && and || into comparisons with 0 and choices between conditions.
static bool is_condition(const struct forest *forest, formula root, bool *known) {
    for (formula at = 1; at <= root; at++) {
        const struct node *node = &forest->nodes[at];
        const formula *operands = node->operands;
        enum operation operation = node->operation;
        known[at] =
            operation == OP_LESS || operation == OP_AT_MOST || !node->variables ||
            (operation == OP_PARAMETER && known[operands[0]]) ||
            (operation == OP_EQUAL && (known[operands[0]] || is_count(forest, operands[0])) &&
             known[operands[1]]) ||
            (operation == OP_IF && known[operands[0]] && known[operands[1]] && known[operands[2]]);
    }
    return known[root] && formula_variables(forest, root);
}

// `kind` is SECTION_EVENTS or SECTION_STAGES.
static struct quantity read_condition(struct reader *reader, enum section_kind kind,
                                      const char *name) {
    const struct forest *forest = &reader->model->formulas;
    struct entry *entry = section_find(unlabelled(reader, kind), name);
    if (reader->options->is_steady)
        refuse_entry(reader, entry,
                     "a steady state has no times, and so no %s. Remove this, as with '%s.%s='",
                     SECTION_NAMES[kind], SECTION_NAMES[kind], name);
    if (reader->options->is_periodic && kind == SECTION_STAGES)
        refuse_entry(reader, entry,
                     "stages take as long as they take, so they have no given period. Write the "
                     "forcing with mod(t, period), or run with time.end and time.cycles");
    struct quantity condition = entry_quantity(reader, entry);
    bool *known = arena_array(reader->arena, (size_t)forest->node_count, sizeof *known);
    if (!reader_failed(reader) && !is_condition(forest, condition.formula, known))
        refuse_entry(reader, entry,
                     "%s a condition on t, states or series, with <, <=, > or >=, as in '%s'. Join "
                     "several with && and ||",
                     kind == SECTION_EVENTS ? "an event is" : "a stage ends at",
                     kind == SECTION_EVENTS ? "mean >= 0.5" : "stage_time >= 60");
    arena_release(reader->arena, known);
    return condition;
}

// The stages have one event between them, whose condition is that of the present one.
static bool read_stages(struct reader *reader) {
    struct model *model = reader->model;
    struct forest *forest = &model->formulas;
    struct quantity *all = &model->series[first_protocol_slot(model) + PROTOCOL_SWITCH].definition;
    for (int k = model->stage_count - 1; k >= 0 && !reader_failed(reader); k--) {
        formula later = all->formula;
        *all = read_condition(reader, SECTION_STAGES, model->series[model->first_stage + k].name);
        if (later)
            all->formula = formula_apply(forest, OP_IF, stage_formula(forest, &model->symbols, k),
                                         all->formula, later);
    }
    model->series[first_protocol_slot(model) + PROTOCOL_DONE].definition.formula =
        formula_constant(forest, 0);
    note_coupling(reader, all->origin);
    return !reader_failed(reader);
}

static const char CYCLES_END[] = "cycles_end";

// The run then ends at an event of the protocol, which time.until sets off too.
static bool read_cycles(struct reader *reader, struct entry *cycles) {
    enum { MOST_CYCLES = 1000000 };
    struct model *model = reader->model;
    struct forest *forest = &model->formulas;
    if (model->stage_count == 0)
        return refuse_entry(reader, cycles, "this counts the cycles of [stages]. Add that section");
    model->cycles = entry_count(reader, cycles, 1);
    if (model->cycles > MOST_CYCLES)
        return refuse_entry(reader, cycles, "give at most %d", MOST_CYCLES);
    formula has_ended =
        model->until == NO_NAME
            ? formula_constant(forest, 0)
            : formula_binary(forest, OP_AT_MOST, formula_event(forest, model->until),
                             formula_variable(forest, VARIABLE_T));
    model->until = named_event_count(model) + PROTOCOL_DONE;
    model->series[model->first_event + model->until] = (struct series_definition){
        CYCLES_END, .definition = {has_ended, .origin = cycles->origin, .text = cycles->value}};
    add_symbol(reader, cycles->origin, (struct symbol){CYCLES_END, OF_EVENT, model->until});
    return !reader_failed(reader);
}

// A name of the config's own takes precedence.
static bool name_is_free(const struct reader *reader, const char *name) {
    static const enum section_kind HOMES[] = {SECTION_PARAMETERS, SECTION_SWEEP, SECTION_FIT};
    bool is_free =
        !name_taken(reader, name) && names_find(&reader->model->symbols.names, name) == NO_NAME;
    for (size_t i = 0; i < sizeof HOMES / sizeof *HOMES; i++)
        is_free &= !section_find(unlabelled(reader, HOMES[i]), name);
    return is_free;
}

bool name_stage_series(struct reader *reader) {
    static const struct symbol BUILT_IN[STAGE_SERIES] = {
        [SERIES_STAGE_TIME] = {"stage_time", OF_STAGE, STAGE_TIME_SYMBOL},
        [SERIES_CYCLE] = {"cycle", OF_STAGE, CYCLE_SYMBOL}};
    struct model *model = reader->model;
    struct section *stages = unlabelled(reader, SECTION_STAGES);
    static const char *const DATASETS[] = {"cycles", CYCLES_END};
    for (size_t i = 0; i < sizeof DATASETS / sizeof *DATASETS; i++)
        if (names_find(&model->symbols.names, DATASETS[i]) != NO_NAME ||
            section_find(unlabelled(reader, SECTION_SWEEP), DATASETS[i]))
            return refuse(reader->error,
                          "%s: with [stages], the result has a dataset '%s' of its own. Rename the "
                          "config's",
                          reader->document->path, DATASETS[i]);
    for (int k = 0; k < model->stage_count + STAGE_SERIES; k++) {
        struct series_definition *series = &model->series[model->first_stage + k];
        const struct symbol *symbol =
            k < model->stage_count ? NULL : &BUILT_IN[k - model->stage_count];
        series->definition.formula =
            stage_formula(&model->formulas, &model->symbols, symbol ? symbol->number : k);
        if (symbol && name_is_free(reader, symbol->name)) {
            series->name = symbol->name;
            add_symbol(reader, reader->document->path, *symbol);
        }
        const char *ends = symbol ? NULL : arena_print(reader->arena, "%s_end", series->name);
        if (ends && names_find(&model->symbols.names, ends) != NO_NAME)
            return refuse_entry(reader, section_find(stages, series->name),
                                "the result has this stage's ends as '%s', but that name is taken. "
                                "Choose another",
                                ends);
    }
    return !reader_failed(reader);
}

static bool read_until(struct reader *reader, struct entry *until) {
    struct model *model = reader->model;
    struct guess guess = {.word = until->value};
    until->used = true;
    for (int k = 0; k < named_event_count(model); k++) {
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
    struct entry *cycles = section_find(unlabelled(reader, SECTION_TIME), "cycles");
    model->until = NO_NAME;
    if (until && reader->options->is_periodic)
        return refuse_entry(reader, until, "a periodic run lasts one period. Remove this");
    for (int k = 0; k < named_event_count(model) && !reader_failed(reader); k++) {
        struct series_definition *event = &model->series[model->first_event + k];
        event->definition = read_condition(reader, SECTION_EVENTS, event->name);
    }
    return !reader_failed(reader) && (model->stage_count == 0 || read_stages(reader)) &&
           (!until || read_until(reader, until)) && (!cycles || read_cycles(reader, cycles));
}

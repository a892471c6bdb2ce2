// Which fields and states there are, and what their series are called; and [state.NAME].
#include <string.h>

#include "config/config.h"
#include "output/datasets.h"

static bool gives_material(const struct section *section) {
    for (const struct entry *entry = section ? section->entries : NULL; entry; entry = entry->next)
        if (entry->value && (entry->key->sections >> SECTION_MATERIAL & 1))
            return true;
    return false;
}

static bool lets_move(const struct section *section) {
    return section_find(section, "diffusivity") || section_find(section, "conductivity") ||
           section_find(section, "velocity") || section_find(section, "flux");
}

// In how many layers a field's section passes a test, and how many layers there are.
static int count_layers(const struct document *document, const char *field,
                        bool (*passes)(const struct section *section), int *all) {
    int count = *all = 0;
    for (const struct section *layer = document->sections; layer; layer = layer->next) {
        if (layer->kind != SECTION_LAYER || layer->field)
            continue;
        ++*all;
        count += passes(document_section(document, SECTION_LAYER, layer->label, field));
    }
    return count;
}

static bool is_somewhere(const struct document *document, const char *field,
                         bool (*passes)(const struct section *section)) {
    return passes(document_section(document, SECTION_MATERIAL, NULL, field)) ||
           count_layers(document, field, passes, &(int){0}) > 0;
}

static bool is_declared(const struct reader *reader, const char *name) {
    return names_find(&reader->model->symbols.names, name) != NO_NAME;
}

bool add_symbol(struct reader *reader, const char *origin, struct symbol symbol) {
    struct symbols *symbols = &reader->model->symbols;
    int other = names_find(&symbols->names, symbol.name);
    if (other != NO_NAME)
        return refuse(reader->error,
                      "%s: '%s' would name a %s of the result, but it already names a %s. Rename a "
                      "field, a state or a probe",
                      origin, symbol.name, symbol_noun(&symbol),
                      symbol_noun(&symbols->list[other]));
    symbols->list = arena_grow(reader->arena, symbols->list, symbols->names.count, sizeof symbol);
    if (symbols->list)
        symbols->list[symbols->names.count] = symbol;
    return symbols->list && names_add(&symbols->names, symbol.name, reader->arena);
}

// Returns the origin of the section that declares a field or a state, or NULL if it is refused.
static const char *declare(struct reader *reader, const struct section *section,
                           struct symbol symbol, int most) {
    const char *name = symbol.name;
    if (!name)
        return NULL;
    const char *origin = arena_print(reader->arena, "%s: [%s]", section->place, section->title);
    const char *taken = dataset_is_built_in(name) ? "dataset" : name_taken(reader, name);
    if (strcmp(name, "file") == 0 || strcmp(name, "dataset") == 0)
        taken = "key of [initial]";
    note_coupling(reader, origin);
    if (origin && taken)
        (void)refuse(reader->error, "%s: '%s' already names a %s. Choose another name", origin,
                     name, taken);
    else if (origin && symbol.number == most)
        (void)refuse(reader->error, "%s: there may be at most %d %s. Leave some out", origin, most,
                     symbol.kind == OF_FIELD ? "fields" : "states");
    return !reader_failed(reader) && add_symbol(reader, origin, symbol) ? origin : NULL;
}

static const char *read_label(struct reader *reader, const char *name) {
    struct entry *entry = section_find(unlabelled(reader, SECTION_UNITS), name);
    if (entry)
        entry->used = true;
    return entry ? entry->value : NULL;
}

static bool add_field(struct reader *reader, const char *name, const char *origin) {
    struct model *model = reader->model;
    if (origin)
        model->fields[model->field_count++] =
            (struct field_definition){name, origin, read_label(reader, name),
                                      .is_mobile = is_somewhere(reader->document, name, lets_move)};
    return origin != NULL;
}

// A field needs no [material.NAME] if every layer gives it a material.
static bool declares_field(const struct reader *reader, const struct section *section) {
    int layers = 0;
    if (section->kind != SECTION_LAYER)
        return section->kind == SECTION_MATERIAL;
    return !is_declared(reader, section->field) &&
           count_layers(reader->document, section->field, gives_material, &layers) == layers;
}

static bool find_fields(struct reader *reader) {
    const struct document *document = reader->document;
    struct model *model = reader->model;
    bool has_others = false;
    for (const struct section *section = document->sections; section; section = section->next)
        has_others |= section->field && declares_field(reader, section);
    if ((!has_others || is_somewhere(document, "u", gives_material)) &&
        !(add_symbol(reader, document->path, (struct symbol){"u", OF_FIELD, 0}) &&
          add_field(reader, "u", document->path)))
        return false;

    for (const struct section *section = document->sections; section; section = section->next) {
        struct symbol field = {section->field, OF_FIELD, model->field_count};
        if (!field.name)
            continue;
        if (section->label && !document_section(document, SECTION_LAYER, section->label, NULL))
            return refuse(reader->error,
                          "%s: [%s] is for a layer that is not there. Add [layer.%s]",
                          section->place, section->title, section->label);
        if (declares_field(reader, section) &&
            !add_field(reader, field.name, declare(reader, section, field, MAX_FIELDS)))
            return false;
    }
    for (const struct section *section = document->sections; section; section = section->next)
        if (section->field && !is_declared(reader, section->field))
            return refuse(reader->error,
                          "%s: [%s] is for the field '%s', which is not declared. Add "
                          "[material.%s], or check the name",
                          section->place, section->title, section->field, section->field);
    return true;
}

// A field other than u has its name in front. Only the first field has the count of steps.
static const char *series_name(const struct reader *reader, int field, int series) {
    const struct model *model = reader->model;
    const char *name = model->fields[field].name;
    bool is_u = strcmp(name, "u") == 0;
    bool is_of_probe = series >= SERIES_PROBES;
    bool is_flux = is_of_probe ? (series - SERIES_PROBES) % 2 : series >= SERIES_INFLOW;
    if (series == SERIES_STEPS && !is_of_probe)
        return field == 0 ? SERIES_NAMES[series] : NULL;
    if ((is_flux && !model->fields[field].is_mobile) ||
        (is_of_probe && !model->probes[(series - SERIES_PROBES) / 2].name))
        return NULL;
    if (!is_of_probe)
        return is_u ? SERIES_NAMES[series]
                    : arena_print(reader->arena, "%s_%s", name, SERIES_NAMES[series]);
    const char *probe = model->probes[(series - SERIES_PROBES) / 2].name;
    return is_u && is_flux
               ? arena_print(reader->arena, "flux_%s", probe)
               : arena_print(reader->arena, "%s_%s%s", name, is_flux ? "flux_" : "", probe);
}

static bool name_series(struct reader *reader) {
    struct model *model = reader->model;
    int each = series_per_field(model->probe_count);
    model->first_defined = model->series_count = model->field_count * each + model->state_count;
    size_t room = (size_t)model->series_count + unlabelled(reader, SECTION_SERIES)->names.count +
                  unlabelled(reader, SECTION_EVENTS)->names.count +
                  2 * reader->document->titles.count +
                  unlabelled(reader, SECTION_STAGES)->names.count + STAGE_SERIES + PROTOCOL_SLOTS +
                  unlabelled(reader, SECTION_RESULTS)->names.count + MAX_STATES + MAX_WATCHED + 1;
    model->series = arena_array(reader->arena, room, sizeof *model->series);
    for (int i = 0; i < model->field_count * each && !reader_failed(reader); i++) {
        const struct field_definition *field = &model->fields[i / each];
        int series = i % each;
        bool is_value =
            series <= SERIES_MEAN || (series >= SERIES_PROBES && (series - SERIES_PROBES) % 2 == 0);
        const char *name = series_name(reader, i / each, series);
        model->series[i] = (struct series_definition){name, .unit = is_value ? field->unit : NULL};
        if (name)
            add_symbol(reader, field->origin, (struct symbol){name, OF_SERIES, i});
    }
    const struct entry *x_unit = section_find(unlabelled(reader, SECTION_UNITS), "x");
    for (int i = 0; i < model->state_count && model->series; i++) {
        const char *unit = read_label(reader, model->states[i].name);
        if (!unit && x_unit && model->states[i].kind == STATE_POSITION)
            unit = x_unit->value;
        model->series[model->field_count * each + i] =
            (struct series_definition){model->states[i].name, .unit = unit};
    }
    return !reader_failed(reader);
}

// A stage's series has no unit.
static const char *unit_of(struct reader *reader, enum section_kind kind, const char *name) {
    const struct entry *time_unit = section_find(unlabelled(reader, SECTION_UNITS), "time");
    if (kind == SECTION_SERIES || kind == SECTION_RESULTS)
        return read_label(reader, name);
    return kind == SECTION_EVENTS && time_unit ? time_unit->value : NULL;
}

static bool name_defined(struct reader *reader, enum section_kind kind) {
    struct model *model = reader->model;
    int most_events = MAX_EVENTS - (model->stage_count > 0 ? PROTOCOL_SLOTS : 0);
    for (const struct entry *entry = unlabelled(reader, kind)->entries; entry;
         entry = entry->next) {
        struct symbol symbol = {entry->name, OF_SERIES, model->series_count};
        if (!entry->value)
            continue;
        if (kind == SECTION_EVENTS)
            symbol = (struct symbol){entry->name, OF_EVENT, event_count(model)};
        if (kind == SECTION_RESULTS)
            symbol.kind = OF_RESULT;
        if (kind == SECTION_STAGES)
            symbol = (struct symbol){entry->name, OF_STAGE, model->stage_count++};
        if (name_taken(reader, entry->name) || dataset_is_built_in(entry->name) ||
            is_declared(reader, entry->name))
            return refuse_entry(reader, entry, "the name '%s' is taken. Choose another",
                                entry->name);
        if (kind == SECTION_EVENTS && symbol.number == most_events)
            return refuse_entry(reader, entry, "there may be at most %d events", most_events);
        model->series[model->series_count++] =
            (struct series_definition){entry->name, .unit = unit_of(reader, kind, entry->name)};
        if (!add_symbol(reader, entry->origin, symbol))
            return false;
    }
    return true;
}

// Those of [series] come first, and then the stages' and member_time. One with no name follows for
// each data set of a series, and for its argument, and then come the results, the events and the
// protocol's slots.
static bool name_questions(struct reader *reader) {
    struct model *model = reader->model;
    if (!name_defined(reader, SECTION_SERIES))
        return false;
    model->first_stage = model->series_count;
    if (!name_defined(reader, SECTION_STAGES))
        return false;
    model->series_count = first_data_series(model);
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        if (section->kind == SECTION_DATA && section_find(section, "series"))
            model->series_count += 1 + (section_find(section, "argument") != NULL);
    model->first_result = model->series_count;
    if (!name_defined(reader, SECTION_RESULTS))
        return false;
    model->first_event = model->series_count;
    if (!name_defined(reader, SECTION_EVENTS))
        return false;
    model->symbols.protocol = event_count(model);
    model->series_count += model->stage_count > 0 ? PROTOCOL_SLOTS : 0;
    return model->stage_count == 0 || name_stage_series(reader);
}

bool read_symbols(struct reader *reader) {
    struct model *model = reader->model;
    if (!find_fields(reader))
        return false;
    for (const struct section *section = reader->document->sections; section;
         section = section->next) {
        struct symbol state = {section->label, OF_STATE, model->state_count};
        if (section->kind != SECTION_STATE)
            continue;
        if (!declare(reader, section, state, MAX_DECLARED_STATES))
            return false;
        model->states[model->state_count++].name = state.name;
    }

    const struct section *probes = unlabelled(reader, SECTION_PROBES);
    model->probes =
        arena_array(reader->arena, probes->names.count + MAX_STATES, sizeof *model->probes);
    for (const struct entry *entry = probes->entries; entry && model->probes; entry = entry->next)
        if (entry->value)
            model->probes[model->probe_count++].name = entry->name;
    model->named_probe_count = model->probe_count;
    if (reader_failed(reader) || !declare_fronts(reader))
        return false;
    model->symbols.field_count = model->field_count;
    model->symbols.state_count = model->state_count;
    return name_series(reader) && name_questions(reader);
}

// As a restart does. A state that then began at 0 would be wrong in silence.
static bool starts_from_numbers(const struct reader *reader) {
    const struct given_array *given = reader->document->given;
    while (given && given->kind != GIVEN_START && given->kind != GIVEN_PROFILE)
        given = given->earlier;
    return given || reader->model->initial_file;
}

bool read_states(struct reader *reader) {
    struct model *model = reader->model;
    for (struct state_definition *state = model->states; state < model->states + model->state_count;
         state++) {
        if (state->kind == STATE_POSITION)
            continue;
        struct section *section =
            document_section(reader->document, SECTION_STATE, state->name, NULL);
        struct entry *rate = section_find(section, "rate");
        struct entry *equation = section_find(section, "equation");
        if (!rate && !equation)
            return refuse(reader->error, "%s: [%s] needs a rate, or an equation. Add one",
                          section->place, section->title);
        if (!exclude(reader, equation, rate))
            return false;
        state->kind = rate ? STATE_BY_RATE : STATE_BY_EQUATION;
        if (rate && starts_from_numbers(reader) && !section_find(section, "initial"))
            return refuse(reader->error,
                          "%s: [%s] needs an initial value, since %s only fields. Add one, as in "
                          "state.%s.initial",
                          section->place, section->title,
                          model->initial_file ? "initial.file gives" : "the arrays give",
                          state->name);
        state->initial = entry_quantity(reader, take_entry(reader, section, "initial"));
        state->rate = entry_quantity(reader, rate ? rate : equation);
    }
    return !reader_failed(reader);
}

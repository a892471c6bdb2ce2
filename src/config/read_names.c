// The names that formulas may use: [parameters], [series] and [results].
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "config/config.h"

bool is_reserved(const char *name) {
    return strcmp(name, "x") == 0 || strcmp(name, "u") == 0 || strcmp(name, "t") == 0 ||
           strcmp(name, "pi") == 0;
}

const char *name_taken(const struct reader *reader, const char *name) {
    if (is_reserved(name))
        return "variable";
    const struct symbols *symbols = &reader->model->symbols;
    int symbol = names_find(&symbols->names, name);
    if (symbol != NO_NAME && symbols->list[symbol].kind != OF_SERIES)
        return symbol_noun(&symbols->list[symbol]);
    return names_find(&reader->model->formulas.table_names, name) != NO_NAME ? "table" : NULL;
}

static bool add_parameter(struct reader *reader, const char *name, struct quantity definition,
                          const char *swept) {
    struct model *model = reader->model;
    size_t slot = model->parameter_names.count;
    definition.formula =
        formula_parameter(&model->formulas, (int)slot, definition.formula, swept != NULL);
    model->parameters =
        arena_grow(reader->arena, model->parameters, slot, sizeof *model->parameters);
    if (reader_failed(reader))
        return false;
    model->parameters[slot] =
        (struct parameter){name, definition, swept,
                           .variables = formula_variables(&model->formulas, definition.formula)};
    return names_add(&model->parameter_names, name, reader->arena);
}

// The parameters that are waiting for one that their definitions use, from the latest back.
struct waiting {
    const struct entry *entry;
    const struct waiting *earlier;
    int depth;
};

static bool refuse_circle(struct reader *reader, const struct entry *entry,
                          const struct waiting *waiting) {
    const char *circle = entry->name;
    for (; circle && waiting->entry != entry; waiting = waiting->earlier)
        circle = arena_print(reader->arena, "%s uses %s", waiting->entry->name, circle);
    return circle &&
           refuse_entry(
               reader, entry,
               "these definitions go in a circle: %s uses %s. Define one of them without the next",
               entry->name, circle);
}

// Reads those that it uses first, so that their order in the config does not matter.
static bool read_parameter(struct reader *reader, struct entry *entry,
                           const struct waiting *earlier) {
    const struct names *defined = &reader->model->parameter_names;
    const struct waiting waiting = {entry, earlier, earlier ? earlier->depth + 1 : 0};
    for (const struct waiting *each = earlier; each; each = each->earlier)
        if (each->entry == entry)
            return refuse_circle(reader, entry, earlier);
    bool is_result = entry->key == key_find(SECTION_RESULTS, "");
    if (!is_result && name_taken(reader, entry->name))
        return refuse_entry(reader, entry, "'%s' already names a %s. Rename the parameter",
                            entry->name, name_taken(reader, entry->name));
    if (waiting.depth > DEEPEST_NESTING)
        return refuse_entry(
            reader, entry,
            "over %d parameters in a row each use a later one. Define them in the order of use",
            DEEPEST_NESTING);

    size_t length = 0;
    for (const char *at = formula_next_name(entry->value, &length); length > 0;
         at = formula_next_name(at + length, &length)) {
        char name[LONGEST_NAME + 1];
        snprintf(name, sizeof name, "%.*s", (int)length, at);
        struct entry *used = section_find(unlabelled(reader, SECTION_PARAMETERS), name);
        used = used ? used : section_find(unlabelled(reader, SECTION_SERIES), name);
        used = used || !is_result ? used : section_find(unlabelled(reader, SECTION_RESULTS), name);
        if (used && !is_reserved(name) && names_find(defined, name) == NO_NAME &&
            !read_parameter(reader, used, &waiting))
            return false;
    }
    struct quantity definition = entry_quantity(reader, entry);
    if (names_find(defined, entry->name) != NO_NAME)
        return !reader_failed(reader);
    if (!add_parameter(reader, entry->name, definition,
                       is_varied(reader, entry->name) && !reader->swept ? entry->name
                                                                        : reader->swept))
        return false;
    reader->model->parameters[defined->count - 1].is_result = is_result;
    return true;
}

// A series or a result is a parameter that is stored, so other formulas take its definition.
static bool read_stored(struct reader *reader, enum section_kind kind, int first, int end) {
    struct model *model = reader->model;
    for (int i = first; i < end; i++) {
        const char *name = model->series[i].name;
        struct entry *entry = section_find(unlabelled(reader, kind), name);
        if (section_find(unlabelled(reader, SECTION_PARAMETERS), name))
            return refuse_entry(reader, entry, "'%s' already names a parameter. Rename one", name);
        if (names_find(&model->parameter_names, name) == NO_NAME &&
            !read_parameter(reader, entry, NULL))
            return false;
        struct parameter *parameter = &model->parameters[names_find(&model->parameter_names, name)];
        parameter->used = true;
        model->series[i].definition = parameter->slot;
    }
    return true;
}

// The swept or the fitted ones come first. Where [parameters] has one too, its value is replaced.
bool read_parameters(struct reader *reader) {
    struct model *model = reader->model;
    const struct sweep *sweep = &model->sweep;
    for (int i = 0; i < sweep->count; i++)
        if (!add_parameter(reader, sweep->parameters[i].name, (struct quantity){.value = NAN},
                           sweep->parameters[i].name))
            return false;
    for (int i = 0; i < model->fit.count; i++) {
        const struct fitted *fitted = &model->fit.parameters[i];
        const struct entry *entry = section_find(unlabelled(reader, SECTION_FIT), fitted->name);
        struct quantity guess = {formula_constant(&model->formulas, fitted->guess), true,
                                 fitted->guess, entry ? entry->origin : fitted->name,
                                 entry ? entry->value : "its guess"};
        if (!add_parameter(reader, fitted->name, guess, fitted->name))
            return false;
    }

    for (struct entry *entry = unlabelled(reader, SECTION_PARAMETERS)->entries; entry;
         entry = entry->next) {
        int slot = names_find(&model->parameter_names, entry->name);
        bool is_read = slot != NO_NAME && slot >= sweep->count + model->fit.count;
        if (entry->value && !is_read && !read_parameter(reader, entry, NULL))
            return false;
    }
    return !reader_failed(reader) &&
           read_stored(reader, SECTION_SERIES, model->first_defined, model->first_stage);
}

// An event that only a result uses changes nothing in the run.
bool read_results(struct reader *reader) {
    struct model *model = reader->model;
    bool uses_events = model->symbols.uses_events;
    bool is_read = read_stored(reader, SECTION_RESULTS, model->first_result, model->first_event);
    model->symbols.uses_events = uses_events;
    return is_read;
}

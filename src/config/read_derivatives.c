// output.derivatives: the parameters by which a result has each series differentiated.
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/decode.h"

enum { MAX_DERIVATIVES = 100 };

bool is_varied(const struct reader *reader, const char *name) {
    const struct entry *entry = section_find(unlabelled(reader, SECTION_OUTPUT), "derivatives");
    size_t length = 0;
    for (const struct section *set = reader->document->sections; set; set = set->next)
        if (set->kind == SECTION_CONDITIONS && section_find(set, name))
            return true;
    for (const char *at = entry ? formula_next_name(entry->value, &length) : NULL; length > 0;
         at = formula_next_name(at + length, &length))
        if (length == strlen(name) && strncmp(at, name, length) == 0)
            return true;
    return false;
}

static bool is_number(const struct reader *reader, int slot) {
    const struct parameter *parameter = &reader->model->parameters[slot];
    return !parameter->variables &&
           (slot < reader->model->sweep.count + reader->model->fit.count ||
            section_find(unlabelled(reader, SECTION_PARAMETERS), parameter->name));
}

static int find_parameter(struct reader *reader, struct entry *entry, const char *name) {
    const struct model *model = reader->model;
    int slot = names_find(&model->parameter_names, name);
    struct guess guess = {.word = name};
    if (slot != NO_NAME && is_number(reader, slot))
        return slot;
    for (int i = 0; i < (int)model->parameter_names.count; i++)
        if (is_number(reader, i))
            guess_offer(&guess, model->parameters[i].name);
    if (slot != NO_NAME)
        refuse_entry(reader, entry,
                     "'%s' is no plain number. Give it a factor of its own in [parameters], and "
                     "name that",
                     name);
    else if (guess.best && *name)
        refuse_entry(reader, entry, "'%.60s' is no parameter. Did you mean '%s'?", name,
                     guess.best);
    else
        refuse_entry(reader, entry,
                     "'%.60s' is no parameter. List names from [parameters], with commas between "
                     "them",
                     name);
    return NO_NAME;
}

static bool check_names(struct reader *reader, struct entry *entry, const char *parameter) {
    const struct model *model = reader->model;
    for (int i = 0; i < model->series_count; i++) {
        const char *name =
            series_has_derivatives(model, i)
                ? arena_print(reader->arena, "%s_by_%s", model->series[i].name, parameter)
                : NULL;
        if (name && (names_find(&model->symbols.names, name) != NO_NAME ||
                     section_find(unlabelled(reader, SECTION_SWEEP), name)))
            return refuse_entry(
                reader, entry,
                "a derivative is stored as '%s', but that name is taken. Rename the config's",
                name);
    }
    return !reader_failed(reader);
}

bool read_derivatives(struct reader *reader) {
    struct output_options *output = &reader->options->output;
    struct entry *entry = section_find(unlabelled(reader, SECTION_OUTPUT), "derivatives");
    if (!entry)
        return true;
    entry->used = true;
    int *slots = arena_array(reader->arena, MAX_DERIVATIVES, sizeof *slots);
    output->derivatives = slots;
    for (char *rest = arena_print(reader->arena, "%s", entry->value); rest && slots;) {
        const char *name = trim(strsep(&rest, ","));
        int slot = find_parameter(reader, entry, name);
        if (slot == NO_NAME || !check_names(reader, entry, name))
            return false;
        for (int j = 0; j < output->derivative_count; j++)
            if (slots[j] == slot)
                return refuse_entry(reader, entry, "this names '%s' twice. Remove one", name);
        if (output->derivative_count == MAX_DERIVATIVES)
            return refuse_entry(reader, entry, "give at most %d parameters", MAX_DERIVATIVES);
        slots[output->derivative_count++] = slot;
    }
    return !reader_failed(reader);
}

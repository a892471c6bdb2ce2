// output.keep: the fields and series that a result stores.
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/decode.h"

// NULL for a quantity that cannot be named.
static const char *name_of(const struct model *model, int number) {
    return number == SERIES_STEPS ? NULL : quantity_name(model, number);
}

static bool keep_one(struct reader *reader, struct entry *entry, const char *name, bool *kept) {
    const struct model *model = reader->model;
    struct guess guess = {.word = name};
    for (int i = 0; i < quantity_total(model); i++) {
        if (name_of(model, i) && strcmp(name, name_of(model, i)) == 0)
            return kept[i] = true;
        if (name_of(model, i))
            guess_offer(&guess, name_of(model, i));
    }
    for (int i = 0; i < model->named_probe_count; i++)
        if (strcmp(name, model->probes[i].name) == 0)
            guess.best = name_of(model, SERIES_PROBES + 2 * i);
    if (guess.best && *name)
        return refuse_entry(reader, entry, "'%.60s' is no field or series. Did you mean '%s'?",
                            name, guess.best);
    return refuse_entry(reader, entry,
                        "'%.60s' is no field or series. List names with commas between them, such "
                        "as %s, %s",
                        name, model->fields->name, name_of(model, SERIES_MEAN));
}

bool keeps_only_results(const struct reader *reader) {
    const struct entry *entry = section_find(unlabelled(reader, SECTION_OUTPUT), "keep");
    char *rest = entry ? arena_print(reader->arena, "%s", entry->value) : NULL;
    bool has_only = rest != NULL;
    while (rest && has_only)
        has_only = section_find(unlabelled(reader, SECTION_RESULTS), trim(strsep(&rest, ",")));
    return has_only;
}

bool read_kept(struct reader *reader) {
    const struct model *model = reader->model;
    struct output_options *output = &reader->options->output;
    struct entry *entry = section_find(unlabelled(reader, SECTION_OUTPUT), "keep");
    if (!entry)
        return true;
    entry->used = true;
    bool *kept = arena_array(reader->arena, (size_t)quantity_total(model), sizeof *kept);
    char *rest = arena_print(reader->arena, "%s", entry->value);
    if (!kept || !rest)
        return false;
    while (rest)
        if (!keep_one(reader, entry, trim(strsep(&rest, ",")), kept))
            return false;

    bool keeps_field = false;
    for (int f = 0; f < model->field_count; f++)
        keeps_field |= kept[model->series_count + f];
    if (keeps_field && !output->stores_field)
        return refuse_entry(reader, entry,
                            "this names a field, but output.field is false. Remove one of them");
    for (int i = model->first_result; i < model->series_count; i++)
        kept[i] = true;
    output->stores_field = keeps_field;
    output->kept = kept;
    return true;
}

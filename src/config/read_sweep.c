// [sweep].
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/config.h"
#include "output/datasets.h"

static bool names_dataset(const struct reader *reader, const char *name) {
    return dataset_is_built_in(name) ||
           (names_find(&reader->model->symbols.names, name) != NO_NAME &&
            !name_taken(reader, name));
}

static bool add_swept(struct reader *reader, const struct entry *entry, struct swept swept) {
    struct sweep *sweep = &reader->model->sweep;
    const char *taken =
        names_dataset(reader, swept.name) ? "dataset" : name_taken(reader, swept.name);
    const struct entry *fixed = section_find(unlabelled(reader, SECTION_PARAMETERS), swept.name);
    taken = key_find(SECTION_SWEEP, swept.name)->name ? "key of [sweep]" : taken;
    for (int i = 0; i < sweep->count; i++)
        taken = strcmp(sweep->parameters[i].name, swept.name) == 0 ? "column" : taken;
    if (taken)
        return refuse_entry(reader, entry, "'%s' already names a %s. Rename the parameter",
                            swept.name, taken);
    if (fixed && fixed->source == FROM_OVERRIDE && entry->source != FROM_OVERRIDE)
        return refuse_entry(
            reader, fixed,
            "the sweep replaces this value. Override sweep.%s, or remove it with 'sweep.%s='",
            entry->name, entry->name);
    if (sweep->count == MAX_SWEPT)
        return refuse_entry(reader, entry, "at most %d parameters can be swept", MAX_SWEPT);
    sweep->parameters =
        arena_grow(reader->arena, sweep->parameters, (size_t)sweep->count, sizeof swept);
    if (sweep->parameters)
        sweep->parameters[sweep->count++] = swept;
    return sweep->parameters != NULL;
}

static bool read_file(struct reader *reader, struct entry *file) {
    struct table_columns table;
    if (!table_file_read((struct table_request){TABLE_WHOLE, .path = entry_path(reader, file)},
                         reader->document->arena, &table))
        return false;
    reader->model->sweep.members = table.rows;
    for (int i = 0; i < table.count; i++) {
        if (!is_name(table.names[i]) || strlen(table.names[i]) > LONGEST_LABEL)
            return refuse_entry(
                reader, file,
                "the header '%.40s' is not a parameter's name. Rename or remove that column",
                table.names[i]);
        struct swept swept = {table.names[i], SPREAD_LIST, .values = table.columns[i],
                              .count = table.rows, .repeats = 1};
        if (!add_swept(reader, file, swept))
            return false;
    }
    return true;
}

static const struct spread_syntax {
    const char *name, *arguments, *demand;
} SPREADS[SPREAD_LIST] = {
    {"linspace", "first, last, count", "a whole count of 1 or more"},
    {"logspace", "first, last, count",
     "end values of one sign, not 0, and a whole count of 1 or more"},
    {"uniform", "low, high", "the lower value first"},
    {"normal", "mean, sd", "an sd of 0 or more. The bounds low, high may follow"},
    {"lognormal", "median, sd_of_log",
     "a median above 0 and an sd of 0 or more. The bounds low, high may follow"},
};

static bool arguments_hold(enum spread spread, const double *given, int64_t count) {
    bool has_bounds = spread > SPREAD_UNIFORM && count == 4;
    if ((count != (spread <= SPREAD_LOGSPACE ? 3 : 2) && !has_bounds) ||
        !isfinite(given[1] - given[0]))
        return false;
    if (spread == SPREAD_UNIFORM)
        return given[0] <= given[1];
    if (spread > SPREAD_UNIFORM)
        return given[1] >= 0 && (spread == SPREAD_NORMAL || given[0] > 0);
    bool one_sign = (given[0] > 0 && given[1] > 0) || (given[0] < 0 && given[1] < 0);
    return given[2] >= 1 && given[2] == floor(given[2]) && (one_sign || spread == SPREAD_LINSPACE);
}

// Returns the text after the function's opening bracket, or all of it for a list.
static const char *find_spread(const struct reader *reader, const char *text, enum spread *spread) {
    for (*spread = 0; *spread < SPREAD_LIST; ++*spread) {
        const char *name = SPREADS[*spread].name;
        if (strncasecmp(text, name, strlen(name)) != 0 || name_taken(reader, name))
            continue;
        const char *rest = text + strlen(name) + strspn(text + strlen(name), " \t");
        if (*rest == '(' && text[strlen(text) - 1] == ')')
            return arena_copy(reader->document->arena, rest + 1, strlen(rest) - 2);
    }
    return text;
}

static bool read_spread(struct reader *reader, struct entry *entry, struct swept *swept) {
    const char *text = find_spread(reader, entry->value, &swept->spread);
    if (text && is_drawn(swept) && swept->spread != SPREAD_UNIFORM)
        text = with_finite_bounds(reader, text, 2);
    swept->values = text ? entry_list(reader, entry, text, &swept->count) : NULL;
    if (reader_failed(reader))
        return false;
    if (swept->spread == SPREAD_LIST)
        return true;
    const struct spread_syntax *spread_syntax = &SPREADS[swept->spread];
    if (!swept->values || !arguments_hold(swept->spread, swept->values, swept->count))
        return refuse_entry(reader, entry, "write %s(%s), with %s", spread_syntax->name,
                            spread_syntax->arguments, spread_syntax->demand);
    swept->a = swept->values[0];
    swept->b = swept->values[1];
    bool has_bounds = swept->count == 4;
    swept->low = has_bounds ? swept->values[2] : -INFINITY;
    swept->high = has_bounds ? swept->values[3] : INFINITY;
    swept->count = is_drawn(swept) ? 1 : (int64_t)fmin(swept->values[2], 2.0 * MAX_MEMBERS);
    return !has_bounds || share_within_bounds(swept) >= 1e-3 ||
           refuse_entry(reader, entry,
                        "fewer than one draw in 1,000 lies from %g to %g. Give the lower bound "
                        "first, or widen the bounds",
                        swept->low, swept->high);
}

double *entry_range(struct reader *reader, struct entry *entry, int64_t *count) {
    struct swept swept = {entry->name, .repeats = 1};
    bool read = read_spread(reader, entry, &swept);
    *count = read ? swept.count : 0;
    if (!read || swept.spread == SPREAD_LIST)
        return (double *)swept.values;
    if (is_drawn(&swept) || swept.count > MAX_LISTED_TIMES) {
        refuse_entry(reader, entry, "give a list, or a linspace or logspace of at most %d values",
                     MAX_LISTED_TIMES);
        return NULL;
    }
    double *values = arena_array(reader->arena, (size_t)swept.count, sizeof *values);
    for (int64_t i = 0; values && i < swept.count; i++)
        values[i] = sweep_value(&(struct sweep){.parameters = &swept}, 0, i);
    return values;
}

// The draws change fastest, then the last list, and so on to the first.
static bool count_members(struct reader *reader) {
    struct sweep *sweep = &reader->model->sweep;
    struct section *section = unlabelled(reader, SECTION_SWEEP);
    const struct swept *zipped = NULL;
    sweep->samples = 1;
    for (const struct swept *swept = sweep->parameters; swept < sweep->parameters + sweep->count;
         swept++) {
        if (!is_drawn(swept))
            continue;
        if (!section_find(section, "samples"))
            return refuse_entry(reader, section_find(section, swept->name),
                                "random draws need sweep.samples. Add it");
        sweep->samples = entry_count(reader, section_find(section, "samples"), 1);
        sweep->seed = (uint64_t)entry_count(reader, take_entry(reader, section, "seed"), 0);
    }
    double members = (double)sweep->samples;
    for (int i = sweep->count - 1; i >= 0 && members <= MAX_MEMBERS; i--) {
        struct swept *swept = &sweep->parameters[i];
        bool follows = swept->is_zipped && zipped;
        if (follows && swept->count != zipped->count)
            return refuse(
                reader->error, "%s has %lld values and %s has %lld. Give each a value per member",
                swept->name, (long long)swept->count, zipped->name, (long long)zipped->count);
        swept->repeats = follows ? zipped->repeats : (int64_t)members;
        members *= follows ? 1 : (double)swept->count;
        zipped = swept->is_zipped ? swept : zipped;
    }
    if (members > MAX_MEMBERS)
        return refuse_entry(reader, section_find(section, sweep->parameters->name),
                            "the sweep has over %d members. Ask for fewer", MAX_MEMBERS);
    sweep->members = (int64_t)members;
    return !reader_failed(reader);
}

static bool read_spreads(struct reader *reader) {
    struct sweep *sweep = &reader->model->sweep;
    struct section *section = unlabelled(reader, SECTION_SWEEP);
    for (struct swept *swept = sweep->parameters; swept < sweep->parameters + sweep->count;
         swept++) {
        const struct given_array *given =
            document_given(reader->document, GIVEN_SWEPT, swept->name);
        if (!read_spread(reader, section_find(section, swept->name), swept))
            return false;
        if (given)
            *swept = (struct swept){swept->name, SPREAD_LIST, .is_zipped = true,
                                    .values = given->values, .count = given->count};
    }
    return count_members(reader);
}

// A spread may use parameters, and parameters may use swept ones, so the names are gathered first.
bool read_sweep(struct reader *reader, const struct sweep *saved) {
    struct sweep *sweep = &reader->model->sweep;
    struct section *section = unlabelled(reader, SECTION_SWEEP);
    struct entry *file = section_find(section, "file");
    for (struct entry *entry = section->entries; entry; entry = entry->next) {
        entry->used = saved != NULL;
        if (!saved && entry->value && !entry->key->name &&
            !(exclude(reader, entry, file) &&
              add_swept(reader, entry, (struct swept){.name = entry->name})))
            return false;
    }
    if (saved)
        *sweep = *saved;
    if ((!saved && file && !read_file(reader, file)) || !read_parameters(reader))
        return false;

    return saved || file || sweep->count == 0 || read_spreads(reader);
}

// A sweep of identical members would look like a result. A table, however, may have unused columns.
bool check_sweep_used(struct reader *reader) {
    const struct section *section = unlabelled(reader, SECTION_SWEEP);
    bool any_used = false;
    for (int i = 0; i < reader->model->sweep.count; i++) {
        const struct parameter *parameter = &reader->model->parameters[i];
        const struct entry *entry = section_find(section, parameter->name);
        if (entry && !parameter->used)
            return refuse_entry(
                reader, entry,
                "no formula uses '%s', so this would have no effect. Use it, or check its spelling",
                parameter->name);
        any_used |= parameter->used;
    }
    return any_used || !section_find(section, "file") ||
           refuse_entry(reader, section_find(section, "file"),
                        "no formula uses any of its columns. Check the headers");
}

// [fit] and [data.NAME].
#include <string.h>

#include "config/config.h"

static const struct entry *first_entry(const struct section *section) {
    const struct entry *entry = section->entries;
    while (entry && !entry->value)
        entry = entry->next;
    return entry;
}

static bool check_name(struct reader *reader, const struct entry *entry) {
    const char *name = entry->name;
    const char *taken = name_taken(reader, name);
    const struct entry *fixed = section_find(unlabelled(reader, SECTION_PARAMETERS), name);
    size_t length = strlen(name);
    size_t stem = length > strlen("_error") ? length - strlen("_error") : 0;
    bool is_of_error =
        strcmp(name + stem, "_error") == 0 &&
        section_find(unlabelled(reader, SECTION_FIT), arena_copy(reader->arena, name, stem));
    if (!taken && section_find(unlabelled(reader, SECTION_SERIES), name))
        taken = "series";
    if (is_of_error || strcmp(name, "covariance") == 0 || strcmp(name, "parameter") == 0 ||
        document_section(reader->document, SECTION_DATA, name, NULL))
        taken = "part of the group /fit";
    if (taken)
        return refuse_entry(reader, entry, "'%s' already names a %s. Rename the parameter", name,
                            taken);
    return !fixed || fixed->source != FROM_OVERRIDE || entry->source == FROM_OVERRIDE ||
           refuse_entry(reader, fixed,
                        "[fit] replaces this value. Override fit.%s, or fix the parameter by "
                        "adding 'fit.%s='",
                        name, name);
}

static bool read_guess(struct reader *reader, struct entry *entry, struct fitted *fitted) {
    int64_t count = 0;
    const char *text =
        check_name(reader, entry) ? with_finite_bounds(reader, entry->value, 1) : NULL;
    if (!text)
        return false;
    const double *given = entry_list(reader, entry, text, &count);
    if (reader_failed(reader)) {
        if (strstr(reader->error->message, "unknown name"))
            error_append(reader->error,
                         "\nA guess and its bounds are numbers, and cannot use parameters");
        return false;
    }
    if (count != 1 && count != 3)
        return refuse_entry(reader, entry, "give a guess, or three numbers: guess, low, high");
    *fitted = (struct fitted){entry->name, given[0],
                              count == 3 && given[1] > -1e308 ? given[1] : -INFINITY,
                              count == 3 && given[2] < 1e308 ? given[2] : INFINITY};
    return (fitted->low < fitted->high && fitted->low <= fitted->guess &&
            fitted->guess <= fitted->high) ||
           refuse_entry(reader, entry,
                        "the guess must lie between the bounds. Write guess, low, high");
}

bool read_fitted(struct reader *reader) {
    struct fit_definition *fit = &reader->model->fit;
    const struct entry *swept = first_entry(unlabelled(reader, SECTION_SWEEP));
    for (struct entry *entry = unlabelled(reader, SECTION_FIT)->entries; entry;
         entry = entry->next) {
        if (!entry->value)
            continue;
        if (swept)
            return refuse_entry(reader, swept,
                                "a config cannot have both [sweep] and [fit]. Remove one");
        if (fit->count == MAX_FITTED)
            return refuse_entry(reader, entry, "at most %d parameters can be fitted", MAX_FITTED);
        fit->parameters =
            arena_grow(reader->arena, fit->parameters, (size_t)fit->count, sizeof *fit->parameters);
        if (!fit->parameters || !read_guess(reader, entry, &fit->parameters[fit->count]))
            return false;
        fit->count++;
    }
    return true;
}

// `next_series` is the first of the model's series that is still free for a data set.
static bool read_set(struct reader *reader, struct section *section, int *next_series,
                     struct data_definition *set) {
    struct entry *file = section_find(section, "file");
    struct entry *series = section_find(section, "series");
    struct entry *profile = section_find(section, "profile");

    if (!file || !(series || profile))
        return refuse(reader->error, "%s: [%s] needs %s", section->place, section->title,
                      file ? "to say what was measured. Add series, as in 'series = mean', or "
                             "profile, as in 'profile = u'"
                           : "a file. Add one");
    if (strcmp(section->label, "covariance") == 0 || strcmp(section->label, "parameter") == 0)
        return refuse(reader->error, "%s: [%s] has the name of a part of the group /fit. Rename it",
                      section->place, section->title);
    if (!exclude(reader, series, profile) || reader_failed(reader))
        return false;
    *set = (struct data_definition){section->label,
                                    read_table_request(reader, section, TABLE_MEASUREMENTS),
                                    .series = series ? (*next_series)++ : NO_NAME};
    if (series) {
        reader->model->series[set->series].definition = entry_quantity(reader, series);
    } else {
        set->profile = entry_quantity(reader, profile);
        set->time = entry_quantity(reader, section_find(section, "time"));
        set->blur = entry_quantity(reader, take_entry(reader, section, "blur"));
    }
    return !reader_failed(reader);
}

bool read_data(struct reader *reader) {
    struct model *model = reader->model;
    struct fit_definition *fit = &model->fit;
    int next_series = first_data_series(model);
    for (struct section *section = reader->document->sections; section; section = section->next) {
        if (section->kind != SECTION_DATA || !first_entry(section))
            continue;
        if (fit->set_count == MAX_DATA_SETS)
            return refuse(reader->error, "%s: there may be at most %d data sets", section->place,
                          MAX_DATA_SETS);
        fit->sets = arena_grow(reader->arena, fit->sets, (size_t)fit->set_count, sizeof *fit->sets);
        if (!fit->sets || !read_set(reader, section, &next_series, &fit->sets[fit->set_count++]))
            return false;
    }
    return true;
}

// [data.NAME] and [goal]: what a fit is to match.
#include <string.h>

#include "base/text.h"
#include "config/config.h"

static bool read_conditions(struct reader *reader, struct data_definition *set) {
    struct model *model = reader->model;
    const struct section *section =
        document_section(reader->document, SECTION_CONDITIONS, set->name, NULL);
    for (struct entry *entry = section ? section->entries : NULL; entry; entry = entry->next) {
        int slot = names_find(&model->parameter_names, entry->name);
        if (!entry->value)
            continue;
        if (slot != NO_NAME && slot < model->fit.count)
            return refuse_entry(reader, entry,
                                "'%s' is fitted, and has one value for all data sets. Fit one "
                                "parameter for each set, and give '%s' that here",
                                entry->name, entry->name);
        if (slot == NO_NAME || !section_find(unlabelled(reader, SECTION_PARAMETERS), entry->name))
            return refuse_entry(reader, entry,
                                "there is no such parameter. Add it to [parameters], with the "
                                "value that the result's run is to have");
        if (model->parameters[slot].variables)
            return refuse_entry(reader, entry,
                                "'%s' is a formula, and no plain number. Name the number that it "
                                "uses, and give that here",
                                entry->name);
        set->conditions = arena_grow(reader->arena, set->conditions, (size_t)set->condition_count,
                                     sizeof *set->conditions);
        if (!set->conditions)
            return false;
        set->conditions[set->condition_count++] =
            (struct condition){slot, entry_quantity(reader, entry)};
    }
    return !reader_failed(reader);
}

// `next_series` is the first of the model's series that is still free for a data set.
static bool read_set(struct reader *reader, struct section *section, int *next_series,
                     struct data_definition *set) {
    static const char *const LOSSES[] = {"squares", "huber", NULL};
    struct entry *file = section_find(section, "file");
    struct entry *series = section_find(section, "series");
    struct entry *argument = section_find(section, "argument");
    struct entry *profile = section_find(section, "profile");
    struct entry *loss = section_find(section, "loss");
    if (!file || !(series || profile))
        return refuse(reader->error, "%s: [%s] needs %s", section->place, section->title,
                      file ? "to say what was measured. Add series, as in 'series = mean', or "
                             "profile, as in 'profile = u'"
                           : "a file. Add one");
    if (fit_has_name(reader, section->label, SECTION_DATA))
        return refuse(reader->error, "%s: [%s] has the name of a part of the group /fit. Rename it",
                      section->place, section->title);
    if (!exclude(reader, series, profile) || reader_failed(reader))
        return false;
    if (argument && reader->options->is_steady)
        return refuse_entry(reader, argument,
                            "a steady state has no times to run through. Give each value a data "
                            "set of its own, with [data.NAME.parameters]");
    *set = (struct data_definition){section->label,
                                    series ? SET_SERIES : SET_PROFILE,
                                    NO_NAME,
                                    NO_NAME,
                                    read_table_request(reader, section, TABLE_MEASUREMENTS),
                                    .is_robust = loss && entry_choice(reader, loss, LOSSES)};
    if (series) {
        set->series = (*next_series)++;
        reader->model->series[set->series].definition = entry_quantity(reader, series);
    } else {
        set->profile = entry_quantity(reader, profile);
        set->time = entry_quantity(reader, section_find(section, "time"));
        set->blur = entry_quantity(reader, take_entry(reader, section, "blur"));
    }
    if (series && argument) {
        set->argument = (*next_series)++;
        reader->model->series[set->argument].definition = entry_quantity(reader, argument);
    }
    return !reader_failed(reader) && read_conditions(reader, set);
}

static struct data_definition *add_set(struct reader *reader, const char *place) {
    struct fit_definition *fit = &reader->model->fit;
    if (fit->set_count == MAX_DATA_SETS) {
        (void)refuse(reader->error, "%s: there may be at most %d data sets", place, MAX_DATA_SETS);
        return NULL;
    }
    fit->sets = arena_grow(reader->arena, fit->sets, (size_t)fit->set_count, sizeof *fit->sets);
    return fit->sets ? &fit->sets[fit->set_count++] : NULL;
}

bool read_data(struct reader *reader) {
    int next_series = first_data_series(reader->model);
    for (struct section *section = reader->document->sections; section; section = section->next) {
        if (!first_entry(section))
            continue;
        if (section->kind == SECTION_CONDITIONS &&
            !document_section(reader->document, SECTION_DATA, section->label, NULL))
            return refuse(reader->error,
                          "%s: there is no [data.%s] for [%s] to go with. Check the name",
                          section->place, section->label, section->title);
        struct data_definition *set =
            section->kind == SECTION_DATA ? add_set(reader, section->place) : NULL;
        if (reader_failed(reader) || (set && !read_set(reader, section, &next_series, set)))
            return false;
    }
    return true;
}

static int find_outcome(struct reader *reader, struct entry *entry) {
    const struct model *model = reader->model;
    struct guess guess = {.word = entry->name};
    for (int i = 0; i < model->series_count; i++) {
        if (!series_has_derivatives(model, i))
            continue;
        if (strcmp(model->series[i].name, entry->name) == 0)
            return i;
        guess_offer(&guess, model->series[i].name);
    }
    if (guess.best)
        refuse_entry(reader, entry, "there is no such series, event or result. Did you mean '%s'?",
                     guess.best);
    else
        refuse_entry(reader, entry,
                     "there is no such series, event or result. Define it in [results]");
    return NO_NAME;
}

bool read_goals(struct reader *reader) {
    const struct fit_definition *fit = &reader->model->fit;
    for (struct entry *entry = unlabelled(reader, SECTION_GOAL)->entries; entry;
         entry = entry->next) {
        if (!entry->value)
            continue;
        if ((fit->set_count > 0 && !fit_has_goals(fit)) || fit->curve_count > 0)
            return refuse_entry(reader, entry,
                                "a goal stands in place of data, and cannot determine a curve. "
                                "Remove it, or [data.NAME] and [fit.NAME]");
        if (fit->count > 0 && fit->set_count == fit->count)
            return refuse_entry(reader, entry,
                                "there are more goals than parameters to meet them with. Remove a "
                                "goal, or add a parameter to [fit]");
        int series = find_outcome(reader, entry);
        struct data_definition *set = series != NO_NAME ? add_set(reader, entry->origin) : NULL;
        if (!set)
            return false;
        *set = (struct data_definition){entry->name, SET_OUTCOME, series, NO_NAME,
                                        .goal = entry_quantity(reader, entry)};
        if (set->goal.swept)
            return refuse_entry(reader, entry,
                                "a goal is a fixed number. Define the difference in [results], and "
                                "make its goal 0");
    }
    return !reader_failed(reader);
}

#include "discretize/definitions.h"

#include <stdlib.h>

#include "base/sorting.h"

enum { MANY_SERIES = 64 };

static formula root_of(const struct system *system, int series) {
    return system->copies[system->model->series[series].definition.formula];
}

// A node comes after those that it uses, so the order of the roots serves.
static bool order_some(struct system *system, struct span series, struct arena *scratch) {
    struct numbered_pair *pairs = arena_array(scratch, (size_t)span_size(series), sizeof *pairs);
    for (int64_t i = 0; pairs && i < span_size(series); i++)
        pairs[i] =
            (struct numbered_pair){root_of(system, (int)(series.first + i)), 0, series.first + i};
    if (pairs)
        sort_pairs(pairs, span_size(series));
    for (int64_t i = 0; pairs && i < span_size(series); i++)
        system->reading_order[series.first + i - system->model->first_defined] =
            (int)pairs[i].number;
    return pairs != NULL;
}

// It labels its root for those that follow.
static bool compile_reader(struct system *system, int series, int *labels) {
    int index = series - system->model->first_defined;
    formula root = root_of(system, series);
    formula copy = root;
    struct cuts cuts = {labels, .first_variable = VARIABLE_COUNT + MAX_OTHERS};
    struct forest excerpt;
    if (!forest_excerpt(&excerpt, &system->formulas, &copy, 1, &cuts))
        return false;
    program_compile(&excerpt, copy, NO_FORMULA, &system->definitions[index]);
    free(excerpt.nodes);
    system->reads[index] = (struct series_reads){
        cuts.count, (const int *)arena_copy(&system->arena, (char *)cuts.met,
                                            (size_t)cuts.count * sizeof(int))};
    const struct node *node = &system->formulas.nodes[root];
    if (node->variables && node->operands[0] && !labels[root])
        labels[root] = series;
    return !failed(system->arena.error);
}

static void compile_readers(struct system *system) {
    const struct model *model = system->model;
    size_t count = (size_t)(model->first_event - model->first_defined);
    struct arena scratch = {.error = system->arena.error};
    int *labels = arena_array(&scratch, (size_t)system->formulas.node_count, sizeof *labels);
    system->reads = arena_array(&system->arena, count, sizeof *system->reads);
    system->reading_order = arena_array(&system->arena, count, sizeof *system->reading_order);
    bool going =
        !failed(scratch.error) &&
        order_some(system, (struct span){model->first_defined, model->first_result}, &scratch) &&
        order_some(system, (struct span){model->first_result, model->first_event}, &scratch);
    for (size_t i = 0; going && i < count; i++)
        going = !root_of(system, system->reading_order[i]) ||
                compile_reader(system, system->reading_order[i], labels);
    arena_free(&scratch);
}

bool definitions_compile(struct system *system) {
    const struct model *model = system->model;
    bool are_many = model->first_event - model->first_defined > MANY_SERIES;
    system->definitions =
        arena_array(&system->arena, (size_t)(model->series_count - model->first_defined),
                    sizeof *system->definitions);
    if (system->definitions && are_many)
        compile_readers(system);
    for (int i = are_many ? model->first_event : model->first_defined;
         i < model->series_count && !failed(system->arena.error); i++)
        if (model->series[i].definition.formula)
            program_compile(&system->formulas, root_of(system, i), NO_FORMULA,
                            &system->definitions[i - model->first_defined]);
    return !failed(system->arena.error);
}

void definition_show_reads(const struct system *system, int series, const double *values,
                           int64_t pitch, struct variation others[DEFINITION_INPUTS]) {
    const struct series_reads *reads = system->reads && series < system->model->first_event
                                           ? &system->reads[series - system->model->first_defined]
                                           : NULL;
    for (int i = 0; reads && i < reads->count; i++) {
        double value = values[reads->list[i] * pitch];
        others[MAX_OTHERS + i] = (struct variation){{value, value}, 0};
    }
}

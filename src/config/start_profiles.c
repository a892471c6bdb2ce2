// Starts that have their positions, where the grid is not theirs: a profile that a program has
// given, or initial.file on a chosen grid. Each becomes a table of x, which the result keeps as it
// does any other. So the choice of the grid sees its features.
#include <float.h>

#include "config/config.h"
#include "output/initial_file.h"

// Two values at one position mark a jump. A ring's left end is its right end too.
static bool add_table(struct reader *reader, const char *name, struct profile profile,
                      const char *source) {
    const struct model *model = reader->model;
    double *x = arena_array(reader->arena, 2 * ((size_t)profile.count + 1), sizeof *x);
    double *u = x + (x ? profile.count + 1 : 0);
    double end = model->origin.value;
    for (int i = 0; i < model->layer_count; i++)
        end += model->layers[i].thickness.value;
    for (int64_t i = 0; x && i < profile.count; i++) {
        if (!isfinite(profile.u[i]) || !isfinite(profile.x[i]) ||
            (i > 0 && profile.x[i] < profile.x[i - 1]))
            return refuse(reader->error,
                          "%s has %g at x = %g, at index %lld. It needs finite values, and an x "
                          "that increases",
                          source, profile.u[i], profile.x[i], (long long)i);
        x[i] = i > 0 ? fmax(profile.x[i], nextafter(x[i - 1], INFINITY) + DBL_MIN) : profile.x[i];
        u[i] = profile.u[i];
    }
    if (!x)
        return false;
    int64_t last = profile.count - 1;
    double slack = 1e-6 * (x[last] - x[0]) + FLT_EPSILON * fabs(end);
    bool closes =
        model->periodic && end - x[last] > slack && end - x[last] < 1.5 * (x[last] - x[last - 1]);
    x[last + 1] = end;
    u[last + 1] = u[0];
    if (model->initial_file && source == model->initial_file &&
        (fabs(x[0] - model->origin.value) > slack || fabs(x[last + closes] - end) > slack))
        return refuse(reader->error,
                      "the x of %s goes from %g to %g, and this body from %g to %g. Make them "
                      "agree, or give the start as a [table] of x",
                      source, x[0], x[last], model->origin.value, end);
    const struct table table = {name, .lookup.rows = profile.count + closes, .used = true,
                                .warns_beyond = source != model->initial_file, .date_origin = NAN};
    return forest_add_table(&reader->model->formulas, table, x, u);
}

// Returns whether the field has such a table.
static bool find_table(struct reader *reader, int f, const char *name) {
    struct model *model = reader->model;
    const struct given_array *given =
        document_given(reader->document, GIVEN_PROFILE, model->fields[f].name);
    const struct forest *saved = reader->saved_tables;
    int kept = saved ? names_find(&saved->table_names, name) : NO_NAME;
    struct profile profile;
    if (kept != NO_NAME) {
        struct lookup lookup = saved->tables[kept].lookup;
        const double *x = saved->table_data + lookup.offset;
        return forest_add_table(
            &model->formulas,
            (struct table){name, .lookup.rows = lookup.rows, .used = true, .date_origin = NAN}, x,
            x + lookup.rows);
    }
    if (given)
        return add_table(
            reader, name,
            (struct profile){given->values, given->values + given->count, given->count}, name);
    return model_chooses_grid(model) && !model->fields[f].start &&
           initial_file_profile(model, f, reader->arena, &profile) &&
           add_table(reader, name, profile, model->initial_file);
}

bool tabulate_starts(struct reader *reader) {
    struct model *model = reader->model;
    struct forest *forest = &model->formulas;
    int tables = forest->table_count;
    model->has_stored_start = false;
    for (int f = 0; f < model->field_count && !reader_failed(reader); f++) {
        struct field_definition *field = &model->fields[f];
        const char *name =
            field->dataset ? arena_print(reader->arena, "initial.%s", field->name) : NULL;
        if (name && find_table(reader, f, name)) {
            formula start = formula_table(forest, OP_TABLE, forest->table_count - 1,
                                          formula_variable(forest, VARIABLE_X));
            for (int i = 0; i < model->layer_count; i++)
                model->layers[i].materials[f].initial =
                    (struct quantity){start, .value = NAN, .origin = name, .text = "its profile"};
            field->dataset = NULL;
            field->start = NULL;
        }
        model->has_stored_start |= field->dataset != NULL;
    }
    return !reader_failed(reader) && (forest->table_count == tables ||
                                      forest_branch(&reader->scratch, forest, reader->arena));
}

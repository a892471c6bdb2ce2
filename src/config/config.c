#include "config/config.h"

#include <string.h>

#include "base/files.h"

static bool read_run(struct reader *reader) {
    struct options *options = reader->options;
    struct section *run = unlabelled(reader, SECTION_RUN);
    struct entry *threads = section_find(run, "threads");
    struct entry *cap = section_find(run, "gpu_memory");
    struct entry *verify = section_find(run, "verify");
    options->device = entry_choice(reader, take_entry(reader, run, "device"), DEVICE_NAMES);
    options->real_bytes = entry_precision(reader, take_entry(reader, run, "precision"));
    options->verifies = !verify || entry_flag(reader, verify);
    options->gpu_memory = cap ? entry_bytes(reader, cap) : INFINITY;
    int64_t count = entry_count(reader, threads, 1);
    if (count > MAX_THREADS)
        return refuse_entry(reader, threads, "give at most %d", MAX_THREADS);
    options->threads = (int)count;
    return !reader_failed(reader);
}

static const char *read_unit(struct reader *reader, const char *name) {
    struct entry *entry = take_entry(reader, unlabelled(reader, SECTION_UNITS), name);
    return entry ? entry->value : NULL;
}

static const char *default_output(const struct document *document) {
    const char *name = path_name(document->path);
    const char *dot = strrchr(name, '.');
    int length = dot && dot > name ? (int)(dot - name) : (int)strlen(name);
    return arena_print(document->arena, "output/%.*s.h5", length, name);
}

// Where the result goes is no part of the problem, so those keys leave the resolved config.
static bool read_output(struct reader *reader) {
    struct output_options *settings = &reader->options->output;
    struct section *output = unlabelled(reader, SECTION_OUTPUT);
    struct entry *file = section_find(output, "file");
    struct entry *overwrite = section_find(output, "overwrite");
    settings->path = file ? file->value : default_output(reader->document);
    settings->overwrite = entry_flag(reader, overwrite);
    if (file)
        file->value = NULL;
    if (overwrite)
        overwrite->value = NULL;
    settings->stores_field = entry_flag(reader, take_entry(reader, output, "field"));
    if (!read_kept(reader) || !read_derivatives(reader))
        return false;
    struct entry *precision = section_find(output, "precision");
    settings->stride = entry_count(reader, take_entry(reader, output, "stride"), 1);
    settings->value_bytes =
        precision ? entry_precision(reader, precision) : reader->options->real_bytes;
    settings->x_unit = read_unit(reader, "x");
    settings->time_unit = read_unit(reader, "time");
    // Single precision then applies only to what is stored.
    if (reader->model->coupling || reader->options->is_steady)
        reader->options->real_bytes = sizeof(double);
    return !reader_failed(reader);
}

static const char *why_unused(const struct reader *reader, const struct section *section,
                              const struct entry *entry) {
    bool lacks_u = strcmp(reader->model->fields->name, "u") != 0;
    if (lacks_u &&
        (section_takes_field(section->kind) ? !section->field : strcmp(entry->name, "u") == 0))
        return "there is no field u, and another field is named as in [left.NAME]";
    if (section->kind == SECTION_LAYER && !(entry->key->sections >> SECTION_MATERIAL & 1))
        return "all fields share a layer's grid, and only a mobile field has a partition, a "
               "potential, a resistance or a front";
    if (section->kind == SECTION_INITIAL &&
        document_section(reader->document, SECTION_STATE, entry->name, NULL))
        return "a state's start is `initial` in its own section";
    if (reader->options->is_steady &&
        (section->kind == SECTION_TIME || section->kind == SECTION_OUTPUT))
        return "a steady state has no steps, no end and only one snapshot";
    switch (section->kind) {
    case SECTION_TIME:
        return reader->options->is_periodic ? "a periodic run lasts one period"
                                            : "it goes with 'method = periodic'";
    case SECTION_DATA:
        return section_find(section, "profile") ? "it goes with a series"
                                                : "it goes with a profile";
    case SECTION_GRID:
        return "each layer sets its own";
    case SECTION_OUTPUT:
        return "it goes with output.snapshots";
    case SECTION_SWEEP:
        return "it goes with random draws";
    case SECTION_INITIAL:
        return "dataset goes with file, and u with layers that have no initial of their own";
    default:
        return "no layer takes it from here";
    }
}

static bool check_all_used(struct reader *reader, bool is_resumed) {
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        for (const struct entry *entry = section->entries; entry; entry = entry->next)
            if (entry->value && !entry->used)
                return refuse_entry(reader, entry, "this would have no effect: %s. Remove it",
                                    why_unused(reader, section, entry));
    if (!check_sweep_used(reader))
        return false;
    const struct model *model = reader->model;
    for (int i = 0; !is_resumed && i < model->fit.named_count;
         i++) // Its end may no longer be fitted.
        if (!model->parameters[i].used)
            return refuse_entry(
                reader, section_find(unlabelled(reader, SECTION_FIT), model->parameters[i].name),
                "no formula uses '%s', so it cannot be fitted. Use it, or check its spelling",
                model->parameters[i].name);
    for (int c = 0; c < model->fit.curve_count; c++) {
        const char *name = model->fit.curves[c].name;
        if (!model->formulas.tables[model->fit.curves[c].table].used)
            return refuse(
                reader->error,
                "%s: no formula calls the curve '%s', so it cannot be fitted. Call it, as in %s(t)",
                document_section(reader->document, SECTION_CURVE, name, NULL)->place, name, name);
    }
    for (size_t i = 0; i < model->parameter_names.count; i++) {
        const char *name = model->parameters[i].name;
        if (model->parameters[i].used ||
            ((int)i >= model->fit.named_count && (int)i < model->fit.count))
            continue;
        if (document_given(reader->document, GIVEN_PARAMETER, name))
            return refuse(reader->error,
                          "no formula uses the parameter '%s', so its value would have no effect. "
                          "Check its spelling",
                          name);
        warn(reader->messenger, "no formula uses the parameter '%s'", name);
    }
    for (int i = 0; i < model->formulas.table_count; i++)
        if (!model->formulas.tables[i].used)
            warn(reader->messenger, "no formula uses the table '%s'",
                 model->formulas.tables[i].name);
    return true;
}

// The options also depend on every parameter that defines one which they use.
static bool mark_options_parameters(struct reader *reader) {
    struct model *model = reader->model;
    bool *reached = arena_array(reader->arena, (size_t)model->formulas.node_count, sizeof *reached);
    for (formula at = model->formulas.node_count - 1; reached && at > NO_FORMULA; at--) {
        const struct node *node = &model->formulas.nodes[at];
        if (node->operation == OP_PARAMETER && node->index >= 0) // The others are events.
            reached[at] = model->parameters[node->index].in_options |= reached[at];
        for (int i = 0; reached[at] && i < 3; i++)
            reached[node->operands[i]] = true;
    }
    return reached != NULL;
}

static bool read_all(struct document *document, const struct saved_inputs *saved,
                     const struct messenger *messenger, struct config *config) {
    *config = (struct config){.model.layer_count = 0};
    struct reader reader = {document,
                            document->arena,
                            document->arena->error,
                            messenger,
                            &config->model,
                            .options = &config->options,
                            .is_saved = saved != NULL,
                            .saved_tables = saved ? &saved->tables : NULL};
    struct forest *formulas = &config->model.formulas;
    if (!forest_open(formulas, reader.arena) || !forest_open(&reader.scratch, reader.arena) ||
        !read_tables(&reader, saved ? &saved->tables : NULL) || !read_curves(&reader) ||
        !forest_branch(&reader.scratch, formulas, reader.arena))
        return false;
    if (!read_symbols(&reader) || !read_fitted(&reader) ||
        !read_sweep(&reader, saved ? &saved->sweep : NULL) || !read_time(&reader) ||
        !read_body(&reader) || !read_boundaries(&reader) || !read_states(&reader) ||
        !add_hidden_states(&reader) || !read_events(&reader) || !read_data(&reader) ||
        !read_results(&reader) || !place_measures(&reader) || !read_goals(&reader) ||
        !read_run(&reader) || !read_output(&reader))
        return false;
    if (!saved)
        warn_of_no_effect(&reader);
    return check_all_used(&reader, saved != NULL) && mark_options_parameters(&reader);
}

bool config_read(struct document *document, const struct saved_inputs *saved,
                 const struct messenger *messenger, struct config *config) {
    struct digest digest;
    const struct messenger gathering = digest_open(&digest, messenger);
    bool is_read = read_all(document, saved, &gathering, config);
    digest_close(&digest);
    return is_read;
}

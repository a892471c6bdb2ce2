// [grid], [material], [layer.NAME] and [initial]. discretize/system.c checks their values.
#include <string.h>

#include "config/config.h"

// If all three keys are given and disagree, an override removes one that comes from the file.
static void read_extent(struct reader *reader, struct layer_definition *layer, struct entry *points,
                        struct entry *dx, struct entry *length) {
    layer->points = entry_quantity(reader, points);
    layer->dx = entry_quantity(reader, dx);
    layer->thickness = entry_quantity(reader, length);
    bool periodic = reader->model->periodic && !layer->name;
    if (points && dx && length && !reader_failed(reader) &&
        !extent_agrees(layer->points.value, layer->dx.value, layer->thickness.value, periodic) &&
        displace(points, dx, length))
        *(points->value ? &layer->dx : &layer->points) = entry_quantity(reader, NULL);
}

// Where one field's material in one layer is written. Either section may be NULL.
struct material_sections {
    int field;
    struct section *own;    // The layer's, or else the same as the next.
    struct section *common; // [material] or [material.NAME]
};

static struct entry *inherit(struct reader *reader, struct material_sections from,
                             const char *name) {
    struct entry *entry = section_find(from.own, name);
    return entry || !from.common ? entry : take_entry(reader, from.common, name);
}

static struct quantity quantity_or(struct reader *reader, struct entry *entry, const char *name,
                                   double otherwise) {
    return entry ? entry_quantity(reader, entry)
                 : (struct quantity){formula_constant(&reader->model->formulas, otherwise),
                                     .value = otherwise, name, .text = ""};
}

static bool read_capacity(struct reader *reader, struct material *material,
                          struct material_sections from, bool is_implied) {
    struct model *model = reader->model;
    const struct forest *forest = &model->formulas;
    struct entry *latent_heat = inherit(reader, from, "latent_heat");
    struct entry *melting = inherit(reader, from, "melting");
    if (is_implied && section_find(from.own, "capacity"))
        return refuse_entry(reader, section_find(from.own, "capacity"),
                            "a diffusivity implies capacity 1. Give a conductivity in its place");
    if (!latent_heat != !melting)
        return refuse_entry(reader, melting ? melting : latent_heat,
                            "latent_heat and melting go together. Add the other");
    material->capacity =
        quantity_or(reader, is_implied ? NULL : inherit(reader, from, "capacity"), "capacity", 1);
    material->latent_heat = entry_quantity(reader, latent_heat);
    if (melting)
        entry_pair(reader, melting, material->melting);

    for (int i = 0; i < model->field_count; i++) {
        int variable = strcmp(model->fields[i].name, "u") == 0 ? VARIABLE_U : field_variable(i);
        if (i != from.field && formula_uses(forest, material->capacity.formula, variable))
            return refuse_quantity(reader->error, &material->capacity,
                                   "it cannot depend on %s: a capacity may use only x and its own "
                                   "field. Put the coupling in the source",
                                   model->fields[i].name);
    }
    bool varies = formula_variables(forest, material->capacity.formula) & ~OF_X;
    model->fields[from.field].has_enthalpy |= varies || latent_heat;
    note_coupling(reader, varies ? material->capacity.origin : material->latent_heat.origin);
    return !reader_failed(reader);
}

// A forgotten diffusivity must not turn u into an immobile field, unless there are other fields.
static bool read_material(struct reader *reader, struct material *material,
                          struct material_sections from) {
    struct model *model = reader->model;
    struct field_definition *field = &model->fields[from.field];
    bool has_own = section_find(from.own, "diffusivity") || section_find(from.own, "conductivity");
    struct section *source = has_own ? from.own : from.common;
    struct entry *diffusivity = section_find(source, "diffusivity");
    struct entry *conductivity = section_find(source, "conductivity");
    material->velocity = entry_quantity(reader, inherit(reader, from, "velocity"));
    if (!diffusivity && !conductivity && !material->velocity.formula &&
        strcmp(field->name, "u") == 0 && (field->is_mobile || model->field_count == 1))
        return refuse(reader->error, "%s: [%s] needs a diffusivity or a conductivity. Add one",
                      reader->document->path, from.own->title);
    if (!exclude(reader, conductivity, diffusivity))
        return false;

    material->conductivity = entry_quantity(reader, diffusivity ? diffusivity : conductivity);
    field->has_velocity |= material->velocity.formula != NO_FORMULA;
    note_coupling(reader, material->velocity.origin);
    if (formula_variables(&model->formulas, material->conductivity.formula) & OF_GRADIENT)
        note_coupling(reader, material->conductivity.origin);
    if (!read_capacity(reader, material, from, diffusivity != NULL))
        return false;
    material->source = quantity_or(reader, inherit(reader, from, "source"), "source", 0);
    return !reader_failed(reader);
}

// Given numbers replace the field's formulas and its part of initial.file.
static void take_given_start(struct reader *reader, struct field_definition *field,
                             const struct given_array *given, struct entry *replaced[3]) {
    struct entry *dataset = section_find(unlabelled(reader, SECTION_INITIAL), "dataset");
    for (int i = 0; i < 3; i++)
        if (replaced[i])
            replaced[i]->used = true;
    if (dataset && replaced[2])
        dataset->used = true;
    field->dataset = field->name;
    field->start = given->values;
    field->start_count = given->count;
    reader->model->has_stored_start = true;
}

// With initial.file, each of several fields starts from the dataset of its name, unless [initial]
// has a formula for it.
static bool read_initial(struct reader *reader, struct material *material, int index,
                         struct entry *own) {
    struct model *model = reader->model;
    struct field_definition *field = &model->fields[index];
    struct section *initial = unlabelled(reader, SECTION_INITIAL);
    struct entry *file = section_find(initial, "file");
    struct entry *common = section_find(initial, field->name);
    bool is_u = strcmp(field->name, "u") == 0;
    const struct given_array *given = document_given(reader->document, GIVEN_START, field->name);
    if (given) {
        take_given_start(reader, field, given, (struct entry *[]){own, common, file});
        return true;
    }
    if (!file || (common && model->field_count > 1)) {
        common = is_u && !own ? take_entry(reader, initial, "u") : common;
        material->initial = quantity_or(reader, own ? own : common, "initial", 0);
        return !reader_failed(reader);
    }
    struct entry *dataset = is_u ? take_entry(reader, initial, "dataset") : NULL;
    model->initial_file = entry_path(reader, file);
    model->has_stored_start = true;
    field->dataset = dataset ? dataset->value : field->name;
    return exclude(reader, own, file) && exclude(reader, common, file);
}

static struct entry *contact_entry(struct reader *reader, struct section *own, const char *name) {
    return own && !own->field ? take_entry(reader, own, name) : section_find(own, name);
}

static bool read_materials(struct reader *reader, struct layer_definition *layer) {
    const struct model *model = reader->model;
    layer->materials =
        arena_array(reader->arena, (size_t)model->field_count, sizeof(struct material));
    for (int i = 0; i < model->field_count && !reader_failed(reader); i++) {
        const char *name = model->fields[i].name;
        struct material *material = &layer->materials[i];
        struct section *common = document_section(reader->document, SECTION_MATERIAL, NULL, name);
        struct section *own =
            layer->name ? document_section(reader->document, SECTION_LAYER, layer->name, name)
                        : NULL;
        if (model->fields[i].is_mobile) {
            material->partition = entry_quantity(reader, contact_entry(reader, own, "partition"));
            material->resistance = entry_quantity(reader, contact_entry(reader, own, "resistance"));
        }
        if (read_material(reader, material,
                          (struct material_sections){i, own ? own : common, common}))
            read_initial(reader, material, i, section_find(own, "initial"));
    }
    return !reader_failed(reader);
}

static bool read_positions(struct reader *reader, struct layer_definition *layer,
                           struct entry *entry) {
    struct positions *positions = &layer->positions;
    positions->parts = entry_list(reader, entry, entry->value, &positions->count);
    if (reader_failed(reader))
        return false;
    bool rise = positions->count >= 2 && positions->parts[0] == 0 &&
                positions->parts[positions->count - 1] == 1;
    for (int64_t i = 1; rise && i < positions->count; i++)
        rise = positions->parts[i] > positions->parts[i - 1];
    if (positions->count > MAX_POSITIONS)
        return refuse_entry(reader, entry, "give at most %d. More points then lie between them",
                            MAX_POSITIONS);
    return rise || refuse_entry(reader, entry, "give parts of the length that rise from 0 to 1");
}

// `section` is [grid], or the layer's own.
static bool read_layer(struct reader *reader, struct layer_definition *layer,
                       struct section *section) {
    struct entry *length = section_find(section, section->label ? "thickness" : "length");
    struct entry *points = section_find(section, "points");
    struct entry *dx = section_find(section, "dx");
    struct entry *positions = section_find(section, "positions");
    if (!points && !dx && !positions)
        dx = section_find(unlabelled(reader, SECTION_GRID), "dx");
    if (!length && section->label)
        return refuse(reader->error,
                      "%s: [%s] needs a thickness. Add one, or check the layer's name",
                      reader->document->path, section->title);
    if (!length && !(points && dx))
        return refuse(reader->error,
                      "%s: [grid] needs a length, or two of points, dx and length. Add them",
                      reader->document->path);

    layer->name = section->label;
    read_extent(reader, layer, points, dx, length);
    layer->grading = entry_quantity(reader, take_entry(reader, section, "grading"));
    struct entry *per_element = section_find(section, "per_element");
    per_element =
        per_element ? per_element : section_find(unlabelled(reader, SECTION_GRID), "per_element");
    layer->per_element = per_element ? entry_count(reader, per_element, 1) : 0;
    return (!positions || read_positions(reader, layer, positions)) &&
           read_materials(reader, layer);
}

static bool is_impermeable(const struct reader *reader, const struct material *material) {
    const struct quantity *conductivity = &material->conductivity;
    return conductivity->formula && !conductivity->swept && conductivity->value == 0 &&
           !formula_variables(&reader->model->formulas, conductivity->formula) &&
           !material->velocity.formula;
}

// A point on an interface owns half an interval of each layer, so through it a field would enter a
// layer with no conductivity. A resistance gives each side a point of its own. The resolved config
// shows it, and a saved one is taken as it stands.
static bool seal_interfaces(struct reader *reader) {
    struct model *model = reader->model;
    for (int i = !model->periodic; model->layer_count > 1 && i < model->layer_count; i++) {
        const struct layer_definition *layer = &model->layers[i];
        const struct layer_definition *before =
            &model->layers[(i > 0 ? i : model->layer_count) - 1];
        for (int f = 0; f < model->field_count; f++) {
            if (!model->fields[f].is_mobile || !(is_impermeable(reader, &layer->materials[f]) ||
                                                 is_impermeable(reader, &before->materials[f])))
                continue;
            struct section *own = document_section(reader->document, SECTION_LAYER, layer->name,
                                                   model->fields[f].name);
            if (own && document_resolve(reader->document, own, "resistance", "1e30"))
                layer->materials[f].resistance =
                    entry_quantity(reader, section_find(own, "resistance"));
        }
    }
    return !reader_failed(reader);
}

static bool read_accuracy(struct reader *reader) {
    struct model *model = reader->model;
    struct options *options = reader->options;
    struct section *grid = unlabelled(reader, SECTION_GRID);
    struct entry *average = section_find(unlabelled(reader, SECTION_INITIAL), "average");
    bool chooses = model_chooses_grid(model);
    model->averages_start = average ? entry_flag(reader, average)
                                    : chooses || (model->fit.count > 0 && !model->has_stored_start);
    options->has_default_tolerance = !section_find(grid, "tolerance");
    struct entry *tolerance =
        chooses ? take_entry(reader, grid, "tolerance") : section_find(grid, "tolerance");
    options->grid_tolerance = entry_number(reader, tolerance);
    if (tolerance && !(options->grid_tolerance >= 1e-10 && options->grid_tolerance <= 0.1))
        return refuse_entry(reader, tolerance, "give a number from 1e-10 to 0.1");
    if (tolerance && !chooses)
        warn(reader->messenger,
             "%s has no effect, since the config gives the grid. Remove points and dx to have "
             "diff1d choose one",
             tolerance->origin);
    if (chooses && model->has_stored_start)
        return refuse(
            reader->error,
            "%s: %s has values for one grid. Give that grid's points, with its grading or "
            "positions%s",
            reader->document->path, model->initial_file ? "initial.file" : "the start",
            model->initial_file
                ? ""
                : ". Or give the start as a pair of arrays, x and u, which suits any grid");
    if (chooses && model->degree > 1)
        for (int i = 0; i < model->layer_count; i++)
            if (!layer_is_chosen(&model->layers[i]))
                return refuse_entry(reader, section_find(grid, "degree"),
                                    "elements need the points of all the layers, or of none");
    return !reader_failed(reader);
}

static bool read_degree(struct reader *reader, struct entry *entry) {
    double degree = entry ? entry_number(reader, entry) : 0;
    if (entry && degree != 1 &&
        !(degree >= LEAST_DEGREE && degree <= MAX_DEGREE && degree == floor(degree)))
        return refuse_entry(reader, entry, "give 1, or a whole number from %d to %d", LEAST_DEGREE,
                            MAX_DEGREE);
    reader->model->degree = (int)degree;
    return true;
}

bool read_body(struct reader *reader) {
    struct model *model = reader->model;
    struct section *grid = unlabelled(reader, SECTION_GRID);
    model->geometry = entry_choice(reader, take_entry(reader, grid, "geometry"), GEOMETRY_NAMES);
    model->origin = entry_quantity(reader, take_entry(reader, grid, "origin"));
    model->periodic = entry_flag(reader, take_entry(reader, grid, "periodic"));
    if (model->periodic && model->geometry != SLAB)
        return refuse_entry(reader, section_find(grid, "periodic"),
                            "only a slab's ends can be joined. Remove this, or grid.geometry");
    if (!read_degree(reader, section_find(grid, "degree")))
        return false;

    size_t layers = 0;
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        layers += section->kind == SECTION_LAYER && !section->field;
    if (layers > MAX_LAYERS)
        return refuse(reader->error, "%s: there may be at most %d layers. Use a table of x",
                      reader->document->path, MAX_LAYERS);
    model->layers = arena_array(reader->arena, layers + 1, sizeof *model->layers);
    if (reader_failed(reader))
        return false;

    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_LAYER && !section->field &&
            !read_layer(reader, &model->layers[model->layer_count++], section))
            return false;
    return (layers > 0 || read_layer(reader, &model->layers[model->layer_count++], grid)) &&
           (reader->is_saved || seal_interfaces(reader)) && read_accuracy(reader);
}

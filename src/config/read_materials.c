// [material], the same keys in [layer.NAME], and [initial]. discretize/ checks their values.
#include <string.h>

#include "config/config.h"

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

// A layer's own way to say what it stores replaces the common one.
static struct entry *find_storage(struct material_sections from, bool is_implied) {
    bool has_own = is_implied ? section_find(from.own, "diffusivity") != NULL
                              : section_find(from.own, "capacity") != NULL;
    return section_find(from.own, "storage") || has_own || section_find(from.own, "latent_heat")
               ? section_find(from.own, "storage")
               : section_find(from.common, "storage");
}

static bool read_storage(struct reader *reader, struct material *material,
                         struct material_sections from, struct entry *storage) {
    static const char *const REPLACED[] = {"capacity", "latent_heat", "melting"};
    struct section *home = section_find(from.own, "storage") ? from.own : from.common;
    for (size_t i = 0; i < sizeof REPLACED / sizeof *REPLACED; i++)
        if (section_find(home, REPLACED[i]))
            return refuse_entry(reader, section_find(home, REPLACED[i]),
                                "%s already says what is stored. Remove this, and put it in the "
                                "storage, as in 'storage = %s'",
                                storage->origin,
                                i == 0 ? "c * u" : "c * u + L * min(max(u / range, 0), 1)");
    material->storage = entry_quantity(reader, storage);
    material->capacity = quantity_or(reader, NULL, storage->origin, 1);
    note_coupling(reader, storage->origin);
    return !reader_failed(reader);
}

static bool read_capacity(struct reader *reader, struct material *material,
                          struct material_sections from, bool is_implied) {
    struct entry *latent_heat = inherit(reader, from, "latent_heat");
    struct entry *melting = inherit(reader, from, "melting");
    if (is_implied && section_find(from.own, "capacity"))
        return refuse_entry(reader, section_find(from.own, "capacity"),
                            "a diffusivity implies capacity 1. Give a conductivity in its place");
    if (!latent_heat != !melting)
        return refuse_entry(reader, melting ? melting : latent_heat,
                            "latent_heat and melting go together. Add the other");
    // A layer with a capacity of its own takes no default into a section that has a storage.
    bool has_default = !is_implied && !section_find(from.common, "storage");
    material->capacity = quantity_or(reader,
                                     has_default ? inherit(reader, from, "capacity")
                                                 : section_find(from.own, "capacity"),
                                     "capacity", 1);
    material->latent_heat = entry_quantity(reader, latent_heat);
    if (melting)
        entry_pair(reader, melting, material->melting);
    bool varies = formula_variables(&reader->model->formulas, material->capacity.formula) & ~OF_X;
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
    material->flux = entry_quantity(reader, inherit(reader, from, "flux"));
    if (!diffusivity && !conductivity && !material_is_mobile(material) &&
        strcmp(field->name, "u") == 0 && (field->is_mobile || model->field_count == 1))
        return refuse(reader->error, "%s: [%s] needs a diffusivity or a conductivity. Add one",
                      reader->document->path, from.own->title);
    if (!exclude(reader, conductivity, diffusivity))
        return false;

    material->conductivity = entry_quantity(reader, diffusivity ? diffusivity : conductivity);
    note_coupling(reader, material->velocity.origin);
    note_coupling(reader, material->flux.origin);
    struct entry *storage = find_storage(from, diffusivity != NULL);
    if (storage ? !read_storage(reader, material, from, storage)
                : !read_capacity(reader, material, from, diffusivity != NULL))
        return false;
    material->source = quantity_or(reader, inherit(reader, from, "source"), "source", 0);
    note_coupling_by(reader, &material->conductivity, OF_GRADIENT);
    note_coupling_by(reader, &material->source, OF_GRADIENT);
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
    given = given ? given : document_given(reader->document, GIVEN_PROFILE, field->name);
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

// What holds across a layer's faces. `own` may be NULL.
static void read_contact(struct reader *reader, struct material *material, struct section *own) {
    struct entry *potential = section_find(own, "potential");
    struct entry *front = section_find(own, "front");
    if (!exclude(reader, section_find(own, "partition"), potential) ||
        !exclude(reader, section_find(own, "resistance"), front))
        return;
    material->potential = entry_quantity(reader, potential);
    bool was_sound = !reader_failed(reader);
    if (!potential)
        material->partition = entry_quantity(reader, contact_entry(reader, own, "partition"));
    if (was_sound && reader_failed(reader) && strstr(reader->error->message, "cannot depend on"))
        error_append(reader->error, ". For a law that is not linear, give the layer a 'potential'");
    if (front)
        entry_pair(reader, front, material->front);
    else
        material->resistance = entry_quantity(reader, contact_entry(reader, own, "resistance"));
    note_coupling(reader, material->potential.origin);
    note_coupling_by(reader, &material->partition, OF_T | OF_OTHERS);
}

bool read_materials(struct reader *reader, struct layer_definition *layer) {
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
        if (model->fields[i].is_mobile)
            read_contact(reader, material, own);
        if (read_material(reader, material,
                          (struct material_sections){i, own ? own : common, common}))
            read_initial(reader, material, i, section_find(own, "initial"));
    }
    return !reader_failed(reader);
}

static bool is_impermeable(const struct reader *reader, const struct material *material) {
    const struct quantity *conductivity = &material->conductivity;
    return conductivity->formula && !conductivity->swept && conductivity->value == 0 &&
           !formula_variables(&reader->model->formulas, conductivity->formula) &&
           !material->velocity.formula && !material->flux.formula;
}

// A point on an interface owns half an interval of each layer, so through it a field would enter a
// layer with no conductivity. A resistance gives each side a point of its own. The resolved config
// shows it, and a saved one is taken as it stands.
bool seal_interfaces(struct reader *reader) {
    struct model *model = reader->model;
    for (int i = !model->periodic; model->layer_count > 1 && i < model->layer_count; i++) {
        const struct layer_definition *layer = &model->layers[i];
        const struct layer_definition *before =
            &model->layers[(i > 0 ? i : model->layer_count) - 1];
        for (int f = 0; f < model->field_count; f++) {
            if (!model->fields[f].is_mobile || layer->mover != NO_NAME ||
                !(is_impermeable(reader, &layer->materials[f]) ||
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

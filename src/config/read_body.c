// [grid], [material], [layer.NAME] and [initial]. discretize/system.c checks their values.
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

static struct entry *inherit(struct reader *reader, struct section *own, const char *name) {
    struct entry *entry = section_find(own, name);
    return entry ? entry : take_entry(reader, unlabelled(reader, SECTION_MATERIAL), name);
}

// `own` is the layer's section, or [material] itself.
static bool read_material(struct reader *reader, struct material *material, struct section *own) {
    bool has_own = section_find(own, "diffusivity") || section_find(own, "conductivity");
    struct section *source = has_own ? own : unlabelled(reader, SECTION_MATERIAL);
    struct entry *diffusivity = section_find(source, "diffusivity");
    struct entry *conductivity = section_find(source, "conductivity");
    if (!diffusivity && !conductivity)
        return refuse(reader->error, "%s: [%s] needs a diffusivity or a conductivity. Add one",
                      reader->document->path, own->title);
    if (!exclude(reader, conductivity, diffusivity))
        return false;
    if (diffusivity && section_find(own, "capacity"))
        return refuse_entry(reader, section_find(own, "capacity"),
                            "a diffusivity implies capacity 1. Give a conductivity in its place");

    material->conductivity = entry_quantity(reader, diffusivity ? diffusivity : conductivity);
    material->capacity =
        diffusivity
            ? (struct quantity){formula_constant(&reader->model->formulas, 1), .origin = "capacity"}
            : entry_quantity(reader, inherit(reader, own, "capacity"));
    material->source = entry_quantity(reader, inherit(reader, own, "source"));
    return !reader_failed(reader);
}

static bool read_initial(struct reader *reader, struct material *material, struct entry *own) {
    struct section *initial = unlabelled(reader, SECTION_INITIAL);
    struct entry *file = section_find(initial, "file");
    if (!file) {
        material->initial = entry_quantity(reader, own ? own : take_entry(reader, initial, "u"));
        return !reader_failed(reader);
    }
    struct entry *dataset = take_entry(reader, initial, "dataset");
    reader->model->initial_file = entry_path(reader, file);
    reader->model->initial_dataset = dataset ? dataset->value : NULL;
    return exclude(reader, own, file) && exclude(reader, section_find(initial, "u"), file);
}

static bool read_without_layers(struct reader *reader, struct layer_definition *layer) {
    struct section *grid = unlabelled(reader, SECTION_GRID);
    struct entry *points = section_find(grid, "points");
    struct entry *dx = section_find(grid, "dx");
    struct entry *length = section_find(grid, "length");
    if (!!points + !!dx + !!length < 2)
        return refuse(reader->error, "%s: [grid] needs two of points, dx and length. Add them",
                      reader->document->path);

    read_extent(reader, layer, points, dx, length);
    layer->grading = entry_quantity(reader, take_entry(reader, grid, "grading"));
    return read_material(reader, &layer->material, unlabelled(reader, SECTION_MATERIAL)) &&
           read_initial(reader, &layer->material, NULL);
}

static bool read_layer(struct reader *reader, struct layer_definition *layer,
                       struct section *section) {
    struct entry *thickness = section_find(section, "thickness");
    struct entry *points = section_find(section, "points");
    struct entry *dx = section_find(section, "dx");
    if (!points && !dx)
        dx = section_find(unlabelled(reader, SECTION_GRID), "dx");
    if (!thickness || (!points && !dx))
        return refuse(reader->error, "%s: [%s] needs %s", reader->document->path, section->title,
                      thickness ? "points or dx, or a dx in [grid]. Add one"
                                : "a thickness. Add one, or check the layer's name");

    layer->name = section->label;
    layer->partition = entry_quantity(reader, take_entry(reader, section, "partition"));
    layer->resistance = entry_quantity(reader, take_entry(reader, section, "resistance"));
    read_extent(reader, layer, points, dx, thickness);
    layer->grading = entry_quantity(reader, take_entry(reader, section, "grading"));
    return read_material(reader, &layer->material, section) &&
           read_initial(reader, &layer->material, section_find(section, "initial"));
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

    size_t layers = 0;
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        layers += section->kind == SECTION_LAYER;
    if (layers > MAX_LAYERS)
        return refuse(reader->error, "%s: there may be at most %d layers. Use a table of x",
                      reader->document->path, MAX_LAYERS);
    model->layers = arena_array(reader->arena, layers + 1, sizeof *model->layers);
    if (reader_failed(reader))
        return false;

    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_LAYER &&
            !read_layer(reader, &model->layers[model->layer_count++], section))
            return false;
    return layers > 0 || read_without_layers(reader, &model->layers[model->layer_count++]);
}

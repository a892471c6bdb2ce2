// [grid], and the extent of each [layer.NAME]. discretize/system.c checks their values.
#include <string.h>

#include "config/config.h"

// If all three keys are given and disagree, an override removes one that comes from the file.
static void read_extent(struct reader *reader, struct layer_definition *layer, struct entry *points,
                        struct entry *dx, struct entry *length) {
    layer->points = entry_quantity(reader, points);
    layer->dx = entry_quantity(reader, dx);
    layer->thickness = entry_quantity(reader, length);
    if (formula_variables(&reader->model->formulas, layer->thickness.formula))
        return;
    bool periodic = reader->model->periodic && !layer->name;
    if (points && dx && length && !reader_failed(reader) &&
        !extent_agrees(layer->points.value, layer->dx.value, layer->thickness.value, periodic) &&
        displace(points, dx, length))
        *(points->value ? &layer->dx : &layer->points) = entry_quantity(reader, NULL);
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
        return refuse(reader->error,
                      "%s: the start has values for one grid. Give that grid's points. Or give the "
                      "start as a pair of arrays, x and u, which suits any grid",
                      reader->document->path);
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
    model->layers =
        arena_array(reader->arena, (layers > 0 ? layers : 1) + 1, sizeof *model->layers);
    if (reader_failed(reader))
        return false;

    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_LAYER && !section->field &&
            !read_layer(reader, &model->layers[model->layer_count++], section))
            return false;
    return (layers > 0 || read_layer(reader, &model->layers[model->layer_count++], grid)) &&
           find_movers(reader) && (reader->is_saved || seal_interfaces(reader)) &&
           tabulate_starts(reader) && read_accuracy(reader);
}

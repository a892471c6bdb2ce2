// [grid], [material], [layer.NAME] and [initial].
#include "base/text.h"
#include "config/config.h"

static bool nearly_equal(double a, double b) {
    return fabs(a - b) <= 1e-9 * fabs(b);
}

static bool divide_by_dx(struct reader *reader, struct layer *layer, struct entry *dx) {
    double spacing = entry_positive(reader, dx);
    double intervals = layer->thickness / spacing;
    if (reader_failed(reader))
        return false;
    if (intervals > LARGEST_COUNT)
        return refuse_entry(reader, dx, "this makes %g points, too many. Use a larger dx",
                            intervals);
    bool divides = fabs(intervals - round(intervals)) <= fmin(1e-3, 1e-9 * intervals);
    layer->intervals = (int64_t)fmax(1, divides ? round(intervals) : ceil(intervals));
    double exact = layer->thickness / (double)layer->intervals;
    layer->spacing = fabs(exact - spacing) <= 4e-16 * spacing ? spacing : exact;
    return true;
}

// Any two of the point count, the spacing and the length. A ring has as many intervals as points.
static bool read_extent(struct reader *reader, struct layer *layer, struct entry *points,
                        struct entry *dx, struct entry *length, bool ring) {
    layer->intervals = entry_count(reader, points, 2) - !ring;
    layer->spacing = entry_positive(reader, dx);
    layer->thickness = entry_positive(reader, length);
    if (points && dx && length && !reader_failed(reader) &&
        !nearly_equal((double)layer->intervals * layer->spacing, layer->thickness)) {
        if (reader->rereads || !displace(points, dx, length))
            return refuse_entry(reader, length, "points and dx make it %s. Remove one of the three",
                                number_text((double)layer->intervals * layer->spacing).text);
        points = points->value ? points : NULL;
    }
    if (!points)
        return divide_by_dx(reader, layer, dx);
    if (length)
        layer->spacing = layer->thickness / (double)layer->intervals;
    else
        layer->thickness = (double)layer->intervals * layer->spacing;
    return !reader_failed(reader);
}

static bool read_grading(struct reader *reader, struct layer *layer, struct section *section) {
    struct entry *grading = take_entry(reader, section, "grading");
    layer->grading = entry_positive(reader, grading);
    if (!reader_failed(reader) && layer->grading != 1 && layer->intervals < 2)
        return refuse_entry(reader, grading, "one interval cannot be graded. Use more points");
    return !reader_failed(reader);
}

static struct entry *inherit(struct reader *reader, struct section *own, const char *name) {
    struct entry *entry = section_find(own, name);
    return entry ? entry : take_entry(reader, plain(reader, SECTION_MATERIAL), name);
}

static bool check_sign(struct reader *reader, const struct entry *entry, struct quantity quantity,
                       bool may_be_zero) {
    const struct forest *forest = &reader->problem->forest;
    if (reader_failed(reader) || formula_variables(forest, quantity.formula))
        return !reader_failed(reader);
    double value = formula_value(forest, quantity.formula);
    return value > 0 || (may_be_zero && value == 0) ||
           refuse_entry(reader, entry,
                        may_be_zero ? "this cannot be negative. Give 0 or more"
                                    : "give a number above 0");
}

// `own` is the layer's section, or [material] itself.
static bool read_material(struct reader *reader, struct layer *layer, struct section *own) {
    bool has_own = section_find(own, "diffusivity") || section_find(own, "conductivity");
    struct section *source = has_own ? own : plain(reader, SECTION_MATERIAL);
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
    struct entry *capacity = diffusivity ? NULL : inherit(reader, own, "capacity");
    layer->conductivity = entry_quantity(reader, diffusivity ? diffusivity : conductivity);
    layer->capacity =
        capacity ? entry_quantity(reader, capacity)
                 : (struct quantity){formula_constant(&reader->problem->forest, 1), "capacity"};
    layer->source = entry_quantity(reader, inherit(reader, own, "source"));
    return check_sign(reader, diffusivity ? diffusivity : conductivity, layer->conductivity,
                      true) &&
           (!capacity || check_sign(reader, capacity, layer->capacity, false));
}

static bool read_initial(struct reader *reader, struct layer *layer, struct entry *own) {
    struct section *initial = plain(reader, SECTION_INITIAL);
    struct entry *file = section_find(initial, "file");
    if (!file) {
        layer->initial = entry_quantity(reader, own ? own : take_entry(reader, initial, "u"));
        return !reader_failed(reader);
    }
    struct entry *dataset = take_entry(reader, initial, "dataset");
    reader->problem->initial_file = entry_path(reader, file);
    reader->problem->initial_dataset = dataset ? dataset->value : NULL;
    return exclude(reader, own, file) && exclude(reader, section_find(initial, "u"), file);
}

static bool read_plain_body(struct reader *reader, struct body *body) {
    struct section *grid = plain(reader, SECTION_GRID);
    struct entry *points = section_find(grid, "points");
    struct entry *dx = section_find(grid, "dx");
    struct entry *length = section_find(grid, "length");
    if (!!points + !!dx + !!length < 2)
        return refuse(reader->error, "%s: [grid] needs two of points, dx and length. Add them",
                      reader->document->path);
    struct layer *layer = body->layers;
    layer->partition = 1;
    body->layer_count = 1;
    return read_extent(reader, layer, points, dx, length, body->periodic) &&
           read_grading(reader, layer, grid) &&
           read_material(reader, layer, plain(reader, SECTION_MATERIAL)) &&
           read_initial(reader, layer, NULL);
}

static bool read_layer(struct reader *reader, struct body *body, struct section *section) {
    struct layer *layer = &body->layers[body->layer_count++];
    struct entry *thickness = section_find(section, "thickness");
    struct entry *points = section_find(section, "points");
    struct entry *dx = section_find(section, "dx");
    if (!points && !dx)
        dx = section_find(plain(reader, SECTION_GRID), "dx");
    if (!thickness || (!points && !dx))
        return refuse(reader->error, "%s: [%s] needs %s", reader->document->path, section->title,
                      thickness ? "points or dx, or a dx in [grid]. Add one"
                                : "a thickness. Add one, or check the layer's name");
    layer->name = section->label;
    layer->partition = entry_positive(reader, take_entry(reader, section, "partition"));
    layer->partition_is_swept = reader->swept != NULL;
    struct entry *resistance = take_entry(reader, section, "resistance");
    layer->resistance = entry_number(reader, resistance);
    if (layer->resistance < 0)
        return refuse_entry(reader, resistance, "this cannot be negative. Give 0 or more");
    if (layer->resistance > 0 && layer == body->layers && !body->periodic)
        return refuse_entry(
            reader, resistance,
            "the first layer has no layer to its left. Use h and ambient in [left]");
    return read_extent(reader, layer, points, dx, thickness, false) &&
           read_grading(reader, layer, section) && read_material(reader, layer, section) &&
           read_initial(reader, layer, section_find(section, "initial"));
}

static bool read_geometry(struct reader *reader, struct body *body) {
    struct section *grid = plain(reader, SECTION_GRID);
    body->geometry = entry_choice(reader, take_entry(reader, grid, "geometry"), GEOMETRY_NAMES);
    body->origin = entry_number(reader, take_entry(reader, grid, "origin"));
    body->periodic = entry_flag(reader, take_entry(reader, grid, "periodic"));
    if (reader_failed(reader) || body->geometry == SLAB)
        return !reader_failed(reader);
    if (body->periodic)
        return refuse_entry(reader, section_find(grid, "periodic"),
                            "only a slab's ends can be joined. Remove this, or grid.geometry");
    return body->origin >= 0 || refuse_entry(reader, section_find(grid, "origin"),
                                             "a radius cannot be negative. Give 0 or more");
}

bool read_body(struct reader *reader) {
    struct body *body = &reader->problem->body;
    size_t layers = 0;
    for (const struct section *section = reader->document->sections; section;
         section = section->next)
        layers += section->kind == SECTION_LAYER;
    if (layers > MOST_LAYERS)
        return refuse(reader->error, "%s: there may be at most %d layers. Use a table of x",
                      reader->document->path, MOST_LAYERS);
    body->layers = arena_array(reader->problem->arena, layers + 1, sizeof *body->layers);
    if (!body->layers || !read_geometry(reader, body) ||
        (!layers && !read_plain_body(reader, body)))
        return false;
    for (struct section *section = reader->document->sections; section; section = section->next)
        if (section->kind == SECTION_LAYER && !read_layer(reader, body, section))
            return false;
    double intervals = 0;
    for (int i = 0; i < body->layer_count; i++)
        intervals += (double)body->layers[i].intervals;
    if (intervals > 1e14)
        return refuse(reader->error,
                      "a grid of %g points is too large for any machine's memory. "
                      "Use fewer points",
                      intervals);
    return body_number(body, reader->error);
}

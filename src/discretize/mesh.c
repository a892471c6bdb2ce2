#include "discretize/mesh.h"

#include <float.h>

const struct layer *layer_before(const struct mesh *mesh, const struct layer *layer) {
    if (layer > mesh->layers)
        return layer - 1;
    return mesh->periodic ? boundary_layer(mesh, RIGHT) : NULL;
}

const struct layer *layer_after(const struct mesh *mesh, const struct layer *layer) {
    if (layer < boundary_layer(mesh, RIGHT))
        return layer + 1;
    return mesh->periodic ? mesh->layers : NULL;
}

bool layer_shares_point(const struct mesh *mesh, const struct layer *layer) {
    return layer && !mesh->has_joints && layer_before(mesh, layer) && layer->resistance == 0;
}

static bool shares_stored_point(const struct mesh *mesh, const struct layer *layer) {
    if (mesh->has_joints)
        return layer && layer_before(mesh, layer) && !layer->has_jump;
    return layer_shares_point(mesh, layer) &&
           layer_before(mesh, layer)->partition == layer->partition;
}

static bool check_resolution(const struct layer *layer, struct error *error) {
    double finest = fmin(interval_width(layer, 0), interval_width(layer, layer->intervals - 1));
    for (int64_t i = 1; i < layer->positions.count; i++)
        finest = fmin(finest, (layer->positions.parts[i] - layer->positions.parts[i - 1]) *
                                  (double)(layer->positions.count - 1) * layer->spacing);
    double reach = fmax(fabs(layer->left), fabs(layer->left + layer->thickness));
    if (finest > 16 * DBL_EPSILON * reach && finest > 1e-100 && reach < 1e100)
        return true;
    return refuse(error,
                  "the grid has an interval of %g near x = %g, which double precision cannot "
                  "resolve. Use fewer points, a milder grading, other units or an origin nearer 0",
                  finest, reach);
}

void layer_set_grid(struct layer *layer, struct layer_grid grid) {
    double before = (double)layer->intervals;
    double after = (double)grid.intervals;
    if (grid.positions.count > 0)
        layer->positions = grid.positions;
    if (layer->positions.count > 0)
        layer->grading = 1;
    else if (layer->grading != 1 && after != before)
        layer->grading = pow(layer->grading, (1 - 1 / after) / (1 - 1 / before));
    layer->intervals = grid.intervals;
    layer->degree = grid.degree > 1 ? grid.degree : 1;
    layer->per_element = grid.per_element;
    layer->spacing = after == before ? layer->spacing : layer->thickness / after;
}

double listed_position(const struct layer *layer, int64_t node) {
    int64_t place = node * (layer->positions.count - 1);
    const double *parts = layer->positions.parts + place / layer->intervals;
    int64_t beyond = place % layer->intervals;
    return beyond == 0
               ? parts[0]
               : parts[0] + (parts[1] - parts[0]) * ((double)beyond / (double)layer->intervals);
}

int64_t layer_interval_at(const struct layer *layer, double x) {
    int64_t low = 0;
    for (int64_t high = layer->intervals; high - low > 1;) {
        int64_t middle = (low + high) / 2;
        if (node_position(layer, middle) <= x)
            low = middle;
        else
            high = middle;
    }
    return low;
}

static void find_growth(struct layer *layer) {
    layer->growth = layer->grading == 1 ? 0 : log(layer->grading) / (double)(layer->intervals - 1);
    layer->whole_growth = expm1((double)layer->intervals * layer->growth);
}

// The elements' edges lie where the nodes of a grid with so many intervals would. They become the
// layer's positions.
static bool cut_into_elements(struct layer *layer, struct arena *arena) {
    int64_t count = divide_up(layer->intervals, layer->per_element);
    double *parts = arena_array(arena, (size_t)count + 1, sizeof *parts);
    struct layer edges = *layer;
    edges.left = 0;
    edges.spacing /= edges.thickness;
    edges.thickness = 1;
    edges.grading = count > 1 ? edges.grading : 1;
    layer_set_grid(&edges, (struct layer_grid){.intervals = count});
    find_growth(&edges);
    for (int64_t i = 0; parts && i <= count; i++)
        parts[i] = node_position(&edges, i);
    layer_set_grid(layer, (struct layer_grid){count * layer->per_element,
                                              {parts, count + 1},
                                              layer->degree,
                                              layer->per_element});
    return parts != NULL;
}

bool mesh_number(struct mesh *mesh, struct arena *arena) {
    struct error *error = arena->error;
    double intervals = 0;
    double elements = 0;
    mesh->degree = mesh->layers->degree;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++) {
        intervals += (double)layer->intervals;
        elements += mesh->degree > 1 ? (double)divide_up(layer->intervals, layer->per_element) : 0;
    }
    if (elements > MAX_ELEMENTS)
        return refuse(error,
                      "the grid has %.0f elements, and the most is %d. Use fewer points, a larger "
                      "per_element, or grid.degree = 1",
                      elements, MAX_ELEMENTS);
    if (intervals > 1e14)
        return refuse(error,
                      "a grid of %g points is too large for any machine's memory. Use fewer points",
                      intervals);

    double left = mesh->origin;
    mesh->points = 0;
    mesh->stored_points = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        struct layer *layer = &mesh->layers[i];
        const struct layer *next = layer_after(mesh, layer);
        layer->left = left;
        layer->points = layer->intervals + 1;
        if (mesh->degree > 1) {
            if (!cut_into_elements(layer, arena))
                return false;
            layer->points = layer->intervals / layer->per_element * (mesh->degree + 1);
            layer->rules = element_rules(mesh->degree, mesh_centre(mesh));
        }
        find_growth(layer);
        layer->first_point = mesh->points;
        layer->first_stored = mesh->stored_points;
        layer->stored = layer->intervals + !shares_stored_point(mesh, next);
        mesh->points += layer->points - layer_shares_point(mesh, next);
        mesh->stored_points += layer->stored;
        left += layer->thickness;
        if (!check_resolution(layer, error))
            return false;
    }
    return (mesh->points >= 2 && mesh->stored_points >= 2) ||
           refuse(error, "a periodic grid needs at least 2 points. Use a smaller dx");
}

bool mesh_same_numbering(const struct mesh *a, const struct mesh *b) {
    for (int i = 0; i < a->layer_count; i++)
        if (a->layers[i].intervals != b->layers[i].intervals ||
            a->layers[i].stored != b->layers[i].stored ||
            a->layers[i].first_point != b->layers[i].first_point)
            return false;
    return a->points == b->points;
}

bool mesh_same_positions(const struct mesh *a, const struct mesh *b) {
    for (int i = 0; i < a->layer_count; i++)
        if (a->layers[i].left != b->layers[i].left ||
            a->layers[i].thickness != b->layers[i].thickness ||
            a->layers[i].grading != b->layers[i].grading)
            return false;
    return true;
}

int64_t node_point(const struct mesh *mesh, const struct layer *layer, int64_t node) {
    return wrap_point(layer->first_point + node, mesh->points);
}

struct element layer_element(const struct layer *layer, int64_t number) {
    const double *parts = layer->positions.parts + number;
    return (struct element){
        layer->rules + (number == 0 && layer->first_point == 0 ? RULE_FIRST : RULE_PLAIN),
        layer->left + layer->thickness * parts[0], layer->thickness * (parts[1] - parts[0])};
}

// The weights of the element at the centre have the area's power of x in them.
double element_node_volume(const struct mesh *mesh, struct element element, int node) {
    double part = element.left == 0 ? 1 : *element.rule->nodes[node];
    return *element.rule->node_weights[node] * element.width *
           mesh_area(mesh, element.left + part * element.width);
}

double layer_point_position(const struct layer *layer, int64_t point) {
    // A discontinuity's place is known to less than this part of the layer's reach.
    static const double UNCERTAINTY = 1e-13;
    if (layer->degree == 1 || (point == 0 && layer->first_point == 0))
        return node_position(layer, point);
    struct element element = layer_element(layer, point / (layer->degree + 1));
    double reach = fmax(fabs(layer->left), fabs(layer->left + layer->thickness));
    double inset = fmin(UNCERTAINTY * reach, 0.01 * element.width);
    double offset = *element.rule->nodes[point % (layer->degree + 1)] * element.width;
    return element.left + fmin(fmax(offset, inset), element.width - inset);
}

double layer_sample_position(const struct layer *layer, int64_t point) {
    if (layer->degree == 1)
        return interval_midpoint(layer, point);
    int node = (int)(point % (layer->degree + 1));
    struct element element = layer_element(layer, point / (layer->degree + 1));
    return node < layer->degree ? element.left + *element.rule->gauss[node] * element.width
                                : layer_point_position(layer, point);
}

double mesh_volume(const struct mesh *mesh) {
    double volume = 0;
    for (int i = 0; i < mesh->layer_count; i++)
        volume += shell_volume(mesh->geometry, mesh->layers[i].left, mesh->layers[i].thickness);
    return volume;
}

const struct layer *boundary_layer(const struct mesh *mesh, enum side side) {
    return &mesh->layers[side == LEFT ? 0 : mesh->layer_count - 1];
}

double mesh_boundary(const struct mesh *mesh, enum side side) {
    const struct layer *layer = boundary_layer(mesh, side);
    return node_position(layer, side == LEFT ? 0 : layer->intervals);
}

const struct layer *layer_at(const struct mesh *mesh, int64_t point) {
    const struct layer *layer = boundary_layer(mesh, RIGHT);
    while (layer->first_point > point)
        layer--;
    return layer;
}

double point_position(const struct mesh *mesh, int64_t point) {
    const struct layer *layer = layer_at(mesh, point);
    return layer_point_position(layer, point - layer->first_point);
}

double stored_position(const struct mesh *mesh, int64_t stored) {
    const struct layer *layer = boundary_layer(mesh, RIGHT);
    while (layer->first_stored > stored)
        layer--;
    double x = node_position(layer, stored - layer->first_stored);
    bool after_jump =
        stored == layer->first_stored && layer > mesh->layers && !shares_stored_point(mesh, layer);
    return after_jump ? nextafter(x, INFINITY) : x;
}

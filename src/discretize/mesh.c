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

bool mesh_number(struct mesh *mesh, struct error *error) {
    double intervals = 0;
    for (int i = 0; i < mesh->layer_count; i++)
        intervals += (double)mesh->layers[i].intervals;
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
        layer->growth =
            layer->grading == 1 ? 0 : log(layer->grading) / (double)(layer->intervals - 1);
        layer->whole_growth = expm1((double)layer->intervals * layer->growth);
        layer->first_point = mesh->points;
        layer->first_stored = mesh->stored_points;
        layer->stored = layer->intervals + !shares_stored_point(mesh, next);
        mesh->points += layer->intervals + !layer_shares_point(mesh, next);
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
    return node_position(layer, point - layer->first_point);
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

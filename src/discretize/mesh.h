// The mesh: layers side by side, each cut into intervals, with a node on both of its faces.
//
// Nodes are numbered in two ways. A *point* is an unknown: two layers share the point at their
// interface unless a contact resistance parts them. A *stored point* is a value of u in the file:
// they share that unless u jumps there.
//
// For implicit steps no point is shared. Every interface is then a *joint* between two points, and
// each field has its own partitions and resistances.
//
// With a degree above 1, the nodes here are only stored. The points are then those of elements
// (numerics/operator/element_rule.h), each of which spans some equal intervals.
#pragma once

#include "discretize/element_rule.h"
#include "formula/enclosure.h"
#include "model/model.h"

struct layer {
    const char *name; // NULL for a body that is not made of layers.
    double thickness;
    int64_t intervals;
    double spacing; // The mean.
    double grading;
    struct positions positions; // If it has any, the grading is 1.
    int degree;
    int64_t per_element;
    double partition;
    bool partition_is_swept;
    double resistance;          // Between this layer and the one before.
    struct material *materials; // For each field.
    bool has_jump;              // With joints: some field may jump at its left face.

    // Set by mesh_number():
    double left;
    double growth;                    // The logarithm of each interval over the one before.
    double whole_growth;              // expm1(intervals * growth).
    const struct element_rule *rules; // NULL with degree 1.
    int64_t first_point, first_stored;
    int64_t points; // With those on both of its faces.
    int64_t stored; // How many nodes are stored with this layer's values.
};

struct mesh {
    enum geometry geometry;
    bool periodic;
    bool has_joints;
    bool moves; // It is then the mesh of the start; see operator/frames.h.
    double origin;
    struct layer *layers;
    int layer_count, field_count;

    // Set by mesh_number():
    int64_t points, stored_points;
    int degree;
};

// Gives a layer another grid. With no positions of its own, that grid follows the layer's mapping
// from node numbers to x. So a multiple of the layer's intervals keeps its nodes.
void layer_set_grid(struct layer *layer, struct layer_grid grid);

// The layer's own grid, with each interval cut into so many parts.
static inline struct layer_grid layer_refined(const struct layer *layer, int64_t parts) {
    return (struct layer_grid){parts * layer->intervals, layer->positions, layer->degree,
                               layer->per_element};
}

// Stacks and numbers the layers. With elements it raises each layer's intervals to a whole number
// of those. Refuses a grid whose nodes double precision cannot tell apart.
bool mesh_number(struct mesh *mesh, struct arena *arena);

// The points that messages count.
static inline long long mesh_size(const struct mesh *mesh) {
    return mesh->has_joints ? mesh->stored_points : mesh->points;
}

// These compare the meshes of two members of a sweep.
bool mesh_same_numbering(const struct mesh *a, const struct mesh *b);
bool mesh_same_positions(const struct mesh *a, const struct mesh *b);

// The layer before or after one, cyclically on a periodic domain; NULL at a boundary.
const struct layer *layer_before(const struct mesh *mesh, const struct layer *layer);
const struct layer *layer_after(const struct mesh *mesh, const struct layer *layer);

// Whether the interface at a layer's left is one point of both layers.
bool layer_shares_point(const struct mesh *mesh, const struct layer *layer);

static inline bool layer_is_even(const struct layer *layer) {
    return layer->grading == 1 && layer->positions.count == 0;
}

// The part of the thickness before a node of a layer that has positions.
double listed_position(const struct layer *layer, int64_t node);

// A layer's nodes run from 0 to `intervals`; interval j lies between nodes j and j + 1.
static inline double node_position(const struct layer *layer, int64_t node) {
    if (node == layer->intervals)
        return layer->left + layer->thickness;
    if (layer_is_even(layer))
        return layer->left + (double)node * layer->spacing;
    if (layer->positions.count > 0)
        return layer->left + layer->thickness * listed_position(layer, node);
    return layer->left +
           layer->thickness * (expm1((double)node * layer->growth) / layer->whole_growth);
}

static inline double interval_width(const struct layer *layer, int64_t interval) {
    if (layer_is_even(layer))
        return layer->spacing;
    if (layer->positions.count > 0)
        return layer->thickness *
               (listed_position(layer, interval + 1) - listed_position(layer, interval));
    return layer->thickness * exp((double)interval * layer->growth) *
           (expm1(layer->growth) / layer->whole_growth);
}

static inline double interval_midpoint(const struct layer *layer, int64_t interval) {
    return node_position(layer, interval) + 0.5 * interval_width(layer, interval);
}

// The control volumes of some nodes, as far as they lie in the layer.
static inline struct bounds nodes_extent(const struct layer *layer, int64_t first, int64_t last) {
    return (struct bounds){first > 0 ? interval_midpoint(layer, first - 1) : layer->left,
                           last < layer->intervals ? interval_midpoint(layer, last)
                                                   : node_position(layer, last)};
}

// The interval that holds x, or the nearest.
int64_t layer_interval_at(const struct layer *layer, double x);

int64_t node_point(const struct mesh *mesh, const struct layer *layer, int64_t node);

static inline double mesh_area(const struct mesh *mesh, double x) {
    return area_at(mesh->geometry, x);
}

// The part of a layer that a node owns: the half intervals beside it.
static inline double node_volume(const struct mesh *mesh, const struct layer *layer, int64_t node) {
    return control_volume(mesh->geometry, node_position(layer, node),
                          node > 0 ? interval_width(layer, node - 1) : 0,
                          node < layer->intervals ? interval_width(layer, node) : 0);
}

// As for element_rules().
static inline enum geometry mesh_centre(const struct mesh *mesh) {
    return mesh->origin == 0 ? mesh->geometry : SLAB;
}

struct element {
    const struct element_rule *rule;
    double left, width;
};

struct element layer_element(const struct layer *layer, int64_t number);
double element_node_volume(const struct mesh *mesh, struct element element, int node);

// Where formulas are sampled for one of a layer's points, and for the interval after it. A point on
// the edge of an element lies just within that, so that it is on its own side of a discontinuity.
double layer_point_position(const struct layer *layer, int64_t point);
double layer_sample_position(const struct layer *layer, int64_t point);

double mesh_volume(const struct mesh *mesh);
double mesh_boundary(const struct mesh *mesh, enum side side);

// Faces are numbered as the layers on their right are.
static inline double mesh_face(const struct mesh *mesh, int face) {
    return face < mesh->layer_count ? mesh->layers[face].left : mesh_boundary(mesh, RIGHT);
}

const struct layer *boundary_layer(const struct mesh *mesh, enum side side);

// The layer that holds a point, and the interval after it.
const struct layer *layer_at(const struct mesh *mesh, int64_t point);
double point_position(const struct mesh *mesh, int64_t point);

// On the right of a jump it is the next double above the interface, so positions always increase.
double stored_position(const struct mesh *mesh, int64_t stored);

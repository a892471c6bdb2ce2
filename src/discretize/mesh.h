// The mesh: layers side by side, each cut into intervals, with a node on both of its faces.
//
// Nodes are numbered in two ways. A *point* is an unknown: two layers share the point at their
// interface unless a contact resistance parts them. A *stored point* is a value of u in the file:
// they share that unless u jumps there.
//
// In a coupled problem each field has its own partitions and resistances, and no point is shared.
#pragma once

#include "model/model.h"

struct layer {
    const char *name; // NULL for a body that is not made of layers.
    double thickness;
    int64_t intervals;
    double spacing; // The mean.
    double grading;
    double partition;
    bool partition_is_swept;
    double resistance;          // Between this layer and the one before.
    struct material *materials; // For each field.
    bool has_jump;              // In a coupled problem: some field may jump at its left face.

    // Set by mesh_number():
    double left;
    int64_t first_point, first_stored;
    int64_t stored; // How many nodes are stored with this layer's values.
};

struct mesh {
    enum geometry geometry;
    bool periodic;
    bool is_coupled;
    double origin;
    struct layer *layers;
    int layer_count, field_count;

    // Set by mesh_number():
    int64_t points, stored_points;
};

// Cuts each interval into `refinement`, then stacks and numbers the layers. Refuses a grid whose
// nodes double precision cannot tell apart.
bool mesh_number(struct mesh *mesh, int refinement, struct error *error);

// The points that messages count.
static inline long long mesh_size(const struct mesh *mesh) {
    return mesh->is_coupled ? mesh->stored_points : mesh->points;
}

// These compare the meshes of two members of a sweep.
bool mesh_same_numbering(const struct mesh *a, const struct mesh *b);
bool mesh_same_positions(const struct mesh *a, const struct mesh *b);

// The layer before or after one, cyclically on a periodic domain; NULL at a boundary.
const struct layer *layer_before(const struct mesh *mesh, const struct layer *layer);
const struct layer *layer_after(const struct mesh *mesh, const struct layer *layer);

// Whether the interface at a layer's left is one point of both layers.
bool layer_shares_point(const struct mesh *mesh, const struct layer *layer);

// A layer's nodes run from 0 to `intervals`; interval j lies between nodes j and j + 1.
double node_position(const struct layer *layer, int64_t node);
double interval_width(const struct layer *layer, int64_t interval);
double interval_midpoint(const struct layer *layer, int64_t interval);
int64_t node_point(const struct mesh *mesh, const struct layer *layer, int64_t node);

// The part of a layer that a node owns: the half intervals beside it.
double node_volume(const struct mesh *mesh, const struct layer *layer, int64_t node);

// Areas and volumes are per unit area for a slab, and per unit length for a cylinder.
double mesh_area(const struct mesh *mesh, double x);
double shell_volume(const struct mesh *mesh, double inner, double width);
double mesh_volume(const struct mesh *mesh);
double mesh_boundary(const struct mesh *mesh, enum side side);
const struct layer *boundary_layer(const struct mesh *mesh, enum side side);

// The layer that holds a point, and the interval after it.
const struct layer *layer_at(const struct mesh *mesh, int64_t point);
double point_position(const struct mesh *mesh, int64_t point);

// On the right of a jump it is the next double above the interface, so positions always increase.
double stored_position(const struct mesh *mesh, int64_t stored);

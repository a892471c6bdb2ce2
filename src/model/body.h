// The body and its grid: layers side by side, each cut into intervals with a node at both faces.
//
// Nodes are numbered twice. Two layers share the *point* (the unknown) at their joint unless a
// contact resistance parts them. They share the *stored* point unless u jumps there.
#pragma once

#include "formula/tree.h"
#include "numerics/tiling.h"

enum geometry { SLAB, CYLINDER, SPHERE };

enum { MOST_LAYERS = 1000 };

// A formula of the user's, and where it stands in the config, for messages.
struct quantity {
    formula formula;
    const char *origin;
};

struct layer {
    const char *name; // NULL for a body that is not made of layers.
    double thickness;
    int64_t intervals;
    double spacing; // The mean.
    double grading;
    double partition;
    bool partition_is_swept;
    double resistance; // Between this layer and the one before.
    struct quantity conductivity, capacity, source, initial;

    // Set by body_number():
    double left;
    int64_t first_point, first_stored;
    int64_t stored; // How many nodes are stored with this layer's values.
};

struct body {
    enum geometry geometry;
    bool periodic;
    double origin;
    struct layer *layers;
    int layer_count;

    // Set by body_number():
    int64_t points, stored_points;
};

// Stacks and numbers the layers. Refuses a grid whose nodes double precision cannot tell apart.
bool body_number(struct body *body, struct error *error);

// The layer before or after one, around a ring too; NULL at an end.
const struct layer *layer_before(const struct body *body, const struct layer *layer);
const struct layer *layer_after(const struct body *body, const struct layer *layer);

// Whether the joint at a layer's left is one point of both layers.
bool layer_shares_point(const struct body *body, const struct layer *layer);

// A layer's nodes run from 0 to `intervals`; interval j lies between nodes j and j + 1.
double node_position(const struct layer *layer, int64_t node);
double interval_width(const struct layer *layer, int64_t interval);
double interval_middle(const struct layer *layer, int64_t interval);
int64_t node_point(const struct body *body, const struct layer *layer, int64_t node);

// The part of a layer that a node owns: the half intervals beside it.
double node_volume(const struct body *body, const struct layer *layer, int64_t node);

// Areas and volumes are per unit area for a slab, and per unit length for a cylinder.
double body_area(const struct body *body, double x);
double body_volume(const struct body *body);
double body_end(const struct body *body, enum side side);
const struct layer *end_layer(const struct body *body, enum side side);

double point_position(const struct body *body, int64_t point);

// On the right of a jump it is the next double above the joint, so positions always increase.
double stored_position(const struct body *body, int64_t stored);

// The problem that a config states:
//
//     capacity(x) du/dt = x^-m d/dx ( x^m conductivity(x, u, t) du/dx ) + source(x, u, t)
//
// with m = 0, 1 or 2 for a slab, a cylinder or a sphere, on layers between two boundary conditions.
//
// A model never changes once it is read, so every thread may use it. Its formulas have a slot
// wherever they name a parameter. discretize/system.h fills the slots, and checks the values that
// result.
#pragma once

#include "formula/parse.h"
#include "model/sweep.h"
#include "numerics/stencil.h"

enum geometry { SLAB, CYLINDER, SPHERE };
extern const char *const GEOMETRY_NAMES[]; // Ends in NULL.

enum { MAX_LAYERS = 1000 };

struct material {
    struct quantity conductivity, capacity, source, initial;
};

// A body that is not made of layers has one, with no name, partition or resistance.
struct layer_definition {
    const char *name;
    struct quantity thickness, points, dx; // At least two are present.
    struct quantity grading, partition, resistance;
    struct material material;
};

// Dirichlet with `value`; otherwise the flux into the body is flux + h * (ambient - u).
struct boundary_condition {
    struct quantity value, flux, h, ambient;
};

struct probe_definition {
    const char *name;
    struct quantity x;
};

struct model {
    struct forest formulas;
    struct parameter *parameters; // By slot. The swept ones come first, in the sweep's order.
    struct names parameter_names;
    struct sweep sweep;

    enum geometry geometry;
    bool periodic;
    struct quantity origin;
    struct layer_definition *layers;
    int layer_count;
    struct boundary_condition conditions[2];
    struct probe_definition *probes;
    int probe_count;
    const char *initial_file, *initial_dataset; // NULL if formulas give the initial field.
};

// The tables and swept values that a result file keeps, for use in place of the original inputs.
struct saved_inputs {
    struct forest tables;
    struct sweep sweep;
};

static inline bool model_is_sweep(const struct model *model) {
    return model->sweep.members > 0;
}

// A single run has one member.
static inline int64_t model_members(const struct model *model) {
    return max64(1, model->sweep.members);
}

// The tests of a number's value. Each returns false if it refuses. An absent quantity passes.
bool quantity_is_finite(const struct quantity *quantity, struct error *error);
bool quantity_is_positive(const struct quantity *quantity, struct error *error);
bool quantity_is_not_negative(const struct quantity *quantity, struct error *error);
// Refuses all but a whole number from `smallest` up, and then returns `smallest`. 0 if absent.
int64_t quantity_count(const struct quantity *quantity, int64_t smallest, struct error *error);

// Refuses with "ORIGIN = TEXT: " and the rest, and returns false.
bool refuse_quantity(struct error *error, const struct quantity *quantity, const char *format, ...)
    PRINTF_LIKE(3);

// Whether `points` points, `dx` apart, span the length. A periodic domain has one interval more.
static inline bool extent_agrees(double points, double dx, double length, bool periodic) {
    return fabs((round(points) - !periodic) * dx - length) <= 1e-9 * fabs(length);
}

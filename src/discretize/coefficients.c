#include "discretize/coefficients.h"

#include "base/parallel.h"
#include "discretize/evaluate.h"
#include "discretize/functions.h"
#include "discretize/narrow.h"
#include "discretize/operator/assembly.h"
#include "discretize/subdomain.h"

unsigned coefficients_needed(int variant) {
    if (!(variant & HAS_ARRAYS))
        return 0;
    unsigned arrays = 1U << ARRAY_DT_OVER_MASS | 1U << ARRAY_MASS | 1U << ARRAY_MEAN_WEIGHT;
    arrays |= (variant & HAS_CONDUCTIVITY_FUNCTION) ? 1U << ARRAY_MIDPOINT | 1U << ARRAY_GEOMETRY
                                                    : 1U << ARRAY_CONDUCTANCE;
    if (variant & HAS_SOURCE)
        arrays |= (variant & HAS_SOURCE_FUNCTION) ? 1U << ARRAY_POSITION | 1U << ARRAY_VOLUME
                                                  : 1U << ARRAY_SOURCE;
    return arrays;
}

double coefficients_memory(const struct system *system) {
    if (system->op)
        return (double)member_bytes(system);
    size_t bytes = 0;
    for (int i = 0; i < ARRAY_COUNT; i++)
        if (coefficients_needed(system->stencil.variant) >> i & 1)
            bytes += sizeof(double) +
                     (coefficient_bytes(system, i) == sizeof(float) ? sizeof(float) : 0);
    return (double)bytes * (double)subdomain_local_points(system);
}

struct filling {
    struct system *system;
    const struct layer *layer;
};

static double *conductance_array(const struct system *system) {
    return system
        ->coefficients[system->coefficients[ARRAY_GEOMETRY] ? ARRAY_GEOMETRY : ARRAY_CONDUCTANCE];
}

static void set_interval(struct system *system, int64_t point, double midpoint, double per_area) {
    conductance_array(system)[point] = per_area * mesh_area(&system->mesh, midpoint);
    if (system->coefficients[ARRAY_MIDPOINT])
        system->coefficients[ARRAY_MIDPOINT][point] = midpoint;
}

// This loop and the next work on copies, which the compiler knows that no store can change.
static void fill_conductances(void *context, int64_t first, int count, const double *conductivity) {
    const struct filling *filling = context;
    const struct mesh mesh = filling->system->mesh;
    const struct layer layer = *filling->layer;
    double *conductances = conductance_array(filling->system) + layer.first_point + first;
    double *midpoints = filling->system->coefficients[ARRAY_MIDPOINT];
    for (int i = 0; i < count; i++)
        conductances[i] = conductivity[i] * layer.partition / interval_width(&layer, first + i) *
                          mesh_area(&mesh, interval_midpoint(&layer, first + i));
    for (int i = 0; midpoints && i < count; i++)
        midpoints[layer.first_point + first + i] = interval_midpoint(&layer, first + i);
}

// A layer's first and last node may be shared with another layer, or on a ring with each other, and
// two threads may add to that point at once. Its other points are written without being read, which
// spares each page of memory a second fault.
static inline void add_to_node(const struct mesh *mesh, const struct layer *layer, double *array,
                               int64_t node, double amount) {
    if (node > 0 && node < layer->intervals) {
        array[layer->first_point + node] = amount + 0.0; // Adding 0 turns -0 into 0.
    } else {
#pragma omp atomic
        array[node_point(mesh, layer, node)] += amount;
    }
}

static void fill_capacities(void *context, int64_t first, int count, const double *capacity) {
    const struct filling *filling = context;
    const struct mesh mesh = filling->system->mesh;
    const struct layer layer = *filling->layer;
    double *masses = filling->system->coefficients[ARRAY_MASS];
    double *weights = filling->system->coefficients[ARRAY_MEAN_WEIGHT];
    for (int i = 0; i < count; i++) {
        double volume = layer.partition * node_volume(&mesh, &layer, first + i);
        add_to_node(&mesh, &layer, masses, first + i, capacity[i] * volume);
        add_to_node(&mesh, &layer, weights, first + i, volume);
    }
}

static void fill_sources(void *context, int64_t first, int count, const double *source) {
    const struct filling *filling = context;
    const struct mesh *mesh = &filling->system->mesh;
    const struct layer *layer = filling->layer;
    double *positions = filling->system->coefficients[ARRAY_POSITION];
    for (int i = 0; i < count; i++) {
        int64_t node = first + i;
        add_to_node(mesh, layer,
                    filling->system->coefficients[positions ? ARRAY_VOLUME : ARRAY_SOURCE], node,
                    node_volume(mesh, layer, node) * (positions ? 1 : source[i]));
        bool after_contact = node == 0 && layer > mesh->layers && !layer_shares_point(mesh, layer);
        if (positions && layer->first_point + node < mesh->points)
            positions[layer->first_point + node] =
                after_contact ? nextafter(layer->left, INFINITY) : node_position(layer, node);
    }
}

static bool fill(struct filling *filling, struct quantity quantity, enum place place,
                 enum bound bound, block_consumer *consume) {
    struct system *system = filling->system;
    if (is_function(system, quantity))
        quantity.formula = formula_constant(&system->formulas, 1);
    return evaluate_on_layer(system,
                             &(struct evaluation){filling->layer, quantity, place, bound, DBL_MAX,
                                                  .consume = consume, .context = filling});
}

static bool fill_layer(struct system *system, const struct layer *layer) {
    struct filling filling = {system, layer};
    if (layer->resistance > 0) {
        const struct layer *before = layer_before(&system->mesh, layer);
        set_interval(system, before->first_point + before->intervals,
                     node_position(before, before->intervals), 1 / layer->resistance);
    }
    return fill(&filling, layer->materials->conductivity, AT_MIDPOINTS, NOT_NEGATIVE,
                fill_conductances) &&
           fill(&filling, layer->materials->capacity, start_place(system), POSITIVE,
                fill_capacities) &&
           (!(system->stencil.variant & HAS_SOURCE) ||
            fill(&filling, layer->materials->source, AT_NODES, ANY_FINITE, fill_sources));
}

bool coefficients_fill(struct system *system) {
    if (system->op)
        return operator_fill(system);
    unsigned needed = coefficients_needed(system->stencil.variant);
    for (int i = 0; i < ARRAY_COUNT; i++)
        if (needed >> i & 1)
            system->coefficients[i] =
                arena_array(&system->arena, (size_t)system->mesh.points, sizeof(double));
    for (int i = 0; needed && i < system->mesh.layer_count; i++)
        if (failed(system->arena.error) || !fill_layer(system, &system->mesh.layers[i]))
            return false;
    return !(system->stencil.variant & HAS_SOURCE) || narrow_sources_find(system);
}

static void scale_uniform(struct system *system) {
    const struct layer *layer = system->mesh.layers;
    double conductivity = layer->materials->conductivity.value;
    double capacity = layer->materials->capacity.value;
    system->flow_unit = conductivity / layer->spacing;
    system->stencil.dt_over_mass =
        conductivity / capacity * system->unit_step / (layer->spacing * layer->spacing);
}

struct scaling {
    const struct system *system;
    _Atomic double largest_mass;
};

static void find_largest_mass(void *context, struct span points) {
    struct scaling *scaling = context;
    const double *mass = scaling->system->coefficients[ARRAY_MASS];
    double largest = 0;
    for (int64_t i = points.first; i < points.end; i++)
        largest = mass[i] > largest ? mass[i] : largest;
    atomic_max(&scaling->largest_mass, largest);
}

double coefficients_largest_mass(const struct system *system) {
    struct scaling scaling = {system, 0};
    if (system->coefficients[ARRAY_MASS])
        parallel_points(system->threads, system->owned, find_largest_mass, &scaling);
    return scaling.largest_mass;
}

static void scale_points(void *context, struct span points) {
    const struct system *system = ((struct scaling *)context)->system;
    double largest = ((struct scaling *)context)->largest_mass;
    double unit = system->flow_unit;
    double *const *arrays = system->coefficients;
    double *conductances = conductance_array(system);
    double *sources = arrays[arrays[ARRAY_VOLUME] ? ARRAY_VOLUME : ARRAY_SOURCE];
    for (int64_t i = points.first; i < points.end; i++) {
        arrays[ARRAY_DT_OVER_MASS][i] = largest / arrays[ARRAY_MASS][i];
        conductances[i] /= unit;
        if (sources)
            sources[i] /= unit;
    }
    for (int side = LEFT; side <= RIGHT; side++)
        if (system->stencil.boundaries[side].kind == DIRICHLET &&
            span_holds(points, boundary_point(&system->stencil, side)))
            arrays[ARRAY_DT_OVER_MASS][boundary_point(&system->stencil, side)] = 0;

    for (int which = 0; which < FIRST_DOUBLE_ARRAY; which++)
        for (int64_t i = points.first;
             arrays[which] && system->kernel_arrays[which] != arrays[which] && i < points.end; i++)
            ((float *)system->kernel_arrays[which])[i] = (float)arrays[which][i];
}

static bool scale_arrays(struct system *system, double largest_mass) {
    system->flow_unit = largest_mass / system->unit_step;
    for (int i = 0; i < ARRAY_COUNT; i++) {
        system->kernel_arrays[i] = system->coefficients[i];
        if (system->coefficients[i] && coefficient_bytes(system, i) == sizeof(float))
            system->kernel_arrays[i] =
                arena_array(&system->arena, (size_t)system->mesh.points, sizeof(float));
    }
    for (int i = 0; !failed(system->arena.error) && i < local_count(system); i++)
        parallel_points(system->threads, local_span(system, i), scale_points,
                        &(struct scaling){system, largest_mass});
    return !failed(system->arena.error);
}

bool coefficients_scale(struct system *system, double largest_mass) {
    struct stencil *stencil = &system->stencil;
    if (!(stencil->variant & HAS_ARRAYS))
        scale_uniform(system);
    else if (!scale_arrays(system, largest_mass))
        return false;
    if (!isnormal(system->flow_unit) || !isfinite(stencil->dt_over_mass))
        return refuse(system->arena.error,
                      "the sizes of the material, the grid and the step together are beyond double "
                      "precision. Choose other units");

    for (int side = LEFT; side <= RIGHT; side++) {
        struct boundary *boundary = &stencil->boundaries[side];
        const double *array = system->coefficients[ARRAY_DT_OVER_MASS];
        boundary->area =
            mesh_area(&system->mesh, mesh_boundary(&system->mesh, side)) / system->flow_unit;
        if (array)
            boundary->dt_over_mass = array[boundary_point(stencil, side)];
        else // A boundary point has half the mass.
            boundary->dt_over_mass = boundary->kind == DIRICHLET ? 0 : 2 * stencil->dt_over_mass;
    }
    return true;
}

double mass_at(const struct system *system, int64_t point) {
    if (system->coefficients[ARRAY_MASS])
        return system->coefficients[ARRAY_MASS][point];
    const struct layer *layer = system->mesh.layers;
    bool on_boundary = !system->mesh.periodic && (point == 0 || point == system->mesh.points - 1);
    return layer->materials->capacity.value * layer->spacing * (on_boundary ? 0.5 : 1);
}

double conductance_at(const struct system *system, int64_t point, double w, double w_ahead,
                      double t) {
    double *const *arrays = system->coefficients;
    struct functions functions = system_functions(system, NULL);
    if (!system->mesh.periodic && point == system->mesh.points - 1)
        return 0;
    if (arrays[ARRAY_CONDUCTANCE])
        return system->flow_unit * arrays[ARRAY_CONDUCTANCE][point];
    if (arrays[ARRAY_GEOMETRY]) {
        double geometry = system->flow_unit * arrays[ARRAY_GEOMETRY][point];
        double x = arrays[ARRAY_MIDPOINT][point];
        return midpoint_conductance(&functions, geometry, x, w, w_ahead, t);
    }
    return system->mesh.layers->materials->conductivity.value / system->mesh.layers->spacing;
}

struct term source_term_at(const struct system *system, int64_t point, double w, double t) {
    double *const *arrays = system->coefficients;
    struct functions functions = system_functions(system, NULL);
    if (arrays[ARRAY_VOLUME])
        return source_at(&functions, system->flow_unit * arrays[ARRAY_VOLUME][point],
                         arrays[ARRAY_POSITION][point], w, t);
    return (struct term){arrays[ARRAY_SOURCE] ? system->flow_unit * arrays[ARRAY_SOURCE][point] : 0,
                         0};
}

struct term boundary_flux_at(const struct system *system, int side, double w, double t) {
    struct functions functions = system_functions(system, NULL);
    return function_at(&functions, FUNCTION_LEFT + side, 0, w, t);
}

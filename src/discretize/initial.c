#include "discretize/initial.h"

#include <stdlib.h>

#include "base/parallel.h"
#include "discretize/evaluate.h"
#include "discretize/subdomain.h"
#include "numerics/physics.h"

enum { SPOT_CHECK_BLOCKS = 1 << 14, READ_VALUES = 1 << 20 };

struct filling {
    struct system *system;
    void *field;
    int number; // Of the field.
    const struct layer *layer;
    double faces[2]; // u at the layer's first and last node.
    _Atomic double lowest, highest;
};

static double largest_value(const struct system *system) {
    return system->real_bytes == sizeof(float) ? FLT_MAX : DBL_MAX;
}

static bool is_seamless(const struct mesh *mesh) {
    return mesh->layer_count == 1 && mesh->periodic &&
           mesh->layers->stored == mesh->layers->intervals;
}

static bool evaluate_initial(struct filling *filling, int64_t block_limit,
                             block_consumer *consume) {
    // The last node of a uniform periodic domain is its first, and takes the first's value.
    const struct mesh *mesh = &filling->system->mesh;
    struct layer part = *filling->layer;
    if (is_seamless(mesh) && layer_is_even(&part) && !filling->system->averages_start) {
        part.intervals--;
        part.points--;
        part.thickness = (double)part.intervals * part.spacing;
    }
    return evaluate_on_layer(
        filling->system, &(struct evaluation){.layer = &part,
                                              .quantity = part.materials[filling->number].initial,
                                              .place = start_place(filling->system),
                                              .largest = largest_value(filling->system),
                                              .block_limit = block_limit,
                                              .consume = consume,
                                              .context = filling});
}

bool initial_spot_check(struct system *system) {
    int64_t blocks = divide_up(SPOT_CHECK_BLOCKS, system->mesh.layer_count);
    for (int i = 0; i < system->mesh.layer_count; i++)
        if (!evaluate_initial(&(struct filling){system, .layer = &system->mesh.layers[i]}, blocks,
                              NULL))
            return false;
    return true;
}

static void store_nodes(void *context, int64_t first, int count, const double *u) {
    struct filling *filling = context;
    const struct system *system = filling->system;
    const struct layer *layer = filling->layer;
    if (first == 0)
        filling->faces[LEFT] = u[0];
    if (first + count == layer->points)
        filling->faces[RIGHT] = u[count - 1];

    double lowest = INFINITY;
    double highest = -INFINITY;
    int64_t point = layer->first_point + first;
    for (int i = 0; i < count && point + i < system->mesh.points; i++) {
        store_value(filling->field, system->real_bytes, point + i,
                    layer->partition == 1 ? u[i] : u[i] / layer->partition);
        lowest = u[i] < lowest ? u[i] : lowest;
        highest = u[i] > highest ? u[i] : highest;
    }
    atomic_min(&filling->lowest, lowest);
    atomic_max(&filling->highest, highest);
}

// The start may jump at an interface, as the end of an earlier run does at a partition. The layer's
// node there then takes the value from its own side of the jump.
static void take_own_side(struct filling *filling, int side) {
    const double JUMP_OVER_SLOPE = 1e3; // A jump is so many times the change just beside it.
    struct system *system = filling->system;
    const struct layer *layer = filling->layer;
    formula start = layer->materials[filling->number].initial.formula;
    int64_t node = side == LEFT ? 0 : layer->points - 1;
    struct program program;
    if (layer == boundary_layer(&system->mesh, side) || start_place(system) == AROUND_NODES ||
        !formula_variables(&system->formulas, start) ||
        !subdomain_touches(system, span_shift((struct span){node, node + 1}, layer->first_point)) ||
        !program_compile(&system->formulas, start, NO_FORMULA, &program))
        return;
    double x = layer->degree > 1 ? layer_point_position(layer, node) : node_position(layer, node);
    double step = (side == LEFT ? 16 : -16) * DBL_EPSILON * (fabs(layer->left) + layer->thickness);
    double inside = program_value(&program, x + step, 0, 0);
    double beside = fabs(program_value(&program, x + 2 * step, 0, 0) - inside);
    double across = fabs(program_value(&program, x - step, 0, 0) - inside);
    if (fabs(inside) <= largest_value(system) &&
        fmin(across, fabs(filling->faces[side] - inside)) >
            JUMP_OVER_SLOPE * (beside + DBL_EPSILON * fabs(inside)))
        store_nodes(filling, node, 1, &inside);
}

static bool evaluate_layer(struct filling *filling) {
    if (!evaluate_initial(filling, 0, store_nodes))
        return false;
    take_own_side(filling, LEFT);
    take_own_side(filling, RIGHT);
    return true;
}

static bool read_stored(const struct filling *filling, struct span nodes,
                        const struct initial_source *source, double *u) {
    const struct system *system = filling->system;
    const struct layer *layer = filling->layer;
    int64_t first = layer->first_stored + nodes.first;
    int64_t count = min64(span_size(nodes), system->mesh.stored_points - first);
    if (count > 0 && !source->read(source->context, first, count, u))
        return false;
    if (count < span_size(nodes) && !source->read(source->context, 0, 1, u + count)) // Periodic.
        return false;

    for (int64_t i = 0; i < span_size(nodes); i++)
        if (!(fabs(u[i]) <= largest_value(system)))
            return refuse(system->arena.error,
                          "the initial field in %s is %g at x = %g (entry %lld). Every value must "
                          "be finite in the run's precision",
                          source->name, u[i], node_position(layer, nodes.first + i),
                          (long long)(first + i));
    return true;
}

static bool read_nodes(struct filling *filling, struct span nodes,
                       const struct initial_source *source, double *u) {
    if (!subdomain_touches(filling->system, span_shift(nodes, filling->layer->first_point)))
        return true;
    if (!read_stored(filling, nodes, source, u))
        return false;
    store_nodes(filling, nodes.first, (int)span_size(nodes), u);
    return true;
}

// Each node takes the cubic through the nearest stored points of its element.
static bool read_elements(struct filling *filling, const struct initial_source *source) {
    static const rule_number PLACES[] = {{0}, {1}, {2}, {3}};
    const struct layer *layer = filling->layer;
    int64_t count = min64(4, layer->per_element + 1);
    for (int64_t point = 0; point < layer->points; point++) {
        int64_t number = point / (layer->degree + 1);
        double place = (double)layer->per_element *
                       *layer_element(layer, number).rule->nodes[point % (layer->degree + 1)];
        int64_t first = max64(0, min64((int64_t)place - 1, layer->per_element + 1 - count));
        double stored[4] = {0};
        if (!read_stored(filling,
                         span_shift((struct span){0, count}, number * layer->per_element + first),
                         source, stored))
            return false;
        double u = stored[0];
        for (int n = 1; n < count; n++)
            u += lagrange_weight(PLACES, (int)count, n, place - (double)first) *
                 (stored[n] - stored[0]);
        store_nodes(filling, point, 1, &u);
    }
    return true;
}

static bool read_layer(struct filling *filling, const struct initial_source *source) {
    if (filling->layer->degree > 1)
        return read_elements(filling, source);
    struct span nodes = {0, filling->layer->intervals + 1};
    double *u = calloc((size_t)min64(nodes.end, READ_VALUES), sizeof *u);
    bool done = u || out_of_memory(filling->system->arena.error);
    for (int64_t i = 0; done && i * READ_VALUES < nodes.end; i++)
        done = read_nodes(filling, span_piece(nodes, READ_VALUES, i), source, u);
    free(u);
    return done;
}

// What a layer's node on one of its faces stores per unit of w. A capacity that is averaged is
// taken in the middle of the node's half interval.
static double node_mass(struct system *system, const struct layer *layer, int64_t node) {
    struct program capacity;
    if (!program_compile(&system->formulas, layer->materials->capacity.formula, NO_FORMULA,
                         &capacity))
        return 1;
    struct bounds half = nodes_extent(layer, node, node);
    double x = system->averages_start ? 0.5 * (half.low + half.high) : node_position(layer, node);
    return program_value(&capacity, x, 0, 0) * node_volume(&system->mesh, layer, node) *
           layer->partition;
}

// A point that a layer shares with the one before starts at the value that keeps the total.
static void blend_interface(const struct filling *filling, const struct layer *layer,
                            double u_before, double u_after) {
    struct system *system = filling->system;
    const struct layer *before = layer_before(&system->mesh, layer);
    if (!layer_shares_point(&system->mesh, layer) || (before == layer && !system->averages_start))
        return;
    double behind = node_mass(system, before, before->intervals);
    double ahead = node_mass(system, layer, 0);
    double w = u_after / layer->partition;
    w += (u_before / before->partition - w) * (behind / (behind + ahead));
    store_value(filling->field, system->real_bytes, layer->first_point, w);
}

static bool fill_layers(struct filling *filling, const struct initial_source *source) {
    const struct mesh *mesh = &filling->system->mesh;
    double first_face = 0;
    for (int i = 0; i < mesh->layer_count; i++) {
        double last_face = filling->faces[RIGHT];
        filling->layer = &mesh->layers[i];
        if (!(source->read ? read_layer(filling, source) : evaluate_layer(filling)))
            return false;
        if (i == 0)
            first_face = filling->faces[LEFT];
        else
            blend_interface(filling, filling->layer, last_face, filling->faces[LEFT]);
    }
    blend_interface(filling, mesh->layers, filling->faces[RIGHT], first_face);
    return true;
}

bool initial_values(struct system *system, const struct initial_source *source, int field,
                    double *u) {
    struct filling filling = {system, u, .number = field};
    if (!fill_layers(&filling, source))
        return false;
    const struct mesh *mesh = &system->mesh;
    if (!is_seamless(mesh) || mesh->degree > 1)
        return true;
    double behind = interval_width(mesh->layers, mesh->layers->intervals - 1);
    if (system->averages_start)
        u[0] += (u[mesh->points - 1] - u[0]) * behind / (behind + interval_width(mesh->layers, 0));
    u[mesh->points - 1] = u[0];
    return true;
}

bool initial_fill(struct system *system, const struct initial_source *source, double t, void *field,
                  struct member_state *member) {
    struct filling filling = {system, field, .lowest = INFINITY, .highest = -INFINITY};
    if (!fill_layers(&filling, source))
        return false;
    *member = (struct member_state){.lowest = filling.lowest, .highest = filling.highest};

    struct functions functions = system_functions(system, NULL);
    for (int side = LEFT; side <= RIGHT; side++) {
        int64_t point = boundary_point(&system->stencil, side);
        member->boundary_w[side] = load_value(field, system->real_bytes, point);
        if (system->stencil.boundaries[side].kind != DIRICHLET)
            continue;
        double w = dirichlet_w(&functions, side, t);
        double u = w * boundary_layer(&system->mesh, side)->partition;
        if (!(fabs(w) <= largest_value(system)))
            return refuse(system->arena.error,
                          "%s is %g at the start. It must be finite in the run's precision",
                          system->conditions[side].value.origin, u);
        store_value(field, system->real_bytes, point, w + 0.0); // Adding 0 turns -0 into 0.
        member->lowest = fmin(member->lowest, u);
        member->highest = fmax(member->highest, u);
    }
    return !failed(system->arena.error);
}

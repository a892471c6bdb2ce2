// The coefficients with which a coupled member's memory begins.
#include <string.h>

#include "discretize/coupled/profiles.h"
#include "discretize/evaluate.h"

// An outflow may draw in so many of its cell's widths in the whole run, as an error of the steps.
static const double SLIGHT_BACKFLOW = 1e-2;

// A layer's first point lies just beyond its face, so that its x tells which layer it is in. A
// contact's midpoint, and the padding, repeat the entry before, so that formulas have values there.
static void fill_geometry(const struct system *system) {
    const struct mesh *mesh = &system->mesh;
    const struct coupled_layout *layout = &system->coupling->layout;
    double *given = system->coupling->given;
    double *position = given + layout->position;
    double *midpoint = given + layout->midpoint;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++) {
        double behind = 0; // Half the width of the interval before the node.
        for (int64_t node = 0, i = layer->first_point; node <= layer->intervals; node++, i++) {
            double x = node_position(layer, node);
            double width = node < layer->intervals ? interval_width(layer, node) : 0;
            position[i] = node == 0 && layer > mesh->layers ? nextafter(x, INFINITY) : x;
            midpoint[i] = width > 0 ? x + 0.5 * width : midpoint[i - 1];
            given[layout->volume + i] = shell_volume(mesh, x - behind, behind + 0.5 * width);
            behind = 0.5 * width;
            if (width == 0)
                continue;
            given[layout->geometry + i] = mesh_area(mesh, midpoint[i]) / width;
            if (layout->area)
                given[layout->area + i] = mesh_area(mesh, midpoint[i]);
            if (layout->inverse_width)
                given[layout->inverse_width + i] = 1 / width;
        }
    }
    for (int i = layout->points; i < round_up(layout->points, WIDEST_PACK); i++) {
        position[i] = position[i - 1];
        midpoint[i] = midpoint[i - 1];
    }
    if (layout->peak != layout->position)
        memcpy(given + layout->peak, position, (size_t)layout->points * sizeof *given);
    for (int i = 0; i < system->narrow.count; i++)
        given[layout->peak + system->narrow.list[i].point] = system->narrow.list[i].x;
}

static void store_block(void *array, int64_t first, int count, const double *values) {
    memcpy((double *)array + first, values, (size_t)count * sizeof *values);
}

// Checks a formula of x alone, and stores its values if the layout has them as coefficients.
static bool fill_key(struct system *system, const struct layer *layer, struct quantity quantity,
                     enum place where, enum bound bound, int place) {
    int variables = formula_variables(&system->formulas, quantity.formula);
    bool stores = coupling_is_given(&system->coupling->layout, place);
    if (!quantity.formula || (variables & ~OF_X) || (!variables && !stores))
        return true;
    return evaluate_on_layer(system, &(struct evaluation){layer, quantity, where, bound, DBL_MAX,
                                                          .consume = stores ? store_block : NULL,
                                                          .context = system->coupling->given +
                                                                     place + layer->first_point});
}

static bool fill_material(struct system *system, const struct layer *layer, int f) {
    const struct coupled_layout *layout = &system->coupling->layout;
    const struct field_layout *field = &layout->fields[f];
    const struct material *material = &layer->materials[f];
    double *given = system->coupling->given;
    int mass = field->mass == layout->volume ? 0 : field->mass;
    if (!fill_key(system, layer, material->conductivity, AT_MIDPOINTS, NOT_NEGATIVE,
                  field->conductivity) ||
        !fill_key(system, layer, material->velocity, AT_MIDPOINTS, ANY_FINITE,
                  field->velocity_at[BEHIND]) ||
        !fill_key(system, layer, material->source, AT_NODES, ANY_FINITE, 0) ||
        !fill_key(system, layer, material->capacity, start_place(system), POSITIVE, mass))
        return false;
    for (int64_t i = layer->first_point; mass && i <= layer->first_point + layer->intervals; i++)
        given[mass + i] *= given[layout->volume + i];
    return true;
}

static struct contact contact_before(const struct mesh *mesh, const struct layer *layer, int f) {
    const struct layer *before = layer_before(mesh, layer);
    const struct material *behind = &before->materials[f];
    const struct material *ahead = &layer->materials[f];
    double area = mesh_area(mesh, layer->left);
    double conductance = ahead->resistance.value > 0 ? area / ahead->resistance.value : INFINITY;
    return (struct contact){(double)(before->first_point + before->intervals),
                            (double)layer->first_point,
                            area,
                            material_is_mobile(behind) && material_is_mobile(ahead) ? conductance
                                                                                    : 0,
                            {behind->partition.value, ahead->partition.value}};
}

static void fill_ends(const struct system *system, int f) {
    const struct mesh *mesh = &system->mesh;
    struct end *ends =
        (struct end *)(system->coupling->given + system->coupling->layout.fields[f].ends);
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct layer *layer = boundary_layer(mesh, side);
        ends[side].area = mesh_area(mesh, mesh_boundary(mesh, side));
        ends[side].slight_velocity = SLIGHT_BACKFLOW *
                                     interval_width(layer, side * (layer->intervals - 1)) /
                                     (system->time.high - system->time.low);
    }
}

// The flux is interpolated as in diagnostics/diagnostics.c.
static struct probe_weights weigh_probe(const struct mesh *mesh, const struct probe *probe) {
    const struct layer *layer = probe->layer;
    double behind = node_position(layer, probe->interval);
    double part = (probe->x - behind) / (node_position(layer, probe->interval + 1) - behind);
    int64_t intervals[2] = {probe->first_node, probe->first_node + probe->intervals - 1};
    if (!layer_before(mesh, layer) && probe->x < interval_midpoint(layer, 0))
        intervals[1] = -1;
    else if (!layer_after(mesh, layer) && probe->x > interval_midpoint(layer, layer->intervals - 1))
        intervals[0] = layer->intervals;

    struct probe_weights weights = {.point = (double)(layer->first_point + probe->interval),
                                    .part = fmin(fmax(part, 0), 1)};
    double x[2];
    for (int n = 0; n < 2; n++) {
        bool is_end = intervals[n] < 0 || intervals[n] == layer->intervals;
        x[n] = is_end ? node_position(layer, max64(intervals[n], 0))
                      : interval_midpoint(layer, intervals[n]);
        weights.intervals[n] = (double)(layer->first_point + intervals[n]);
    }
    part = x[0] == x[1] ? 0 : (probe->x - x[0]) / (x[1] - x[0]);
    for (int n = 0; n < 2; n++)
        weights.weights[n] =
            mesh_area(mesh, x[n]) > 0 ? (n ? part : 1 - part) / mesh_area(mesh, x[n]) : 0;
    return weights;
}

bool coupling_fill(struct system *system) {
    struct coupling *coupling = system->coupling;
    const struct coupled_layout *layout = &coupling->layout;
    const struct mesh *mesh = &system->mesh;
    double *given = coupling->given =
        arena_array(&system->arena, (size_t)layout->given_size, sizeof *given);
    if (!given)
        return false;
    fill_geometry(system);
    memcpy(given + layout->multiples, coupling->multiples,
           (size_t)layout->field_count * (size_t)layout->field_count * sizeof *given);
    for (int i = 0; i < layout->probe_count; i++)
        ((struct probe_weights *)(given + layout->probes))[i] =
            weigh_probe(mesh, &system->sampling.probes[i]);
    for (int f = 0; f < layout->field_count; f++) {
        for (int i = 0; i < mesh->layer_count; i++)
            if (!fill_material(system, &mesh->layers[i], f))
                return false;
        for (int i = 0; i < layout->contact_count; i++)
            ((struct contact *)(given + layout->contacts))[i * layout->field_count + f] =
                contact_before(mesh, &mesh->layers[(i + 1) % mesh->layer_count], f);
        if (layout->fields[f].is_mobile)
            fill_ends(system, f);
    }
    return profiles_fill(system);
}

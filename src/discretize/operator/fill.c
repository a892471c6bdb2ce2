// Makes a struct member: the mesh, and the coefficients that never change.
#include <string.h>

#include "base/parallel.h"
#include "discretize/evaluate.h"
#include "discretize/narrow.h"
#include "discretize/operator/assembly.h"
#include "discretize/operator/terms.h"
#include "numerics/operator/motion.h"
#include "numerics/physics.h"

// An outflow may draw in so many of its cell's widths in the whole run, as an error of the steps.
static const double SLIGHT_BACKFLOW = 1e-2;

static const struct quantity *quantity_of(const struct material *material, int which) {
    const struct quantity *quantities[FIELD_COEFFICIENTS] = {
        [GIVEN_CAPACITY] = &material->capacity,
        [GIVEN_CONDUCTIVITY] = &material->conductivity,
        [GIVEN_VELOCITY] = &material->velocity,
        [GIVEN_SOURCE] = &material->source,
        [GIVEN_PARTITION] = &material->partition};
    return quantities[which];
}

// Whether the solver takes a field's coefficient from the member.
static bool is_given(const struct system *system, int f, int which) {
    const struct field_terms *field = &system->op->fields[f];
    const bool given[FIELD_COEFFICIENTS] = {
        [GIVEN_ROW] = field->tie,
        [GIVEN_CAPACITY] = field->mass != system->op->volume && !field->start_rate,
        [GIVEN_CONDUCTIVITY] = field->is_mobile && field->conductivity_form == CONDUCTIVITY_GIVEN,
        [GIVEN_VELOCITY] = field->has_given_velocity,
        [GIVEN_SOURCE] = field->has_given_source,
        [GIVEN_PARTITION] = field->tie,
        [GIVEN_JOINT] = field->joint_by[BEHIND] || field->joint};
    return given[which];
}

static bool needs_array(const struct system *system, int coefficient) {
    const struct mesh *mesh = &system->mesh;
    int f = (coefficient - MESH_COEFFICIENTS) / FIELD_COEFFICIENTS;
    int which = (coefficient - MESH_COEFFICIENTS) % FIELD_COEFFICIENTS;
    if (coefficient == GIVEN_MIDPOINT || coefficient == GIVEN_VOLUME)
        return mesh->degree > 1;
    if (coefficient < MESH_COEFFICIENTS)
        return mesh->layer_count > 1 || mesh->degree > 1 ||
               (coefficient == GIVEN_PEAK && system->narrow.count > 0) ||
               (coefficient != GIVEN_STORED && !layer_is_even(mesh->layers));
    if (coefficient >= profile_coefficient(system->op, 0))
        return true;
    const struct quantity *quantity = quantity_of(&mesh->layers->materials[f], which);
    return is_given(system, f, which) && (mesh->layer_count > 1 || !quantity ||
                                          formula_variables(&system->formulas, quantity->formula));
}

static int interface_count(const struct mesh *mesh) {
    return mesh->layer_count - 1 + mesh->periodic;
}

static int joint_count(const struct mesh *mesh) {
    return mesh->degree > 1 ? (int)(mesh->points / (mesh->degree + 1)) - 1 + mesh->periodic
                            : interface_count(mesh);
}

// Divides the block, and returns its size. `member` may be NULL.
static size_t lay_out(const struct system *system, struct member *member) {
    const struct discrete_operator *op = system->op;
    struct member sizes;
    struct member *head = member ? member : &sizes;
    int count = profile_coefficient(op, op->profile_count);
    int64_t used = (int64_t)(sizeof *member + (size_t)count * sizeof(struct coefficient_values));
    head->probes = used;
    head->joints = used += op->probe_count * (int64_t)sizeof(struct probe_weights);
    head->multiples = used += joint_count(&system->mesh) * (int64_t)sizeof(int64_t);
    used += (int64_t)op->field_count * op->field_count * (int64_t)sizeof(double);
    head->faces = used;
    if (op->moves)
        used += (system->mesh.layer_count + 1) * (int64_t)sizeof(struct face) +
                op->probe_count * (int64_t)sizeof(double);
    head->tables = used;
    used += (int64_t)system->assembly->table_bytes;
    for (int i = 0; i < count; i++) {
        if (!needs_array(system, i))
            continue;
        if (member)
            ((struct coefficient_values *)(member + 1))[i].offset = used;
        used += system->mesh.points * (int64_t)sizeof(double);
    }
    return (size_t)(head->bytes = used);
}

size_t member_bytes(const struct system *system) {
    return lay_out(system, NULL);
}

static struct coefficient_values *values_of(const struct system *system, int coefficient) {
    return (struct coefficient_values *)(system->member + 1) + coefficient;
}

// NULL for a coefficient that lies on a line.
static double *array_of(const struct system *system, int coefficient) {
    int64_t offset = values_of(system, coefficient)->offset;
    return offset ? (double *)member_part(system->member, offset) : NULL;
}

struct layer_filling {
    const struct system *system;
    const struct layer *layer;
};

static void fill_nodes(void *context, struct span nodes) {
    const struct system *system = ((struct layer_filling *)context)->system;
    const struct layer *layer = ((struct layer_filling *)context)->layer;
    for (int64_t node = nodes.first; node < nodes.end; node++) {
        double x = node_position(layer, node);
        x = node == 0 && layer > system->mesh.layers ? nextafter(x, INFINITY) : x;
        double values[MESH_COEFFICIENTS] = {
            [GIVEN_POSITION] = x,
            [GIVEN_WIDTH] = node < layer->intervals ? interval_width(layer, node) : 0,
            [GIVEN_PEAK] = x,
            [GIVEN_STORED] = node < layer->stored ? (double)(layer->first_stored + node) : -1};
        for (int i = 0; i < MESH_COEFFICIENTS; i++)
            if (array_of(system, i))
                array_of(system, i)[layer->first_point + node] = values[i];
    }
}

static void fill_elements(const struct system *system, const struct layer *layer) {
    int degree = layer->degree;
    for (int64_t node = 0; node < layer->points; node++) {
        struct element element = layer_element(layer, node / (degree + 1));
        int j = (int)(node % (degree + 1));
        int64_t stored =
            layer->first_stored + (node / (degree + 1) + j / degree) * layer->per_element;
        double x = layer_point_position(layer, node);
        double values[MESH_COEFFICIENTS] = {
            [GIVEN_POSITION] = x,
            [GIVEN_WIDTH] = j < degree ? element.width * *element.rule->gauss_weights[j] : 0,
            [GIVEN_PEAK] = x,
            [GIVEN_STORED] = j % degree == 0 ? (double)stored : -1,
            [GIVEN_MIDPOINT] = layer_sample_position(layer, node),
            [GIVEN_VOLUME] = element_node_volume(&system->mesh, element, j)};
        for (int i = 0; i < MESH_COEFFICIENTS; i++)
            array_of(system, i)[layer->first_point + node] = values[i];
    }
}

static void fill_mesh(const struct system *system) {
    const struct mesh *mesh = &system->mesh;
    values_of(system, GIVEN_POSITION)->first = values_of(system, GIVEN_PEAK)->first = mesh->origin;
    values_of(system, GIVEN_POSITION)->slope = values_of(system, GIVEN_PEAK)->slope =
        values_of(system, GIVEN_WIDTH)->first = mesh->layers->spacing;
    values_of(system, GIVEN_STORED)->slope = 1;
    for (int i = 0; array_of(system, GIVEN_PEAK) && i < mesh->layer_count; i++)
        if (mesh->degree > 1)
            fill_elements(system, &mesh->layers[i]);
        else
            parallel_points(system->threads, (struct span){0, mesh->layers[i].intervals + 1},
                            fill_nodes, &(struct layer_filling){system, &mesh->layers[i]});
    for (int i = 0; i < system->narrow.count; i++)
        array_of(system, GIVEN_PEAK)[system->narrow.list[i].point] = system->narrow.list[i].x;
}

static void store_block(void *array, int64_t first, int count, const double *values) {
    memcpy((double *)array + first, values, (size_t)count * sizeof *values);
}

// Checks a formula of x alone, and stores its values if the member has room for them.
static bool fill_key(struct system *system, const struct layer *layer, int f, int which,
                     enum place where, enum bound bound) {
    const struct quantity *quantity = quantity_of(&layer->materials[f], which);
    int variables = formula_variables(&system->formulas, quantity->formula);
    double *array = array_of(system, field_coefficient(f, which));
    values_of(system, field_coefficient(f, which))->first =
        is_given(system, f, which) && quantity->formula ? quantity->value : which == GIVEN_CAPACITY;
    if (!quantity->formula || (variables & ~OF_X) || (!variables && !array))
        return true;
    return evaluate_on_layer(
        system, &(struct evaluation){layer, *quantity, where, bound, DBL_MAX,
                                     .consume = array ? store_block : NULL,
                                     .context = array ? array + layer->first_point : NULL});
}

// Beside an enthalpy, the mass only tells the layers that store nothing from the others.
static bool fill_capacity(struct system *system, const struct layer *layer, int f) {
    const struct material *material = &layer->materials[f];
    double *array = array_of(system, field_coefficient(f, GIVEN_CAPACITY));
    if (!system->op->fields[f].enthalpy || !array)
        return fill_key(system, layer, f, GIVEN_CAPACITY, start_place(system),
                        system->op->is_constrained ? NOT_NEGATIVE : POSITIVE);
    for (int64_t node = 0; node < layer->points; node++)
        array[layer->first_point + node] =
            material->latent_heat.formula ||
            !formula_is(&system->formulas, material->capacity.formula, 0);
    return true;
}

static bool fill_material(struct system *system, const struct layer *layer, int f) {
    double *partitions = array_of(system, field_coefficient(f, GIVEN_PARTITION));
    double partition = layer->materials[f].partition.value;
    values_of(system, field_coefficient(f, GIVEN_PARTITION))->first = partition;
    for (int64_t node = 0; partitions && node < layer->points; node++)
        partitions[layer->first_point + node] = partition;
    return fill_key(system, layer, f, GIVEN_CONDUCTIVITY, AT_MIDPOINTS, NOT_NEGATIVE) &&
           fill_key(system, layer, f, GIVEN_VELOCITY, AT_MIDPOINTS, ANY_FINITE) &&
           fill_key(system, layer, f, GIVEN_SOURCE, AT_NODES, ANY_FINITE) &&
           fill_capacity(system, layer, f);
}

// The joint after a layer. A field crosses it if it is mobile on both sides. If it is mobile on
// neither, it stays where it is while a moving joint crosses it.
static void fill_joint(const struct system *system, int joint) {
    const struct mesh *mesh = &system->mesh;
    const struct layer *before = &mesh->layers[joint];
    const struct layer *after = layer_after(mesh, before);
    int64_t point = before->first_point + before->points - 1;
    ((int64_t *)member_part(system->member, system->member->joints))[joint] = point;
    for (int f = 0; f < mesh->field_count; f++) {
        double resistance = after->materials[f].resistance.value;
        int mobile_sides =
            material_is_mobile(&before->materials[f]) + material_is_mobile(&after->materials[f]);
        if (mobile_sides == 1 ||
            (mobile_sides == 0 && system->model->layers[joint + 1].mover == NO_NAME))
            continue;
        if (resistance > 0 || joint_has_potentials(mesh, joint, f))
            array_of(system, field_coefficient(f, GIVEN_JOINT))[point] =
                mesh_area(mesh, after->left) / resistance;
        else
            array_of(system, field_coefficient(f, GIVEN_ROW))[point] = ROW_TIED;
    }
}

// Ties each layer's elements together, where a field is mobile.
static void fill_element_joints(const struct system *system) {
    const struct mesh *mesh = &system->mesh;
    int64_t *joints = (int64_t *)member_part(system->member, system->member->joints) +
                      system->member->interface_count;
    for (const struct layer *layer = mesh->layers; layer <= boundary_layer(mesh, RIGHT); layer++)
        for (int64_t node = mesh->degree; node < layer->points - 1; node += mesh->degree + 1) {
            *joints++ = layer->first_point + node;
            for (int f = 0; f < mesh->field_count; f++)
                if (material_is_mobile(&layer->materials[f]) || mesh->moves)
                    array_of(system, field_coefficient(f, GIVEN_ROW))[layer->first_point + node] =
                        ROW_TIED;
        }
}

// Gives the narrow cells the means of a formula of x. It returns the first with no finite one.
static const struct narrow_cell *integrate_cells(const struct system *system,
                                                 const struct program *program, double *values) {
    const struct program programs[FUNCTION_SOURCE + 1] = {[FUNCTION_SOURCE] = *program};
    const struct functions functions = {programs, .narrow = &system->narrow};
    for (int i = 0; i < system->narrow.count; i++) {
        const struct narrow_cell *cell = &system->narrow.list[i];
        values[cell->point] = refine_source(&functions, (struct term){0}, cell->x, 0, 0).value;
        if (!isfinite(values[cell->point]))
            return cell;
    }
    return NULL;
}

static bool fill_narrow_source(struct system *system, int f) {
    double *values = array_of(system, field_coefficient(f, GIVEN_SOURCE));
    struct program program;
    if (!values || system->narrow.count == 0)
        return true;
    if (!program_compile(&system->formulas, system->assembly->given_sources[f], NO_FORMULA,
                         &program))
        return false;
    const struct narrow_cell *cell = integrate_cells(system, &program, values);
    return !cell || narrow_refuse(system, f, cell->point);
}

static bool fill_profile(struct system *system, int n) {
    double *values = array_of(system, profile_coefficient(system->op, n));
    struct program program;
    for (int64_t i = 0; system->mesh.moves && i < system->mesh.points; i++)
        values[i] = cell_moment(system->member, i, n + 1);
    if (system->mesh.moves)
        return true;
    if (!program_compile(&system->formulas, system->assembly->profiles[n], NO_FORMULA, &program))
        return false;
    for (int64_t i = 0; i < system->mesh.points; i++)
        values[i] = program_value(&program, cell_at(system->member, i).x, 0, 0);
    integrate_cells(system, &program, values);
    return true;
}

static void fill_faces(const struct system *system) {
    const struct mesh *mesh = &system->mesh;
    struct face *faces = (struct face *)faces_of(system->member);
    double *places = (double *)probe_places(system->member);
    for (int i = 0; i <= mesh->layer_count; i++) {
        int mover = system->model->layers[i].mover;
        double x = mesh_face(mesh, i);
        faces[i] = (struct face){x, mover == NO_NAME ? x : x - system->states[mover].initial.value,
                                 i < mesh->layer_count ? mesh->layers[i].first_point : mesh->points,
                                 mover == NO_NAME ? -1 : mover, false};
        for (int f = 0; i < mesh->layer_count && f < mesh->field_count; f++)
            faces[i].is_front |= mesh->layers[i].materials[f].front->formula != NO_FORMULA;
    }
    for (int i = 0; i < system->op->probe_count; i++)
        places[i] =
            system->sampling.probes[i].front > 0 ? NAN : system->sampling.probes[i].stated_x;
}

static void describe_body(const struct system *system, struct member *member) {
    const struct mesh *mesh = &system->mesh;
    member->points = mesh->points;
    member->stored_points = mesh->stored_points;
    member->stride = system->sampling.stride;
    member->geometry = mesh->geometry;
    member->joint_count = joint_count(mesh);
    member->interface_count = interface_count(mesh);
    member->has_elements = mesh->degree > 1;
    member->layer_count = mesh->layer_count;
    member->cycles = system->model->cycles;
    member->recorded_cycles = recorded_cycles(system->model);
    if (system->assembly->tables)
        memcpy((char *)member + member->tables, system->assembly->tables,
               system->assembly->table_bytes);
    member->body = system_body(system);
    member->volume = mesh_volume(mesh);
    for (int side = LEFT; side <= RIGHT; side++) {
        const struct layer *layer = boundary_layer(mesh, side);
        member->areas[side] = mesh_area(mesh, mesh_boundary(mesh, side));
        member->slight_velocity[side] = SLIGHT_BACKFLOW *
                                        interval_width(layer, side * (layer->intervals - 1)) /
                                        (system->time.high - system->time.low);
    }
    for (int i = 0; i < system->op->probe_count; i++)
        *(struct probe_weights *)probe_of(member, i) = system->sampling.probes[i].weights;
    memcpy((char *)member + member->multiples, system->assembly->multiples,
           (size_t)mesh->field_count * (size_t)mesh->field_count * sizeof(double));
}

bool operator_fill(struct system *system) {
    const struct mesh *mesh = &system->mesh;
    struct member *member = system->member = arena_array(&system->arena, 1, member_bytes(system));
    if (!member)
        return false;
    lay_out(system, member);
    describe_body(system, member);
    fill_mesh(system);
    if (mesh->moves)
        fill_faces(system);
    for (int i = 0; i < member->interface_count; i++)
        fill_joint(system, i);
    if (mesh->degree > 1)
        fill_element_joints(system);
    for (int f = 0; f < mesh->field_count; f++) {
        for (int i = 0; i < mesh->layer_count; i++)
            if (!fill_material(system, &mesh->layers[i], f))
                return false;
        if (!fill_narrow_source(system, f))
            return false;
    }
    for (int n = 0; n < system->op->profile_count; n++)
        if (!fill_profile(system, n))
            return false;
    return true;
}

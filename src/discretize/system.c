#include "discretize/system.h"

#include "discretize/moving_faces.h"
#include "discretize/restate.h"

#include "base/text.h"
#include "discretize/checks.h"
#include "discretize/coefficients.h"
#include "discretize/definitions.h"
#include "discretize/functions.h"
#include "discretize/linear.h"
#include "discretize/operator/assembly.h"

// A layer whose grid is still to be chosen has so many.
enum { FIRST_INTERVALS = 16 };

// So that a node's number times that of the positions fits in 64 bits.
static const int64_t LONGEST_LISTED_LAYER = (int64_t)1 << 40;

struct binder {
    struct system *system;
    const formula *copies; // From formula_bind().
    struct error *error;
    const double *extents; // From extents_at_start(), if any face moves.
};

static bool is_number(const struct binder *binder, const struct quantity *quantity) {
    return !formula_variables(&binder->system->formulas, quantity->formula);
}

static struct quantity bind_quantity(const struct binder *binder, struct quantity quantity) {
    quantity.formula = binder->copies[quantity.formula];
    quantity.value = formula_value(&binder->system->formulas, quantity.formula);
    if (is_number(binder, &quantity))
        quantity_is_finite(&quantity, binder->error);
    return quantity;
}

static double bind_positive(const struct binder *binder, struct quantity quantity) {
    quantity = bind_quantity(binder, quantity);
    quantity_is_positive(&quantity, binder->error);
    return quantity.value;
}

// The origin, or with a `number` from 1 on a layer's thickness, at the start.
static struct quantity bind_length(const struct binder *binder, struct quantity length,
                                   int number) {
    length = bind_quantity(binder, length);
    if (!binder->extents || is_number(binder, &length))
        return length;
    length.value = binder->extents[number];
    if (!isfinite(length.value) || (number > 0 && length.value <= 0))
        refuse_quantity(binder->error, &length,
                        "this is %g at the start. It must be %s then. A layer that grows from "
                        "nothing may start at a millionth of the body",
                        length.value, number > 0 ? "above 0" : "finite");
    return length;
}

// A dx that does not divide the thickness is made finer until it does.
static bool divide_by_dx(struct layer *layer, const struct quantity *dx, struct error *error) {
    double intervals = layer->thickness / layer->spacing;
    if (intervals > LARGEST_COUNT)
        return refuse_quantity(error, dx, "this makes %g points, too many. Use a larger dx",
                               intervals);
    bool divides = fabs(intervals - round(intervals)) <= fmin(1e-3, 1e-9 * intervals);
    layer->intervals = (int64_t)fmax(1, divides ? round(intervals) : ceil(intervals));
    double exact = layer->thickness / (double)layer->intervals;
    layer->spacing =
        fabs(exact - layer->spacing) <= 4e-16 * layer->spacing ? layer->spacing : exact;
    return true;
}

// Any two of the point count, the spacing and the thickness give the third.
static bool bind_extent(const struct binder *binder, const struct layer_definition *given,
                        struct layer *layer) {
    bool periodic = binder->system->mesh.periodic && !given->name;
    struct quantity points = bind_quantity(binder, given->points);
    layer->intervals = quantity_count(&points, 2, binder->error) - !periodic;
    layer->spacing = bind_positive(binder, given->dx);
    struct quantity thickness =
        bind_length(binder, given->thickness, 1 + (int)(given - binder->system->model->layers));
    quantity_is_positive(&thickness, binder->error);
    layer->thickness = thickness.value;
    double spanned = (double)layer->intervals * layer->spacing;
    if (failed(binder->error))
        return false;

    layer->positions = given->positions;
    if (!points.formula && !given->dx.formula) {
        layer->intervals =
            given->positions.count > 0 ? given->positions.count - 1 : FIRST_INTERVALS;
        layer->spacing = layer->thickness / (double)layer->intervals;
        return true;
    }
    if (!points.formula)
        return divide_by_dx(layer, &given->dx, binder->error);
    if (!given->thickness.formula)
        layer->thickness = spanned;
    else if (!given->dx.formula ||
             extent_agrees(points.value, layer->spacing, layer->thickness, periodic))
        layer->spacing = layer->thickness / (double)layer->intervals;
    else
        return refuse_quantity(binder->error, &given->thickness,
                               "points and dx make it %s. Remove one of the three",
                               number_text(spanned).text);
    return true;
}

static void bind_latent_heat(const struct binder *binder, const struct material *given,
                             struct material *material) {
    material->latent_heat = bind_quantity(binder, given->latent_heat);
    material->melting[0] = bind_quantity(binder, given->melting[0]);
    material->melting[1] = bind_quantity(binder, given->melting[1]);
    double low = material->melting[0].value;
    double high = material->melting[1].value;
    quantity_is_not_negative(&material->latent_heat, binder->error);
    if (given->latent_heat.formula && !(high - low > 1e6 * rounding_margin(low, high)))
        refuse_quantity(binder->error, material->melting,
                        "the second value must be clearly above the first. For a pure substance "
                        "give a narrow range, such as 0.1 K");
}

static void bind_material(const struct binder *binder, int field, const struct material *given,
                          struct material *material) {
    *material = (struct material){.partition.value = 1};
    if (given->partition.formula)
        material->partition = bind_quantity(binder, given->partition);
    if (given->resistance.formula)
        material->resistance = bind_quantity(binder, given->resistance);
    quantity_is_not_negative(&material->resistance, binder->error);
    material->conductivity = bind_quantity(binder, given->conductivity);
    material->capacity = bind_quantity(binder, given->capacity);
    material->source = bind_quantity(binder, given->source);
    material->initial = bind_quantity(binder, given->initial);
    material->velocity = bind_quantity(binder, given->velocity);
    material->flux = bind_quantity(binder, given->flux);
    material->storage = bind_quantity(binder, given->storage);
    material->potential = bind_quantity(binder, given->potential);
    for (int side = LEFT; side <= RIGHT; side++)
        material->front[side] = bind_quantity(binder, given->front[side]);
    if (!restate_material(binder->system, field, material))
        return;
    if (is_number(binder, &material->conductivity))
        quantity_is_not_negative(&material->conductivity, binder->error);
    if (is_number(binder, &material->capacity))
        quantity_is_not_negative(&material->capacity, binder->error);
    bind_latent_heat(binder, given, material);
}

static bool bind_layer(const struct binder *binder, const struct layer_definition *given,
                       struct layer *layer) {
    const struct mesh *mesh = &binder->system->mesh;
    layer->name = given->name;
    layer->degree = (int)max64(1, binder->system->model->degree);
    layer->per_element = given->per_element > 0 ? given->per_element : layer->degree;
    if (!bind_extent(binder, given, layer))
        return false;
    layer->grading = bind_positive(binder, given->grading);
    if (layer->grading != 1 && layer->positions.count > 0)
        return refuse_quantity(
            binder->error, &given->grading,
            "the positions already say where the points lie. Remove one of them");
    if (layer->intervals > LONGEST_LISTED_LAYER && layer->positions.count > 0)
        return refuse(binder->error, "a layer with positions may have at most 2^40 points");
    if (layer->grading != 1 && layer->intervals < 2)
        return refuse_quantity(binder->error, &given->grading,
                               "one interval cannot be graded. Use more points");

    struct material *materials = layer->materials =
        arena_array(&binder->system->arena, (size_t)mesh->field_count, sizeof *materials);
    for (int f = 0; materials && f < mesh->field_count; f++) {
        bind_material(binder, f, &given->materials[f], &materials[f]);
        if (materials[f].resistance.value > 0 && layer == mesh->layers && !mesh->periodic)
            return refuse_quantity(
                binder->error, &materials[f].resistance,
                "the first layer has no layer to its left. Use h and ambient in [left]");
    }
    layer->partition = 1;
    if (materials && !mesh->has_joints) {
        layer->partition = materials->partition.value;
        layer->partition_is_swept = materials->partition.swept;
        layer->resistance = materials->resistance.value;
    }
    return !failed(binder->error);
}

static bool may_jump(const struct mesh *mesh, const struct layer *layer) {
    const struct layer *before = layer_before(mesh, layer);
    for (int f = 0; before && f < mesh->field_count; f++) {
        const struct material *behind = &before->materials[f];
        const struct material *ahead = &layer->materials[f];
        if ((layer->name && !(material_is_mobile(behind) && material_is_mobile(ahead))) ||
            behind->potential.formula || ahead->potential.formula || ahead->front->formula ||
            ahead->resistance.value > 0 || behind->partition.value != ahead->partition.value)
            return true;
    }
    return false;
}

static bool bind_mesh(const struct binder *binder, const struct model *model,
                      const struct layer_grid *grids) {
    struct mesh *mesh = &binder->system->mesh;
    *mesh =
        (struct mesh){.geometry = model->geometry,
                      .periodic = model->periodic,
                      .has_joints = binder->system->is_implicit || implicit_reason(model, grids),
                      .moves = model->moves,
                      .origin = bind_length(binder, model->origin, 0).value,
                      .layers = arena_array(&binder->system->arena, (size_t)model->layer_count + 1,
                                            sizeof(struct layer)),
                      .layer_count = model->layer_count,
                      .field_count = model->field_count};
    if (mesh->geometry != SLAB && mesh->origin < 0)
        return refuse_quantity(binder->error, &model->origin,
                               "a radius cannot be negative. Give 0 or more");
    for (int i = 0; i < mesh->layer_count; i++)
        if (!mesh->layers || !bind_layer(binder, &model->layers[i], &mesh->layers[i]))
            return false;
    for (int i = 0; mesh->has_joints && i < mesh->layer_count; i++)
        mesh->layers[i].has_jump = may_jump(mesh, &mesh->layers[i]);
    for (int i = 0; grids && i < mesh->layer_count; i++)
        layer_set_grid(&mesh->layers[i], grids[i]);
    return mesh_number(mesh, &binder->system->arena);
}

static void bind_condition(const struct binder *binder, const struct boundary_condition *given,
                           int field, enum side side) {
    const struct mesh *mesh = &binder->system->mesh;
    const struct quantity *any = condition_key(given);
    if (any && mesh_area(mesh, mesh_boundary(mesh, side)) == 0)
        refuse_quantity(binder->error, any,
                        "the centre has no surface, and is always closed. Remove this, or give "
                        "grid.origin an inner radius");
    bool only_passes = any == &given->outflow && end_moves(binder->system->model, (int)side);
    if (any && !only_passes && !material_is_mobile(&boundary_layer(mesh, side)->materials[field]))
        refuse_quantity(binder->error, any,
                        "the field is immobile in the layer at this end. Remove this, or give it a "
                        "diffusivity there");
    binder->system->conditions[2 * field + (int)side] = (struct boundary_condition){
        bind_quantity(binder, given->value),    bind_quantity(binder, given->flux),
        bind_quantity(binder, given->h),        bind_quantity(binder, given->ambient),
        bind_quantity(binder, given->held),     bind_quantity(binder, given->outflow),
        bind_quantity(binder, given->partition)};
    restate_end(binder->system, field, side);
}

static bool bind_conditions(const struct binder *binder, const struct model *model) {
    struct system *system = binder->system;
    system->conditions =
        arena_array(&system->arena, 2 * (size_t)model->field_count, sizeof *system->conditions);
    for (int i = 0; system->conditions && i < 2 * model->field_count; i++)
        bind_condition(binder, &model->conditions[i], i / 2, i % 2);
    return !failed(binder->error);
}

static bool bind_states(const struct binder *binder, const struct model *model) {
    struct system *system = binder->system;
    struct state_definition *states = system->states =
        arena_array(&system->arena, (size_t)model->state_count, sizeof *states);
    for (int k = 0; states && k < model->state_count; k++) {
        states[k] = model->states[k];
        states[k].initial = bind_quantity(binder, states[k].initial);
        states[k].rate = bind_quantity(binder, states[k].rate);
    }
    return !failed(binder->error);
}

static bool bind_probes(const struct binder *binder, const struct model *model) {
    struct system *system = binder->system;
    double left = mesh_boundary(&system->mesh, LEFT);
    double right = mesh_boundary(&system->mesh, RIGHT);
    double slack = 1e-12 * (fabs(left) + fabs(right));
    struct probe *probes = arena_array(&system->arena, (size_t)model->probe_count, sizeof *probes);
    for (int i = 0; probes && i < model->probe_count; i++) {
        struct quantity x = bind_quantity(binder, model->probes[i].x);
        probes[i].front = model->probes[i].front;
        x.value = probes[i].front > 0 ? mesh_face(&system->mesh, probes[i].front) : x.value;
        probes[i].stated_x = x.value;
        if (!model->moves && !(x.value >= left - slack && x.value <= right + slack))
            return refuse_quantity(binder->error, &x,
                                   "this lies outside the body. Give an x from %.12g to %.12g",
                                   left, right);
        probes[i].x = fmin(fmax(x.value, left), right);
    }
    system->sampling = (struct sampling){
        .probes = probes, .probe_count = model->probe_count, .series_count = model->first_event};
    return !failed(binder->error);
}

static bool bind_definitions(const struct binder *binder, const struct model *model) {
    struct system *system = binder->system;
    system->copies = binder->copies;
    if (!definitions_compile(system))
        return false;
    const struct symbols *symbols = &model->symbols;
    system->measure_formulas =
        arena_array(&system->arena, 2 * (size_t)symbols->measure_count, sizeof(formula));
    for (int i = 0; system->measure_formulas && i < 2 * symbols->measure_count; i++)
        system->measure_formulas[i] = binder->copies[symbols->measures[i / 2].formulas[i % 2]];
    return !failed(binder->error);
}

static bool bind_schedule(const struct binder *binder, const struct options *options) {
    struct system *system = binder->system;
    const struct timing timing = timing_bind(options->timing, &system->formulas, binder->copies);
    struct schedule *own = arena_array(&system->arena, 1, sizeof *own);
    if (!own || !timing_span(&timing, own, binder->error) ||
        !timing_snapshots(&timing, own, &system->arena))
        return false;
    system->own_schedule = own;
    system->time = (struct bounds){own->start, own->end};
    return own->rows == options->schedule.rows ||
           refuse_quantity(binder->error, &timing.end,
                           "the snapshots lie too close together to tell apart. Ask for fewer");
}

static bool discretize(struct system *system, const struct options *options) {
    system->owned = (struct span){0, system->mesh.points};
    if (system->is_implicit)
        return operator_assemble(system, options->device == DEVICE_REFERENCE);
    return system->mesh.has_joints || functions_build(system);
}

bool system_bind(struct system *system, const struct model *model, const struct options *options,
                 const double *values, int64_t member) {
    *system = (struct system){.arena = system->arena,
                              .scratch = system->scratch,
                              .threads = system->threads,
                              .is_implicit = system->is_implicit,
                              .real_bytes =
                                  system->is_implicit ? (int)sizeof(double) : options->real_bytes,
                              .kernel_bytes = options->real_bytes,
                              .time = {options->schedule.start, options->schedule.end},
                              .averages_start = model->averages_start,
                              .is_steady = options->is_steady,
                              .is_periodic = options->is_periodic,
                              .model = model,
                              .flow_unit = 1};
    system->events = options->event_times;
    struct binding_values given = {values,
                                   member,
                                   system->events,
                                   options->is_steady ? options->schedule.start : NAN,
                                   .shares = system->is_implicit,
                                   .program_arena = &system->arena};
    struct binder binder = {system,
                            model_bind(model, given, &system->formulas,
                                       system->scratch ? system->scratch : &system->arena),
                            .error = system->arena.error};
    if (!binder.copies)
        return false;
    size_t count = model->parameter_names.count;
    for (size_t i = (size_t)model->sweep.count; i < count; i++)
        bind_quantity(&binder, model->parameters[i].slot);
    if ((model->times_vary && !bind_schedule(&binder, options)) || !bind_states(&binder, model))
        return false;
    binder.extents = model->moves ? extents_at_start(system, binder.copies) : NULL;
    return !failed(binder.error) && bind_mesh(&binder, model, options->grids) &&
           bind_conditions(&binder, model) && complete_hidden_states(system, binder.copies) &&
           bind_probes(&binder, model) && bind_definitions(&binder, model) &&
           (!options->is_periodic || check_period(system, binder.copies)) &&
           discretize(system, options) &&
           sampling_plan(&system->sampling, &system->mesh, model, options, &system->arena);
}

bool system_finish(struct system *system, const struct system_settings *settings,
                   double largest_mass) {
    if (system->op) {
        system->signature = operator_signature(system);
        return true;
    }
    system->stencil.variant |= settings->variant;
    system->kernel_bytes = settings->kernel_bytes;
    system->unit_step = settings->unit_step;
    system->signature = functions_signature(system);
    if (settings->stores_w)
        sampling_store_w(&system->sampling, &system->mesh);
    return coefficients_scale(system, largest_mass) && (!settings->jumps || linearise(system));
}

// Decides which arrays a coupled problem needs, and gives each its place in a member's memory.
#include "discretize/coupled/equations.h"
#include "formula/calculus.h"
#include "numerics/coupled/levels.h"

// Places are ints.
#define LARGEST_MEMORY 2e9

struct planner {
    const struct equations *equations;
    struct coupled_layout *layout;
    int64_t used;
};

static int reserve(struct planner *planner, int64_t doubles) {
    int64_t place = planner->used;
    planner->used += divide_up(doubles, WIDEST_PACK) * WIDEST_PACK;
    return doubles > 0 && (double)planner->used < LARGEST_MEMORY ? (int)place : 0;
}

// Each array has a pack of padding before it, since the kernel reads entry -1.
static int arrays_of(struct planner *planner, int count, int pitch) {
    return count > 0 ? reserve(planner, (int64_t)count * pitch) + WIDEST_PACK : 0;
}

static int arrays(struct planner *planner, int count) {
    return arrays_of(planner, count, planner->layout->pitch);
}

// Loops may read a pair of packs beyond the last array of a part. Returns where the part ends.
static int end_part(struct planner *planner) {
    enum { SPARE = 2 * WIDEST_PACK };
    return reserve(planner, SPARE) + SPARE;
}

// Room for pairs of packs, and for the entry after the last.
static int pitch_for(int entries) {
    return round_up(entries + 1, 2 * WIDEST_PACK) + WIDEST_PACK;
}

static formula function_of(const struct planner *planner, int f, int which) {
    return planner->equations->each[f].functions[which];
}

static bool uses(const struct planner *planner, int f, int which, int variable) {
    return formula_uses(planner->equations->forest, function_of(planner, f, which), variable);
}

static bool is_constant_in_time(const struct planner *planner, int f, int which) {
    return function_of(planner, f, which) &&
           !equations_change(planner->equations, function_of(planner, f, which));
}

static bool steers(const struct planner *planner, int g, int f) {
    int gradient = gradient_variable(planner->layout->field_count, g);
    return uses(planner, f, FUNCTION_CONDUCTIVITY, field_variable(g)) ||
           uses(planner, f, FUNCTION_CONDUCTIVITY, gradient) ||
           uses(planner, f, FUNCTION_VELOCITY, field_variable(g)) ||
           uses(planner, f, FUNCTION_VELOCITY, gradient) ||
           uses(planner, f, FUNCTION_LEFT, field_variable(g)) ||
           uses(planner, f, FUNCTION_RIGHT, field_variable(g));
}

static void describe_field(struct planner *planner, int f) {
    const struct system *system = planner->equations->system;
    struct coupled_layout *layout = planner->layout;
    struct field_layout *field = &layout->fields[f];
    bool is_linked = system->coupling->model->fields[f].is_mobile;
    field->is_mobile = is_linked;
    for (int g = 0; g < layout->field_count; g++) {
        is_linked = is_linked || steers(planner, f, g);
        field->adds[g] = system->coupling->multiples[f * layout->field_count + g] != 0;
        field->source_by[g] = planner->equations->each[f].sum_by[g] != NO_FORMULA;
    }
    field->link = is_linked ? layout->chain.links++ : -1;
    if (is_linked)
        layout->chain.fields[field->link] = f;
    for (int side = LEFT; side <= RIGHT; side++) {
        field->has_value[side] = function_of(planner, f, FUNCTION_VALUE + side) != NO_FORMULA;
        field->has_held[side] = function_of(planner, f, FUNCTION_HELD + side) != NO_FORMULA;
        field->has_outflow[side] = system->conditions[2 * f + side].outflow.formula != NO_FORMULA;
        field->has_flux[side] =
            field->has_outflow[side] || function_of(planner, f, FUNCTION_LEFT + side);
    }
}

static bool has_unit_capacity(const struct system *system, int f) {
    for (int i = 0; i < system->mesh.layer_count; i++) {
        const struct quantity *capacity = &system->mesh.layers[i].materials[f].capacity;
        if (capacity->swept || !formula_is(&system->formulas, capacity->formula, 1))
            return false;
    }
    return true;
}

static void place_coefficients(struct planner *planner) {
    const struct system *system = planner->equations->system;
    struct coupled_layout *layout = planner->layout;
    int variables = 0;
    bool has_velocity = false;
    for (int f = 0; f < layout->field_count; f++) {
        variables |=
            formula_variables(&system->formulas, function_of(planner, f, FUNCTION_CONDUCTIVITY));
        has_velocity |= function_of(planner, f, FUNCTION_VELOCITY) != NO_FORMULA;
    }
    layout->peak = layout->position = arrays(planner, 1);
    if (system->narrow.count > 0)
        layout->peak = arrays(planner, 1);
    layout->midpoint = arrays(planner, 1);
    layout->profiles = arrays(planner, system->coupling->profile_count);
    layout->busy_first = (int)planner->used;
    layout->multiples = reserve(planner, (int64_t)layout->field_count * layout->field_count);
    layout->contacts = reserve(planner, (int64_t)layout->contact_count * layout->field_count *
                                            DOUBLES_IN(struct contact));
    layout->probes =
        reserve(planner, (int64_t)layout->probe_count * DOUBLES_IN(struct probe_weights));
    layout->volume = arrays(planner, 1);
    layout->geometry = arrays(planner, 1);
    layout->area = arrays(planner, has_velocity);
    layout->inverse_width = arrays(planner, has_velocity || (variables & OF_GRADIENT));
    for (int f = 0; f < layout->field_count; f++) {
        struct field_layout *field = &layout->fields[f];
        bool is_volume = function_of(planner, f, FUNCTION_CAPACITY) || has_unit_capacity(system, f);
        field->mass = is_volume ? layout->volume : arrays(planner, 1);
        field->ends = reserve(planner, field->is_mobile ? 2 * DOUBLES_IN(struct end) : 0);
        field->conductivity =
            arrays(planner, is_constant_in_time(planner, f, FUNCTION_CONDUCTIVITY));
        field->velocity_at[BEHIND] =
            arrays(planner, is_constant_in_time(planner, f, FUNCTION_VELOCITY));
    }
    layout->given_size = (int)planner->used;
}

static void place_flows(struct planner *planner, int f) {
    struct field_layout *field = &planner->layout->fields[f];
    int fields = planner->layout->field_count;
    bool has_velocity = function_of(planner, f, FUNCTION_VELOCITY) != NO_FORMULA;
    bool conducts_by_itself = uses(planner, f, FUNCTION_CONDUCTIVITY, field_variable(f));
    bool moves_by_itself = uses(planner, f, FUNCTION_VELOCITY, field_variable(f));
    field->flow = arrays(planner, 1);
    field->gradient = arrays(planner, has_velocity);
    field->conductivity = field->conductivity ? field->conductivity : arrays(planner, 1);
    field->conductivity_windows = arrays(planner, conducts_by_itself ? 3 : 0);
    if (!field->velocity_at[BEHIND])
        field->velocity_at[BEHIND] = arrays(planner, has_velocity);
    field->velocity_at[AHEAD] = moves_by_itself ? arrays(planner, 1) : field->velocity_at[BEHIND];
    for (int end = BEHIND; end <= AHEAD; end++) {
        field->conductivity_at[end] = conducts_by_itself ? arrays(planner, 1) : field->conductivity;
        field->speed_at[end] = moves_by_itself ? arrays(planner, 1) : field->velocity_at[end];
    }
    for (int g = 0; g < fields; g++) {
        for (int by = g == f ? BY_GRADIENT : BY_VALUE; by <= BY_GRADIENT; by++) {
            int variable = by == BY_VALUE ? field_variable(g) : gradient_variable(fields, g);
            field->conductivity_by[by][g] =
                arrays(planner, uses(planner, f, FUNCTION_CONDUCTIVITY, variable));
            field->velocity_by[by][g] =
                arrays(planner, uses(planner, f, FUNCTION_VELOCITY, variable));
        }
    }
}

static void place_iterate(struct planner *planner, int f) {
    struct field_layout *field = &planner->layout->fields[f];
    int *for_enthalpy[] = {&field->reached, &field->capacity, &field->capacity_slope,
                           &field->factored_capacity};
    field->start = arrays(planner, 1);
    field->next = arrays(planner, 1);
    field->increment = arrays(planner, 1);
    field->known = arrays(planner, 1);
    field->correction = arrays(planner, 1);
    for (size_t i = 0; i < sizeof for_enthalpy / sizeof *for_enthalpy; i++)
        *for_enthalpy[i] =
            arrays(planner, function_of(planner, f, FUNCTION_CAPACITY) != NO_FORMULA);
    if (field->is_mobile)
        place_flows(planner, f);
}

// What a field keeps from one stage or step to the next.
static void place_stages(struct planner *planner, int f) {
    struct field_layout *field = &planner->layout->fields[f];
    bool has_enthalpy = field->capacity != 0;
    field->start_rate = arrays(planner, 1);
    field->earlier = arrays(planner, MAX_STAGES - 2);
    field->responses = arrays(planner, planner->layout->state_count);
    field->enthalpy = arrays(planner, has_enthalpy);
    field->start_capacity = arrays(planner, has_enthalpy);
    field->start_slope = arrays(planner, has_enthalpy);
    field->capacity_windows = arrays(planner, has_enthalpy ? 3 : 0);
}

static void place_chain(struct planner *planner) {
    struct chain_layout *chain = &planner->layout->chain;
    int entries = chain->links * chain->links;
    struct level last = first_level(planner->layout->points);
    chain->matrix_pitch[0] = planner->layout->pitch;
    chain->matrix_pitch[1] = pitch_for(last.half);
    for (; last.count > 1; chain->levels++)
        last = next_level(last);
    chain->factor_pitch = pitch_for(last.factors + WIDEST_PACK);
    chain->side_pitch = pitch_for(last.sides);
    for (int set = 0; set < 2; set++)
        chain->matrices[set] =
            arrays_of(planner, CHAIN_MATRICES * entries, chain->matrix_pitch[set]);
    chain->factors = arrays_of(planner, CHAIN_FACTORS * entries, chain->factor_pitch);
    chain->sides = arrays_of(planner, chain->links, chain->side_pitch);
}

// The blocks that the sources and the sums have, and those that eliminating the local fields fills
// in.
static void place_blocks(struct planner *planner) {
    struct coupled_layout *layout = planner->layout;
    struct field_layout *fields = layout->fields;
    int count = layout->field_count;
    for (int f = 0; f < count; f++)
        for (int g = 0; g < count; g++)
            if (fields[f].link >= 0 && fields[g].link >= 0)
                fields[f].block[g] = layout->chain.matrices[0] +
                                     (CHAIN_OWN * layout->chain.links * layout->chain.links +
                                      fields[f].link * layout->chain.links + fields[g].link) *
                                         layout->pitch;
            else
                fields[f].block[g] =
                    arrays(planner, f == g || fields[f].source_by[g] || fields[f].adds[g]);
    for (int pivot = 0; pivot < count; pivot++)
        for (int entry = 0; fields[pivot].link < 0 && entry < count * count; entry++) {
            int f = entry / count;
            int g = entry % count;
            if (outlasts_in(layout, f, pivot) && outlasts_in(layout, g, pivot) &&
                fields[f].block[pivot] && fields[pivot].block[g] && !fields[f].block[g])
                fields[f].block[g] = arrays(planner, 1);
        }
}

bool coupling_lay_out(const struct equations *equations) {
    const struct system *system = equations->system;
    const struct mesh *mesh = &system->mesh;
    const struct symbols *symbols = &system->coupling->model->symbols;
    struct coupled_layout *layout = &system->coupling->layout;
    struct planner planner = {equations, layout, WIDEST_PACK};
    layout->points = (int)min64(mesh->points, (int64_t)LARGEST_MEMORY / 8);
    layout->pitch = pitch_for(layout->points);
    layout->field_count = equations->fields;
    layout->state_count = equations->states;
    layout->contact_count = mesh->layer_count - 1 + mesh->periodic;
    layout->probe_count = system->sampling.probe_count;
    layout->watched_count = equations->states > 0 ? symbols->watched_count : 0;
    for (int j = 0; j < layout->watched_count; j++)
        layout->watched_series[j] = symbols->watched[j];
    for (int f = 0; f < layout->field_count; f++)
        describe_field(&planner, f);

    place_coefficients(&planner);
    layout->time = reserve(&planner, 1 + MAX_TIME_PARTS);
    layout->series = reserve(&planner, series_count_of(layout));
    layout->states =
        reserve(&planner, (int64_t)layout->state_count * DOUBLES_IN(struct state_work));
    layout->watched =
        reserve(&planner, (int64_t)layout->watched_count * DOUBLES_IN(struct watched));
    for (int f = 0; f < layout->field_count; f++)
        place_iterate(&planner, f);
    place_chain(&planner);
    place_blocks(&planner);
    layout->busy_end = end_part(&planner);
    for (int f = 0; f < layout->field_count; f++)
        place_stages(&planner, f);
    layout->size = end_part(&planner);
    return (double)planner.used < LARGEST_MEMORY ||
           refuse(system->arena.error,
                  "%s makes the problem coupled, and %lld points are then too many: one member may "
                  "take at most 16 GB. Use fewer points, with grid.grading",
                  system->coupling->model->coupling, mesh_size(mesh));
}

// Decides which arrays and numbers an operator needs, and gives each its place.
#include "discretize/operator/equations.h"
#include "formula/calculus.h"

static formula function_of(const struct equations *equations, int f, int which) {
    return equations->each[f].functions[which];
}

static int variables_in(const struct equations *equations, int f, int which) {
    return formula_variables(equations->forest, function_of(equations, f, which));
}

static bool uses(const struct equations *equations, int f, int which, int variable) {
    return formula_uses(equations->forest, function_of(equations, f, which), variable);
}

// Each of these three gives the first of `count` consecutive places, or 0 for none.
static array_place in_registers(struct discrete_operator *op, int count) {
    op->register_arrays = (short)(op->register_arrays + count);
    return (array_place)(count > 0 ? 2 * (op->register_arrays - count + 1) : 0);
}

static array_place in_memory(struct discrete_operator *op, int count) {
    op->memory_arrays = (short)(op->memory_arrays + count);
    return (array_place)(count > 0 ? -2 * op->memory_arrays : 0);
}

static number_place numbers(struct discrete_operator *op, int count) {
    op->number_count = (short)(op->number_count + count);
    return (number_place)(count > 0 ? op->number_count - count : 0);
}

// integrate_narrow() writes the sources and their derivatives, so then those must be in memory.
static array_place for_sources(struct discrete_operator *op, int count) {
    return (op->integrates_sources ? in_memory : in_registers)(op, count);
}

// Whether the source or the storage of field f uses the gradient of field g.
static bool uses_point_gradient(const struct equations *equations, int f, int g) {
    int gradient = gradient_variable(equations->fields, g);
    return uses(equations, f, FUNCTION_SOURCE, gradient) ||
           uses(equations, f, FUNCTION_STORAGE, gradient);
}

// Whether field g acts on the flows of field f, within the body or through its ends.
static bool steers(const struct equations *equations, int g, int f) {
    static const int FLOWS[] = {FUNCTION_CONDUCTIVITY,
                                FUNCTION_VELOCITY,
                                FUNCTION_FLUX,
                                FUNCTION_LEFT,
                                FUNCTION_RIGHT,
                                FUNCTION_POTENTIAL + BEHIND,
                                FUNCTION_POTENTIAL + AHEAD};
    for (size_t i = 0; i < sizeof FLOWS / sizeof *FLOWS; i++)
        if (uses(equations, f, FLOWS[i], field_variable(g)) ||
            uses(equations, f, FLOWS[i], gradient_variable(equations->fields, g)))
            return true;
    return false;
}

static bool is_linked(const struct equations *equations, int f) {
    bool linked = equations->op->fields[f].is_mobile;
    for (int g = 0; g < equations->fields && !linked; g++)
        linked = steers(equations, f, g) || uses_point_gradient(equations, f, g) ||
                 uses_point_gradient(equations, g, f);
    return linked;
}

// A block is eliminated with no pivoting. So a field with no storage comes after those that have
// one, which fill in its diagonal.
static void link_fields(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    for (int is_empty = 0; is_empty <= 1; is_empty++)
        for (int f = 0; f < op->field_count; f++) {
            if (equations->each[f].is_empty_somewhere != is_empty)
                continue;
            op->fields[f].link = (short)(is_linked(equations, f) ? op->link_count++ : -1);
            if (op->fields[f].link >= 0)
                op->links[op->fields[f].link] = (short)f;
        }
}

static bool is_constrained(const struct equations *equations) {
    bool constrained = false;
    for (int k = 0; k < equations->states; k++)
        constrained |= is_algebraic(equations->op->state_kinds[k]);
    for (int f = 0; f < equations->fields; f++)
        constrained |= equations->each[f].is_empty_somewhere ||
                       function_of(equations, f, FUNCTION_STORAGE) ||
                       function_of(equations, f, FUNCTION_POTENTIAL);
    return constrained;
}

static void describe_field(const struct equations *equations, int f) {
    const struct system *system = equations->system;
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    for (int g = 0; g < op->field_count; g++) {
        field->adds[g] = (short)(system->assembly->multiples[f * op->field_count + g] != 0);
        op->has_point_gradients =
            (short)(op->has_point_gradients || uses_point_gradient(equations, f, g));
    }
    if (field->storage_form == STORAGE_BY_FORMULA)
        field->melts =
            (short)!formula_split(equations->forest, function_of(equations, f, FUNCTION_STORAGE),
                                  field_variable(f), &(struct linear_parts){0});

    field->conducts_by_itself = uses(equations, f, FUNCTION_CONDUCTIVITY, field_variable(f));
    field->has_velocity = (short)(function_of(equations, f, FUNCTION_VELOCITY) != NO_FORMULA);
    if (field->conducts_by_itself && op->degree == 1)
        field->conductivity_form = CONDUCTIVITY_MEAN;
    else if (variables_in(equations, f, FUNCTION_CONDUCTIVITY) & ~OF_X)
        field->conductivity_form = CONDUCTIVITY_SAMPLED;
    field->has_given_velocity =
        (short)(field->has_velocity && !(variables_in(equations, f, FUNCTION_VELOCITY) & ~OF_X));
    formula given = system->assembly->given_sources[f];
    field->has_given_source = (short)(given && !formula_is(equations->forest, given, 0));
    if (system->narrow.count > 0 && op->profile_count == 0 && !given &&
        (formula_variables(equations->forest, equations->each[f].sum) & OF_X))
        op->integrates_sources = true;
}

static void place_mesh(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    int of_points = 0;
    int of_intervals = 0;
    bool has_velocity = false;
    bool has_enthalpy = false;
    bool has_means = false;
    bool has_search = false;
    for (int f = 0; f < op->field_count; f++) {
        if (!equations->system->assembly->given_sources[f])
            of_points |= formula_variables(equations->forest, equations->each[f].sum);
        if (op->fields[f].conductivity_form != CONDUCTIVITY_GIVEN)
            of_intervals |= variables_in(equations, f, FUNCTION_CONDUCTIVITY);
        if (!op->fields[f].has_given_velocity)
            of_intervals |= variables_in(equations, f, FUNCTION_VELOCITY);
        of_points |= variables_in(equations, f, FUNCTION_STORAGE);
        of_intervals |= variables_in(equations, f, FUNCTION_FLUX) |
                        variables_in(equations, f, FUNCTION_POTENTIAL + BEHIND) |
                        variables_in(equations, f, FUNCTION_POTENTIAL + AHEAD);
        has_velocity |= op->fields[f].has_velocity || function_of(equations, f, FUNCTION_FLUX);
        has_search |= op->fields[f].melts && op->fields[f].storage_form == STORAGE_BY_FORMULA;
        has_enthalpy |= function_of(equations, f, FUNCTION_CAPACITY) != NO_FORMULA;
        has_means |= op->fields[f].conductivity_form == CONDUCTIVITY_MEAN;
    }
    op->volume = in_registers(op, 1);
    op->geometry = in_registers(op, 1);
    op->area = in_registers(op, has_velocity);
    op->inverse_width = in_registers(op, has_velocity || (of_intervals & OF_GRADIENT));
    op->position = in_memory(op, has_enthalpy || op->moves || (of_points & OF_X));
    op->midpoint = in_memory(op, (of_intervals & OF_X) != 0);
    op->profiles = in_memory(op, op->profile_count);
    op->paths = in_memory(op, has_enthalpy || has_means ? 3 : 0);
    op->inverse_span = in_memory(op, op->has_point_gradients);
    op->moved_volume = in_memory(op, op->moves);
    op->search = in_memory(op, has_search ? SEARCH_ARRAYS : 0);
    op->partial_sums = in_memory(op, 1);
    op->measured = in_memory(op, op->measure_count > 0);
}

static bool has_unit_capacity(const struct system *system, int f) {
    for (int i = 0; i < system->mesh.layer_count; i++) {
        const struct quantity *capacity = &system->mesh.layers[i].materials[f].capacity;
        if (capacity->swept || !formula_is(&system->formulas, capacity->formula, 1))
            return false;
    }
    return true;
}

static void place_amounts(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    field->stored = in_memory(op, 1);
    field->kept = field->amounts = in_memory(op, 1);
    field->amount = in_memory(op, 1);
    field->amount_increments = in_memory(op, MAX_STAGES - 1);
    for (int n = 0; n < argument_count(op); n++)
        field->storage_by[n] =
            in_memory(op, n == f || uses(equations, f, FUNCTION_STORAGE, VARIABLE_COUNT + n));
    field->capacity = field->factored_capacity = field->storage_by[f];
}

static void place_point_gradients(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    bool is_used = false;
    for (int g = 0; g < op->field_count; g++) {
        op->fields[f].by_gradient[g] = in_memory(op, uses_point_gradient(equations, f, g));
        is_used |= uses_point_gradient(equations, g, f);
    }
    op->fields[f].point_gradient = in_memory(op, is_used);
}

static void place_storage(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    array_place *of_enthalpy[] = {&field->next,           &field->stored,
                                  &field->enthalpy,       &field->reached,
                                  &field->result,         &field->capacity,
                                  &field->start_slope,    &field->capacity_slope,
                                  &field->start_capacity, &field->factored_capacity};
    bool has_enthalpy = function_of(equations, f, FUNCTION_CAPACITY) != NO_FORMULA;
    for (size_t i = 0; has_enthalpy && i < sizeof of_enthalpy / sizeof *of_enthalpy; i++)
        *of_enthalpy[i] = in_memory(op, 1);
    if (!has_enthalpy)
        field->stored = field->next = in_registers(op, 1);
    field->mass = op->volume;
    field->kept = field->enthalpy;
    if (field->storage_form == STORAGE_BY_FORMULA) {
        place_amounts(equations, f);
    } else if (field->storage_form == STORAGE_BY_RATE) {
        field->mass = in_memory(op, 1);
        field->kept = field->start_rate = in_memory(op, 1);
    } else if (has_enthalpy ? equations->each[f].is_empty_somewhere
                            : !has_unit_capacity(equations->system, f)) {
        field->mass = in_registers(op, 1);
    }
    field->diagonal = in_memory(op, op->is_constrained);
    if (op->has_point_gradients)
        place_point_gradients(equations, f);
    field->spare = in_registers(op, 1);
    field->rows = in_memory(op, 1);
    field->sample = in_memory(op, 1);
    field->responses = in_memory(op, op->state_count);
    if (field->link < 0)
        field->correction = in_registers(op, 1);
    field->middle = in_registers(op, field->link >= 0 && op->degree > 1);
    field->rise = in_registers(op, field->middle != 0);

    if (equations->system->assembly->given_sources[f]) {
        field->start_source = field->source = in_registers(op, field->has_given_source);
    } else {
        field->source = for_sources(op, 1);
        field->start_source = in_registers(op, 1);
    }
}

// A conductivity that depends on nothing else that varies with the place is evaluated once for each
// point, and the interval after shares that.
static void place_conductivity(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    field->conductance = in_registers(op, 1);
    if (field->conductivity_form == CONDUCTIVITY_SAMPLED)
        field->conductivity_at[BEHIND] = field->conductivity_at[AHEAD] = in_registers(op, 1);
    if (field->conductivity_form != CONDUCTIVITY_MEAN)
        return;
    bool is_shared = !(variables_in(equations, f, FUNCTION_CONDUCTIVITY) & (OF_X | OF_GRADIENT));
    for (int g = 0; g < op->field_count; g++)
        is_shared &= g == f || !uses(equations, f, FUNCTION_CONDUCTIVITY, field_variable(g));
    array_place *pairs[] = {field->conductivity_at, field->slope_at};
    for (int i = 0; i < 2; i++) {
        pairs[i][BEHIND] = in_registers(op, 1);
        pairs[i][AHEAD] = (array_place)(is_shared ? pairs[i][BEHIND] + 1 : in_registers(op, 1));
    }
}

static void place_velocity(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    field->gradient = in_registers(op, op->degree == 1);
    field->velocity_at[BEHIND] = in_registers(op, 1);
    field->velocity_at[AHEAD] = field->speed_at[BEHIND] = field->speed_at[AHEAD] =
        field->velocity_at[BEHIND];
    bool moves_by_itself =
        op->degree == 1 && uses(equations, f, FUNCTION_VELOCITY, field_variable(f));
    if (moves_by_itself)
        field->velocity_at[AHEAD] = in_registers(op, 1);
    for (int end = BEHIND; end <= AHEAD; end++)
        if (moves_by_itself || field->flux_at[BEHIND] != field->flux_at[AHEAD])
            field->speed_at[end] = in_registers(op, 1);
}

static void place_flux(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    field->flux_at[BEHIND] = field->flux_at[AHEAD] = in_registers(op, 1);
    if (op->degree == 1 && uses(equations, f, FUNCTION_FLUX, field_variable(f)))
        field->flux_at[AHEAD] = in_registers(op, 1);
    field->swept = in_memory(op, equations->each[f].swept && op->probe_count > 0);
}

static void place_potentials(const struct equations *equations, int f) {
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    field->joint = in_memory(op, 1);
    field->coupling = in_memory(op, 1);
    field->gap = in_memory(op, 1);
    for (int end = BEHIND; end <= AHEAD; end++)
        for (int g = 0; g < op->field_count; g++)
            field->gap_by[end * op->field_count + g] = in_memory(
                op, g == f || uses(equations, f, FUNCTION_POTENTIAL + end, field_variable(g)));
    for (int n = 2 * op->field_count; n < argument_count(op); n++)
        field->gap_by[n] =
            in_memory(op, uses(equations, f, FUNCTION_POTENTIAL + BEHIND, VARIABLE_COUNT + n) ||
                              uses(equations, f, FUNCTION_POTENTIAL + AHEAD, VARIABLE_COUNT + n));
}

static void place_flows(const struct equations *equations, int f) {
    const struct mesh *mesh = &equations->system->mesh;
    struct discrete_operator *op = equations->op;
    struct field_terms *field = &op->fields[f];
    bool has_velocity = field->has_velocity;
    bool has_resistance = false;
    for (int i = 0; op->has_joints && i < mesh->layer_count; i++)
        has_resistance |= mesh->layers[i].materials[f].resistance.formula != NO_FORMULA;

    place_conductivity(equations, f);
    if (function_of(equations, f, FUNCTION_FLUX))
        place_flux(equations, f);
    if (has_velocity)
        place_velocity(equations, f);
    if (function_of(equations, f, FUNCTION_POTENTIAL))
        place_potentials(equations, f);
    field->flow = in_registers(op, 1);
    field->carried = in_registers(op, has_velocity || has_resistance || field->flux_at[BEHIND] ||
                                          op->degree > 1);
    field->tie = in_memory(op, op->has_joints);
    for (int end = BEHIND; has_resistance && end <= AHEAD; end++) {
        field->joint_by[end] = field->joint_given_by[end] = in_memory(op, 1);
        if (has_velocity)
            field->joint_by[end] = in_memory(op, 1);
    }
    for (int other = 0; other < argument_count(op); other++) {
        int variable = VARIABLE_COUNT + other;
        bool is_sampled = other != f || op->degree > 1;
        field->conductivity_by[other] =
            in_registers(op, is_sampled && uses(equations, f, FUNCTION_CONDUCTIVITY, variable));
        field->velocity_by[other] =
            in_registers(op, is_sampled && uses(equations, f, FUNCTION_VELOCITY, variable));
        field->flux_by[other] =
            in_registers(op, is_sampled && uses(equations, f, FUNCTION_FLUX, variable));
    }
}

static void place_end(const struct equations *equations, int f, int side) {
    struct discrete_operator *op = equations->op;
    struct end_terms *end = &op->fields[f].ends[side];
    int of_value = variables_in(equations, f, FUNCTION_VALUE + side);
    int of_flux = variables_in(equations, f, FUNCTION_LEFT + side);
    // An end that advances takes up what it passes over, which is no backflow.
    end->is_outflow =
        (short)(equations->system->conditions[2 * f + side].outflow.formula != NO_FORMULA &&
                !end_moves(equations->system->model, side));
    end->value = numbers(op, function_of(equations, f, FUNCTION_VALUE + side) != NO_FORMULA);
    end->held = numbers(op, function_of(equations, f, FUNCTION_HELD + side) != NO_FORMULA);
    end->flux = numbers(op, function_of(equations, f, FUNCTION_LEFT + side) != NO_FORMULA);
    end->value_rate = numbers(op, (of_value & OF_T) != 0);
    end->value_by = numbers(op, (of_value & OF_STATE) ? op->state_count : 0);
    end->flux_by = numbers(op, (of_flux & OF_OTHERS) ? unknown_count(op) : 0);
    end->inward_velocity = numbers(op, end->is_outflow);
    if ((of_flux & OF_GRADIENT) && !op->end_gradients)
        op->end_gradients = numbers(op, 2 * op->field_count);
}

static void place_condensed(struct discrete_operator *op) {
    int entries = op->link_count * op->link_count;
    op->condensed_own = in_registers(op, entries);
    op->condensed_behind = in_registers(op, entries);
    op->condensed_ahead = in_registers(op, entries);
    op->condensed_sides = in_registers(op, op->link_count);
    op->element_matrix = (entries == 1 ? in_registers : in_memory)(op, entries * (op->degree + 1));
}

// The factors overwrite the system, unless the states' responses need its flows afterwards.
static void place_linked(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    int entries = op->link_count * op->link_count;
    op->condensed_own = op->own = for_sources(op, entries);
    op->condensed_behind = op->behind = in_registers(op, entries);
    op->condensed_ahead = op->ahead = in_registers(op, entries);
    op->fill_in = in_registers(op, entries);
    array_place corrections = op->condensed_sides = in_registers(op, op->link_count);
    if (op->degree > 1)
        place_condensed(op);
    op->inverse = op->condensed_own;
    op->lower = op->condensed_behind;
    op->upper = op->condensed_ahead;
    bool keeps_flows = false;
    for (int link = 0; link < op->link_count; link++) {
        op->fields[op->links[link]].correction = (array_place)nth_place(corrections, link);
        keeps_flows |= op->state_count > 0 && watches_probe_flux(op, op->links[link]);
    }
    if (keeps_flows && op->degree == 1) {
        op->lower = in_registers(op, entries);
        op->upper = in_registers(op, entries);
    }
}

// The blocks that the sources and the sums have, and those that eliminating the local fields fills
// in.
static void place_blocks(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    struct field_terms *fields = op->fields;
    int count = op->field_count;
    for (int f = 0; f < count; f++) {
        const formula *by = equations->each[f].sum_by;
        for (int g = 0; g < count; g++) {
            if (fields[f].link >= 0 && fields[g].link >= 0)
                fields[f].block[g] = (array_place)nth_place(
                    op->own, fields[f].link * op->link_count + fields[g].link);
            else
                fields[f].block[g] = for_sources(op, f == g || by[g] || fields[f].adds[g] ||
                                                         fields[f].storage_by[g]);
            fields[f].source_by[g] = (array_place)(by[g] ? fields[f].block[g] : 0);
        }
        for (int k = 0; k < op->state_count; k++)
            fields[f].source_by[count + k] =
                (array_place)(by[count + k] ? nth_place(fields[f].responses, k) : 0);
    }
    for (int pivot = 0; pivot < count; pivot++)
        for (int entry = 0; fields[pivot].link < 0 && entry < count * count; entry++) {
            int f = entry / count;
            int g = entry % count;
            if (outlasts(op, f, pivot) && outlasts(op, g, pivot) && fields[f].block[pivot] &&
                fields[pivot].block[g] && !fields[f].block[g])
                fields[f].block[g] = in_registers(op, 1);
        }
}

// A GPU keeps these in shared memory. One field whose conductivity depends on it only just
// overflows the registers, and is a tenth faster with two more of its arrays there.
static void place_busy_arrays(struct discrete_operator *op) {
    struct field_terms *fields = op->fields;
    bool spares_registers = op->field_count == 1 && fields->conductivity_form == CONDUCTIVITY_MEAN;
    array_place (*place)(struct discrete_operator *, int) =
        spares_registers ? in_memory : in_registers;
    for (int f = 0; f < op->field_count; f++) {
        fields[f].increments = in_memory(op, MAX_STAGES - 1);
        fields[f].base = place(op, 1);
    }
    op->bare_arrays = op->memory_arrays;
    for (int f = 0; f < op->field_count; f++) {
        fields[f].start = in_memory(op, 1);
        fields[f].start_flow = place(op, fields[f].is_mobile);
    }
    op->busy_arrays = op->memory_arrays;
}

void operator_lay_out(const struct equations *equations) {
    struct discrete_operator *op = equations->op;
    op->is_constrained = is_constrained(equations);
    link_fields(equations);
    for (int f = 0; f < op->field_count; f++)
        describe_field(equations, f);
    place_busy_arrays(op);
    op->number_count = 1;
    op->inputs = numbers(op, operator_inputs(op));
    op->rates = numbers(op, op->state_count * (1 + operator_inputs(op)));
    op->end_values = numbers(op, 2 * op->field_count);

    place_mesh(equations);
    for (int f = 0; f < op->field_count; f++) {
        place_storage(equations, f);
        if (op->fields[f].is_mobile)
            place_flows(equations, f);
        place_end(equations, f, LEFT);
        place_end(equations, f, RIGHT);
    }
    place_linked(equations);
    place_blocks(equations);
    op->time_parts = op->number_count; // They come last, since compiling finds how many they are.
}

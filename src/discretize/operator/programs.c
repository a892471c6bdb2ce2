// Compiles the equations into the fused programs, which read and write a solver's arrays and
// numbers.
#include "discretize/operator/equations.h"
#include "formula/calculus.h"

enum { MAX_VARIABLES = VARIABLE_COUNT + MAX_OTHERS + MAX_PROFILES };

// Any further part that depends on t alone is evaluated wherever it is used.
enum { MAX_TIME_PARTS = 31 };

// What stands for each variable.
struct binding {
    formula images[MAX_VARIABLES];
};

enum output_kind { VALUE, DERIVATIVE };

// The outputs of the fused program in hand.
struct compiler {
    const struct equations *equations;
    struct forest *forest;
    struct discrete_operator *op;
    struct arena *arena;
    struct output *outputs[2]; // By kind.
    int counts[2];
    formula time_parts[MAX_TIME_PARTS];
    int time_part_count;
};

static formula apply(const struct compiler *compiler, formula a, enum operation operation,
                     formula b) {
    return formula_binary(compiler->forest, operation, a, b);
}

static formula array_in(const struct compiler *compiler, int place) {
    return formula_input(compiler->forest, PLACE_0_VARIABLE + place, OF_FIELD);
}

static formula number_in(const struct compiler *compiler, int place) {
    return formula_input(compiler->forest, PLACE_0_VARIABLE + place, OF_STATE);
}

static formula stand_in_time(void *context, formula part) {
    struct compiler *compiler = context;
    int number =
        compiler->forest->nodes[part].operation == OP_VARIABLE
            ? -1
            : part_number(compiler->time_parts, &compiler->time_part_count, MAX_TIME_PARTS, part);
    return number < 0 ? NO_FORMULA : number_in(compiler, compiler->op->time_parts + number);
}

// Does nothing without a formula or a place.
static void emit(struct compiler *compiler, enum output_kind kind, int place, formula root,
                 const struct binding *binding) {
    if (!root || !place || failed(compiler->arena->error))
        return;
    struct output *outputs = compiler->outputs[kind] = arena_grow(
        compiler->arena, compiler->outputs[kind], (size_t)compiler->counts[kind], sizeof *outputs);
    if (outputs)
        outputs[compiler->counts[kind]++] =
            (struct output){formula_replace(compiler->forest, root, binding->images, MAX_VARIABLES),
                            .place = place};
}

// An array gets its derivative even if that turns out to be 0. A number starts as 0.
static void emit_derivative(struct compiler *compiler, enum output_kind kind, int place,
                            formula root, int variable, const struct binding *binding) {
    if (place)
        emit(compiler, kind, place, formula_derivative(compiler->forest, root, variable), binding);
}

static void emit_number_derivative(struct compiler *compiler, int place, formula root, int variable,
                                   const struct binding *binding) {
    emit(compiler, VALUE, place, equations_derivative(compiler->equations, root, variable),
         binding);
}

static bool finish(struct compiler *compiler, enum fused which) {
    struct system *system = compiler->equations->system;
    int values = compiler->counts[VALUE];
    int count = values + compiler->counts[DERIVATIVE];
    compiler->counts[VALUE] = compiler->counts[DERIVATIVE] = 0;
    if (count == 0 || failed(compiler->arena->error))
        return !failed(compiler->arena->error);
    struct output *all = arena_array(&system->arena, (size_t)count, sizeof *all);
    for (int i = 0; all && i < count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a list with a count has its memory.
        all[i] = compiler->outputs[i < values ? VALUE : DERIVATIVE][i < values ? i : i - values];
        all[i].is_number = which >= FUSED_ENDS;
        if (which != FUSED_TIME)
            all[i].root =
                formula_abstract(compiler->forest, all[i].root, OF_T, stand_in_time, compiler);
    }
    compiler->outputs[VALUE] = compiler->outputs[DERIVATIVE] = NULL;
    return !failed(compiler->arena->error) &&
           program_compile_fused(compiler->forest, all, values, count,
                                 &system->assembly->programs[which]);
}

static struct binding with_inputs(const struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    struct binding binding = {{NO_FORMULA}};
    for (int i = 0; i < operator_inputs(op); i++)
        binding.images[state_variable(op->field_count, i)] = number_in(compiler, op->inputs + i);
    return binding;
}

static struct binding at_points(const struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    struct binding binding = with_inputs(compiler);
    binding.images[VARIABLE_X] = array_in(compiler, op->position);
    for (int n = 0; n < op->profile_count; n++)
        binding.images[profile_variable(n)] = array_in(compiler, nth_place(op->profiles, n));
    for (int f = 0; f < op->field_count; f++) {
        binding.images[field_variable(f)] = array_in(compiler, op->fields[f].next);
        if (op->fields[f].point_gradient)
            binding.images[gradient_variable(op->field_count, f)] =
                array_in(compiler, op->fields[f].point_gradient);
    }
    return binding;
}

// What is per volume at a point, as a mean over its cell; see frames.h.
static formula in_cell(const struct compiler *compiler, formula root) {
    formula factor = compiler->equations->cell_factor;
    return root && factor ? apply(compiler, root, OP_MULTIPLY, factor) : root;
}

static void emit_source(struct compiler *compiler, int f, const struct binding *points) {
    const struct equation *equation = &compiler->equations->each[f];
    const struct field_terms *field = &compiler->op->fields[f];
    formula sum = in_cell(compiler, equation->sum);
    emit(compiler, VALUE, field->has_given_source ? 0 : field->source, sum, points);
    for (int n = 0; n < unknown_count(compiler->op); n++)
        emit(compiler, DERIVATIVE, field->source_by[n],
             sum == equation->sum
                 ? equation->sum_by[n]
                 : formula_derivative(compiler->forest, sum, unknown_variable(compiler->op, n)),
             points);
    for (int g = 0; g < compiler->op->field_count; g++)
        emit_derivative(compiler, DERIVATIVE, field->by_gradient[g], sum,
                        gradient_variable(compiler->op->field_count, g), points);
}

// A capacity goes where the mass will be; see amounts.h.
static void emit_storage(struct compiler *compiler, int f, const struct binding *points) {
    const struct field_terms *field = &compiler->op->fields[f];
    formula storage = in_cell(compiler, compiler->equations->each[f].functions[FUNCTION_STORAGE]);
    emit(compiler, VALUE, field->start_rate ? field->mass : field->stored, storage, points);
    for (int n = 0; storage && n < argument_count(compiler->op); n++)
        emit_derivative(compiler, DERIVATIVE, field->storage_by[n], storage, VARIABLE_COUNT + n,
                        points);
}

static bool is_evaluated_at_points(const struct field_terms *field) {
    return field->conductivity_at[AHEAD] == field->conductivity_at[BEHIND] + 1;
}

// The conductivity and its slope, for one of an interval's points.
static void emit_sample(struct compiler *compiler, int f, int end, const struct binding *binding) {
    const struct field_terms *field = &compiler->op->fields[f];
    formula conductivity = compiler->equations->each[f].functions[FUNCTION_CONDUCTIVITY];
    emit(compiler, VALUE, field->conductivity_at[end], conductivity, binding);
    emit_derivative(compiler, VALUE, field->slope_at[end], conductivity, field_variable(f),
                    binding);
}

static bool compile_points(struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    const struct binding points = at_points(compiler);
    for (int f = 0; f < op->field_count; f++)
        emit_source(compiler, f, &points);
    if (!finish(compiler, FUSED_SOURCES))
        return false;
    for (int f = 0; f < op->field_count; f++)
        if (is_evaluated_at_points(&op->fields[f]))
            emit_sample(compiler, f, BEHIND, &points);
    if (!finish(compiler, FUSED_CONDUCTIVITIES))
        return false;
    for (int f = 0; f < op->field_count; f++)
        emit_storage(compiler, f, &points);
    if (op->moves)
        emit(compiler, VALUE, op->moved_volume,
             apply(compiler, in_cell(compiler, compiler->equations->swell), OP_MULTIPLY,
                   array_in(compiler, op->volume)),
             &points);
    return finish(compiler, FUSED_STORAGE);
}

// A coefficient that depends on its own field is taken at both points of an interval. The other
// fields are always taken in its middle, and in an element so is that one.
static void emit_flow(struct compiler *compiler, int f, const struct binding *middle) {
    const struct discrete_operator *op = compiler->op;
    const struct field_terms *field = &op->fields[f];
    formula conductivity = compiler->equations->each[f].functions[FUNCTION_CONDUCTIVITY];
    formula velocity = compiler->equations->each[f].functions[FUNCTION_VELOCITY];
    formula flux = compiler->equations->each[f].functions[FUNCTION_FLUX];
    bool moves_by_itself = field->velocity_at[BEHIND] != field->velocity_at[AHEAD];
    bool flows_by_itself = field->flux_at[BEHIND] != field->flux_at[AHEAD];
    for (int other = 0; other < argument_count(op); other++) {
        // That by the field's own gradient is a conductivity, which the limiter counts on.
        emit_derivative(compiler, other == op->field_count + f ? VALUE : DERIVATIVE,
                        field->flux_by[other], flux, VARIABLE_COUNT + other, middle);
        emit_derivative(compiler, DERIVATIVE, field->conductivity_by[other], conductivity,
                        VARIABLE_COUNT + other, middle);
        emit_derivative(compiler, DERIVATIVE, field->velocity_by[other], velocity,
                        VARIABLE_COUNT + other, middle);
    }
    if (field->conductivity_form == CONDUCTIVITY_SAMPLED)
        emit(compiler, VALUE, field->conductivity_at[BEHIND], conductivity, middle);
    if (!moves_by_itself && !field->has_given_velocity)
        emit(compiler, VALUE, field->velocity_at[BEHIND], velocity, middle);
    if (!flows_by_itself)
        emit(compiler, VALUE, field->flux_at[BEHIND], flux, middle);
    emit(compiler, VALUE, field->swept, compiler->equations->each[f].swept, middle);

    for (int end = BEHIND; end <= AHEAD; end++) {
        struct binding point = *middle;
        point.images[field_variable(f)] = array_in(compiler, field->next + end);
        if (field->conductivity_form == CONDUCTIVITY_MEAN && !is_evaluated_at_points(field))
            emit_sample(compiler, f, end, &point);
        if (!moves_by_itself && !flows_by_itself)
            continue;
        formula carried =
            apply(compiler, velocity, OP_MULTIPLY, equations_field(compiler->equations, f));
        emit(compiler, VALUE, moves_by_itself ? field->velocity_at[end] : 0, velocity, &point);
        emit(compiler, VALUE, flows_by_itself ? field->flux_at[end] : 0, flux, &point);
        emit_derivative(compiler, VALUE, field->speed_at[end],
                        flows_by_itself ? apply(compiler, carried, OP_ADD, flux) : carried,
                        field_variable(f), &point);
    }
}

// The potential behind each interval, less that ahead of it. It matters only at the joints.
static void emit_gap(struct compiler *compiler, int f, const struct binding *middle) {
    const struct discrete_operator *op = compiler->op;
    const formula *potentials = &compiler->equations->each[f].functions[FUNCTION_POTENTIAL];
    // The fields ahead take the gradients' variables, which no potential uses.
    formula ahead[VARIABLE_COUNT + MAX_FIELDS] = {NO_FORMULA};
    struct binding sides = *middle;
    for (int g = 0; g < op->field_count; g++) {
        int spare = gradient_variable(op->field_count, g);
        ahead[field_variable(g)] = formula_input(compiler->forest, spare, OF_GRADIENT);
        sides.images[field_variable(g)] = array_in(compiler, op->fields[g].next);
        sides.images[spare] = array_in(compiler, op->fields[g].next + 1);
    }
    formula gap = apply(compiler, potentials[BEHIND], OP_SUBTRACT,
                        formula_replace(compiler->forest, potentials[AHEAD], ahead,
                                        field_variable(op->field_count)));
    emit(compiler, VALUE, op->fields[f].gap, gap, &sides);
    for (int n = 0; n < argument_count(op); n++)
        emit_derivative(compiler, DERIVATIVE, op->fields[f].gap_by[n], gap, VARIABLE_COUNT + n,
                        &sides);
}

static bool compile_intervals(struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    struct binding middle = with_inputs(compiler);
    middle.images[VARIABLE_X] = array_in(compiler, op->midpoint);
    for (int f = 0; f < op->field_count; f++) {
        formula behind = array_in(compiler, op->fields[f].next);
        formula ahead = array_in(compiler, op->fields[f].next + 1);
        formula rise = op->fields[f].rise ? array_in(compiler, op->fields[f].rise)
                                          : apply(compiler, ahead, OP_SUBTRACT, behind);
        middle.images[field_variable(f)] =
            op->fields[f].middle
                ? array_in(compiler, op->fields[f].middle)
                : formula_scale(compiler->forest, 0.5, apply(compiler, behind, OP_ADD, ahead));
        if (op->inverse_width)
            middle.images[gradient_variable(op->field_count, f)] =
                apply(compiler, rise, OP_MULTIPLY, array_in(compiler, op->inverse_width));
    }
    for (int f = 0; f < op->field_count; f++) {
        if (op->fields[f].is_mobile)
            emit_flow(compiler, f, &middle);
        if (op->fields[f].gap)
            emit_gap(compiler, f, &middle);
    }
    return finish(compiler, FUSED_INTERVALS);
}

// At which a field is carried through an outflow.
static formula speed_of(const struct compiler *compiler, int f) {
    const formula *functions = compiler->equations->each[f].functions;
    formula velocity = functions[FUNCTION_VELOCITY];
    if (!functions[FUNCTION_FLUX])
        return velocity ? velocity : formula_constant(compiler->forest, 0);
    formula of_flux =
        formula_derivative(compiler->forest, functions[FUNCTION_FLUX], field_variable(f));
    return velocity ? apply(compiler, velocity, OP_ADD, of_flux) : of_flux;
}

static void emit_end(struct compiler *compiler, int f, int side, const struct binding *binding) {
    const struct discrete_operator *op = compiler->op;
    const struct end_terms *end = &op->fields[f].ends[side];
    const formula *functions = compiler->equations->each[f].functions;
    formula value = functions[FUNCTION_VALUE + side];
    formula flux = functions[FUNCTION_LEFT + side];
    if (end->is_outflow)
        emit(compiler, VALUE, end->inward_velocity,
             formula_scale(compiler->forest, side == LEFT ? 1 : -1, speed_of(compiler, f)),
             binding);
    emit(compiler, VALUE, end->value, value, binding);
    emit(compiler, VALUE, end->held, functions[FUNCTION_HELD + side], binding);
    emit(compiler, VALUE, end->flux, flux, binding);
    emit_number_derivative(compiler, end->value_rate, value, VARIABLE_T, binding);
    for (int k = 0; end->value_by && k < op->state_count; k++)
        emit_number_derivative(compiler, end->value_by + k, value,
                               state_variable(op->field_count, k), binding);
    for (int n = 0; end->flux_by && n < unknown_count(op); n++)
        emit_number_derivative(compiler, end->flux_by + n, flux, unknown_variable(op, n), binding);
}

static bool compile_ends(struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    for (int side = LEFT; side <= RIGHT; side++) {
        struct binding binding = with_inputs(compiler);
        binding.images[VARIABLE_X] = equations_number(
            compiler->equations, mesh_boundary(&compiler->equations->system->mesh, side));
        for (int f = 0; f < op->field_count; f++) {
            int place = side * op->field_count + f;
            binding.images[field_variable(f)] = number_in(compiler, op->end_values + place);
            if (op->end_gradients)
                binding.images[gradient_variable(op->field_count, f)] =
                    number_in(compiler, op->end_gradients + place);
        }
        for (int f = 0; f < op->field_count; f++)
            emit_end(compiler, f, side, &binding);
    }
    return finish(compiler, FUSED_ENDS);
}

static bool compile_rates(struct compiler *compiler) {
    const struct discrete_operator *op = compiler->op;
    const struct binding binding = with_inputs(compiler);
    for (int k = 0; k < op->state_count; k++) {
        formula rate = compiler->equations->each[op->field_count + k].functions[FUNCTION_SOURCE];
        int place = op->rates + k * (1 + operator_inputs(op));
        emit(compiler, VALUE, place, rate, &binding);
        for (int i = 0; i < operator_inputs(op); i++)
            emit_number_derivative(compiler, place + 1 + i, rate,
                                   state_variable(op->field_count, i), &binding);
    }
    return finish(compiler, FUSED_RATES);
}

static bool compile_time(struct compiler *compiler) {
    static const struct binding AS_THEY_ARE;
    struct discrete_operator *op = compiler->op;
    for (int n = 0; n < compiler->time_part_count; n++)
        emit(compiler, VALUE, op->time_parts + n, compiler->time_parts[n], &AS_THEY_ARE);
    op->number_count = (short)(op->time_parts + compiler->time_part_count);
    return finish(compiler, FUSED_TIME);
}

bool operator_compile_fused(const struct equations *equations, struct arena *arena) {
    struct compiler compiler = {equations, equations->forest, equations->op, .arena = arena};
    return compile_points(&compiler) && compile_intervals(&compiler) && compile_ends(&compiler) &&
           compile_rates(&compiler) && compile_time(&compiler);
}

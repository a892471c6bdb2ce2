// Compiles the equations: into the joint programs, which read and write a member's memory, and into
// each unknown's table of functions.
#include <stddef.h>

#include "base/cache.h"
#include "discretize/coupled/equations.h"
#include "formula/calculus.h"
#include "formula/pieces.h"
#include "formula/print.h"

enum { MAX_VARIABLES = VARIABLE_COUNT + 2 * MAX_FIELDS + MAX_STATES + MAX_WATCHED + MAX_PROFILES };

// The place of a member of a struct that lies in the memory.
#define MEMBER_AT(place, type, member) ((place) + (int)(offsetof(type, member) / sizeof(double)))

// What stands for each variable.
struct binding {
    formula images[MAX_VARIABLES];
};

enum output_kind { VALUE, DERIVATIVE };

// The outputs of the joint program in hand.
struct compiler {
    const struct equations *equations;
    struct forest *forest;
    struct coupled_layout *layout;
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
    return formula_input(compiler->forest, VARIABLE_COUNT + place, OF_FIELD);
}

static formula number_in(const struct compiler *compiler, int place) {
    return formula_input(compiler->forest, VARIABLE_COUNT + place, OF_STATE);
}

static formula stand_in_time(void *context, formula part) {
    struct compiler *compiler = context;
    int number =
        compiler->forest->nodes[part].operation == OP_VARIABLE
            ? -1
            : part_number(compiler->time_parts, &compiler->time_part_count, MAX_TIME_PARTS, part);
    return number < 0 ? NO_FORMULA : number_in(compiler, compiler->layout->time + 1 + number);
}

static formula bind(const struct compiler *compiler, formula root, const struct binding *binding) {
    return formula_replace(compiler->forest, root, binding->images, MAX_VARIABLES);
}

// Does nothing without a formula or a place.
static void emit(struct compiler *compiler, enum output_kind kind, int place, formula root) {
    if (!root || !place || failed(compiler->arena->error))
        return;
    struct output *outputs = compiler->outputs[kind] = arena_grow(
        compiler->arena, compiler->outputs[kind], (size_t)compiler->counts[kind], sizeof *outputs);
    if (outputs)
        outputs[compiler->counts[kind]++] = (struct output){root, .place = place};
}

static bool finish_joint(struct compiler *compiler, enum joint joint) {
    struct system *system = compiler->equations->system;
    int values = compiler->counts[VALUE];
    int count = values + compiler->counts[DERIVATIVE];
    struct output *all = arena_array(&system->arena, (size_t)count, sizeof *all);
    compiler->counts[VALUE] = compiler->counts[DERIVATIVE] = 0;
    for (int i = 0; all && i < count && !failed(compiler->arena->error); i++)
        all[i] =
            i < values ? compiler->outputs[VALUE][i] : compiler->outputs[DERIVATIVE][i - values];
    for (int i = 0; all && joint != JOINT_TIME && i < count; i++)
        all[i].root =
            formula_abstract(compiler->forest, all[i].root, OF_T, stand_in_time, compiler);
    compiler->outputs[VALUE] = compiler->outputs[DERIVATIVE] = NULL;
    return !failed(compiler->arena->error) &&
           program_compile_joint(compiler->forest, all, values, count,
                                 &system->coupling->programs[joint]);
}

static struct binding with_states(const struct compiler *compiler) {
    const struct coupled_layout *layout = compiler->layout;
    struct binding binding = {{NO_FORMULA}};
    for (int k = 0; k < layout->state_count; k++)
        binding.images[state_variable(layout->field_count, k)] =
            number_in(compiler, MEMBER_AT(layout->states + k * DOUBLES_IN(struct state_work),
                                          struct state_work, next));
    return binding;
}

static bool compile_points(struct compiler *compiler) {
    const struct coupled_layout *layout = compiler->layout;
    struct binding binding = with_states(compiler);
    binding.images[VARIABLE_X] = array_in(compiler, layout->position);
    for (int n = 0; n < compiler->equations->system->coupling->profile_count; n++)
        binding.images[profile_variable(n)] =
            array_in(compiler, layout->profiles + n * layout->pitch);
    for (int f = 0; f < layout->field_count; f++)
        binding.images[field_variable(f)] = array_in(compiler, layout->fields[f].next);
    for (int f = 0; f < layout->field_count; f++) {
        const struct equation *equation = &compiler->equations->each[f];
        emit(compiler, VALUE, layout->fields[f].correction,
             bind(compiler, equation->sum, &binding));
        for (int g = 0; g < layout->field_count; g++)
            emit(compiler, DERIVATIVE, layout->fields[f].block[g],
                 bind(compiler, equation->sum_by[g], &binding));
    }
    return finish_joint(compiler, JOINT_POINTS);
}

// A derivative that has an array, even if it turns out to be 0.
static formula derive(const struct compiler *compiler, formula root, int variable,
                      const struct binding *binding) {
    return bind(compiler, formula_derivative(compiler->forest, root, variable), binding);
}

static void emit_steering(struct compiler *compiler, formula root, const int places[2][MAX_FIELDS],
                          const struct binding *middle) {
    int fields = compiler->layout->field_count;
    for (int g = 0; g < fields; g++)
        for (int by = BY_VALUE; by <= BY_GRADIENT; by++)
            if (places[by][g])
                emit(compiler, DERIVATIVE, places[by][g],
                     derive(compiler, root,
                            by == BY_VALUE ? field_variable(g) : gradient_variable(fields, g),
                            middle));
}

// A coefficient that depends on its own field is taken at both points of an interval. The other
// fields are always taken in its middle.
static struct binding at_point(const struct compiler *compiler, struct binding middle, int f,
                               int end) {
    middle.images[field_variable(f)] = array_in(compiler, compiler->layout->fields[f].next + end);
    return middle;
}

// The mean is that of hermite_mean().
static void emit_conductivity(struct compiler *compiler, int f, const struct binding *middle) {
    const struct field_layout *field = &compiler->layout->fields[f];
    formula conductivity = compiler->equations->each[f].functions[FUNCTION_CONDUCTIVITY];
    emit_steering(compiler, conductivity, field->conductivity_by, middle);
    if (!field->conductivity_windows) {
        emit(compiler, VALUE, field->conductivity, bind(compiler, conductivity, middle));
        return;
    }
    formula values[2];
    formula slopes[2];
    for (int end = BEHIND; end <= AHEAD; end++) {
        struct binding point = at_point(compiler, *middle, f, end);
        values[end] = bind(compiler, conductivity, &point);
        slopes[end] = derive(compiler, conductivity, field_variable(f), &point);
        emit(compiler, DERIVATIVE, field->conductivity_at[end], values[end]);
    }
    formula gap = apply(compiler, array_in(compiler, field->next + 1), OP_SUBTRACT,
                        array_in(compiler, field->next));
    formula bend = apply(compiler, gap, OP_MULTIPLY,
                         apply(compiler, slopes[BEHIND], OP_SUBTRACT, slopes[AHEAD]));
    formula sum = apply(compiler, values[BEHIND], OP_ADD, values[AHEAD]);
    emit(compiler, VALUE, field->conductivity,
         apply(compiler, formula_scale(compiler->forest, 0.5, sum), OP_ADD,
               formula_scale(compiler->forest, 1.0 / 12, bend)));
}

static void emit_velocity(struct compiler *compiler, int f, const struct binding *middle) {
    const struct field_layout *field = &compiler->layout->fields[f];
    formula velocity = compiler->equations->each[f].functions[FUNCTION_VELOCITY];
    emit_steering(compiler, velocity, field->velocity_by, middle);
    if (field->velocity_at[BEHIND] == field->velocity_at[AHEAD]) {
        emit(compiler, VALUE, field->velocity_at[BEHIND], bind(compiler, velocity, middle));
        return;
    }
    formula flux = apply(compiler, velocity, OP_MULTIPLY, equations_field(compiler->equations, f));
    for (int end = BEHIND; end <= AHEAD; end++) {
        struct binding point = at_point(compiler, *middle, f, end);
        emit(compiler, VALUE, field->velocity_at[end], bind(compiler, velocity, &point));
        emit(compiler, VALUE, field->speed_at[end],
             derive(compiler, flux, field_variable(f), &point));
    }
}

static bool compile_intervals(struct compiler *compiler) {
    const struct coupled_layout *layout = compiler->layout;
    struct binding middle = with_states(compiler);
    middle.images[VARIABLE_X] = array_in(compiler, layout->midpoint);
    for (int f = 0; f < layout->field_count; f++) {
        formula behind = array_in(compiler, layout->fields[f].next);
        formula ahead = array_in(compiler, layout->fields[f].next + 1);
        middle.images[field_variable(f)] =
            formula_scale(compiler->forest, 0.5, apply(compiler, behind, OP_ADD, ahead));
        if (layout->inverse_width)
            middle.images[gradient_variable(layout->field_count, f)] =
                apply(compiler, apply(compiler, ahead, OP_SUBTRACT, behind), OP_MULTIPLY,
                      array_in(compiler, layout->inverse_width));
    }
    for (int f = 0; f < layout->field_count; f++) {
        const struct field_layout *field = &layout->fields[f];
        if (field->conductivity >= layout->given_size)
            emit_conductivity(compiler, f, &middle);
        if (field->velocity_at[BEHIND] >= layout->given_size)
            emit_velocity(compiler, f, &middle);
    }
    return finish_joint(compiler, JOINT_INTERVALS);
}

// The slope at an end of the parabola through the three nearest points, if the layer has three.
static formula end_gradient(const struct compiler *compiler, int f, int side) {
    const struct equations *equations = compiler->equations;
    const struct layer *layer = boundary_layer(&equations->system->mesh, side);
    int count = (int)min64(2, layer->intervals);
    formula slopes[2] = {NO_FORMULA, NO_FORMULA};
    double widths[2] = {0, 0};
    for (int n = 0; n < count; n++) {
        int interval = side == LEFT ? n : (int)layer->intervals - 1 - n;
        int place = compiler->layout->fields[f].next + (int)layer->first_point + interval;
        widths[n] = interval_width(layer, interval);
        slopes[n] = apply(compiler,
                          apply(compiler, number_in(compiler, place + 1), OP_SUBTRACT,
                                number_in(compiler, place)),
                          OP_DIVIDE, equations_number(equations, widths[n]));
    }
    if (count < 2)
        return slopes[0];
    return apply(compiler, slopes[0], OP_ADD,
                 apply(compiler, apply(compiler, slopes[0], OP_SUBTRACT, slopes[1]), OP_MULTIPLY,
                       equations_number(equations, widths[0] / (widths[0] + widths[1]))));
}

static void emit_end(struct compiler *compiler, int f, int side, const struct binding *binding) {
    const struct coupled_layout *layout = compiler->layout;
    const formula *functions = compiler->equations->each[f].functions;
    int end = layout->fields[f].ends + side * DOUBLES_IN(struct end);
    formula value = functions[FUNCTION_VALUE + side];
    formula flux = functions[FUNCTION_LEFT + side];
    if (layout->fields[f].has_outflow[side]) {
        formula inward =
            formula_scale(compiler->forest, side == LEFT ? 1 : -1, functions[FUNCTION_VELOCITY]);
        flux = apply(compiler, inward, OP_MULTIPLY, equations_field(compiler->equations, f));
        emit(compiler, VALUE, MEMBER_AT(end, struct end, inward_velocity),
             bind(compiler, inward, binding));
    }
    emit(compiler, VALUE, MEMBER_AT(end, struct end, value), bind(compiler, value, binding));
    emit(compiler, VALUE, MEMBER_AT(end, struct end, held),
         bind(compiler, functions[FUNCTION_HELD + side], binding));
    emit(compiler, VALUE, MEMBER_AT(end, struct end, flux), bind(compiler, flux, binding));
    emit(compiler, DERIVATIVE, MEMBER_AT(end, struct end, value_rate),
         bind(compiler, equations_derivative(compiler->equations, value, VARIABLE_T), binding));
    for (int g = 0; g < layout->field_count; g++)
        emit(compiler, DERIVATIVE, MEMBER_AT(end, struct end, flux_by) + g,
             bind(compiler, equations_derivative(compiler->equations, flux, field_variable(g)),
                  binding));
}

static bool compile_ends(struct compiler *compiler) {
    const struct coupled_layout *layout = compiler->layout;
    const struct mesh *mesh = &compiler->equations->system->mesh;
    for (int side = LEFT; side <= RIGHT; side++) {
        struct binding binding = with_states(compiler);
        binding.images[VARIABLE_X] =
            equations_number(compiler->equations, mesh_boundary(mesh, side));
        for (int f = 0; f < layout->field_count; f++) {
            binding.images[field_variable(f)] =
                number_in(compiler, layout->fields[f].next + side * (layout->points - 1));
            if (layout->inverse_width)
                binding.images[gradient_variable(layout->field_count, f)] =
                    end_gradient(compiler, f, side);
        }
        for (int f = 0; f < layout->field_count; f++)
            emit_end(compiler, f, side, &binding);
    }
    return finish_joint(compiler, JOINT_ENDS);
}

static bool compile_rates(struct compiler *compiler) {
    const struct coupled_layout *layout = compiler->layout;
    struct binding binding = with_states(compiler);
    for (int j = 0; j < layout->watched_count; j++)
        binding.images[series_variable(layout->field_count, layout->state_count, j)] =
            number_in(compiler, MEMBER_AT(layout->watched + j * DOUBLES_IN(struct watched),
                                          struct watched, value));
    for (int k = 0; k < layout->state_count; k++)
        emit(compiler, VALUE,
             MEMBER_AT(layout->states + k * DOUBLES_IN(struct state_work), struct state_work, rate),
             bind(compiler,
                  compiler->equations->each[layout->field_count + k].functions[FUNCTION_SOURCE],
                  &binding));
    return finish_joint(compiler, JOINT_RATES);
}

static bool compile_time(struct compiler *compiler) {
    for (int n = 0; n < compiler->time_part_count; n++)
        emit(compiler, VALUE, compiler->layout->time + 1 + n, compiler->time_parts[n]);
    return finish_joint(compiler, JOINT_TIME);
}

// In the function that results, `unknown` is u.
static bool compile_function(const struct compiler *compiler, formula root, int unknown, int table,
                             int which) {
    struct system *system = compiler->equations->system;
    struct forest *forest = compiler->forest;
    int fields = compiler->layout->field_count;
    struct program *program =
        &system->coupling->programs[JOINT_COUNT + table * COUPLED_FUNCTIONS + which];
    root = formula_substitute(forest, root,
                              unknown < fields ? field_variable(unknown)
                                               : state_variable(fields, unknown - fields),
                              formula_variable(forest, VARIABLE_U));
    bool needs_derivative = which < FUNCTION_COUNT || which == FUNCTION_CAPACITY;
    return program_compile(forest, root,
                           needs_derivative ? formula_derivative(forest, root, VARIABLE_U)
                                            : NO_FORMULA,
                           program) &&
           program_split(forest, root, system->time, program);
}

// Whether an operation on t alone can jump or bend.
static bool has_breakpoints(const struct program *program) {
    static const unsigned long long BREAKING =
        1ULL << OP_TABLE | 1ULL << OP_LESS | 1ULL << OP_AT_MOST | 1ULL << OP_EQUAL | 1ULL << OP_IF |
        1ULL << OP_ABS | 1ULL << OP_FLOOR | 1ULL << OP_MOD | 1ULL << OP_MIN | 1ULL << OP_MAX;
    for (int i = 0; i < program->count; i++)
        if (program->instructions[i].node.variables == OF_T &&
            BREAKING >> program->instructions[i].node.operation & 1)
            return true;
    return false;
}

static bool compile_table(const struct compiler *compiler, int unknown) {
    const struct program *table = coupling_functions(compiler->equations->system, unknown).programs;
    for (int which = 0; which < COUPLED_FUNCTIONS; which++) {
        formula root = compiler->equations->each[unknown].functions[which];
        if (!root || (which != FUNCTION_CAPACITY && !equations_change(compiler->equations, root)))
            continue;
        if (!compile_function(compiler, root, unknown, unknown, which))
            return false;
        compiler->layout->breaks[unknown] |= has_breakpoints(&table[which]) << which;
    }
    return true;
}

// Returns the number of all tables.
static int number_narrow_tables(const struct compiler *compiler) {
    struct coupled_layout *layout = compiler->layout;
    int tables = layout->field_count + layout->state_count;
    const struct system *system = compiler->equations->system;
    bool integrates = system->narrow.count > 0 && system->coupling->profile_count == 0;
    for (int f = 0; integrates && f < layout->field_count; f++)
        for (int g = 0; g < layout->field_count; g++)
            if ((g == f || layout->fields[f].source_by[g]) &&
                (formula_variables(compiler->forest, compiler->equations->each[f].sum) & OF_X))
                layout->fields[f].narrow_table[g] = ++tables;
    return tables;
}

bool coupling_compile(const struct equations *equations, struct arena *arena) {
    struct system *system = equations->system;
    struct coupling *coupling = system->coupling;
    const struct coupled_layout *layout = &coupling->layout;
    struct compiler compiler = {equations, equations->forest, &coupling->layout, .arena = arena};
    coupling_find_traits(equations);
    coupling->program_count = JOINT_COUNT + number_narrow_tables(&compiler) * COUPLED_FUNCTIONS;
    coupling->programs =
        arena_array(&system->arena, (size_t)coupling->program_count, sizeof(struct program));
    bool compiled = coupling->programs && compile_points(&compiler) &&
                    compile_intervals(&compiler) && compile_ends(&compiler) &&
                    compile_rates(&compiler) && compile_time(&compiler);
    for (int unknown = 0; compiled && unknown < layout->field_count + layout->state_count;
         unknown++)
        compiled = compile_table(&compiler, unknown);
    for (int f = 0; f < layout->field_count; f++)
        for (int g = 0; compiled && g < layout->field_count; g++)
            compiled = !layout->fields[f].narrow_table[g] ||
                       compile_function(&compiler, equations->each[f].sum, g,
                                        layout->fields[f].narrow_table[g] - 1, FUNCTION_SOURCE);
    for (int i = 0; compiled && i < coupling->program_count; i++)
        system->registers = (int)max64(system->registers, coupling->programs[i].registers);
    return compiled && !failed(arena->error);
}

uint64_t coupling_signature(const struct system *system) {
    const struct coupling *coupling = system->coupling;
    const struct coupled_layout *layout = &coupling->layout;
    uint64_t hash = cache_hash(
        system->narrow.count > 0, layout,
        (size_t)((const char *)&layout->fields[layout->field_count] - (const char *)layout));
    for (int i = 0; i < coupling->program_count; i++)
        hash = coupling->programs[i].whole_count > 0 ? program_hash(&coupling->programs[i], hash)
                                                     : hash * 3;
    return hash;
}

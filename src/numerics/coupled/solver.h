// One coupled member during implicit steps, and the ways to reach into its memory (layout.h).
#pragma once

#include "numerics/coupled/layout.h"
#include "numerics/coupled/team.h"
#include "numerics/implicit/features.h"

enum {
    UNKNOWN_ROOM = FIELD_ROOM + STATE_ROOM,
    OTHER_ROOM = 2 * FIELD_ROOM + STATE_ROOM + (STATE_ROOM > 1 ? 2 * MAX_STATES : 0)
};

// How one unknown's errors are measured.
struct error_scale {
    struct history history; // As of the start of the step.
    struct bounds range;    // The same, with Newton's iterate.
    double noise;           // What the rounding of the other fields can do to it.
    double enthalpy;        // As history.enthalpy, with Newton's iterate.
    double allowed, weight; // The second is the reciprocal of the first.
    double change;          // The largest in this step.
};

// Each thread of a team has a copy of this, and all copies stay equal.
struct solver {
    double *memory;
    const struct coupled_layout *layout; // Read it through layout_of().
    struct functions functions;
    const struct step_control *control;

    struct error_scale scales[UNKNOWN_ROOM];
    struct bounds step;     // The times that the step in hand covers.
    double factored_weight; // NaN if the Jacobian is out of date.
    double stiffness;       // Its largest ratio of a diagonal entry to the mass.
    bool reacts_fast;       // The step is long beside some reaction.
    bool needs_sizes;       // The next factorisation is to find the stiffness and the noise.
    double contraction;     // The last ratio of one of Newton's corrections to the one before.
    int64_t invalid;        // Where a coefficient is out of range, as field * points + point.
    enum fault_kind fault;  // What is wrong there.
};

// One stage of scheme.h. A stage with a weight of 0 is a jump, in which no time passes.
struct stage {
    int number;
    double t;
    double weight; // The step times the scheme's diagonal.
    double start;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
#define EACH_OF(f, count)                                                                          \
    FEW_UNROLLED                                                                                   \
    for (int f = 0; f < (count); f++)
#define EACH_FIELD(solver, f) EACH_OF(f, layout_of(solver)->field_count)
#define EACH_STATE(solver, k) for (int k = 0; k < layout_of(solver)->state_count; k++)
// NOLINTEND(bugprone-macro-parentheses)
#define EACH_POINT(solver, i) EACH_PACK(i, layout_of(solver)->points)

// Each branch defines the same few things. run_joint() evaluates a joint program at `count` points.
#ifdef __CUDACC__
static __device__ const struct coupled_layout LAYOUT = KNOWN_LAYOUT;

PORTABLE const struct coupled_layout *layout_of(const struct solver *) {
    return &LAYOUT;
}

PORTABLE double *array_at(const struct solver *solver, int place) {
    return memory_at(solver->memory, place);
}

PORTABLE struct functions table_of(const struct solver *solver, int table,
                                   const struct variation *others) {
    struct functions functions = solver->functions;
    functions.first = table * COUPLED_FUNCTIONS;
    functions.others = others;
    return functions;
}

PORTABLE void run_joint(const struct solver *solver, int joint, int count, double t,
                        bool with_derivatives) {
    const struct functions functions = solver->functions;
    double *memory = solver->memory;
    EACH_PACK(i, count)
    joint_at(&functions, joint, memory, i, t, with_derivatives);
}

PORTABLE void run_capacity(const struct solver *solver, int f) {
    const struct field_layout *field = &LAYOUT.fields[f];
    const struct functions functions = table_of(solver, f, nullptr);
    EACH_POINT(solver, i) {
        struct term term =
            function_at(&functions, FUNCTION_CAPACITY, AT(array_at(solver, LAYOUT.position)),
                        AT(array_at(solver, field->next)), 0);
        AT(array_at(solver, field->capacity)) = term.value;
        AT(array_at(solver, field->capacity_slope)) = term.derivative;
    }
}
#else
PORTABLE const struct coupled_layout *layout_of(const struct solver *solver) {
    return solver->layout;
}

PORTABLE double *array_at(const struct solver *solver, int place) {
    return solver->memory + place;
}

PORTABLE struct functions table_of(const struct solver *solver, int table,
                                   const struct variation *others) {
    struct functions functions = solver->functions;
    functions.programs += JOINT_COUNT + table * COUPLED_FUNCTIONS;
    functions.others = others;
    return functions;
}

PORTABLE void run_joint(const struct solver *solver, int joint, int count, double t,
                        bool with_derivatives) {
    const struct program *program = &solver->functions.programs[joint];
    if (program->whole_count > 0)
        program_points(program, solver->functions.scratch,
                       &(struct points){count > 1 ? round_up(count, WIDEST_PACK) : 1, .t = t,
                                        .memory = solver->memory,
                                        .with_derivatives = with_derivatives});
}

PORTABLE void run_capacity(const struct solver *solver, int f) {
    const struct field_layout *field = &solver->layout->fields[f];
    const struct functions functions = table_of(solver, f, NULL);
    function_at_points(&functions, FUNCTION_CAPACITY, round_up(solver->layout->points, WIDEST_PACK),
                       array_at(solver, solver->layout->position), array_at(solver, field->next), 0,
                       array_at(solver, field->capacity), array_at(solver, field->capacity_slope));
}
#endif

// The other joint programs need this first.
OUT_OF_LINE void set_time(const struct solver *solver, double t) {
    double *time = array_at(solver, layout_of(solver)->time);
    if (*time == t)
        return;
    team_wait();
    run_joint(solver, JOINT_TIME, 1, t, false);
    if (team_leads())
        *time = t;
    team_wait();
}

PORTABLE const struct field_layout *field_of(const struct solver *solver, int f) {
    return &layout_of(solver)->fields[f];
}

PORTABLE int unknown_count(const struct solver *solver) {
    return layout_of(solver)->field_count + layout_of(solver)->state_count;
}

// One of several arrays that follow each other.
PORTABLE double *nth_array(const struct solver *solver, int first, int n) {
    return array_at(solver, first) + (ptrdiff_t)n * layout_of(solver)->pitch;
}

PORTABLE double *increment_of(const struct solver *solver, int f) {
    return array_at(solver, field_of(solver, f)->increment);
}

PORTABLE double *earlier_increment(const struct solver *solver, int f, int stage) {
    return nth_array(solver, field_of(solver, f)->earlier, stage - 1);
}

PORTABLE struct end *end_of(const struct solver *solver, int f, int side) {
    return (struct end *)array_at(solver, field_of(solver, f)->ends) + side;
}

PORTABLE int end_point(const struct solver *solver, int side) {
    return side == LEFT ? 0 : layout_of(solver)->points - 1;
}

PORTABLE bool is_open(const struct field_layout *field, int side) {
    return field->has_value[side] || field->has_flux[side];
}

// Each open end, as field `f` and `side`, for the one thread that has the end's point.
#define EACH_END(solver, f, side)                                                                  \
    EACH_FIELD(solver, f)                                                                          \
    EACH_OF(side, 2)                                                                               \
    if (is_open(field_of(solver, f), side) && team_has(end_point(solver, side)))

PORTABLE const struct contact *contact_of(const struct solver *solver, int number, int f) {
    return (const struct contact *)array_at(solver, layout_of(solver)->contacts) +
           (number * layout_of(solver)->field_count + f);
}

PORTABLE struct state_work *state_of(const struct solver *solver, int k) {
    return (struct state_work *)array_at(solver, layout_of(solver)->states) + k;
}

PORTABLE struct watched *watched_of(const struct solver *solver, int j) {
    return (struct watched *)array_at(solver, layout_of(solver)->watched) + j;
}

// With a field number one beyond the last, `series` is a state's number.
PORTABLE double *series_of(const struct solver *solver, int f, int series) {
    return array_at(solver, layout_of(solver)->series +
                                f * series_per_field(layout_of(solver)->probe_count) + series);
}

PORTABLE double *state_start(const struct solver *solver, int k) {
    return series_of(solver, layout_of(solver)->field_count, k);
}

// A state in a stage, where stage 0 is the start of the step.
PORTABLE double state_in(const struct solver *solver, int k, int stage) {
    return *state_start(solver, k) + (stage > 0 ? state_of(solver, k)->increments[stage] : 0);
}

PORTABLE bool is_rooted(const struct solver *solver, int k) {
    return layout_of(solver)->rooted_states >> k & 1;
}

// Gives the formulas a state's value. One that falls to 0, such as the pressure in Sieverts' law,
// always overshoots a little, and its root must not turn that into NaN.
PORTABLE void show_state(const struct solver *solver, int k, int stage) {
    double value = state_in(solver, k, stage);
    state_of(solver, k)->next = is_rooted(solver, k) ? greater(value, 0) : value;
}

// How much of field g's equation is in that of f.
PORTABLE double multiple_of(const struct solver *solver, int f, int g) {
    const struct coupled_layout *layout = layout_of(solver);
    return f == g ? 1 : *array_at(solver, layout->multiples + f * layout->field_count + g);
}

PORTABLE bool is_summed(const struct solver *solver, int f, int g) {
    return f == g || field_of(solver, f)->adds[g];
}

// dZ/du at a point.
PORTABLE double capacity_factor(const struct solver *solver, int f, int point) {
    const struct field_layout *field = field_of(solver, f);
    return field->enthalpy ? array_at(solver, field->capacity)[point] : 1;
}

PORTABLE struct variation fixed_at(double value) {
    struct variation variation = {{value, value}, 0};
    return variation;
}

PORTABLE struct variation *other_at(struct variation *others, int variable) {
    return &others[variable - VARIABLE_COUNT];
}

// Sets the other variables as Newton's iterate has them, at a point or in an interval's middle.
PORTABLE void sample_others(const struct solver *solver, int i, bool is_interval,
                            struct variation *others) {
    const struct coupled_layout *layout = layout_of(solver);
    EACH_FIELD(solver, g) {
        const double *u = array_at(solver, layout->fields[g].next) + i;
        double gradient = is_interval && layout->inverse_width
                              ? (u[1] - u[0]) * array_at(solver, layout->inverse_width)[i]
                              : 0;
        *other_at(others, field_variable(g)) = fixed_at(is_interval ? interval_w(u[0], u[1]) : *u);
        *other_at(others, gradient_variable(layout->field_count, g)) = fixed_at(gradient);
    }
    EACH_STATE(solver, k)
    *other_at(others, state_variable(layout->field_count, k)) = fixed_at(state_of(solver, k)->next);
}

// Notes the first place at which any thread has found a coefficient out of range.
PORTABLE bool note_invalid(struct solver *solver, enum fault_kind fault, int f, double point) {
    double first = -team_max(-point);
    if (first < INFINITY && solver->invalid == NO_INDEX) {
        solver->invalid = (int64_t)f * layout_of(solver)->points + (int64_t)first;
        solver->fault = fault;
    }
    return first < INFINITY;
}

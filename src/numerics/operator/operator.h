// The discrete operator, d/dt storage = rate, which the implicit method integrates. Finite volumes
// give each field, at each point i,
//
//     mass[i] dY[i]/dt = flow[i-1] - flow[i] + volume[i] source[i] + what comes in at an end
//
// Y is u, and the mass is capacity times volume. If the capacity depends on u, then Y is its
// integral over u, the enthalpy, and the mass is the volume. So it is if Y is a formula of the
// config's; see amounts.h. Each state s obeys ds/dt = rate, or else 0 = equation. Fields and states
// together are the *unknowns*.
//
// Interval i lies between points i and i + 1. Every layer has its own point on each of its faces,
// and the interval between two such points is a *joint*. A ring is closed by a joint too. With a
// degree above 1 the points are the nodes of elements; see element_rule.h and elements.h.
//
// This header describes the form of the equations, which members that differ only in numbers share.
// A GPU's kernel has it as constants, so a problem pays only for the terms that it has.
// discretize/operator fills it in, and member.h has the numbers.
#pragma once

#include "numerics/functions.h"
#include "numerics/operator/element_rule.h"
#include "numerics/room.h"
#include "numerics/stencil.h"

// What a point's equation is. The last two kinds store nothing of their own.
enum row_kind {
    ROW_BALANCE,
    ROW_TIED,    // u / partition equals that of the next point, and the two share one balance.
    ROW_PADDING, // It is no point of the domain.
    ROW_HELD     // u has a given value, and the end lets in whatever that takes.
};

// Each unknown has a table of functions, in which u is that unknown. A field's FUNCTION_LEFT is
// always a flux, and a state has only its rate, as the source. They serve to find and to integrate
// what is rough. The reference evaluates everything through them.
enum {
    FUNCTION_VELOCITY = FUNCTION_COUNT,
    FUNCTION_CAPACITY,
    FUNCTION_FLUX,
    FUNCTION_STORAGE,                        // With STORAGE_BY_RATE it is the capacity.
    FUNCTION_POTENTIAL,                      // Behind a joint, then ahead of it.
    FUNCTION_VALUE = FUNCTION_POTENTIAL + 2, // Left, then right.
    FUNCTION_HELD = FUNCTION_VALUE + 2,      // Likewise.
    // Only the reference has the rest.
    FUNCTION_BALANCE = FUNCTION_HELD + 2, // The source, with those of the fields that it adds.
    FUNCTION_VALUE_RATE,                  // The derivative of each end's value by t.
    TABLE_SIZE = FUNCTION_VALUE_RATE + 2
};

// A *fused* program evaluates formulas of all the unknowns at once, and what they share only once.
enum fused {
    FUSED_SOURCES,        // At the points.
    FUSED_CONDUCTIVITIES, // At the points, for those that depend on nothing but their own field.
    FUSED_STORAGE,        // At the points.
    FUSED_INTERVALS,
    FUSED_ENDS,
    FUSED_RATES,
    FUSED_TIME, // The parts of the others that depend on t alone.
    FUSED_COUNT
};

enum { BEHIND, AHEAD }; // The two points of an interval.
enum { MAX_UNKNOWNS = MAX_FIELDS + MAX_STATES };

// The fields, their gradients and the states, in the order of their variables.
enum { MAX_ARGUMENTS = 2 * MAX_FIELDS + MAX_STATES };

// The arrays of `search`; see limit_by_storage() in amounts.h.
enum {
    SEARCH_FROM,
    SEARCH_STORED,
    SEARCH_FLOWS,
    SEARCH_GAIN,
    SEARCH_LOW,
    SEARCH_HIGH,
    SEARCH_PART,
    SEARCH_ARRAYS
};

// Where a solver keeps an array, or 0 for one that the problem does not need. It is twice the
// array's number, plus 1 for the array that begins one entry later. A GPU keeps the arrays above 0
// in registers. Those below 0 are in memory, where code that is not inlined can reach them.
typedef short array_place;

// Where it keeps a number; 0 for none.
typedef short number_place;

PORTABLE int nth_place(int first, int n) {
    return first + 2 * n;
}

struct end_terms {
    short is_outflow;
    number_place value, value_rate, held, flux, inward_velocity;
    number_place flux_by;  // Its derivative by each unknown in turn.
    number_place value_by; // By each state.
};

enum conductivity_form {
    CONDUCTIVITY_GIVEN,   // It never changes.
    CONDUCTIVITY_SAMPLED, // It does not depend on its own field, or there are elements.
    CONDUCTIVITY_MEAN     // It is the mean over the interval's range of that field; see flows.h.
};

// From the least general to the most.
enum storage_form {
    STORAGE_LINEAR,    // The capacity depends on x alone.
    STORAGE_ENTHALPY,  // It depends on the field too; see storage.h.
    STORAGE_BY_RATE,   // It depends on more. Then it multiplies du/dt, and nothing is conserved.
    STORAGE_BY_FORMULA // The config says what is stored, or the mesh moves.
};

struct field_terms {
    short is_mobile;
    short link; // Its place in the blocks of the tridiagonal system; -1 if it is *local*.
    short conductivity_form, storage_form;
    short conducts_by_itself; // Its conductivity depends on it.
    short has_velocity;
    short has_tables;                           // See integral_table.h.
    short has_given_source, has_given_velocity; // They never change.
    struct end_terms ends[2];

    // At the points:
    array_place rows; // Of enum row_kind.
    array_place mass;
    array_place start;      // u at the start of the step.
    array_place increments; // Of Y in each stage, from stage 1 on.
    array_place next;       // u in Newton's iterate.
    array_place stored;     // Its Y. That is `next` itself, or the enthalpy less that at the start.
    array_place base;       // What the earlier stages fix of Y; see scheme.h.
    array_place source, start_source;
    array_place correction; // A residual, which a solve turns into Newton's correction of u.
    array_place responses;  // The correction for a unit change of each state; see states.h.
    array_place spare;
    array_place sample;   // A copy of `next` in memory.
    array_place kept;     // What a checkpoint has beside u: `enthalpy`, `amounts` or `start_rate`.
    array_place diagonal; // The size of the Jacobian's. Only a constrained problem has it.
    array_place point_gradient, by_gradient[MAX_FIELDS]; // See gradients.h.

    // For the last two forms of storage; see amounts.h:
    array_place start_rate; // du/dt at the start of the step.
    array_place amounts;    // Y then.
    array_place amount;     // Y now. The formula's own value is `stored`.
    array_place amount_increments, storage_by[MAX_ARGUMENTS];

    // For a capacity that depends on u; see storage.h:
    array_place enthalpy; // At the start of the step.
    array_place reached;  // The Y that `next` has.
    array_place result;   // u at the end of the step.
    array_place capacity, capacity_slope, start_capacity, start_slope, factored_capacity;

    // In the intervals; see flows.h. A pair is for an interval's two points, and is one array twice
    // unless its coefficient depends on this field.
    array_place conductance, carried, start_flow, flow;
    array_place gradient;     // For the limiter.
    array_place middle, rise; // See interval_middle() in elements.h.
    array_place conductivity_at[2], slope_at[2];
    array_place velocity_at[2];
    array_place speed_at[2];       // The derivative of velocity * u + flux by u.
    array_place joint_by[2];       // The derivatives of a joint's flow,
    array_place joint_given_by[2]; // and their part that no velocity adds.
    array_place tie;               // At a tied point, its partition over that of the next.

    array_place flux_at[2];
    array_place swept; // What a moving mesh takes from the flow. It is kept only for the probes.
    array_place conductivity_by[MAX_ARGUMENTS], velocity_by[MAX_ARGUMENTS], flux_by[MAX_ARGUMENTS];

    // For joints that compare potentials; see potentials.h. The gap's derivatives are by the fields
    // behind it, by those ahead of it, and by the states.
    array_place joint, coupling, gap, gap_by[MAX_ARGUMENTS];

    short melts;            // It has a latent heat, or a storage that is not linear in it.
    short adds[MAX_FIELDS]; // Whether that field's equation is added to this one; see sums.h.
    array_place block[MAX_FIELDS];       // The Jacobian's entries at each point.
    array_place source_by[MAX_UNKNOWNS]; // Where the source's derivative by an unknown goes.
    short narrow_table[MAX_UNKNOWNS];    // 1 + the table that has this source with it as u.
};

// A bit for each function of an unknown's table.
struct table_traits {
    short has_breakpoints; // In t.
    short may_be_rough;
    short is_rough_by_time; // It can be rough only while the *time function* is; see traits.c.
    // These are no sets of bits:
    short drives_itself; // Its source, its rate or a flux depends on it.
    short
        may_follow_decay; // It drives itself, or a series or an event uses it; see struct history.
};

struct discrete_operator {
    int probe_count, watched_series[MAX_WATCHED]; // All the rest is shorts.
    short field_count, state_count, watched_count, event_count, profile_count;
    short link_count, links[MAX_FIELDS]; // The fields that flow, or that steer a flow.
    short state_kinds[MAX_STATES], state_of[MAX_STATES]; // As in struct state_definition.
    short is_ring, has_joints;
    short moves; // See motion.h.
    // Some unknown follows from the others at once, and so jumps whenever a formula does. That is
    // so if it stores nothing, or if a formula gives its storage or joins its layers.
    short is_constrained;
    short has_point_gradients; // A source or a storage uses a gradient.
    short has_interfaces;      // Some joints are not those between elements.
    short degree;
    short has_centre;         // The first element begins at the centre of a cylinder or a sphere.
    short integrates_sources; // In their narrow cells, whenever they are evaluated.

    short is_linear;  // One solve with the Jacobian gives a stage.
    short may_branch; // A source, a flux or a rate is nonlinear, so a stage may have several roots.
    short on_time, interior_on_time, jacobian_on_time; // The second leaves out the ends.
    short ends_vary;                                   // With the unknowns.
    short ends_switch; // A value or a `held` depends on t or a state.
    short is_constant; // It is linear, nothing depends on t, and no source on a field.
    short errors_fade; // See tolerance_factor() in control.h.
    short is_steady;   // Only its steady state is wanted.
    short is_harmonic; // Its periodic state is wanted, and is a sinusoid; see driver/harmonic.h.
    short root_degree; // The highest of any root of a state, such as 2 for sqrt(); or 0.
    short is_rooted[MAX_STATES]; // A formula takes a root of it, with no guard.
    struct table_traits tables[MAX_UNKNOWNS];
    short first_condition; // The events' conditions follow the tables, and then the time function.
    short measure_count, measure_kinds[MAX_WATCHED]; // Two functions for each follow that.
    short has_tallies;                               // Some measure is over t.
    short stage_count, protocol; // Of [stages]; the second is the first of its slots.
    short until;                 // The event that ends the run, or -1.
    short switches[MAX_EVENTS];  // The event ends the run, or a term uses it.

    short register_arrays, memory_arrays;
    short busy_arrays;            // The first so many in memory are used in every stage.
    short bare_arrays;            // The first so many of those have no entries beside the points.
    array_place volume, geometry; // The second is area / width, and 0 at a joint.
    array_place area, inverse_width, position, midpoint;
    array_place inverse_span; // See gradients.h.
    array_place moved_volume; // Where the mesh moves.
    array_place search;       // See limit_by_storage().
    array_place profiles;     // See discretize/operator/profiles.h.
    array_place own, behind, ahead, inverse, lower, upper, fill_in; // See linear/elimination.h.
    // See condensation.h. With degree 1 they are the arrays of the whole system.
    array_place condensed_own, condensed_behind, condensed_ahead, condensed_sides;
    array_place element_matrix;
    array_place paths; // Three, for windows.h.
    array_place partial_sums;
    array_place measured; // See measures/body.h.

    short number_count;
    number_place time_parts;
    number_place inputs;                    // The states, and then the watched series.
    number_place end_values, end_gradients; // For each field at the left, then at the right.
    number_place rates; // For each state: its rate, and the derivative of that by each input.

    struct field_terms fields[FIELD_ROOM]; // Only field_count of them exist.
};

#ifdef KNOWN_OPERATOR
static __device__ const struct discrete_operator OPERATOR = KNOWN_OPERATOR;
#define operator_of(holder) (&OPERATOR)
#else
#define operator_of(holder) ((holder)->op)
#endif

// NOLINTBEGIN(bugprone-macro-parentheses): the loops declare their arguments.
#define EACH_FIELD(holder, f) EACH_OF(f, operator_of(holder)->field_count)
#define EACH_STATE(holder, k) EACH_OF(k, operator_of(holder)->state_count)
#define EACH_UNKNOWN(holder, n) EACH_OF(n, unknown_count(operator_of(holder)))
// Each open end, as field `f` and `side`.
#define EACH_END(holder, f, side)                                                                  \
    EACH_FIELD(holder, f)                                                                          \
        EACH_OF(side, 2)                                                                           \
            if (is_open(&operator_of(holder)->fields[f].ends[side]))
// NOLINTEND(bugprone-macro-parentheses)
#define field_of(holder, f) (&operator_of(holder)->fields[f])
#define degree_of(holder) ((int)operator_of(holder)->degree)
#define has_elements(holder) (degree_of(holder) > 1)

PORTABLE int unknown_count(const struct discrete_operator *op) {
    return op->field_count + op->state_count;
}

// What a rate or an event's condition may use.
PORTABLE int operator_inputs(const struct discrete_operator *op) {
    return op->state_count + op->watched_count;
}

PORTABLE int argument_count(const struct discrete_operator *op) {
    return 2 * op->field_count + op->state_count;
}

// Whether a state is the position or the velocity of a face.
PORTABLE bool is_of_mesh(const struct discrete_operator *op, int k) {
    return op->moves &&
           (op->state_kinds[k] == STATE_POSITION || op->state_kinds[k] == STATE_VELOCITY);
}

PORTABLE int time_function(const struct discrete_operator *op) {
    return op->first_condition + op->event_count;
}

PORTABLE int measure_function(const struct discrete_operator *op, int measure) {
    return time_function(op) + 1 + 2 * measure;
}

// Whether a rate or an event uses the flux of a field at a probe.
PORTABLE bool watches_probe_flux(const struct discrete_operator *op, int f) {
    int each = series_per_field(op->probe_count);
    bool watches = false;
    EACH_OF(j, op->watched_count)
        watches |= op->watched_series[j] / each == f &&
                   op->watched_series[j] % each >= SERIES_PROBES &&
                   series_is_flux(op->watched_series[j] % each);
    return watches;
}

PORTABLE bool is_open(const struct end_terms *end) {
    return end->value || end->flux;
}

// Whether field g's equation is part of that of f.
PORTABLE bool is_summed(const struct discrete_operator *op, int f, int g) {
    return f == g || op->fields[f].adds[g];
}

// Whether only the steps show how fast an end's point fills with field g. The rate of a value that
// is a formula of t is known without them.
PORTABLE bool fills_by_steps(const struct discrete_operator *op, int f, int side, int g) {
    return op->fields[f].ends[side].value &&
           (op->fields[f].adds[g] || (g == f && (op->fields[f].ends[side].value_by ||
                                                 op->fields[f].storage_form >= STORAGE_BY_RATE)));
}

// Whether field g is still there when the local field f is eliminated; see jacobian.h.
PORTABLE bool outlasts(const struct discrete_operator *op, int g, int f) {
    return g > f || op->fields[g].link >= 0;
}

PORTABLE bool is_on_intervals(int function) {
    return function == FUNCTION_CONDUCTIVITY || function == FUNCTION_VELOCITY ||
           function == FUNCTION_FLUX;
}

PORTABLE bool is_at_joint(int function) {
    return function == FUNCTION_POTENTIAL + BEHIND || function == FUNCTION_POTENTIAL + AHEAD;
}

// A field follows at once whatever else changes in its storage or in its potential. The stages
// solve for the field itself, so they cannot miss a feature in that.
PORTABLE bool is_solved_for(const struct discrete_operator *op, int f, int function) {
    return op->is_constrained &&
           (is_at_joint(function) ||
            (function == FUNCTION_STORAGE && op->fields[f].storage_form == STORAGE_BY_FORMULA));
}

PORTABLE bool is_at_end(int function) {
    return function == FUNCTION_LEFT || function == FUNCTION_RIGHT ||
           (function >= FUNCTION_VALUE && function < FUNCTION_BALANCE);
}

// Of a function that is at an end.
PORTABLE int side_of(int function) {
    return (function - (function < FUNCTION_VALUE ? FUNCTION_LEFT : FUNCTION_VALUE)) % 2;
}

PORTABLE int unknown_variable(const struct discrete_operator *op, int unknown) {
    return unknown < op->field_count ? field_variable(unknown)
                                     : state_variable(op->field_count, unknown - op->field_count);
}

// A variable's entry among the others.
PORTABLE struct variation *other_at(struct variation *others, int variable) {
    return &others[variable - VARIABLE_COUNT];
}

PORTABLE struct variation *inputs_among(const struct discrete_operator *op,
                                        struct variation *others) {
    return other_at(others, state_variable(op->field_count, 0));
}

PORTABLE struct variation fixed_at(double value) {
    struct variation variation = {{value, value}, 0};
    return variation;
}

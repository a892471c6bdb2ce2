// A coupled problem as its kernel sees it. Finite volumes give each field f, at each point i,
//
//     mass[i] dZ[i]/dt = flow[i-1] - flow[i] + volume[i] source[i] + what comes in at an end
//
// Z is the change of u, and the mass is capacity times volume. If the capacity depends on u, then Z
// is the change of its integral over u, the enthalpy, and the mass is the volume. Interval i lies
// between points i and i + 1. Every layer has its own point on each of its faces, and the interval
// between two such points is a *contact*. On a periodic domain the last interval is a contact too.
//
// A member works in one array of doubles, its *memory*. The structs of ints here give places in
// that memory, with 0 for an array that the problem does not need. A GPU kernel has them as
// constants. discretize/coupled fills them in.
#pragma once

#include "numerics/functions.h"
#include "numerics/implicit/scheme.h"
#include "numerics/series.h"
#include "numerics/stencil.h"

// Each field has its own table of functions, in which u is that field. Its FUNCTION_LEFT is always
// a flux. A state has a table too, with its rate as the source. Kernels use these only to find and
// integrate what is rough.
enum coupled_function {
    FUNCTION_VELOCITY = FUNCTION_COUNT,
    FUNCTION_CAPACITY,
    FUNCTION_VALUE,                     // Left, then right.
    FUNCTION_HELD = FUNCTION_VALUE + 2, // Likewise.
    COUPLED_FUNCTIONS = FUNCTION_HELD + 2
};

// The joint programs, which evaluate the formulas of all fields at once. The last evaluates the
// parts of the others that depend on t alone, once for each stage.
enum joint { JOINT_POINTS, JOINT_INTERVALS, JOINT_ENDS, JOINT_RATES, JOINT_TIME, JOINT_COUNT };
enum { MAX_TIME_PARTS = 31 };

enum { BEHIND, AHEAD };         // The two points of an interval.
enum { BY_VALUE, BY_GRADIENT }; // What a coefficient is differentiated by.

struct field_layout {
    int is_mobile;
    int link; // Its place among the fields that the chain of chain.h couples; -1 if it is *local*.
    int has_value[2], has_held[2], has_flux[2], has_outflow[2];

    int mass;
    int ends;       // Two of struct end.
    int start;      // u at the start of the step.
    int next;       // u in Newton's iterate.
    int increment;  // Its Z.
    int earlier;    // Z in each of the stages before, from stage 1 on.
    int known;      // The part of the stage's equation that those and the start fix; see scheme.h.
    int start_rate; // The right side of the equation above at the start of the step, without ends.
    int correction; // Holds the source, then the residual, and then Newton's correction of u.
    int responses;  // The correction that each state's nudge makes; see states.h.

    // For a capacity that depends on u; see enthalpy.h:
    int enthalpy; // At the start of the step.
    int reached;  // The Z that `next` has.
    int capacity, capacity_slope, start_capacity, start_slope, factored_capacity, capacity_windows;

    // For each interval. An array with two entries is for its two points. Those are the same array
    // unless the coefficient depends on this field.
    int flow, gradient;
    int conductivity, conductivity_at[2], conductivity_windows;
    int velocity_at[2];
    int speed_at[2]; // The derivative of velocity * u by u.

    // With an entry for each field g:
    int adds[MAX_FIELDS];         // Whether g's equation is added to this one; see
                                  // discretize/coupled/sums.h.
    int source_by[MAX_FIELDS];    // Whether the source depends on g.
    int narrow_table[MAX_FIELDS]; // 1 + the table whose source is this one, with g as its u.
    int block[MAX_FIELDS];        // The Jacobian's entries at each point.
    int conductivity_by[2][MAX_FIELDS], velocity_by[2][MAX_FIELDS];
};

// The arrays of chain.h. Each entry of a matrix has an array of its own, and those follow each
// other row by row.
struct chain_layout {
    int links, levels;
    int fields[MAX_FIELDS];
    int matrices[2], matrix_pitch[2]; // Two sets, which the levels use in turn.
    int factors, factor_pitch;
    int sides, side_pitch; // The right-hand sides after the first level.
};

struct coupled_layout {
    int points, field_count, state_count, contact_count, probe_count, watched_count;
    int pitch;      // From one array to the next.
    int given_size; // The memory begins with so many coefficients. The rest of it begins as 0.
    int size;       // Of the memory.
    int busy_first, busy_end; // The part that each of Newton's iterations works hardest on.
    int is_linear;            // One solve with the Jacobian gives a stage.
    int may_branch;    // A source, a flux or a rate is nonlinear, so a stage may have several
                       // solutions.
    int rooted_states; // A bit for each state of which a formula takes a root, with no guard.
    int root_degree; // The highest of any root that depends on a state, such as 2 for sqrt(); or 0.
    int on_time;     // Some formula depends on t.
    int jacobian_on_time;
    int breaks[MAX_FIELDS + MAX_STATES]; // A bit for each function that has breakpoints in t.

    int position, volume;
    int peak;     // The position, but in a narrow cell that of its feature.
    int profiles; // See discretize/coupled/profiles.h.
    int midpoint, area, inverse_width, geometry; // The last is area / width. All 0 at a contact.
    int multiples; // Entry f * field_count + g says how much of g's equation is added to f's.
    int contacts;  // A struct contact for each field at the first contact, then at the next.
    int probes, states, watched;
    int time;   // The t of JOINT_TIME, and then its values.
    int series; // As of the last snapshot, except that uptakes and states are up to date.
    int watched_series[2 * MAX_STATES];
    struct chain_layout chain;
#ifdef KNOWN_FIELDS
    struct field_layout fields[KNOWN_FIELDS];
#else
    struct field_layout fields[MAX_FIELDS];
#endif
};

// Whether field g is still there when the local field f is eliminated; see jacobian.h.
PORTABLE bool outlasts_in(const struct coupled_layout *layout, int g, int f) {
    return g > f || layout->fields[g].link >= 0;
}

// The structs below lie in the memory, so all their members are doubles.
struct end {
    double area;
    double slight_velocity; // An inward velocity up to this may be an error of the steps.

    // From JOINT_ENDS:
    double value, value_rate, held, inward_velocity;
    double flux, flux_by[MAX_FIELDS];

    double is_held;             // During this step.
    double flow, start_flow;    // Into the body, over the whole area.
    double storing;             // The part of a held end's flow that stays at its point.
    double inflow;              // What comes in during the stage in hand.
    double uptakes[MAX_STAGES]; // The counterpart of Z.
    double responses[MAX_STATES];
    double by_own[MAX_FIELDS], by_neighbour[MAX_FIELDS]; // The derivatives of `inflow`, by link.
};

// The flow across it is conductance * (u / partition behind - u / partition ahead).
struct contact {
    double behind, ahead;     // Its points.
    double area, conductance; // Infinite for a perfect contact.
    double partitions[2];
};

// Its value lies `part` of the way from a point to the next. Its flux is a weighted sum of two
// flows, where -1 and the last interval stand for the ends.
struct probe_weights {
    double point, part;
    double intervals[2], weights[2];
};

struct state_work {
    double next, rate, start_rate, base, correction;
    double increments[MAX_STAGES];
    double nudge, residual, schur[MAX_STATES]; // See states.h.
};

// A series that the states' rates use.
struct watched {
    double value, in_stage[MAX_STAGES];
};

// Fields and states together are the *unknowns*. Each keeps these from one snapshot to the next.
struct history {
    double low, high; // Its range so far.
    double reach;     // See anticipate() in integrate.h.
    double enthalpy;  // The largest in magnitude so far.
};

// Between snapshots a member is one vector: each field's u, the enthalpies, the series, and each
// unknown's history. These give the places of its parts.
PORTABLE int series_count_of(const struct coupled_layout *layout) {
    return layout->field_count * series_per_field(layout->probe_count) + layout->state_count;
}

PORTABLE int64_t kept_enthalpy(const struct coupled_layout *layout, int field) {
    int arrays = layout->field_count;
    for (int earlier = 0; earlier < field; earlier++)
        arrays += layout->fields[earlier].enthalpy != 0;
    return (int64_t)arrays * layout->points;
}

PORTABLE int64_t kept_series(const struct coupled_layout *layout) {
    return kept_enthalpy(layout, layout->field_count);
}

PORTABLE int64_t kept_histories(const struct coupled_layout *layout) {
    return kept_series(layout) + series_count_of(layout);
}

#define DOUBLES_IN(type) ((int)(sizeof(type) / sizeof(double)))

PORTABLE int64_t kept_size(const struct coupled_layout *layout) {
    return kept_histories(layout) +
           (int64_t)(layout->field_count + layout->state_count) * DOUBLES_IN(struct history);
}

PORTABLE int round_up(int count, int multiple) {
    return (count + multiple - 1) / multiple * multiple;
}

// The most lanes of any instruction set. Arrays are padded to whole packs of them.
enum { WIDEST_PACK = 8 };

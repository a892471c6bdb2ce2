// One member during implicit steps, and the ways to reach its arrays (operator.h, group/group.h).
//
// On a GPU a short member's struct solver lies in registers. One pointer into it that is chosen
// while running, or is passed to a function that is not inlined, moves all of it to memory. So long
// and rare work takes only the struct workspace, and the arrays that are in memory anyway.
#pragma once

#include "numerics/integrate/checkpoint.h"
#include "numerics/linear/tridiagonal.h"
#include "numerics/operator/motion.h"

// See windows.h.
enum { MAX_WINDOWS = 6 };

struct window {
    struct bounds range;
    double hermite_gap; // Up to this gap, Hermite's rule gives the integral.
    double smooth_gap;  // Up to this one, a single panel of Gauss's rule does.
};

struct windows {
    struct bounds seen, covered; // The field's range, and that rounded. NaN if there are none yet.
    int count;
    struct window list[MAX_WINDOWS]; // The widest first.
    double contrast; // The function's least value over its greatest, or 0 if it is rough.
};

// What an end has done in each stage. Only the thread with its point keeps this.
struct end_stages {
    double uptakes[MAX_STAGES];   // Since the start of the step.
    double flows[MAX_STAGES];     // Into the body, over the whole area.
    double responses[STATE_ROOM]; // Of the stage's inflow to each state.
};

struct state_work {
    double increments[MAX_STAGES];
    double increment, base; // In the stage in hand.
    double start_rate, residual, correction;
    double schur[STATE_ROOM]; // Its row of the Schur complement; see states.h.
};

struct watched_work {
    double in_stage[MAX_STAGES];
    double responses[STATE_ROOM];
};

struct workspace {
    struct integration run;
    const struct discrete_operator *op;
    struct group group;
    packed *arrays; // Where place 0 would be.
    int64_t pitch;
#ifndef __CUDACC__
    packed *const
        *places; // The array at each place, since looking it up is faster than computing it.
#endif
    struct site sites[2];
    struct junctions junctions;

    struct bounds step; // The times that the step in hand covers.
    struct fault invalid;
    struct windows conductivity_windows[FIELD_ROOM], capacity_windows[FIELD_ROOM];
    struct end_stages ends[FIELD_ROOM][2];
    struct state_work states[STATE_ROOM];
    struct watched_work watched[WATCHED_ROOM];
};

// An end during one stage. But for `row`, only the thread with its point has the right numbers.
struct end {
    enum row_kind row;
    double flow, start_flow; // Into the body, over the whole area.
    double uptake;           // Since the start of the step, without `inflow`.
    double inflow;           // What the stage in hand lets in.
    double pin;              // The Jacobian's entry that holds its point.
    double by_own[LINK_ROOM], by_neighbour[LINK_ROOM]; // The derivatives of `inflow`.
};

// One stage of scheme.h. An impulse has a weight of 0.
struct stage {
    int number;
    double t;
    double weight; // The step times the scheme's diagonal.
    double start;
    bool is_check; // It is no stage, but a test of the result; see validity.h.
};

// Each thread of a group has one. They all stay equal, but for the arrays and the ends.
struct solver {
    const struct discrete_operator *op;
    struct group group;
    struct workspace *work;
    const struct step_control *control;
    const struct member *member;
    struct functions functions;
    struct site right; // Of the last point.
    struct end ends[FIELD_ROOM][2];

    double factored_weight; // NaN if the Jacobian is out of date.
    double stiffness;       // Its largest ratio of a diagonal entry to the mass.
    double rounding_gain;   // How much a solve amplifies rounding.
    bool is_very_stiff;     // The flows alone make that VERY_STIFF.
    bool reacts_fast;       // The step is long beside some reaction.
    bool needs_sizes;       // The next factorisation is to find those, and the noise.
    bool has_clamped;   // In this thread a conductivity was negative or NaN, and was taken as 0.
    double contraction; // The last ratio of one of Newton's corrections to the one before.

#if defined(KNOWN_LENGTH)
    packed registers[(KNOWN_REGISTER_ARRAYS + 1) * (KNOWN_LENGTH + 2)];
    packed factors[KNOWN_GROUP_SIZE > 0 ? junction_factors_size(LINK_ROOM, MOST_LEVELS) : 1];
#else
    packed *arrays;
    int64_t pitch;
#endif
#ifdef __CUDACC__
    double numbers[KNOWN_NUMBERS];
#else
    packed *const *places;
    double *numbers;
    // NULL unless it leads a team, which then follows each stage that it has solved; see
    // backend/cpu/twin_stages.h. False if that fails.
    bool (*lead_team)(struct solver *solver, struct stage stage);
    struct team *team;
#endif
};

// Each branch defines the same few things. memory_array() takes only places below 0.
#if defined(KNOWN_LENGTH)
enum { PITCH = KNOWN_LENGTH + 2 };

GROUP_CODE int64_t pitch_of(const void *) {
    return PITCH;
}

// The bare arrays leave no room for the entries beside their points.
enum { BARE_PITCH = KNOWN_LENGTH };
#define bare_pitch_of(holder) BARE_PITCH

// Shared memory has room for exchanges first. If they fit, each thread's busy arrays follow, and
// then each thread's factors.
GROUP_CODE packed *shared_part(int threads_before, int each) {
    extern __shared__ double shared_numbers[];
    return shared_numbers + exchange_doubles((int)blockDim.x) + threads_before * each;
}

enum { SHARED_DOUBLES = shared_doubles(KNOWN_SHARED_ARRAYS, KNOWN_BARE_ARRAYS, KNOWN_LENGTH) };

GROUP_CODE packed *memory_array(const struct workspace *work, int place) {
    int number = -(place >> 1);
    int offset =
        (place & 1) - (number <= KNOWN_BARE_ARRAYS ? number * BARE_PITCH + 1
                                                   : number * PITCH - 2 * KNOWN_BARE_ARRAYS);
    if (number <= KNOWN_SHARED_ARRAYS)
        return shared_part(thread_in_block() + 1, SHARED_DOUBLES) + offset;
    return work->arrays + offset; // With a hint that this is local, NVRTC 13 makes wrong code.
}

GROUP_CODE packed *array_at(struct solver *solver, int place) {
    return place < 0 ? memory_array(solver->work, place)
                     : solver->registers + (place >> 1) * PITCH + (place & 1);
}

GROUP_CODE struct junctions junctions_of(struct solver *solver) {
    struct junctions junctions = solver->work->junctions;
    if (KNOWN_GROUP_SIZE > 0)
        junctions.factors = solver->factors;
    if (KNOWN_SHARED_FACTORS)
        junctions.factors =
            shared_part((int)(blockDim.x * blockDim.y), SHARED_DOUBLES) +
            thread_in_block() * (junction_factors_size(LINK_ROOM, group_levels(solver->group)) | 1);
    return junctions;
}
#else
#define pitch_of(holder) ((holder)->pitch)
#define bare_pitch_of pitch_of

PORTABLE packed *array_from(packed *arrays, int64_t pitch, int place) {
#ifdef __CUDACC__
    __builtin_assume(__isGlobal(arrays));
#endif
    return arrays + (place >> 1) * pitch + (ptrdiff_t)(place & 1) * NEXT;
}

#ifdef __CUDACC__
#define array_of(holder, place) array_from((holder)->arrays, (holder)->pitch, place)
#else
#define array_of(holder, place) ((holder)->places[place])
#endif

PORTABLE packed *memory_array(const struct workspace *work, int place) {
    return array_of(work, place);
}

PORTABLE packed *array_at(struct solver *solver, int place) {
    return array_of(solver, place);
}

PORTABLE struct junctions junctions_of(struct solver *solver) {
    return solver->work->junctions;
}
#endif

// Evaluates a fused program, at entries `first` to `last` of the arrays or on the numbers.
#ifdef __CUDACC__
GROUP_CODE void run_on_arrays(struct solver *solver, int program, int first, int last, double t,
                              bool with_derivatives) {
    EACH_PLACE(i, first, last)
        fused_at(&solver->functions, program, solver, i, t, with_derivatives);
}

GROUP_CODE void run_on_numbers(struct solver *solver, int program, double t) {
    fused_at(&solver->functions, program, solver, 0, t, true);
}

// The same for one function of a table, of arrays in memory.
GROUP_CODE void function_on_points(struct group group, const struct functions *functions, int which,
                                   const packed *x, const packed *u, packed *values,
                                   packed *derivatives) {
    EACH_POINT(group, i) {
        struct term term = function_at(functions, which, x[i], u[i], 0);
        values[i] = term.value;
        derivatives[i] = term.derivative;
    }
}
#else
GROUP_CODE void run_on_arrays(struct solver *solver, int program, entry_index first,
                              entry_index last, double t, bool with_derivatives) {
    const struct functions *functions = &solver->functions;
    if (functions->programs[program].whole_count > 0)
        program_points(&functions->programs[program], functions->scratch,
                       &(struct points){.count = (last - first + 1) * THREAD_SEGMENTS,
                                        .t = t,
                                        .events = functions->inputs.events,
                                        .arrays = (double *)(solver->arrays + first * NEXT),
                                        .pitch = solver->pitch * LANES,
                                        .shift = THREAD_SEGMENTS,
                                        .numbers = solver->numbers,
                                        .with_derivatives = with_derivatives});
}

GROUP_CODE void run_on_numbers(struct solver *solver, int program, double t) {
    if (solver->functions.programs[program].whole_count > 0)
        program_numbers(&solver->functions.programs[program], solver->numbers, t,
                        solver->functions.inputs.events);
}

GROUP_CODE void function_on_points(struct group group, const struct functions *functions, int which,
                                   const packed *x, const packed *u, packed *values,
                                   packed *derivatives) {
    function_at_points(functions, which, group_length(group) * THREAD_SEGMENTS,
                       (const double *)(x + NEXT), (const double *)(u + NEXT), 0,
                       (double *)(values + NEXT), (double *)(derivatives + NEXT));
}
#endif

GROUP_CODE struct integration *integration_of(struct solver *solver) {
    return &solver->work->run;
}

GROUP_CODE struct site end_site(const struct solver *solver, int side) {
    struct site left = {group_first(solver->group) == 0, 1, 0};
    return side == LEFT ? left : solver->right;
}

GROUP_CODE bool is_held(const struct solver *solver, int f, int side) {
    const struct end_terms *terms = &field_of(solver, f)->ends[side];
    return terms->value && (!terms->held || solver->ends[f][side].row == ROW_HELD);
}

// The array that Newton's method corrects.
PORTABLE int iterate_of(const struct field_terms *field) {
    return field->enthalpy ? field->stored : field->next;
}

GROUP_CODE packed *increment_of(const struct workspace *work, int f, int stage) {
    return memory_array(work, field_of(work, f)->increments) + (stage - 1) * bare_pitch_of(work);
}

// A state in Newton's iterate.
GROUP_CODE double state_value(const struct workspace *work, int k) {
    return work->run.states[k] + work->states[k].increment;
}

struct state_values {
    double of[STATE_ROOM];
};

// All of them, for motion.h.
GROUP_CODE struct state_values state_values_of(const struct workspace *work) {
    struct state_values values = {{0}};
    EACH_STATE(work, k)
        values.of[k] = state_value(work, k);
    return values;
}

// Fills the entry on each side of a segment's points. On a ring the first and the last point are
// neighbours, across the padding.
GROUP_CODE void share_entries(struct group group, bool is_ring, struct site right, packed *array) {
    entry_index last = group_length(group) * NEXT;
    struct site left = {group_first(group) == 0, 1, 0};
    group_exchange(group, 1, array + NEXT, array + last, array, array + last + NEXT);
    if (!is_ring)
        return;
    double of_first = from_site(group, left, at_site(array, left, 0));
    set_at_site(array, left, -1, from_site(group, right, at_site(array, right, 0)));
    set_at_site(array, right, 1, of_first);
}

GROUP_CODE void share(struct solver *solver, int place) {
    share_entries(solver->group, operator_of(solver)->is_ring, solver->right,
                  array_at(solver, place));
}

GROUP_CODE void share_in_memory(const struct workspace *work, int place) {
    share_entries(work->group, operator_of(work)->is_ring, work->sites[RIGHT],
                  memory_array(work, place));
}

GROUP_CODE void copy_points(struct group group, packed *to, const packed *from) {
    EACH_POINT(group, i)
        to[i] = from[i];
}

// Copies Newton's iterate into each field's `sample`, with the entries beside the points.
GROUP_CODE void take_sample(struct solver *solver) {
    EACH_FIELD(solver, f) {
        const packed *next = array_at(solver, field_of(solver, f)->next);
        packed *sample = array_at(solver, field_of(solver, f)->sample);
        EACH_PLACE(i, 0, group_length(solver->group) + 1)
            sample[i] = next[i];
    }
}

// Sets the other variables as the samples have them, at a point or in an interval's middle.
GROUP_CODE void sample_others(const struct workspace *work, entry_index entry, int segment,
                              bool is_interval, struct variation *others) {
    const struct discrete_operator *op = operator_of(work);
    double width = width_after(work->run.member, point_at(work->group, entry, segment));
    EACH_FIELD(work, g) {
        packed *u = memory_array(work, op->fields[g].sample);
        double behind = *entry_at(u, entry, segment);
        double ahead = is_interval ? *entry_at(u, entry + 1, segment) : behind;
        *other_at(others, field_variable(g)) = fixed_at(0.5 * (behind + ahead));
        *other_at(others, gradient_variable(op->field_count, g)) =
            fixed_at(width > 0 ? (ahead - behind) / width : 0);
        if (!is_interval && op->fields[g].point_gradient)
            *other_at(others, gradient_variable(op->field_count, g)) = fixed_at(
                *entry_at(memory_array(work, op->fields[g].point_gradient), entry, segment));
    }
    EACH_STATE(work, k)
        inputs_among(op, others)[k] = fixed_at(shown_state(op, k, state_value(work, k)));
}

// Notes the first point at which any thread has found a coefficient out of range, if there is one.
// A thread that has found none gives infinity.
GROUP_CODE bool note_invalid(struct workspace *work, enum fault_kind kind, int f, double point) {
    double first = -group_max(work->group, -point);
    if (first < INFINITY && work->invalid.kind == FAULT_NONE) {
        struct fault fault = {work->step.high, (int64_t)first, kind, NO_OBSTACLE, 0, (short)f, 0};
        work->invalid = fault;
    }
    return first < INFINITY;
}

// Whether all steps can share one factorisation, and need no judging; see
// integrate/constant_steps.h.
GROUP_CODE bool takes_constant_steps(const struct solver *solver) {
#ifdef KNOWN_CONSTANT_MATRIX
    return KNOWN_CONSTANT_MATRIX;
#else
    return has_constant_matrix(operator_of(solver), solver->control);
#endif
}

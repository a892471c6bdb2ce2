// Derivatives by parameters, from differentiating each stage. This is for implicit.simd.c.
//
// A *team* is a *leader* and its *twins*, in each of which one parameter is moved by a millionth.
// The leader chooses the steps, and solves each stage. It then factors the Jacobian at its
// solution. A twin starts from the leader's increments, so its residual is the derivative of the
// stage's equations times that small move, and one solve with the leader's factors gives its stage.
// This is the staggered direct method, with difference quotients for its right-hand sides
// (Caracotsios and Stewart, Comput. Chem. Eng. 9, 1985). Twins need no Jacobian, no iteration and
// no error estimate.
#pragma once

#include "backend/cpu/implicit.h"
#include "numerics/integrate/begin.h"

struct twin {
    struct solver solver;
    struct workspace work;
    struct kernel_state state;
    struct row_writer writer;
    struct trial_step wanted, trial;
    packed *const *own_places; // The solver's have the leader's factors, unless it is by itself.
    struct junctions own_junctions;
    double departures[MAX_FIELDS]; // The furthest that each field has been from the leader's.
};

struct team {
    struct twin twins[MAX_TWINS];
    int count;
};

// Those that still follow.
// NOLINTBEGIN(bugprone-macro-parentheses): the loop declares its argument.
#define EACH_TWIN(team, twin)                                                                      \
    for (struct twin *twin = (team)->twins; twin < (team)->twins + (team)->count; twin++)          \
        if (twin->state.fault.kind == FAULT_NONE)
// NOLINTEND(bugprone-macro-parentheses)

static void borrow_arrays(packed **places, const struct solver *leader, int first, int count) {
    for (int place = first; first != 0 && place < nth_place(first, count); place++)
        places[place] = leader->places[place];
}

// Points all that assemble_jacobian(), factor_linked() and find_response() leave for a solve at the
// leader's arrays.
static void borrow_factors(packed **places, const struct solver *leader) {
    const struct discrete_operator *op = leader->op;
    int entries = op->link_count * op->link_count;
    const int blocks[] = {op->own,
                          op->behind,
                          op->ahead,
                          op->fill_in,
                          op->lower,
                          op->upper,
                          op->condensed_own,
                          op->condensed_behind,
                          op->condensed_ahead};
    for (size_t i = 0; i < sizeof blocks / sizeof *blocks; i++)
        borrow_arrays(places, leader, blocks[i], entries);
    borrow_arrays(places, leader, op->element_matrix, entries * (op->degree + 1));
    EACH_FIELD(leader, f) {
        const struct field_terms *field = &op->fields[f];
        borrow_arrays(places, leader, field->responses, op->state_count);
        borrow_arrays(places, leader, field->factored_capacity, 1);
        borrow_arrays(places, leader, field->coupling, 1);
        EACH_FIELD(leader, g)
            borrow_arrays(places, leader, field->block[g], 1);
        EACH_OF(n, argument_count(op))
            borrow_arrays(places, leader, field->storage_by[n], 1);
    }
}

// The numbers that go with those arrays.
static void borrow_numbers(struct solver *twin, const struct solver *leader) {
    const struct discrete_operator *op = leader->op;
    twin->stiffness = leader->stiffness;
    twin->is_very_stiff = leader->is_very_stiff;
    EACH_UNKNOWN(leader, n)
        twin->work->run.scales[n] = leader->work->run.scales[n];
    EACH_END(leader, f, side) {
        twin->ends[f][side].pin = leader->ends[f][side].pin;
        copy_doubles(twin->ends[f][side].by_own, leader->ends[f][side].by_own, op->link_count);
        copy_doubles(twin->ends[f][side].by_neighbour, leader->ends[f][side].by_neighbour,
                     op->link_count);
        copy_doubles(twin->work->ends[f][side].responses, leader->work->ends[f][side].responses,
                     op->state_count);
    }
    EACH_OF(j, op->watched_count)
        copy_doubles(twin->work->watched[j].responses, leader->work->watched[j].responses,
                     op->state_count);
}

// Puts a twin's iterate at its own start plus the leader's increments.
static void follow_iterate(struct solver *twin, struct solver *leader, int stage) {
    EACH_FIELD(leader, f) {
        const struct field_terms *field = field_of(leader, f);
        const packed *start = array_at(twin, field->start);
        const packed *leaders_start = array_at(leader, field->start);
        const packed *leaders_next = array_at(leader, field->next);
        packed *next = array_at(twin, field->next);
        EACH_POINT(leader->group, i)
            next[i] = leaders_next[i] + (start[i] - leaders_start[i]);
        const int of_enthalpy[] = {field->stored, field->reached, field->capacity};
        EACH_OF(n, field->enthalpy ? 3 : 0)
            copy_points(leader->group, array_at(twin, of_enthalpy[n]),
                        array_at(leader, of_enthalpy[n]));
    }
    EACH_STATE(leader, k)
        twin->work->states[k].increment = twin->work->states[k].increments[stage] =
            leader->work->states[k].increment;
}

// The stage of a twin's own step that goes with the leader's.
static struct stage own_stage(const struct twin *twin, struct stage stage) {
    const struct scheme *scheme = &twin->solver.control->scheme;
    stage.t = stage_time(scheme, &twin->trial, stage.number);
    stage.weight = (twin->trial.kind == REGULAR_STEP ? scheme->diagonal : 1) * twin->trial.duration;
    return stage;
}

static bool keep_correction(struct solver *solver, int stage) {
    EACH_FIELD(solver, f)
        if (field_of(solver, f)->amounts)
            linearise_amount(solver, f, true, array_at(solver, field_of(solver, f)->amount));
    apply_correction(solver, stage, true);
    return follow_storage(solver, true);
}

// The largest difference of two members' values in an array, where there are points.
static double largest_gap(struct solver *twin, struct solver *leader, int place) {
    const packed *volume = array_at(leader, leader->op->volume);
    packed gap = broadcast(0);
    EACH_POINT(leader->group, i)
        gap = larger(gap, or_zero(volume[i] > broadcast(0), magnitude(array_at(twin, place)[i] -
                                                                      array_at(leader, place)[i])));
    return largest_lane(gap);
}

// The Jacobian leaves out a limiter, and a part of a mesh's motion. Then one solve is not enough.
static bool is_jacobian_exact(const struct discrete_operator *op) {
    bool is_exact = !op->moves;
    for (int f = 0; f < op->field_count; f++)
        is_exact &= !op->fields[f].gradient;
    return is_exact;
}

static bool has_twin_converged(struct solver *twin, struct solver *leader) {
    const double LEAST_PART = 1e-4; // Of the twin's departure. The next correction would be less.
    bool has_converged = true;
    EACH_FIELD(leader, f) {
        const struct field_terms *field = field_of(leader, f);
        const struct bounds range = leader->work->run.scales[f].range;
        has_converged &= largest_gap(twin, leader, field->correction) <=
                         LEAST_PART * largest_gap(twin, leader, field->next) +
                             64 * rounding_margin(range.low, range.high);
    }
    return has_converged;
}

static void lose(struct twin *twin) {
    twin->state.fault = (struct fault){twin->trial.from, .kind = FAULT_DIVERGED, .function = -1};
}

// One iteration of all the members. The leader takes part, so that what its own iteration has left
// does not pass for a derivative. Returns whether another is needed.
static bool correct_team(struct solver *leader, struct stage stage, bool is_first, bool *solved) {
    const struct discrete_operator *op = leader->op;
    bool corrects_leader = !op->is_linear || leader->rounding_gain > MAX_ROUNDING;
    bool goes_on = false;
    if (corrects_leader) {
        leader->factored_weight = is_first && !op->is_linear ? NAN : leader->factored_weight;
        find_correction(leader, stage, false);
    }
    EACH_TWIN(leader->team, twin) {
        struct solver *solver = &twin->solver;
        const struct stage own = own_stage(twin, stage);
        borrow_numbers(solver, leader);
        evaluate_terms(solver, own.t, false);
        correct_fields(solver, own);
        if (op->state_count > 0)
            correct_states(solver, own);
        goes_on |= !is_jacobian_exact(op) && !has_twin_converged(solver, leader);
        if (!keep_correction(solver, stage.number))
            lose(twin);
    }
    *solved = !corrects_leader || keep_correction(leader, stage.number);
    return goes_on;
}

// For struct solver.
static bool lead_team(struct solver *leader, struct stage stage) {
    enum { MOST_ITERATIONS = 8 };
    bool solved = true;
    EACH_TWIN(leader->team, twin) {
        const struct stage own = own_stage(twin, stage);
        set_time(&twin->solver, own.t);
        if (stage.number == 0) {
            evaluate_terms(&twin->solver, own.t, false);
            remember_start(&twin->solver, true);
            continue;
        }
        guess_stage(&twin->solver, stage.number);
        follow_iterate(&twin->solver, leader, stage.number);
        if (!follow_storage(&twin->solver, true))
            lose(twin);
    }
    if (stage.number > 0)
        solved = follow_storage(leader, true);
    for (int n = 0; stage.number > 0 && solved && n < MOST_ITERATIONS; n++)
        if (!correct_team(leader, stage, n == 0, &solved))
            break;
    EACH_TWIN(leader->team, twin)
        end_stage(&twin->solver, own_stage(twin, stage));
    return solved;
}

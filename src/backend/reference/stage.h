// One implicit stage for the reference. Newton's method takes the Jacobian from differences of the
// terms, and solves for the fields. A second Newton iteration around that solves for the states.
#pragma once

#include "backend/reference/terms.h"

enum { PLAIN_ITERATIONS = 60 };

// Corrections count in what is allowed. They end below the first of these, or below the second if
// they have stopped shrinking.
static const double PLAIN_CONVERGED = 1e-5, PLAIN_STALLED = 0.3;

// In an impulse that takes no time, what comes in counts as a flow that lasts for this instant.
static const double PLAIN_INSTANT = 1e-100;

// What the unknowns have gained since the start of the step, or a rate of that.
struct amounts {
    wide *fields;
    wide *values; // Of u itself.
    wide states[MAX_STATES];
    wide ends[MAX_FIELDS][2]; // What has come in.
};

struct solver {
    struct integration run;
    struct plain_state now; // Newton's iterate, or else what is observed.
    wide *start, *kept;     // At the start of the step. The second is as in struct field_terms.
    struct fault invalid;

    // Each stage solves for `gained`, whose fields are those of Y, in
    //
    //     storage(gained) = known + weight * rate
    //
    // A field's storage is mass * Y, with those of the fields that it adds. Where a capacity
    // multiplies du/dt, that multiplies `known` too, which is then one of u. An algebraic state has
    // none.
    struct amounts gained, known;
    wide weight;
    wide flows[MAX_FIELDS][2]; // In through the ends, over their whole area.
    double inputs[INPUT_ROOM];

    struct banded matrix;
    bool has_negative_pivot;
    wide state_matrix[MAX_STATES][MAX_STATES]; // The Jacobian of the outer iteration.
    wide *sides, *correction, *last_correction,
        *before; // Room for one value of each field at each point.

    // For each stage of the step:
    struct amounts increments[MAX_STAGES], slopes[MAX_STAGES]; // The second is h * rate.
    wide stage_flows[MAX_STAGES][MAX_FIELDS][2];
    double stage_inputs[MAX_STAGES][INPUT_ROOM];
};

static inline int64_t plain_values(const struct solver *solver) {
    return solver->run.member->points * solver->run.op->field_count;
}

// The shape of the matrix, without its entries.
struct banded stage_matrix(const struct discrete_operator *op, int64_t points);

wide stage_storage(const struct solver *solver, const wide *gains, int f, int64_t point);

// Sets each unknown's range to what it has been so far with `now`, and what it is allowed.
void stage_find_scales(struct solver *solver, double multiple);

// A series of `now`, by its number in numerics/series.h. It needs `gained` and `flows`.
double stage_series(const struct solver *solver, int number);

// Sets `inputs` from those, and gives a state's rate from these.
void stage_find_inputs(struct solver *solver);
double stage_rate(const struct solver *solver, int k);

// The two parts of the next. The second solves with `state_matrix`.
bool stage_solve_fields(struct solver *solver);
void stage_solve_states(const struct solver *solver, wide sides[MAX_STATES]);

// From the guess in `now` and `gained`. False if it does not converge.
bool stage_solve(struct solver *solver);

// Replaces a change of the unknowns by the one that the last stage's matrix gives for it.
void stage_filter(struct solver *solver, struct amounts *change);

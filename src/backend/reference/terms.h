// The terms of numerics/operator/operator.h written plainly, one point or one interval at a time,
// from each unknown's table of functions. They share with the tuned solver only the member's
// numbers, the integrals of numerics/physics.h, and the elements' rules.
#pragma once

#include "backend/reference/banded.h"
#include "numerics/integrate/checkpoint.h"
#include "numerics/operator/polynomial.h"

// The unknowns at some time. An array of values has the fields of each point together.
struct plain_state {
    const struct integration *run;
    double t;
    wide *u;
    wide states[MAX_STATES];
    bool held[MAX_FIELDS][2];
};

static inline int64_t plain_index(const struct integration *run, int64_t point, int f) {
    return point * run->op->field_count + f;
}

// The point `offset` after another, or -1 beyond an end.
int64_t plain_neighbour(const struct integration *run, int64_t point, int offset);

// Sets the fields, their gradients and the states among the other variables: at a point, or in the
// middle of the interval after it.
void plain_others(const struct plain_state *state, int64_t point, bool of_interval,
                  struct variation *others);

// The nodal values of the element that begins at a point.
struct polynomial plain_polynomial(const struct plain_state *state, int f, int64_t first);

// Toward larger x, along the interval after a point. It is 0 across a tie.
wide plain_flow(const struct plain_state *state, int f, int64_t point);

// Times the point's volume, and with the sources of the fields that this one adds.
wide plain_source(const struct plain_state *state, int f, int64_t point);

// What a point gains from those two.
wide plain_gain(const struct plain_state *state, int f, int64_t point);

// The potential behind the joint after a point, less that ahead of it.
wide plain_gap(const struct plain_state *state, int f, int64_t point);

// What a moving mesh takes from the flow after a point.
wide plain_swept(const struct plain_state *state, int f, int64_t point);

// A volume now, over what it was at the start. The formulas have that at the point in them.
struct plain_swell {
    double at_point, of_cell;
};
struct plain_swell plain_swell(const struct plain_state *state, int64_t point);

// FUNCTION_STORAGE in a point's cell.
struct term plain_amount(const struct plain_state *state, int f, int64_t point);

// The derivative of mass * Y by u, whichever form the storage has.
double plain_mass(const struct plain_state *state, int f, int64_t point);

// The states, as motion.h takes them.
struct plain_states {
    double of[MAX_STATES];
};
struct plain_states plain_states_of(const struct plain_state *state);

// One of a field's functions, at an end.
double plain_at_end(const struct plain_state *state, int f, int which, int side);

// Y at a point, less that where u is `from`; and its derivative.
struct plain_storage {
    wide gain;
    double capacity;
};
struct plain_storage plain_storage(const struct integration *run, int f, int64_t point, wide from,
                                   wide u);

// The u at which that is `gain`. NaN if the capacity is not positive on the way.
wide plain_invert(const struct integration *run, int f, int64_t point, wide from, wide gain,
                  wide guess);

// A periodic state that is known: a mean plus a sinusoid, as driver/harmonic.c finds it.
//
// Two more vectors follow such a member's checkpoint. They hold the factors of the cosine and of
// the sine of the *phase*, which runs from 0 at the start to 2 pi at the end. Each end's `uptake`
// there is the factor of its inflow, and its `storing` in the first is the mean inflow.
#pragma once

#include "discretize/system.h"

enum wave { COSINE, SINE };

static inline double *sinusoid_part(const struct system *system, double *vector, enum wave wave) {
    return vector + (1 + (int)wave) * checkpoint_layout(system->op, system->mesh.points).size;
}

static inline struct end_totals *ends_in(const struct system *system, double *vector) {
    return (struct end_totals *)(vector + checkpoint_layout(system->op, system->mesh.points).ends);
}

// The number of steps in which the period is gone through. It is 0 until the sinusoid is known.
static inline double *sinusoid_steps(const struct system *system, double *vector) {
    return sinusoid_part(system, vector, COSINE) +
           checkpoint_layout(system->op, system->mesh.points).controller;
}

// A member's equations, linearised about one of its checkpoints, for searches that run on the host.
//
// With a *weight* w, the *resolvent* is S = (mass - w J)^-1 mass. It takes a small change of the
// unknowns through one backward Euler step of length w. A change is a vector like a checkpoint, of
// which only the fields, their enthalpies or amounts, and the states count.
#pragma once

#include "backend/workload.h"

struct solver;

struct linearisation {
    struct solver *solver;

    // About a checkpoint, at its time. False if a pivot is negative, as it is if some change grows
    // by more than a factor of e in the time w.
    bool (*factor)(struct solver *solver, const double *checkpoint, double weight);

    // Replaces a change by S times it.
    void (*resolve)(struct solver *solver, double *change);

    // For linear equations only. Replaces the unknowns by the result of one backward Euler step
    // from them, with the forcing at time t. Each end's `uptake` gets its inflow then.
    void (*step)(struct solver *solver, double *vector, double t);

    // Gives each field that has an enthalpy the u that goes with that, by going on from a
    // checkpoint in which the two agree. False if there is none. It undoes factor().
    bool (*follow_enthalpies)(struct solver *solver, const double *checkpoint, double *vector);
};

typedef void linearisation_user(void *context, const struct linearisation *linearisation);

// Calls `use` on this thread. `memory` is aligned to 64, and has linearisation_bytes().
size_t linearisation_bytes(const struct workload *workload);
void linearisation_lend(const struct workload *workload, const struct system *system,
                        const struct step_control *control, const double *checkpoint, void *memory,
                        linearisation_user *use, void *context);

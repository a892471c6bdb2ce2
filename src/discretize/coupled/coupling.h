// A coupled problem as numerics/coupled takes it: the layout of a member's memory, the programs
// that work in that memory, and the coefficients with which it begins. The files here go in this
// order:
//
//     equations.c   each term as one formula for the whole body
//     profiles.c    the parts of narrow sources that can be integrated beforehand
//     sums.c        sums of equations in which fast exchanges cancel
//     layout.c      which arrays there are, and where
//     traits.c      what is linear, and what is under a root
//     programs.c    the formulas compiled
//     fill.c        the coefficients
//     start.c       the initial fields and enthalpies
#pragma once

#include "discretize/initial.h"

enum { MAX_PROFILES = 32 };

struct coupling {
    const struct model *model;
    const struct state_definition *states; // Bound.
    struct coupled_layout layout;
    struct program *programs; // The joint ones, and then the tables of functions.
    int program_count;
    formula profiles[MAX_PROFILES];
    int profile_count;
    double *multiples; // As in the layout.
    double *given;     // The coefficients; NULL before coupling_fill().
};

// For system_bind(), coefficients_fill() and system_finish().
bool coupling_build(struct system *system, const struct model *model,
                    const struct state_definition *states);
bool coupling_fill(struct system *system);
uint64_t coupling_signature(const struct system *system);

// Fills a member's vector as the config gives it, before any end is held. There is a source for
// each field.
bool coupling_start(struct system *system, const struct initial_source *sources, double *vector);

// Whether a kernel's array holds a coefficient, which never changes.
static inline bool coupling_is_given(const struct coupled_layout *layout, int place) {
    return place > 0 && place < layout->given_size;
}

// A field's or a state's table of functions. Its x is a point's position, or an interval's
// midpoint.
static inline struct functions coupling_functions(const struct system *system, int unknown) {
    return (struct functions){system->coupling->programs + JOINT_COUNT +
                                  (ptrdiff_t)unknown * COUPLED_FUNCTIONS,
                              .narrow = &system->narrow};
}

// Assembles a member's discrete operator, for implicit steps; see numerics/operator. The files here
// go in this order:
//
//     equations.c   calls all the rest
//     terms.c       each term as one formula for the whole body, on the moving mesh of frames.c
//     profiles.c    the parts of narrow sources that can be integrated beforehand
//     sums.c        sums of equations in which fast exchanges cancel
//     determined.c  refuses equations that cannot fix their unknowns
//     layout.c      which arrays and numbers there are, and where
//     traits.c      what is linear, what depends on time, and what is under a root
//     programs.c    the fused programs
//     tables.c      each unknown's table of functions
//     integral_tables.c  the integrals of conductivities and capacities over u
//     fill.c        the coefficients that never change
//     start.c       the first checkpoint, with forcing.c and decay.c
#pragma once

#include "discretize/initial.h"

enum { MAX_PROFILES = 32, CELL_MOMENTS = 2 };

struct assembly {
    struct program *programs; // The fused ones, the tables, and then the events' conditions.
    int program_count;
    formula profiles[MAX_PROFILES];
    formula given_sources[MAX_FIELDS]; // Those that depend on nothing but x.
    char *tables;                      // As the member has them; see integral_table.h.
    size_t table_bytes;
    double *multiples; // See multiple_of().
};

// For system_bind(), coefficients_fill() and system_finish().
bool operator_assemble(struct system *system, bool is_for_reference);
bool operator_fill(struct system *system);
uint64_t operator_signature(const struct system *system);

// The sizes of the system's operator, and of the member that operator_fill() makes.
static inline size_t operator_bytes(int field_count) {
    return offsetof(struct discrete_operator, fields) +
           (size_t)field_count * sizeof(struct field_terms);
}
size_t member_bytes(const struct system *system);

// Fills a checkpoint with the fields and the states as they are given, before any end is held.
// There is a source for each field. `states` is NULL for those of the config.
bool operator_start(struct system *system, const struct initial_source *sources,
                    const double *states, double *vector);

// All the programs, or one table of them.
static inline struct functions operator_functions(const struct system *system) {
    return (struct functions){system->assembly->programs, .narrow = &system->narrow,
                              .inputs.events = system->events};
}

static inline struct functions operator_table(const struct system *system, int table) {
    return functions_from(operator_functions(system), FUSED_COUNT + table * TABLE_SIZE);
}

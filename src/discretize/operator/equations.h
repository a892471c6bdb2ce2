// The terms of a problem as formulas, each for the whole body. In them every field, u too,
// is its field_variable().
#pragma once

#include "discretize/operator/assembly.h"

struct equation {
    formula functions[TABLE_SIZE]; // NO_FORMULA where it has none.
    formula *sources;              // In each layer.
    formula sum;                   // Its source, with those of the equations that it adds.
    formula sum_by[MAX_UNKNOWNS];  // The derivatives of that; NO_FORMULA for none.
    formula swept;                 // The part of the flux that is due to the mesh, negated.
    bool is_empty_somewhere;       // Its capacity is 0 there.
};

struct equations {
    struct system *system;
    struct forest *forest;
    struct discrete_operator *op;
    int fields, states;
    struct equation *each;      // For each unknown. A state has only its rate, as the source.
    const struct frame *frames; // For each layer; see frames.h.
    formula time_function;      // See traits.c. It may be NO_FORMULA.
    formula swell, cell_factor; // See frames.h. Likewise.
};

// One formula that is each layer's own within that layer.
formula equations_join(const struct equations *equations, const formula *by_layer);

// A formula of a field's equation, with u as a field like any other, and with the states that stand
// in for series.
formula equations_adopt(const struct equations *equations, formula root);

static inline formula equations_field(const struct equations *equations, int field) {
    return formula_input(equations->forest, field_variable(field), OF_FIELD);
}

static inline formula equations_state(const struct equations *equations, int state) {
    return formula_input(equations->forest, state_variable(equations->fields, state), OF_STATE);
}

// Follows all the variables that a user's formula can have. Like a gradient it varies with the
// place and is no unknown, so it has that kind.
static inline int profile_variable(int profile) {
    return VARIABLE_COUNT + 2 * MAX_FIELDS + MAX_STATES + MAX_WATCHED + profile;
}

// The place of a part of a formula in a list, to which it is added if need be. -1 if that is full.
static inline int part_number(formula *list, int *count, int room, formula part) {
    int number = 0;
    while (number < *count && list[number] != part)
        number++;
    if (number == room)
        return -1;
    list[number] = part;
    *count += number == *count;
    return number;
}

// A length or a position. Being swept, it never changes the shape of a formula.
static inline formula equations_number(const struct equations *equations, double value) {
    return formula_swept(equations->forest, value, true);
}

// Whether it must be evaluated during the run.
static inline bool equations_change(const struct equations *equations, formula root) {
    return formula_variables(equations->forest, root) & ~OF_X;
}

// The derivative by a variable, or NO_FORMULA if that is 0 by the formula's structure.
formula equations_derivative(const struct equations *equations, formula root, int variable);

// The next steps of operator_assemble(). `arena` need only last as long as the equations.
bool operator_is_determined(const struct equations *equations);
void operator_lay_out(const struct equations *equations);
void operator_find_traits(struct equations *equations);
bool operator_compile_tables(const struct equations *equations, bool is_for_reference);
bool operator_tabulate(const struct equations *equations, struct arena *arena);
bool operator_compile_fused(const struct equations *equations, struct arena *arena);

// Formulas as trees. All the nodes of a forest lie in one array, each after its operands, so every
// pass over a formula is a loop and no formula is too deep for the stack.
#pragma once

#include "base/arena.h"
#include "base/machine.h"
#include "base/names.h"
#include "formula/operations.h"

// The index of a tree's root. NO_FORMULA stands for an absent operand, and is what any failed
// construction returns, so only the arena's error needs checking, once at the end.
typedef int formula;
enum { NO_FORMULA = 0 };

struct node {
    enum operation operation;
    formula operands[3];
    int variables;   // All that the value depends on.
    int index;       // Of the variable, parameter, event or table.
    double value;    // Of a node that depends on no variable.
    bool parametric; // It depends on a parameter.
    bool swept;      // It is a number that differs between the members of a sweep.
};

struct table {
    const char *name;
    struct lookup lookup;
    bool used;
    bool warns_beyond; // Reading it beyond its first or last row gives a warning.
    bool is_fitted;    // Its values are then the parameters from `first_slot` on.
    int first_slot;
    double date_origin; // The date at which its argument is 0, as in config/dates.h; or NaN.
    double
        origin_zone; // Which that is taken to be in. NaN for none; infinite if the config names it.
};

struct forest {
    struct arena *arena;
    struct arena *program_arena; // The same, unless its programs are to outlast it.
    struct node *nodes;
    int node_count;
    struct table *tables;
    int table_count;
    struct names table_names;
    double *table_data;
    int64_t table_data_count, table_data_room;
    enum simd simd; // The instruction set that its programs run with.

    // After forest_share(), a hash table of the nodes:
    formula *shared;
    int shared_room;
};

bool forest_open(struct forest *forest, struct arena *arena);

// A forest with no formulas yet, which reads the tables of another.
bool forest_branch(struct forest *forest, const struct forest *trunk, struct arena *arena);

// Leaves only what its programs need, before its arena is freed.
void forest_drop_trees(struct forest *forest);

// From now on, building a formula that the forest already has gives that formula again.
bool forest_share(struct forest *forest);

// Copies the table's `lookup.rows` arguments and values, and sets its offset.
bool forest_add_table(struct forest *forest, struct table table, const double *arguments,
                      const double *values);

formula formula_constant(struct forest *forest, double value);
// A constant that may differ between the members of a sweep.
formula formula_swept(struct forest *forest, double value, bool swept);
// A slot for formula_bind() to fill. A swept parameter has no definition.
formula formula_parameter(struct forest *forest, int slot, formula definition, bool swept);
// An event's time once that has come, and infinity before. The events' slots count down from -1,
// and one that is bound to NaN becomes OP_EVENT.
formula formula_event(struct forest *forest, int event);
// What an event's slot holds, as a formula of t.
formula formula_event_slot(struct forest *forest, int event);

// grad() of a formula in a problem with so many fields. It is worked out when the formula is bound,
// since until then a parameter may still be given a number in place of its definition.
formula formula_pending_gradient(struct forest *forest, formula root, int fields);

formula formula_variable(struct forest *forest, enum variable variable);
// A variable by its number, with one of the OF_ flags as its kind.
formula formula_input(struct forest *forest, int number, int kind);
// A variable or an event of another forest.
formula formula_copy_leaf(struct forest *forest, struct node leaf);

formula formula_table(struct forest *forest, enum operation operation, int table, formula at);

// These fold constants, and turn whole powers into products, which round alike on every device.
// They avoid simplifying by a swept constant's value, so that members can share a GPU kernel. A
// parametric formula is not simplified until it is bound.
formula formula_apply(struct forest *forest, enum operation operation, formula a, formula b,
                      formula c);
formula formula_unary(struct forest *forest, enum operation operation, formula a);
formula formula_binary(struct forest *forest, enum operation operation, formula a, formula b);
formula formula_scale(struct forest *forest, double factor, formula a);

// Copies every formula of `source` into `forest`, a branch of it, with a number in each parameter's
// slot: values[slot], or where that is NaN the parameter's definition, which all its uses share.
// The result is the tree that those would give if they were written out. Unless `time` is NaN, it
// takes the place of t. Returns each node's copy.
formula *formula_bind(struct forest *forest, const struct forest *source, const double *values,
                      double time);

// The kinds that a variable with this number may have.
static inline int variable_kinds(int variable) {
    return variable < VARIABLE_COUNT ? 1 << variable : OF_OTHERS;
}

int formula_variables(const struct forest *forest, formula root);
bool formula_uses(const struct forest *forest, formula root, int variable);
bool formula_uses_event(const struct forest *forest, formula root);

// Whether any node of a formula passes a test. It visits no others, however large the forest is.
typedef bool node_test(const struct forest *forest, const struct node *node, int argument);
bool formula_has(const struct forest *forest, formula root, node_test *test, int argument);
bool formula_is(const struct forest *forest, formula root, double value);

// Whether the formula is only what formula_event() gives, or a parameter for that.
bool formula_is_event(const struct forest *forest, formula root);

// The value of a formula of no variables.
double formula_value(const struct forest *forest, formula root);

// That of an operation, from the values of its operands.
double node_value(const struct forest *forest, const struct node *node, const double operands[3]);

// A flag for each node up to the root: whether the root needs it. The caller frees it.
bool *formula_reach(const struct forest *forest, formula root);

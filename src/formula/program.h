// A formula laid out for evaluation: its nodes in order, each with a register for its value.
// A program never changes once compiled, so any thread may run it.
#pragma once

#include "base/machine.h"
#include "formula/enclosure.h"
#include "formula/tree.h"

enum { MAX_REGISTERS = 2048, BLOCK = 256 };

struct instruction {
    struct node node; // Its operands are registers here.
    struct lookup lookup;
    int result;
    int output; // The output that it gives, or -1.
};

// A fused program reads and writes a solver's arrays and numbers; see numerics/operator/operator.h.
// The one at a place is this variable: an array if its kind is in OF_PLACE, and otherwise a number.
enum { PLACE_0_VARIABLE = 1 << 20 };

// One of the formulas that a program evaluates.
struct output {
    formula root;
    int place; // Where its values go.
    bool is_number;
    int result; // Its register.
};

struct program {
    const struct instruction *instructions;
    int count;             // The first so many give the formula's value,
    int whole_count;       // and all of them its derivative by u too.
    int value, derivative; // Their registers.
    int registers;
    int variables, derivative_variables;
    const double *tables;
    enum simd simd;

    // Of a fused program; otherwise NULL, and the value and the derivative are outputs 0 and 1.
    struct output *outputs;
    int value_count, output_count;

    // Shorter programs for the times up to `split` and from it on, or NULL; see pieces.h.
    const struct program *halves;
    double split;
};

// Add all tables to the forest first. `derivative` may be NO_FORMULA. Errors go to the forest's
// arena.
bool program_compile(const struct forest *forest, formula root, formula derivative,
                     struct program *program);

// A fused program evaluates several formulas, and what they share only once. The first
// `value_count` are its values, and the rest its derivatives. It keeps `outputs`.
bool program_compile_fused(const struct forest *forest, struct output *outputs, int value_count,
                           int output_count, struct program *program);

bool program_uses(const struct program *program, int variable);

// The shortest program that holds from one time to another.
static inline const struct program *program_during(const struct program *program, double from,
                                                   double to) {
    while (program->halves && (to <= program->split || from >= program->split))
        program = &program->halves[to > program->split];
    return program;
}

// An empty program gives 0.
struct term program_term(const struct program *program, const double variables[VARIABLE_COUNT],
                         struct inputs inputs, bool with_derivative);

// For one with no inputs.
double program_value(const struct program *program, double x, double u, double t);

// Runs a fused program whose outputs are numbers.
void program_numbers(const struct program *program, double *numbers, double t,
                     const double *events);

// The value of an instruction that is not a variable. The registers are `pitch` doubles apart.
double instruction_value(const struct program *program, const struct instruction *instruction,
                         const double *registers, size_t pitch, const double *events);

// Points at one time, and where their results go. Results must not overlap x or u.
struct points {
    int64_t count;
    const double *x, *u; // One that the formula does not use may be NULL.
    double t;
    double *values, *derivatives; // The second may be NULL.

    const double *events;

    // A fused program has these in place of the arrays above. The array at place p begins at
    // arrays[p / 2 * pitch], or `shift` later if p is odd.
    double *arrays;
    int64_t pitch, shift;
    const double *numbers;
    bool with_derivatives;
};

// Room that program_points() needs, for one thread.
static inline size_t program_scratch_bytes(int registers) {
    return (size_t)(registers + 1) * BLOCK * sizeof(double);
}

// A point's value depends on its own x and u alone, however the points are grouped.
void program_points(const struct program *program, double *scratch, const struct points *points);

// Operations on t alone put their singularities in found[1], and the others in found[0].
struct enclosure program_enclose(const struct program *program, const struct box *box,
                                 struct inputs inputs, struct singularities found[2]);

// What the calling thread has done so far that cannot be foreseen from a run's steps and points. It
// counts the operations that program_enclose() has enclosed, and what has been added in that unit.
double unforeseen_work(void);
void unforeseen_work_add(double operations);

// As program_enclose() for one node, from its operands. It must not be one of the other variables.
// `lookup` is its table's, if it has one. An event may have any time.
struct enclosure node_enclose(const struct node *node, const double *tables, struct lookup lookup,
                              const struct box *box, const struct enclosure *operands,
                              struct singularities found[2]);

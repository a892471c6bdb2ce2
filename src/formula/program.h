// A formula laid out for evaluation: its nodes in order, each with a register for its value.
// A program never changes once compiled, so any thread may run it.
#pragma once

#include "base/machine.h"
#include "formula/tree.h"

enum { MAX_REGISTERS = 2048, BLOCK = 256 };

struct instruction {
    struct node node; // Its operands are registers here.
    struct lookup lookup;
    int result;
};

struct program {
    const struct instruction *instructions; // The last gives the formula's value.
    int count;
    int registers;
    int variables;
    const double *tables;
    enum simd simd;
};

// Add all tables to the forest first. Errors go to the forest's arena.
bool program_compile(const struct forest *forest, formula root, struct program *program);

double program_value(const struct program *program, double x, double u, double t);

// One step of that. The registers are `pitch` doubles apart.
double instruction_value(const struct program *program, const struct instruction *instruction,
                         const double variables[VARIABLE_COUNT], const double *registers,
                         size_t pitch);

// Room that program_block() needs, for one thread.
static inline size_t program_scratch_bytes(int registers) {
    return (size_t)(registers + 1) * BLOCK * sizeof(double);
}

// Evaluates `count` points, at most BLOCK, and returns their values, which lie in the scratch. An
// array that the formula does not use may be NULL. Each point's value depends on its own x and u
// alone, however the points are grouped into blocks.
const double *program_block(const struct program *program, double *scratch, int count,
                            const double *x, const double *u, double t);

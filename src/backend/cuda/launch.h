// The argument of the kernels that advance chains, and the shapes that they come in.
#pragma once

#include "numerics/implicit/course.h"
#include "numerics/tiling.h"

// A chain's own part of device memory, which outlives a launch.
struct ledger {
    struct chain chain;
    struct tally tallies[2];
    struct fault fault;
    int lock;             // Guards `fault`.
    struct course course; // Of the implicit method.
};

// What printed laws read, beside x, w and t.
struct law_data {
    const double *tables;    // The user's, one after another.
    const double *constants; // In a sweep, of one member.
};

// Each row of the grid of blocks takes `abreast` chains. A chain's arrays, constants and ledger
// follow those of the chain before. A single run has one.
struct launch {
    struct chain chain; // Its numbers are the first chain's; all else holds for every one.
    int chains;
    int abreast; // More than 1 only where several share a warp.
    struct leg leg;
    struct span window;  // The points that entry 0 onward of every array below holds.
    bool wraps;          // The window is a whole ring.
    struct span produce; // The points to write, `kept` of them a block.
    struct span own;     // The points whose tallies and faults count.
    int kept;
    int loaded; // Points a block works on; all of the window if that is no larger.
    const void *in[FIELD_COUNT];
    void *out[FIELD_COUNT];
    const void *columns[COLUMN_COUNT];
    struct law_data data;
    int constant_count;
    struct ledger *ledger;

    // For the implicit method, whose fields and columns are all double:
    struct implicit_rules rules;
    const double *scales;
    int64_t attempts; // At most so many steps are tried.
    bool continues;   // An earlier launch began this leg.
    bool rounds;      // The field is single precision between legs.
};

enum shape {
    SHAPE_WARP_2, // One warp holds whole chains, at 2 to 32 points a thread.
    SHAPE_WARP_4,
    SHAPE_WARP_8,
    SHAPE_WARP_16,
    SHAPE_WARP_32,
    SHAPE_NARROW,     // A few points a thread: one block for a short chain, or many small tiles.
    SHAPE_WIDE,       // As many points a thread as its registers hold.
    SHAPE_PLAIN_WARP, // The rest are the implicit kernel's; see implicit_rules.plain.
    SHAPE_PLAIN_BLOCK,
    SHAPE_GENERAL_WARP,
    SHAPE_GENERAL_BLOCK
};

enum { WARP = 32, IMPLICIT_ROWS = 8 };

PORTABLE CONSTANT bool shape_is_implicit(int shape) {
    return shape >= SHAPE_PLAIN_WARP;
}

PORTABLE CONSTANT int shape_threads(int shape) {
    if (shape < SHAPE_NARROW || shape == SHAPE_PLAIN_WARP || shape == SHAPE_GENERAL_WARP)
        return WARP;
    return shape == SHAPE_WIDE ? 128 : 512;
}

// Blocks that must fit a multiprocessor: while one loads or waits at its barrier, another computes.
PORTABLE CONSTANT int shape_blocks(int shape, int form) {
    if (shape != SHAPE_WIDE)
        return 1;
    if (form & FORM_INNER_LAWS)
        return 4;
    return form_arrays(form) == 1 ? 3 : 2;
}

// Points a thread. In a block the count is odd, which keeps the threads' runs of shared memory in
// different banks.
PORTABLE CONSTANT int shape_rows(int shape, int form, int real_bytes) {
    if (shape_is_implicit(shape))
        return IMPLICIT_ROWS;
    if (shape < SHAPE_NARROW)
        return 2 << shape;
    if (shape == SHAPE_NARROW || (form & FORM_INNER_LAWS))
        return 9;
    int bytes = 1680 / shape_blocks(shape, form); // Of registers, for the arrays.
    return (bytes / (form_arrays(form) * real_bytes) - 1) | 1;
}

// The longer runs of a warp are only for forms whose arrays leave registers to spare.
PORTABLE CONSTANT bool shape_suits(int shape, int form, int real_bytes) {
    return shape <= SHAPE_WARP_8 || shape >= SHAPE_NARROW ||
           (!(form & FORM_INNER_LAWS) &&
            shape_rows(shape, form, real_bytes) * form_arrays(form) * real_bytes <= 384);
}

// Sweeps a launch of wide tiles: more hide the loads better, and waste more on halos.
PORTABLE int shape_depth(int form, int real_bytes) {
    return (form & FORM_INNER_LAWS) ? 24 : (real_bytes == 4 ? 192 : 128);
}

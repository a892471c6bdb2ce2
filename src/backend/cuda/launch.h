// The argument of the tile kernel, and the shapes that it comes in.
#pragma once

#include "numerics/tiling.h"

// Device memory that outlives a launch.
struct ledger {
    struct tally tallies[2];
    struct fault fault;
    int lock; // Guards `fault`.
};

struct launch {
    struct chain chain;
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
    const double *tables; // The user's tables, one after another.
    struct ledger *ledger;
};

enum shape {
    SHAPE_WARP_2, // One warp holds the whole chain, at 2, 4 or 8 points a thread.
    SHAPE_WARP_4,
    SHAPE_WARP_8,
    SHAPE_NARROW, // A few points a thread: one block for a short chain, or many small tiles.
    SHAPE_WIDE,   // As many points a thread as its registers hold.
    SHAPE_COUNT
};

enum { WARP = 32 };

PORTABLE CONSTANT int shape_threads(int shape) {
    if (shape < SHAPE_NARROW)
        return WARP;
    return shape == SHAPE_NARROW ? 512 : 128;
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
    if (shape < SHAPE_NARROW)
        return 2 << shape;
    if (shape == SHAPE_NARROW || (form & FORM_INNER_LAWS))
        return 9;
    int bytes = 1680 / shape_blocks(shape, form); // Of registers, for the arrays.
    return (bytes / (form_arrays(form) * real_bytes) - 1) | 1;
}

// Sweeps a launch of wide tiles: more hide the loads better, and waste more on halos.
PORTABLE int shape_depth(int form, int real_bytes) {
    return (form & FORM_INNER_LAWS) ? 24 : (real_bytes == 4 ? 192 : 128);
}

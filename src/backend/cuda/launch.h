// The argument of the kernels that take steps, and the shapes that those kernels come in.
#pragma once

#include "numerics/functions.h"
#include "numerics/group/sizes.h"
#include "numerics/integrate/request.h"
#include "numerics/reductions.h"

// A member's record in device memory. The constants of its functions follow it directly.
struct device_member {
    struct stencil stencil;
    struct kernel_state state;
    int lock;  // Guards state.fault.
    int index; // Within its batch. The records themselves are sorted by kernel.
    int zone_count, slice_count;
    struct narrow_cells narrow;
    const struct zone *zones;
    const struct slice *slices;
    const int64_t *samples;
    const double *events;        // Their times, for a stencil's functions.
    const struct member *member; // An operator's.
};

struct records {
    char *first;
    int64_t pitch; // In bytes.
};

PORTABLE struct device_member *record_at(struct records records, int member) {
    return (struct device_member *)(records.first + member * records.pitch);
}

// What the implicit kernel tells the host about a launch.
struct launch_status {
    unsigned long long steps;
    int rows_left; // The most of any member.
    int can_go_on; // Some member has neither failed nor ended.
};

// blockIdx.y selects the member, or with `per_block` above 1 a group of them. Each array holds one
// member after another.
struct launch {
    struct stencil stencil; // Member 0's. Its size, variant and boundary kinds hold for all.
    struct records records;
    int members, per_block;
    struct steps steps;
    struct span window;  // The points of each member that the arrays hold.
    bool wraps;          // The window is a whole periodic domain.
    struct span produce; // The points to write, `kept` of them a block.
    struct span owned;   // The points whose flux integrals and faults count.
    int kept;
    int loaded; // The points that a block works on; all of the window if that is no larger.
    const void *in[VECTOR_COUNT];
    void *out[VECTOR_COUNT];
    const void *arrays[ARRAY_COUNT];
    const double *tables;

    // For the implicit kernel, which works on the checkpoints in `in`:
    struct step_control control;
    struct row_request request;
    int64_t trials; // The most steps that a member tries.
    struct launch_status *status;
    double *memories; // These three are a long group's.
    struct grid_mailboxes *mailboxes;
    double *nodes;
};

enum shape {
    SHAPE_WARP_2, // One warp holds whole members, at 2 to 32 points a thread.
    SHAPE_WARP_4,
    SHAPE_WARP_8,
    SHAPE_WARP_16,
    SHAPE_WARP_32,
    SHAPE_NARROW, // A few points a thread: one block for a short member, or many small tiles.
    SHAPE_WIDE,   // As many points a thread as its registers hold.
    // The rest are the implicit kernel's, without and with a constant matrix; see numerics/group.
    SHAPE_SHORT,
    SHAPE_SHORT_CONSTANT,
    SHAPE_LONG,
    SHAPE_LONG_CONSTANT
};

enum {
    WARP = 32,
    LONG_THREADS = 256,
    LONG_BLOCKS_AT_ONCE = 2, // On a multiprocessor.
    MAX_LONG_BLOCKS = 1024
};

// See numerics/group/group_grid.cuh. It starts as zeros.
struct grid_mailboxes {
    double values[2][MAX_LONG_BLOCKS][2];
    unsigned arrivals;
};

PORTABLE CONSTANT bool shape_is_implicit(int shape) {
    return shape >= SHAPE_SHORT;
}

PORTABLE bool shape_is_constant(int shape) {
    return shape == SHAPE_SHORT_CONSTANT || shape == SHAPE_LONG_CONSTANT;
}

// The next four are for the stencil kernel.
PORTABLE CONSTANT int shape_threads(int shape) {
    if (shape < SHAPE_NARROW)
        return WARP;
    return shape == SHAPE_WIDE ? 128 : 512;
}

// The blocks that must fit a multiprocessor, so that one computes while another loads or waits.
PORTABLE CONSTANT int shape_blocks(int shape, int variant) {
    if (shape != SHAPE_WIDE)
        return 1;
    if (variant & INTERIOR_FUNCTIONS)
        return 4;
    return variant_arrays(variant) == 1 ? 3 : 2;
}

// The points in a thread's segment. In a block the number is odd, which keeps the threads' segments
// in different banks of shared memory.
PORTABLE CONSTANT int shape_length(int shape, int variant, int real_bytes) {
    if (shape < SHAPE_NARROW)
        return 2 << shape;
    if (shape == SHAPE_NARROW || (variant & INTERIOR_FUNCTIONS))
        return 9;
    int bytes = 1680 / shape_blocks(shape, variant); // Of registers, for the arrays.
    return (bytes / (variant_arrays(variant) * real_bytes) - 1) | 1;
}

// A warp's longer segments are only for variants whose arrays leave registers to spare.
PORTABLE CONSTANT bool shape_suits(int shape, int variant, int real_bytes) {
    return shape <= SHAPE_WARP_8 || shape >= SHAPE_NARROW ||
           (!(variant & INTERIOR_FUNCTIONS) &&
            shape_length(shape, variant, real_bytes) * variant_arrays(variant) * real_bytes <= 384);
}

// The steps in a launch of wide tiles. More steps hide the loads better, and waste more on halos.
PORTABLE int shape_depth(int variant, int real_bytes) {
    return (variant & INTERIOR_FUNCTIONS) ? 24 : (real_bytes == 4 ? 192 : 128);
}

#ifdef __CUDACC__
#define KERNEL(variant, shape)                                                                     \
    __global__ void __launch_bounds__(shape_threads(shape), shape_blocks(shape, variant))

PORTABLE struct functions functions_of(const launch &job, int member) {
    return {job.tables,
            (const double *)(record_at(job.records, member) + 1),
            &record_at(job.records, member)->narrow,
            {nullptr, record_at(job.records, member)->events},
            0};
}
#endif

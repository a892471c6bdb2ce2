// The argument of the kernels that take steps, and the shapes that those kernels come in.
#pragma once

#include "numerics/implicit/control.h"
#include "numerics/implicit/sizes.h"
#include "numerics/reductions.h"

// A member's record in device memory. The constants of its functions follow it directly.
struct device_member {
    struct stencil stencil;
    struct outline outline;
    struct bounds body;
    struct kernel_state state;
    int lock;             // Guards state.fault.
    struct cursor cursor; // Of implicit steps that take more than one launch.
    int index;            // Within its batch. The records themselves are sorted by kernel.
    int zone_count, slice_count;
    struct narrow_cells narrow;
    const struct zone *zones;
    const struct slice *slices;
    const int64_t *samples;
    const double *given; // A coupled member's coefficients.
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
    int unfinished; // Members that have steps left.
};

// blockIdx.y selects the member, or with `per_warp` above 1 a group of them. Each array holds one
// member after another.
struct launch {
    struct stencil stencil; // Member 0's. Its size, variant and boundary kinds hold for all.
    struct records records;
    int members, per_warp;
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

    // The implicit kernel's coefficients are double. It updates `in` in place. If it runs out of
    // trials, it leaves w in `out`, as doubles, for a launch that `continues`.
    struct step_control control;
    int real_bytes;
    int64_t trials;
    bool continues;
    struct launch_status *status;
    double *memories; // In which coupled members work, or the threads of a long chain.
    struct grid_mailboxes *mailboxes;
    void *tree; // A long chain's.
};

enum shape {
    SHAPE_WARP_2, // One warp holds whole members, at 2 to 32 points a thread.
    SHAPE_WARP_4,
    SHAPE_WARP_8,
    SHAPE_WARP_16,
    SHAPE_WARP_32,
    SHAPE_NARROW, // A few points a thread: one block for a short member, or many small tiles.
    SHAPE_WIDE,   // As many points a thread as its registers hold.
    SHAPE_CONSTANT_WARP, // The rest are the implicit kernel's, with and without a constant matrix.
    SHAPE_CONSTANT_BLOCK,
    SHAPE_GENERAL_WARP,
    SHAPE_GENERAL_BLOCK,
    SHAPE_LONG, // All the blocks share one long chain.
    SHAPE_COUPLED
};

// The implicit kernel keeps a short member in the registers of one block.
enum {
    WARP = 32,
    IMPLICIT_LENGTH = 8,
    MAX_IMPLICIT_THREADS = LONGEST_SHORT_CHAIN / IMPLICIT_LENGTH,
    LONG_THREADS = 256,
    LONG_BLOCKS_AT_ONCE = 2, // On a multiprocessor.
    MAX_LONG_BLOCKS = 1024
};

// See numerics/implicit/group_grid.cuh. It starts as zeros.
struct grid_mailboxes {
    double values[2][MAX_LONG_BLOCKS][2];
    unsigned arrivals;
};

// The threads that share a member in the implicit kernel.
PORTABLE int implicit_threads(int64_t points) {
    int threads = WARP;
    while ((int64_t)threads * IMPLICIT_LENGTH < points)
        threads *= 2;
    return threads;
}

PORTABLE CONSTANT bool shape_is_implicit(int shape) {
    return shape >= SHAPE_CONSTANT_WARP;
}

PORTABLE CONSTANT int shape_threads(int shape) {
    if (shape < SHAPE_NARROW || shape == SHAPE_CONSTANT_WARP || shape == SHAPE_GENERAL_WARP)
        return WARP;
    if (shape == SHAPE_LONG)
        return LONG_THREADS;
    return shape == SHAPE_WIDE ? 128 : 512;
}

// The blocks that must fit a multiprocessor, so that one computes while another loads or waits.
PORTABLE CONSTANT int shape_blocks(int shape, int variant) {
    if (shape != SHAPE_WIDE)
        return shape == SHAPE_LONG ? LONG_BLOCKS_AT_ONCE : 1;
    if (variant & INTERIOR_FUNCTIONS)
        return 4;
    return variant_arrays(variant) == 1 ? 3 : 2;
}

// The points in a thread's segment. In a block the number is odd, which keeps the threads' segments
// in different banks of shared memory.
PORTABLE CONSTANT int shape_length(int shape, int variant, int real_bytes) {
    if (shape_is_implicit(shape))
        return IMPLICIT_LENGTH;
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

// What one thread of a member's block leaves of a launch of implicit steps.
static __device__ __forceinline__ void report_steps(const launch &job, device_member &record,
                                                    const struct cursor &cursor,
                                                    const kernel_state &state) {
    atomicAdd(&job.status->steps,
              (unsigned long long)(state.controller.steps - record.state.controller.steps));
    if (cursor.step < job.steps.count && state.fault.kind == FAULT_NONE)
        atomicAdd(&job.status->unfinished, 1);
    record.cursor = cursor;
    record.state.controller = state.controller;
    record.state.fault = state.fault;
}

PORTABLE struct functions functions_of(const launch &job, int member) {
    return {job.tables, (const double *)(record_at(job.records, member) + 1),
            &record_at(job.records, member)->narrow, nullptr, 0};
}
#endif

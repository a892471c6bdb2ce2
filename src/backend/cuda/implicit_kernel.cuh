// The implicit method on the GPU: a warp or a block takes one member through a run of steps,
// choosing its own, and keeps it in registers. A long member takes all the blocks, and lies in
// global memory. The method itself is in numerics/implicit.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/implicit/integrate.h"
#include "numerics/implicit/load.h"

static_assert(MAX_IMPLICIT_THREADS <= 1 << MAX_LEVELS);

// The block's member's part of an array.
GROUP_CODE char *own_part(const launch &job, const void *array, int bytes) {
    return array ? (char *)array + blockIdx.y * job.stencil.points * bytes : nullptr;
}

// An odd number of doubles keeps the threads in different banks of shared memory.
union padded_history {
    struct stepper_history history;
    double room[sizeof(stepper_history) / sizeof(double) | 1];
};

template <int VARIANT, int SHAPE>
static __device__ __forceinline__ void advance_members(const launch &job) {
    struct device_member &record = *record_at(job.records, blockIdx.y);
    struct cursor cursor = {};
    if (job.continues)
        cursor = record.cursor;
    struct kernel_state state = record.state;
    if (state.fault.kind != FAULT_NONE || cursor.step == job.steps.count)
        return;

    struct outline outline = record.outline;
    outline.variant = VARIANT;
    outline.constant_matrix = SHAPE == SHAPE_CONSTANT_WARP || SHAPE == SHAPE_CONSTANT_BLOCK;
    if (!(VARIANT & ANY_FUNCTION))
        outline.nonlinear = outline.on_time = outline.jacobian_on_time = false;
#if defined(LONG_GROUP)
    struct stepper_history history;
    int length = (int)long_chain_length(job.stencil.points, GPU_TILE, gridDim.x * LONG_THREADS);
    struct group group = {length, job.mailboxes};
#elif KNOWN_SEGMENTS > 0 && KNOWN_SEGMENTS <= 64 // So many histories fit in 48 KB.
    __shared__ padded_history histories[KNOWN_SEGMENTS];
    struct stepper_history &history = histories[threadIdx.x].history;
    struct group group = {shape_threads(SHAPE) == WARP};
#else
    struct stepper_history history;
    struct group group = {shape_threads(SHAPE) == WARP};
#endif
    struct stepper_memory memory;
    struct stepper stepper = {group,           &history,   &memory,
                              &record.stencil, outline,    functions_of(job, blockIdx.y),
                              &job.control,    record.body};
#ifdef LONG_GROUP
    int64_t warp = group_first(group) / WARP;
    stepper_lay_out(&stepper, (lanes *)(job.memories + threadIdx.x % WARP) +
                                  warp * STEPPER_ARRAYS * array_entries(length));
    stepper.jacobian.tiles = long_chain_tiles(job.stencil.points, GPU_TILE);
    stepper.jacobian.tree = job.tree;
    group_begin(group);
#endif
    const double *arrays[ARRAY_COUNT];
    UNROLLED
    for (int i = 0; i < ARRAY_COUNT; i++)
        arrays[i] = (const double *)own_part(job, job.arrays[i], sizeof(double));
    stepper_load(&stepper, arrays, record.zones, record.zone_count);
    int bytes = job.continues ? (int)sizeof(double) : job.real_bytes;
    stepper_load_field(&stepper,
                       own_part(job, job.continues ? job.out[VECTOR_W] : job.in[VECTOR_W], bytes),
                       bytes);

    stepper_integrate(&stepper, &job.steps, job.trials, &cursor, &state);

    group_wait(group); // All threads have read what is overwritten now.
    bool unfinished = cursor.step < job.steps.count;
    bytes = unfinished ? (int)sizeof(double) : job.real_bytes;
    stepper_store_field(
        &stepper, own_part(job, unfinished ? job.out[VECTOR_W] : job.in[VECTOR_W], bytes), bytes);
    UNROLLED
    for (int side = LEFT; side <= RIGHT; side++)
        if (stepper.sites[side].here)
            record.state.inflows[side] = state.inflows[side];
    if (group_first(group) == 0)
        report_steps(job, record, cursor, state);
}

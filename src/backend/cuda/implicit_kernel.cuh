// The implicit solver on the GPU. A few threads take a short member, and keep it in their
// registers. Long members take turns on all the blocks, and lie in global memory. The solver itself
// is in numerics.
#pragma once

#include "backend/cuda/launch.h"
#include "numerics/integrate/constant_steps.h"
#include "numerics/integrate/dense_output.h"
#include "numerics/integrate/integrate.h"

// The workspace must have its arrays and junctions.
GROUP_CODE void advance_member(const launch &job, int place, struct group group,
                               struct workspace *work) {
    struct device_member &record = *record_at(job.records, place);
    struct kernel_state state = record.state;
    double steps = state.steps;
    if (job.request.begins)
        state.next_row = job.request.rows.first;
    if (request_is_open(&job.request, &state)) {
        struct solver solver;
        const struct row_writer writer = {&job.request, record.index, &state};
        solver.work = work;
        work->run.op = &OPERATOR;
        work->run.vector = (double *)job.in[VECTOR_W] + place * span_size(job.window);
        solver_load(&solver, group, record.member, &job.control, functions_of(job, place));
        integrate_rows(&solver, &writer, job.trials);
        store_checkpoint(work);
    }
    if (group_first(group) != 0)
        return;
    record.state = state;
    atomicAdd(&job.status->steps, (unsigned long long)(state.steps - steps));
    atomicMax(&job.status->rows_left, (int)(job.request.rows.end - state.next_row));
    if (state.fault.kind == FAULT_NONE)
        job.status->can_go_on = true;
}

template <int, int> static __device__ __forceinline__ void advance_members(const launch &job) {
    struct workspace work;
#ifdef LONG_GROUP
    int64_t points = padded_points(record_at(job.records, 0)->member->points, OPERATOR.is_ring);
    struct group group = {(int)long_segment_length(points, GPU_TILE, gridDim.x * LONG_THREADS),
                          job.mailboxes};
    int64_t arrays_before =
        (int64_t)(group_first(group) / WARP) * (KNOWN_MEMORY_ARRAYS + 1 + KNOWN_REGISTER_ARRAYS);
    work.pitch = array_entries(group.length) * NEXT;
    work.arrays =
        job.memories + (arrays_before + KNOWN_MEMORY_ARRAYS) * work.pitch + threadIdx.x % WARP;
    work.junctions = {nullptr, nullptr, job.nodes, divide_up(points, GPU_TILE)};
    group_begin(group);
    ROLLED
    for (int place = 0; place < job.members; place++)
        advance_member(job, place, group, &work);
#else
    double arrays[KNOWN_MEMORY_ARRAYS * PITCH];
    double matrix[junction_matrix_size(LINK_ROOM)];
    double factors[KNOWN_SHARED_FACTORS || KNOWN_GROUP_SIZE > 0
                       ? 1
                       : junction_factors_size(LINK_ROOM, MOST_LEVELS)];
    int place = (int)(blockIdx.y * blockDim.y + threadIdx.y);
    work.arrays = arrays + KNOWN_MEMORY_ARRAYS * PITCH;
    work.junctions = {factors, matrix, nullptr, 0};
    if (place < job.members)
        advance_member(job, place, {}, &work);
#endif
}
